# shellcheck shell=bash disable=SC2119,SC2154
# What slru-repair's tests on a real cluster share: copies of its directory, and a failover.
# shellcheck source=tests/tools/repair.sh
. "${top_srcdir:?}/tests/tools/repair.sh"
# shellcheck source=tests/support/postgres.sh
. "$top_srcdir/tests/support/postgres.sh"

# sql ARGUMENT...: as postgres_sql, for what must not fail.
sql() {
    postgres_sql "$@" || postgres_die "a statement failed"
}

# keep NAME: copies the stopped cluster's directory.
keep() {
    rm -rf "$1"
    cp -a "$postgres_data" "$1"
}

# bring_back NAME: puts such a copy in the cluster's place.
bring_back() {
    rm -rf "$postgres_data"
    cp -a "$1" "$postgres_data"
}

# fail_over BASE OLD LSN: starts the copy BASE as a standby that has got the WAL of the copy OLD up
# to LSN, and promotes it.
fail_over() {
    bring_back "$1"
    echo "restore_command = 'cp $scratch/$2/pg_wal/%f %p'
          recovery_target_lsn = '$3'
          recovery_target_inclusive = off
          recovery_target_action = promote" >>"$postgres_data/postgresql.auto.conf"
    touch "$postgres_data/recovery.signal"
    postgres_start -c hot_standby=off
}

# plan_has JQ-FILTER WANTED: for a plan in $stdout.
plan_has() {
    equal "$(jq -rc "$1" <<<"$stdout")" "$2"
}
