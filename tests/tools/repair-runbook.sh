#!/usr/bin/env bash
# Breaks a real PostgreSQL cluster, and mends it with the commands in docs/runbook.md, as written.
# shellcheck disable=SC2016,SC2119
# shellcheck source=tests/tools/repair.sh
. "${top_srcdir:?}/tests/tools/repair.sh"
# shellcheck source=tests/support/postgres.sh
. "$top_srcdir/tests/support/postgres.sh"

# follow TEXT: runs the runbook's first block of commands that contains TEXT.
follow() {
    bash -u -c "$(awk -v text="$1" -v followed="$scratch/followed" '
        /^```$/ && index(block, text) { print block; print NR >>followed; found = 1; exit }
        /^```/ { block = ""; inside = /sh/; next }
        inside { block = block $0 "\n" }
        END { if (!found) print "exit 97" }' "$top_srcdir/docs/runbook.md")"
}

# work BASE: commits, aborts, savepoints and a prepared transaction. Nothing reads the rows, so no
# hint bit is set, and only the commit log knows which of them count.
work() {
    postgres_sql <<END || postgres_die "the workload failed"
INSERT INTO ledger VALUES ($1 + 1);
BEGIN; INSERT INTO ledger VALUES ($1 + 2); ROLLBACK;
BEGIN; SAVEPOINT a; INSERT INTO ledger VALUES ($1 + 3); RELEASE a;
       SAVEPOINT b; INSERT INTO ledger VALUES ($1 + 4); ROLLBACK TO b; COMMIT;
BEGIN; INSERT INTO ledger VALUES ($1 + 5); PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p';
END
}

rows() {
    postgres_sql -c 'SELECT n FROM ledger ORDER BY n' | paste -s -d ' '
}

postgres_create
echo 'wal_keep_size = 64MB' >>"$postgres_data/postgresql.conf"
postgres_start
mkdir "$postgres_home/space"
postgres_adopt
postgres_sql -c "CREATE TABLESPACE space LOCATION '$postgres_home/space'" \
    -c 'CREATE TABLE ledger (n int) TABLESPACE space'
work 10
"$postgres_bin/pg_basebackup" -h "$postgres_home" -p 5432 -U test -D backup --format=tar \
    --wal-method=none --checkpoint=fast --no-sync --no-manifest 2>/dev/null || postgres_die "no backup"
work 20
archived=$(postgres_sql -c 'SELECT pg_walfile_name(pg_switch_wal())')
xid=$(postgres_sql -c 'INSERT INTO ledger VALUES (30) RETURNING pg_current_xact_id()')
postgres_sql -c "SELECT pg_switch_wal()" >/dev/null
run 2 "$repair" set "$postgres_data" aborted "$xid" --force --apply
check "a running server's log is refused" contains "$stderr" "running PostgreSQL server"
postgres_stop

export PATH=$top_builddir:$PATH DATA=$postgres_data COPY=$scratch/backup
export ARCHIVE=$scratch/archive

# The older WAL is in the archive, and the segment with the last commit is nowhere.
mkdir archive
gzip <"$DATA/pg_wal/$archived" >"archive/$archived.gz"
printf '%s\n' "$DATA"/pg_wal/0* | sed "/$archived/{n;q}" | xargs rm
ownership=$(stat -c '%u:%g %a' "$DATA/pg_xact/0000")
rm "$DATA/pg_xact/0000"
run 1 postgres_tool postgres --single -D "$DATA" postgres </dev/null
check "the server no longer starts" contains "$stderr" "could not access status of transaction"

run 0 follow '.broken'
run 1 follow 'verify'
run 1 follow 'restore'
check "the last transaction is undecided" grep -Eq "undecided +xid $xid" <<<"$stdout"
check "and its table is named" contains "$stdout" postgres.public.ledger
check "nothing is written" same "$DATA/pg_xact" "$DATA.broken/pg_xact"

# A wrong guess, rehearsed.
: >commits
before=$(state "$postgres_home/space")
run 0 follow '.trial'
postgres_adopt
run 0 postgres_tool postgres --single -D "$DATA.trial" -c data_directory="$DATA.trial" postgres \
    <<<'SELECT max(n) FROM ledger'
check "the rehearsal shows the loss" contains "$stdout" 'max = "25"'
check "and leaves the original's tablespace alone" equal "$(state "$postgres_home/space")" "$before"

run 0 follow 'set "$DATA" '
run 0 follow 'undo'
check "undo gives back the broken log" same "$DATA/pg_xact" "$DATA.broken/pg_xact"
echo "$xid" >commits
run 0 follow 'set "$DATA" '
run 1 follow 'verify'
check "verify reports the guess" contains "$stdout" guess
rm "$DATA/pg_xact/slru-repair.guesses"
run 0 follow 'verify'
check "pg_xact holds its one file, with its owner and mode" \
    equal "$(cd "$DATA/pg_xact" && stat -c '%n %u:%g %a' -- *)" "0000 $ownership"

# The server also runs on a log that has been to the native format and back.
run 0 "$repair" convert "$DATA" native --apply
mv "$DATA/pg_xact" original
run 0 "$repair" convert native "$DATA/pg_xact" --apply
check "the round trip is exact" same "$DATA/pg_xact" original

postgres_start
check "every committed row is back, and no other" equal "$(rows)" "11 13 15 21 23 25 30"
check "every block of the runbook was followed" \
    diff <(sort -nu "$scratch/followed") <(sed -n '/^```$/=' "$top_srcdir/docs/runbook.md")
finish
