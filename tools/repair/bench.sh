#!/usr/bin/env bash
# Times the tools against cat on the tables of a scratch cluster: slru-dump verify while it is sound,
# and slru-repair restore once it has lost its commit log. All read from memory.
# Usage: bench.sh DIRECTORY_OF_THE_TOOLS, with top_srcdir set.
# shellcheck disable=SC2119
# shellcheck source=tests/support/tap.sh
. "${top_srcdir:?}/tests/support/tap.sh"
# shellcheck source=tests/support/postgres.sh
. "$top_srcdir/tests/support/postgres.sh"

tools=$1
rounds=5

# microseconds COMMAND...
microseconds() {
    local start=${EPOCHREALTIME/./}
    "$@" >/dev/null 2>&1 || [ $? = 1 ] || echo "$1 failed" >&2
    echo $((${EPOCHREALTIME/./} - start))
}

# race NAME TOOL COMMAND: prints the round with the median ratio.
race() {
    local files=("$postgres_data"/base/*/* "$postgres_data"/global/*) round
    for ((round = 0; round < rounds; round++)); do
        echo "$(microseconds cat "${files[@]}") $(microseconds "$tools/$2" "$3" "$postgres_data")"
    done | awk '{ print $2 / $1, $1 / 1000, $2 / 1000 }' | sort -n | sed -n "$((rounds / 2 + 1))p" |
        while read -r ratio plain ours; do
            printf '%-36s %4d MiB  cat %4.0f ms  %-7s %4.0f ms  ratio %.2f\n' "$1" \
                "$(du -smc "${files[@]}" | tail -1 | cut -f 1)" "$plain" "$3" "$ours" "$ratio"
        done
}

# scatter: gives each row of the largest table one of 50 million xids, at random.
scatter() {
    postgres_tool pg_checksums --disable --no-sync -D "$postgres_data" >/dev/null 2>&1
    python3 - "$postgres_data" <<'PYTHON' || die "cannot scatter the xids"
import array, pathlib, random, sys
data = pathlib.Path(sys.argv[1])
table = max(data.glob("base/*/*"), key=lambda path: path.stat().st_size)
words = array.array("I", table.read_bytes())
for page in range(0, len(words), 2048):
    for pointer in words[page + 6:page + (words[page + 3] & 0xFFFF) // 4]:
        words[page + (pointer & 0x7FFF) // 4] = random.randrange(1 << 20, 48 << 20)
table.write_bytes(words.tobytes())
for segment in range(48):
    with open(data / f"pg_xact/{segment:04X}", "ab") as file:
        file.write(b"\x55" * (262144 - file.tell()))
PYTHON
    postgres_adopt
    postgres_tool pg_resetwal -x $((48 << 20)) "$postgres_data" >/dev/null
    postgres_tool pg_checksums --enable --no-sync -D "$postgres_data" >/dev/null 2>&1
}

# measure NAME FILLER ROWS ROWS_PER_XID [scatter]: makes a table, and sets its hints by reading it.
measure() {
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
SELECT pg_switch_wal();
CHECKPOINT;
SQL
    postgres_stop
    "${5:-true}"
    race "$1" slru-dump verify
    rm "$postgres_data"/pg_xact/0* "$postgres_data"/pg_wal/0*
    race "$1" slru-repair restore
}

measure '61 rows a page, 1,000 rows an xid' 96 4000000 1000
measure '61 rows a page, 10 rows an xid' 96 4000000 10
measure '226 rows a page, 10 rows an xid' 0 8000000 10
measure '226 rows a page, an xid each' 0 4000000 1
measure '226 rows a page, scattered xids' 0 8000000 1000 scatter
