#!/usr/bin/env bash
# Times slru-repair restore against cat on the tables of a scratch cluster that has lost its commit
# log. Both read from memory. Usage: bench.sh SLRU_REPAIR, with top_srcdir set.
# shellcheck disable=SC2119
# shellcheck source=tests/support/tap.sh
. "${top_srcdir:?}/tests/support/tap.sh"
# shellcheck source=tests/support/postgres.sh
. "$top_srcdir/tests/support/postgres.sh"

repair=$1
rounds=5

# microseconds COMMAND...
microseconds() {
    local start=${EPOCHREALTIME/./}
    "$@" >/dev/null 2>&1 || [ $? = 1 ] || echo "$1 failed" >&2
    echo $((${EPOCHREALTIME/./} - start))
}

# measure NAME FILLER ROWS ROWS_PER_XID: makes a table and reads it once, which sets its hint bits.
measure() {
    local files round
    postgres_create
    postgres_tool pg_checksums --enable --no-sync -D "$postgres_data" >/dev/null 2>&1
    postgres_start -c synchronous_commit=off -c max_wal_size=64MB
    postgres_sql >/dev/null <<SQL || postgres_die "cannot make the table"
CREATE UNLOGGED TABLE t (n int, filler text);
DO \$\$ BEGIN FOR i IN 1..$3 / $4 LOOP
    INSERT INTO t SELECT generate_series(1, $4), repeat('x', $2);
    COMMIT;
END LOOP; END \$\$;
SELECT count(*) FROM t;
SQL
    postgres_stop
    rm "$postgres_data"/pg_xact/0000 "$postgres_data"/pg_wal/0*
    files=("$postgres_data"/base/*/* "$postgres_data"/global/*)
    for ((round = 0; round < rounds; round++)); do
        echo "$(microseconds cat "${files[@]}") $(microseconds "$repair" restore "$postgres_data")"
    done | awk '{ print $2 / $1, $1 / 1000, $2 / 1000 }' | sort -n | sed -n "$((rounds / 2 + 1))p" |
        while read -r ratio plain restoring; do
            printf '%-40s %4d MiB  cat %4.0f ms  restore %4.0f ms  ratio %.2f\n' "$1" \
                "$(du -smc "${files[@]}" | tail -1 | cut -f 1)" "$plain" "$restoring" "$ratio"
        done
}

measure '61 rows a page, 1,000 rows an xid' 96 4000000 1000
measure '61 rows a page, 10 rows an xid' 96 4000000 10
measure '226 rows a page, 10 rows an xid' 0 8000000 10
