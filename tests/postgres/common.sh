# shellcheck shell=bash disable=SC2034,SC2119,SC2154,SC2317
# For scripts that run the stock and the adapted server of tools/postgres/build.sh on one cluster.
# Their first argument is that script's WORK.

# shellcheck source=tests/support/tap.sh
. "${top_srcdir:?}/tests/support/tap.sh"
# shellcheck source=tests/support/postgres.sh
. "$top_srcdir/tests/support/postgres.sh"

work=${1:?usage: $0 WORK [CASE...]}
shift
segment=$((1 << 20))
lap=$((1 << 32))
seed=${SLRU_TEST_SEED:-$RANDOM}
echo "# SLRU_TEST_SEED=$seed"

sql() {
    postgres_sql "$@" || postgres_die "the server refused a statement"
}

# start adapted|stock [OPTION...]
start() {
    postgres_bin=$work/$1/bin
    postgres_start "${@:2}"
}

crash_and_start() {
    postgres_stop immediate
    start adapted
}

# becomes WANTED QUERY: waits until the server is up and gives that answer.
becomes() {
    local attempt
    for ((attempt = 0; attempt < 1200; attempt++)); do
        [ "$(postgres_sql -c "$2" 2>/dev/null)" != "$1" ] || return 0
        sleep 0.05
    done
    equal "$(postgres_sql -c "$2")" "$1"
}

# fails_with WORDS QUERY
fails_with() {
    local output
    ! output=$(postgres_sql -c "$2" 2>&1) && contains "$output" "$1"
}

next_xid() {
    sql -c 'SELECT pg_snapshot_xmax(pg_current_snapshot())'
}

freeze_everything() {
    local database
    for database in template0 template1 postgres; do
        sql -d "$database" -c 'VACUUM FREEZE'
    done
}

save_cluster() {
    cp -a "$postgres_data" "$scratch/$1"
}

restore_cluster() {
    postgres_stop immediate
    remove_tree "$postgres_data"
    cp -a "$scratch/$1" "$postgres_data"
}

# move_to NEXT [OLDEST]: pg_resetwal, on a stopped cluster. A server needs the page of NEXT.
move_to() {
    local low=$(($1 % lap))
    if ((low % segment != 0)); then
        truncate -s $(((low % segment / 32768 + 1) * 8192)) \
            "$postgres_data/pg_xact/$(printf %04X $((low / segment)))"
    fi
    postgres_adopt
    postgres_tool pg_resetwal -e $(($1 / lap)) -x "$low" ${2:+-u $(($2 % lap))} "$postgres_data" \
        >/dev/null || die "pg_resetwal failed"
}

# The stock server must see what the adapted one does, and the adapted one again after that.
stock_agrees() {
    local query=$1 ours
    ours=$(sql -c "$query")
    postgres_stop
    start stock
    check "$name: a stock server finds the same" equal "$(sql -c "$query")" "$ours"
    postgres_stop
    start adapted
    check "$name: and so does ours after it" equal "$(sql -c "$query")" "$ours"
}

# Each transaction takes three xids and, unless it is a fifth one, leaves two rows.
make_template() {
    postgres_create "$work/adapted/bin"
    echo 'wal_keep_size = 256MB' >>"$postgres_data/postgresql.conf"
    start adapted
    sql <<'SQL'
ALTER DATABASE template0 ALLOW_CONNECTIONS true;
CREATE TABLE rows (id int, fate text);
CREATE PROCEDURE work(transactions int) LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN 1..transactions LOOP
        INSERT INTO rows VALUES (i, 'top');
        BEGIN INSERT INTO rows VALUES (i, 'child'); EXCEPTION WHEN raise_exception THEN END;
        BEGIN INSERT INTO rows VALUES (i, 'undone'); RAISE 'undo';
        EXCEPTION WHEN raise_exception THEN END;
        IF i % 5 = 0 THEN ROLLBACK; ELSE COMMIT; END IF;
    END LOOP;
END $$;
SQL
    freeze_everything
    postgres_stop
    save_cluster template
}

fates="SELECT string_agg(fate || ' ' || n, ', ' ORDER BY fate)
       FROM (SELECT fate, count(*) n FROM rows GROUP BY fate) counts"

# has_rows_of TRANSACTIONS: the table is as `work` leaves it.
has_rows_of() {
    equal "$(sql -c "$fates")" "child $(($1 * 4 / 5)), top $(($1 * 4 / 5))"
}

# statuses FIRST END: a query for them. Unlike rows, they cannot be answered from hint bits.
statuses() {
    echo "SELECT md5(string_agg(pg_xact_status(x::text::xid8), ',' ORDER BY x))
          FROM generate_series($1, $2 - 1) x WHERE x % $lap >= 3"
}

# tree_statements NAME: prepares 100 children, which is more than a snapshot can list.
tree_statements() {
    local i
    echo 'BEGIN;'
    for ((i = 0; i < 100; i++)); do
        echo "SAVEPOINT s; INSERT INTO rows VALUES ($i, '$1');"
    done
    echo "PREPARE TRANSACTION '$1';"
}

prepare_tree() {
    tree_statements "$1" | sql
}

# Whether a backup may hold the file of a transaction that was prepared after its checkpoint. In the
# first epoch, a stock 18.6 starts on one but forgets the transaction, as it mistakes the file's name.
keeps_future_trees() {
    [[ $("$work/stock/bin/pg_config" --version) != *' 18'* ]]
}

# A second session, for psql's \! command.
other_session() {
    echo "'$postgres_bin/psql' -Xq -h '$postgres_home' -p 5432 -U test -d postgres"
}

# Stops the server as a crash would, and keeps its WAL for a standby.
archive_wal() {
    postgres_stop immediate
    rm -rf "$postgres_home/archive"
    cp -a "$postgres_data/pg_wal" "$postgres_home/archive"
}

# follow adapted|stock: starts a standby, and waits until it has replayed the archive.
follow() {
    touch "$postgres_data/standby.signal"
    start "$1" -c restore_command="cp '$postgres_home/archive/%f' %p 2>/dev/null"
    becomes 1 "SELECT count(*) FROM pg_stat_activity
               WHERE wait_event = 'RecoveryRetrieveRetryInterval'" ||
        postgres_die "the standby did not catch up"
}

# back_up NAME: a base backup, between whose checkpoint and copy the SQL on standard input runs.
back_up() {
    sql >/dev/null <<END
SELECT pg_backup_start('test', true);
$(cat)
\! cp -a '$postgres_data' '$scratch/$1'
SELECT labelfile FROM pg_backup_stop(false) \g '$scratch/$1/backup_label'
END
    rm "$scratch/$1/postmaster.pid"
    cp -a "$postgres_data/pg_wal" "$scratch/$1"
}

# run_cases CASE...: each function case_CASE gets a new, stopped cluster.
run_cases() {
    make_template
    for name; do
        [ "$(type -t "case_$name")" = function ] || die "there is no case '$name'"
        restore_cluster template
        "case_$name"
    done
    postgres_stop
    check "no server panicked or failed an assertion" \
        equal "$(grep -E 'PANIC|TRAP|signal (6|11)' "$postgres_home/log")" ''
    finish
}
