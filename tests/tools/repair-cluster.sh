#!/usr/bin/env bash
# What merge, fill and set must know about a real cluster: its server, its timeline, its prepared
# transactions, its other logs, and the forms that its copies come in.
# shellcheck disable=SC2119
# shellcheck source=tests/tools/failover.sh
. "${top_srcdir:?}/tests/tools/failover.sh"

# transaction END: prints the xid of a new one, which also makes a multixact.
transaction() {
    sql -c 'BEGIN' -c 'SELECT FROM locked FOR KEY SHARE' -c 'SAVEPOINT a' \
        -c 'UPDATE locked SET n = n + 1' -c 'SELECT pg_current_xact_id()' -c "$1" | tail -1
}

postgres_create
data=$postgres_data
printf '%s\n' 'wal_keep_size = 1GB' 'track_commit_timestamp = on' >>"$data/postgresql.conf"
postgres_start
sql -c 'CREATE TABLE locked AS SELECT 0 AS n'
early=$(transaction COMMIT)
postgres_stop
keep base

# ---- The server ----

postgres_start
fork=$(sql -c 'SELECT pg_current_wal_insert_lsn()')
late=$(transaction COMMIT)
transaction ROLLBACK >/dev/null
sql -c 'SELECT pg_switch_wal()' >/dev/null
cp "$data/postmaster.pid" lock
keep running

# From another PID namespace, the server's process does not exist and its shared memory does.
sed -i '1s/.*/2147483647/' running/postmaster.pid
run 2 "$repair" set running aborted "$early" --force --apply
check "a server is seen by its shared memory" contains "$stderr" "System V segment"
rm "$data/postmaster.pid"
run 2 "$repair" set "$data" aborted "$early" --force --apply
check "and without its lock file" contains "$stderr" "running PostgreSQL server"
cp lock "$data/postmaster.pid"
postgres_stop
keep old

run 2 "$repair" set running aborted "$early" --force --apply
check "one that cannot be seen is not taken for gone" contains "$stderr" "Remove that file only when"
run 0 "$repair" set running aborted "$early" --force
sed -i '1s/.*/1/' running/postmaster.pid
run 2 "$repair" set running aborted "$early" --force --apply
check "nor a container's process 1" contains "$stderr" "Remove that file only when"
check "and nothing is written" test ! -e running/pg_xact.undo

bring_back base
postgres_start
read -ra children <<<"$(grep -slx "PPid:.$postgres_pid" /proc/[0-9]*/status | cut -d / -f 3 | xargs)"
kill -STOP "${children[@]}"
{ kill -KILL "$postgres_pid" && postgres_stop; } 2>/dev/null
run 2 "$repair" set "$data" aborted "$early" --force --apply
check "processes that outlive the postmaster count" contains "$stderr" "running PostgreSQL server"
kill -KILL "${children[@]}"
for ((attempt = 0; attempt < 600; attempt++)); do
    "$repair" set "$data" aborted "$early" --force >/dev/null 2>&1 && break
    sleep 0.05
done
run 0 "$repair" set "$data" aborted "$early" --force --apply
postgres_start # which frees the shared memory of the one that was killed
postgres_stop

# ---- Timelines ----

fail_over base old "$fork"
check "the new primary uses the same xid" equal "$(transaction ROLLBACK)" "$late"
transaction COMMIT >/dev/null
prepared=$(transaction "PREPARE TRANSACTION 'p'")
postgres_stop
keep sound
postgres_start
sql -c "COMMIT PREPARED 'p'"
postgres_stop
keep ahead

bring_back sound
rm "$data/pg_xact/0000"
keep broken
cp -a running crashed
rm crashed/postmaster.pid
cp old/pg_xact/0000 crashed/pg_xact
for copy in old crashed base; do
    bring_back broken
    rm "$data"/pg_wal/00000002*[0-9A-F]
    run 1 "$repair" merge "$data" --from "$copy" --fill in-progress --apply
    check "$copy counts only up to the fork" equal "$(statuses "$data" "$early" "$late")" "committed in-progress"
done

bring_back broken
cp -a old/pg_xact bare
run 2 "$repair" merge "$data" --from bare
check "a copy that cannot show its timeline needs vouching for" contains "$stderr" "--trust-copy"

# ---- Prepared transactions ----

bring_back broken
run 0 "$repair" fill "$data" aborted --apply
check "fill keeps a prepared transaction and its savepoint" \
    equal "$(statuses "$data" "$prepared" $((prepared + 1)))" "in-progress in-progress"
run 1 "$repair" set "$data" committed "$prepared" --apply
check "set does not end it" contains "$stderr" "COMMIT PREPARED"
for copy in broken sound; do
    bring_back "$copy"
    run 0 "$repair" merge "$data" --from ahead --apply
    check "nor does a copy in which it has ended" equal "$(statuses "$data" "$prepared")" in-progress
done
check "nor does it get a commit time" same "$data/pg_commit_ts" sound/pg_commit_ts
truncate -s 60 "$data"/pg_twophase/*
run 2 "$repair" fill "$data" aborted

# ---- Compressed copies ----

cp -a sound packed
gzip packed/pg_xact/0000
tar -C sound --exclude=./base --exclude='./pg_wal/0*[0-9A-F]' -czf backup.tar.gz .
for copy in packed packed/pg_xact/0000.gz backup.tar.gz; do
    bring_back broken
    run 0 "$repair" merge "$data" --from "$copy" --apply
    check "$copy is expanded" same "$data/pg_xact" sound/pg_xact
done
bring_back broken
cp packed/pg_xact/0000.gz "$data/pg_xact"
run 0 "$repair" merge "$data" --from sound --apply
check "a compressed file in the log is no segment" cmp "$data/pg_xact/0000" sound/pg_xact/0000
mv "$data/pg_xact/0000.gz" "$data/pg_xact/0000"
run 2 "$repair" fill "$data" aborted
check "even under a segment's name" contains "$stderr" "is compressed"
run 2 "$repair" fill backup.tar.gz aborted

# ---- Multixacts and commit times ----

bring_back broken
rm "$data"/pg_multixact/*/0000
truncate -s 100 "$data/pg_commit_ts/0000"
damaged=$(state "$data/pg_multixact" && state "$data/pg_commit_ts")
run 0 "$repair" merge "$data" --from backup.tar.gz --apply --json
check "one merge serves all four logs" plan_has '[.files[].name] | sort' \
    '["0000","pg_commit_ts/0000","pg_multixact/members/0000","pg_multixact/offsets/0000"]'
postgres_start
run 0 postgres_sql -c "SELECT count(*) FROM generate_series(1, 4) AS m, pg_get_multixact_members(m::text::xid)" \
    -c "SELECT pg_xact_commit_timestamp('$early') IS NOT NULL"
check "and the server reads them" equal "$stdout" $'8\nt'
postgres_stop

bring_back broken
rm "$data"/pg_multixact/*/0000
truncate -s 100 "$data/pg_commit_ts/0000"
run 0 "$repair" merge "$data" --from sound --apply
check "the multixacts come back exactly" same "$data/pg_multixact" sound/pg_multixact
check "and the commit times" same "$data/pg_commit_ts" sound/pg_commit_ts
run 0 "$repair" undo "$data" --apply
check "one undo takes all back" equal "$(state "$data/pg_multixact" && state "$data/pg_commit_ts")" "$damaged"
mkdir away
mv "$data"/pg_wal/0*[0-9A-F] away
run 1 "$repair" merge "$data" --kind multixact --from base --trust-copy --apply
check "a page that an old copy has only part of is not written" equal "$(state "$data/pg_multixact")" ""
mv away/* "$data/pg_wal"
run 0 "$repair" merge "$data/pg_multixact" --from sound/pg_multixact --apply
check "the offsets bring their members" same "$data/pg_multixact/members" sound/pg_multixact/members
poke_words "$data/pg_multixact/offsets/0000" 8 4
run 1 "$repair" merge "$data" --from sound --apply
check "different offsets stop the whole merge" test ! -e "$data/pg_xact/0000"
run 2 "$repair" merge "$data" --kind multixact --from sound/pg_xact

# The last segment of a lap of members has only six pages.
postgres_create
keep new
postgres_tool pg_resetwal -O 4294967290 -D "$data" >/dev/null || die "pg_resetwal failed"
(umask 077 && truncate -s $((6 * 8192)) "$data/pg_multixact/members/14078")
postgres_start
sql -c 'CREATE TABLE locked AS SELECT 0 AS n'
for _ in {1..5}; do transaction COMMIT >/dev/null; done
postgres_stop
keep wrapped
rm "$data/pg_multixact/members/14078"
run 0 "$repair" merge "$data" --kind members --from wrapped --apply
check "members come back across the wrap" same "$data/pg_multixact" wrapped/pg_multixact

# ---- pg_upgrade, which gives a new cluster the old one's commit log, once with a wrong oldest xid ----

bring_back new
postgres_tool pg_resetwal -x 1048676 -u 1048576 -D "$data" >/dev/null || die "pg_resetwal failed"
make_settled before postgres 3 1048676
cp before/0001 "$data/pg_xact"
rm "$data/pg_xact/0000"
cp -a "$data" same-cluster
cp before/0000 same-cluster/pg_xact
run 1 "$repair" merge "$data" --from same-cluster
check "xids before the oldest are pointed out" contains "$stderr" "--oldest-xid 3"
run 0 "$repair" merge "$data" --from same-cluster --oldest-xid 3 --apply
check "and then merged" cmp "$data/pg_xact/0000" before/0000

bring_back new
rm "$data/pg_xact/0000"
run 2 "$repair" merge "$data" --from base --apply
check "another cluster is refused, with a way on" contains "$stderr" "--trust-copy"
run 0 "$repair" merge "$data" --from base --trust-copy --apply
check "which works" same "$data/pg_xact" new/pg_xact
finish
