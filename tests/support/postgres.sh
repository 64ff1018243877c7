# shellcheck shell=bash disable=SC2120,SC2154
# A scratch PostgreSQL cluster, for scripts that have read tap.sh. It listens only on a Unix socket
# in its private directory, and is stopped when the script ends. PostgreSQL refuses root, so root
# runs it as nobody.

postgres_pid=
postgres_user=()
if [ "$(id -u)" = 0 ]; then
    postgres_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
fi

# postgres_tool PROGRAM ARGUMENT...: runs one of the cluster's programs as the cluster's user.
postgres_tool() {
    (cd / && exec "${postgres_user[@]}" "$postgres_bin/$1" "${@:2}")
}

# postgres_adopt: gives the cluster's user whatever the test has written into the cluster.
postgres_adopt() {
    [ "${#postgres_user[@]}" = 0 ] || chown -R 65534:65534 "$postgres_home"
}

# postgres_create [BIN_DIRECTORY]: makes a new cluster in $postgres_data, replacing any earlier one.
postgres_create() {
    postgres_stop immediate
    postgres_bin=${1:-${SLRU_POSTGRES_BIN:-/usr/lib/postgresql/15/bin}}
    [ -x "$postgres_bin/initdb" ] || die "no PostgreSQL in $postgres_bin: set SLRU_POSTGRES_BIN"
    postgres_home=$scratch/postgres
    postgres_data=$postgres_home/data
    [ ! -e "$postgres_home" ] || remove_tree "$postgres_home"
    mkdir -m 700 "$postgres_home"
    postgres_adopt
    postgres_tool initdb --no-sync --auth=trust --username=test --locale=C --wal-segsize=1 \
        -D "$postgres_data" >"$postgres_home/log" 2>&1 || postgres_die "initdb failed"
    cat >>"$postgres_data/postgresql.conf" <<END
listen_addresses = ''
unix_socket_directories = '$postgres_home'
port = 5432
fsync = off
autovacuum = off
shared_buffers = 16MB
max_prepared_transactions = 8
END
}

# postgres_start [OPTION...]: starts the server with those options, and waits until it answers.
postgres_start() {
    local attempt
    postgres_adopt
    (cd / && exec "${postgres_user[@]}" "$postgres_bin/postgres" -D "$postgres_data" "$@") \
        >>"$postgres_home/log" 2>&1 </dev/null &
    postgres_pid=$!
    for ((attempt = 0; attempt < 1200; attempt++)); do
        postgres_sql -c 'SELECT 1' >/dev/null 2>&1 && return
        kill -0 "$postgres_pid" 2>/dev/null || break
        sleep 0.05
    done
    postgres_die "the server did not start"
}

# postgres_stop [immediate]: stops the server, if it runs; `immediate` skips the checkpoint.
postgres_stop() {
    local signal=INT
    [ -n "$postgres_pid" ] || return 0
    [ "${1:-}" != immediate ] || signal=QUIT
    kill -s "$signal" "$postgres_pid" 2>/dev/null
    wait "$postgres_pid"
    postgres_pid=
}
at_exit postgres_stop

# postgres_sql ARGUMENT...: psql, stopping at the first error and printing bare rows split by tabs.
postgres_sql() {
    env -u PGHOSTADDR -u PGSERVICE "$postgres_bin/psql" -XAtq -F $'\t' -v ON_ERROR_STOP=1 \
        -h "$postgres_home" -p 5432 -U test -d postgres "$@"
}

postgres_die() {
    tail -n 20 "$postgres_home/log" | note
    die "$1"
}
