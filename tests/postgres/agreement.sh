#!/usr/bin/env bash
# The library and a real PostgreSQL server read each other's pg_xact and pg_subtrans, once across
# the end of a segment and once across the wrap at 2^32.
# shellcheck disable=SC2119

# shellcheck source=tests/support/tap.sh
. "${top_srcdir:?}/tests/support/tap.sh"
# shellcheck source=tests/support/postgres.sh
. "$top_srcdir/tests/support/postgres.sh"

filter=${top_builddir:?}/tests/postgres/filter

sql() {
    postgres_sql "$@" || postgres_die "the server refused a statement"
}

# server_statuses FIRST END: for each xid in that range that PostgreSQL can assign.
server_statuses() {
    sql -c "SELECT x, pg_xact_status(x::text::xid8) FROM generate_series($1, $2 - 1) x
            WHERE x % 4294967296 >= 3"
}

next_xid() {
    sql -c 'SELECT pg_snapshot_xmax(pg_current_snapshot())'
}

# reads_as FILE COMMAND DIRECTORY OLDEST NEXT: the library gives FILE for the xids that it lists.
reads_as() {
    [ -s "$1" ] && cut -f1 "$1" | "$filter" "${@:2}" | cmp - "$1"
}

# Replaces the cluster's history by one that the library writes, for the xids [$1, $2).
server_reads_our_statuses() {
    local oldest=$1 next=$2
    sql -c 'VACUUM FREEZE'
    postgres_stop
    rm "$postgres_data"/pg_xact/* "$postgres_data"/pg_subtrans/*
    seq "$oldest" $((next - 1)) |
        awk '{ print $1 "\t" (NR % 7 == 0 || NR % 11 == 3 ? "aborted" : "committed") }' \
            >"$scratch/written"
    run 0 "$filter" set-status "$postgres_data/pg_xact" "$oldest" "$oldest" <"$scratch/written"
    run 0 postgres_tool pg_resetwal -u "$oldest" -x "$next" "$postgres_data"
    postgres_start
    server_statuses "$oldest" "$next" >"$scratch/statuses"
    check "the server reads what we wrote from $oldest" cmp "$scratch/statuses" "$scratch/written"
}

# A prepared transaction stays in progress, and keeps its parents from being truncated.
we_agree_on_parents() {
    local first=$1 segment
    sql >"$scratch/members" <<'END'
BEGIN;
SELECT branch(txid_current(), 6, 4) \gset
SELECT * FROM members ORDER BY xid;
PREPARE TRANSACTION 'tree';
CHECKPOINT;
END
    check "the tree has all its members" equal "$(wc -l <"$scratch/members")" 5460
    check "we read the server's parents" \
        reads_as "$scratch/members" get-parent "$postgres_data/pg_subtrans" "$first" 0

    run 0 "$filter" set-parent "$scratch/parents" "$first" "$first" <"$scratch/members"
    for segment in "$scratch"/parents/*; do
        check "our pg_subtrans/${segment##*/} is the server's, byte for byte" \
            cmp "$segment" "$postgres_data/pg_subtrans/${segment##*/}"
    done
    remove_tree "$scratch/parents"
}

we_read_server_statuses() {
    local oldest=$1 next word
    sql -c 'CALL churn(16000)' -c CHECKPOINT
    next=$(next_xid)
    server_statuses "$oldest" "$next" >"$scratch/statuses"
    for word in committed aborted 'in progress'; do
        check "the workload left xids $word" grep -q "$word" <(tail -n +70100 "$scratch/statuses")
    done
    check "we read every xid up to $next under the running server" \
        reads_as "$scratch/statuses" get-status "$postgres_data/pg_xact" "$oldest" "$next"
    run 1 "$filter" set-status "$postgres_data/pg_xact" "$oldest" "$next" </dev/null
    check "writing under it is refused" contains "$stderr" "running PostgreSQL server"

    postgres_stop
    check "we read them with the range inferred" \
        reads_as "$scratch/statuses" get-status "$postgres_data/pg_xact" 0 0
}

for boundary in $((3 * 1048576)) $((1 << 32)); do
    start=$((boundary - 3000))
    postgres_create
    postgres_start
    sql -f "$top_srcdir/tests/postgres/workload.sql"
    server_reads_our_statuses $((start - 70000)) "$start"
    we_agree_on_parents "$start"
    we_read_server_statuses $((start - 70000))
done
finish
