#!/usr/bin/env bash
# Runs each command that the tools' manual pages give as an example, on a real cluster or engine.
# Only its xid and its absolute paths are changed, and its length is bounded.
# shellcheck disable=SC2119,SC2016
# shellcheck source=tests/tools/repair.sh
. "${top_srcdir:?}/tests/tools/repair.sh"
# shellcheck source=tests/support/postgres.sh
. "$top_srcdir/tests/support/postgres.sh"

postgres_create
postgres_start
postgres_sql -c 'CREATE TABLE accounts (n int)' >/dev/null
xid=$(postgres_sql -c 'INSERT INTO accounts VALUES (1) RETURNING pg_current_xact_id()')
for _ in {1..12}; do
    echo 'BEGIN; SELECT FROM accounts FOR SHARE; SAVEPOINT s; SELECT FROM accounts FOR UPDATE; END;'
done | postgres_sql >/dev/null || postgres_die "no multixacts"
postgres_sql --pset=format=aligned --pset=tuples_only=off -c 'SELECT xmin FROM accounts' >psql.out
"$postgres_bin/pg_basebackup" -h "$postgres_home" -p 5432 -U test -D backup --format=tar --gzip \
    --checkpoint=fast --no-sync 2>/dev/null || postgres_die "no backup"
postgres_stop
cp -R "$postgres_data/pg_xact" backup
tee server.log >postgresql.log <<END
ERROR:  could not access status of transaction $xid
DETAIL:  Could not open file "pg_xact/0000": No such file or directory.
END

export PGDATA=$postgres_data

# shellcheck disable=SC2317 # the examples call these
{
    psql() {
        cat "$scratch/psql.out"
    }
    slru-dump() {
        [[ $* != *--interval* ]] || set -- "$@" --count 1
        command slru-dump "$@"
    }
    slru-bench() {
        command slru-bench --directory "$scratch" --history 2000000 --duration 2 --rounds 1 "$@"
    }
}

example() {
    (set -o pipefail && eval "$1" </dev/null)
}

# follow [SED-EXPRESSION]: each line of standard input must succeed.
follow() {
    local line count=0
    while IFS= read -r line; do
        check "$line" example "$(sed -e "s|400328315|$xid|; s| /backup/| backup/|" -e "${1-}" <<<"$line")"
        count=$((count + 1))
    done
    check "there are examples" test $count -gt 0
}

mkdir data
engine_start data/xact
engine_do 'fill 3 1000'
follow < <(manual_examples "$top_srcdir/tools/dump/slru-dump.1")
engine_stop

follow "s|/usr/lib/postgresql/[0-9]*/bin|$postgres_bin|" \
    < <(manual_examples "$top_srcdir/tools/bench/slru-bench.1")

remove_tree data
cp -a "$PGDATA" data
cp backup/base.tar.gz .
mkdir archive
cp "$PGDATA"/pg_wal/0* archive
echo "$xid" >commits
rm data/pg_xact/0000
follow < <(manual_examples "$top_srcdir/tools/repair/slru-repair.1")
check "the examples have mended the log" equal "$(statuses data "$xid")" committed
finish
