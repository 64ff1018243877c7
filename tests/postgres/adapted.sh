#!/usr/bin/env bash
# What PostgreSQL's own suites never do to its commit log, done to the server that
# tools/postgres/build.sh has linked with libslru. A stock server then judges each cluster.
# The cases include the wrap at 2^32, prepared trees, a failover that reuses an aborted xid, a crash
# after truncation, pg_resetwal -x, and kill -9 under pgbench.
#
#     adapted.sh WORK [CASE...]
# shellcheck disable=SC2119,SC2317

# shellcheck source=tests/postgres/common.sh
. "${top_srcdir:?}/tests/postgres/common.sh"

live() {
    "${top_builddir:?}/slru-dump" live --json "$postgres_data/$1" | jq -c "$2"
}

case_watching() {
    local region rows="SELECT count(*) FROM pg_stat_slru
                WHERE name IN ('Xact', 'Subtrans', 'transaction', 'subtransaction')"
    start adapted -c shared_buffers=32MB
    sql -c 'SELECT pg_stat_reset_slru(NULL)' >/dev/null
    sql -c 'CALL work(12000)'
    check "$name: the rows are right" has_rows_of 12000
    check "$name: pg_stat_slru has the new pages of both logs" becomes 2 "$rows AND blks_zeroed > 0"
    check "$name: and the lookups" becomes 1 "$rows AND blks_hit > 30000"
    check "$name: slru-dump live shows 8 buffers for 32 MB" equal "$(live pg_xact .cache.buffers)" 8
    check "$name: the server's background writer is the log's" \
        equal "$(live pg_subtrans .writer.pid)" \
        "$(sql -c "SELECT pid FROM pg_stat_activity WHERE backend_type = 'background writer'")"
    check "$name: and has written pages" \
        equal "$(live pg_subtrans '.counters.background_writes > 0')" true
    region=$(stat -c /dev/shm/slru-%d-%i-%u "$postgres_data/pg_xact")
    check "$name: the cache is a shared region" test -e "$region"
    postgres_stop
    check "$name: which an orderly stop removes" test ! -e "$region"
}

case_wrap() {
    local first=$((lap - 1500))
    move_to "$first" "$first"
    start adapted
    sql -c 'CALL work(500)'
    check "$name: the lap is used up" equal "$(next_xid)" $((lap + 3))
    postgres_stop
    start adapted
    check "$name: a server starts exactly there" has_rows_of 500

    restore_cluster template
    move_to $((first + 1)) "$first"
    start adapted
    sql -c 'CALL work(1000)' -c 'SELECT pg_current_xact_id()' >/dev/null
    crash_and_start
    check "$name: redo takes a tree across 2^32" has_rows_of 1000
    stock_agrees "$(statuses $((first + 1)) "$(next_xid)")"
}

case_prepared() {
    local first=$((32768 - 50))
    move_to "$first"
    start adapted
    prepare_tree kept
    sql -c CHECKPOINT
    prepare_tree dropped
    sql -c "INSERT INTO rows VALUES (0, 'plain')"
    crash_and_start
    check "$name: the trees are hidden after a crash" equal "$(sql -c "$fates")" 'plain 1'

    # Only their parents tell this snapshot that the children were running when it was taken.
    check "$name: and from a snapshot older than the commit" equal "$(sql <<END
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT count(*) FROM rows;
\\! $(other_session) -c "COMMIT PREPARED 'kept'"
SELECT count(*) FROM rows;
END
    )" $'1\n1'
    sql -c "ROLLBACK PREPARED 'dropped'"
    check "$name: a new snapshot sees the one that committed" \
        equal "$(sql -c "$fates")" 'kept 100, plain 1'
    crash_and_start
    check "$name: their outcomes survive another crash" equal "$(sql -c "$fates")" 'kept 100, plain 1'
    stock_agrees "$(statuses "$first" "$(next_xid)")"
}

# An abort does not wait for its WAL, so its page can reach the disk although its record never does.
# The old primary here is the cluster from before the abort, with the pg_xact from after it.
case_failover() {
    local xid reused
    start adapted
    xid=$(sql -c BEGIN -c "INSERT INTO rows VALUES (0, 'old')" -c 'SELECT pg_current_xact_id()' \
        -c ROLLBACK)
    postgres_stop
    save_cluster aborted

    restore_cluster template
    touch "$postgres_data/standby.signal"
    start adapted
    sql -c 'SELECT pg_promote()' >/dev/null
    reused=$(sql -c "INSERT INTO rows VALUES (0, 'new') RETURNING pg_current_xact_id()")
    check "$name: the promoted standby commits the same xid" equal "$reused" "$xid"
    postgres_stop
    cp -a "$postgres_data/pg_wal" "$postgres_home/archive"

    restore_cluster template
    cp "$scratch/aborted/pg_xact/0000" "$postgres_data/pg_xact"
    touch "$postgres_data/standby.signal"
    start adapted -c restore_command="cp '$postgres_home/archive/%f' %p"
    check "$name: the old primary follows it" becomes 'new 1' "$fates"
    sql -c 'SELECT pg_promote()' >/dev/null
    stock_agrees "SELECT pg_xact_status('$xid')"
}

case_truncation() {
    local first=$((2 * segment - 600)) after
    move_to "$first"
    start adapted
    sql -c CHECKPOINT -c 'CALL work(400)'
    freeze_everything
    after=$(next_xid)
    sql -c 'CALL work(100)' -c 'SELECT pg_current_xact_id()' >/dev/null
    postgres_stop immediate
    check "$name: the segment of the last checkpoint is gone" \
        test ! -e "$postgres_data/pg_xact/0000" -a ! -e "$postgres_data/pg_xact/0001"
    check "$name: and no checkpoint knows" \
        contains "$(postgres_tool pg_controldata "$postgres_data")" " 0:$first"
    start adapted
    check "$name: redo passes over it" has_rows_of 500
    stock_agrees "$(statuses "$after" "$(next_xid)")"
}

case_reset() {
    local first=$((5 * segment))
    start adapted
    sql -c 'CALL work(100)'
    postgres_stop
    move_to "$first"
    start adapted
    sql -c 'CALL work(100)' -c CHECKPOINT
    check "$name: rows from both sides of the gap are right" has_rows_of 200
    check "$name: an xid in the gap is an error" \
        fails_with 'pg_xact/0003 is missing' "SELECT pg_xact_status('$((3 * segment + 9))')"
    crash_and_start
    stock_agrees "$(statuses "$first" "$(next_xid)")"
}

# Kills one process of that type, and waits until the postmaster has replaced them all.
kill_one() {
    local writer="FROM pg_stat_activity WHERE backend_type = 'background writer'" old victim
    old=$(sql -c "SELECT pid $writer")
    victim=$(sql -c "SELECT max(pid) FROM pg_stat_activity
                     WHERE backend_type = '$1' AND pid <> pg_backend_pid()")
    kill -KILL "$victim" || postgres_die "there is no $1 to kill"
    becomes 1 "SELECT count(*) $writer AND pid <> $old" || postgres_die "the server did not return"
}

case_storm() {
    local victims=('client backend' 'background writer' 'client backend' checkpointer walwriter)
    local balances="SELECT md5(string_agg(balance::text, ',' ORDER BY id)) FROM accounts"
    local round load moves ours
    RANDOM=$seed
    move_to $((segment - 3000))
    start adapted
    sql -c 'CREATE TABLE accounts AS SELECT id, 0 balance FROM generate_series(1, 1000) id' \
        -c 'ALTER TABLE accounts ADD PRIMARY KEY (id)' -c 'CREATE TABLE moves (id int, amount int)'
    for ((round = 0; round < ${SLRU_TEST_ROUNDS:-10}; round++)); do
        moves=$(sql -c 'SELECT count(*) FROM moves')
        env -u PGHOSTADDR -u PGSERVICE "$postgres_bin/pgbench" -n -c 4 -T 600 \
            --random-seed="$RANDOM" -f "$top_srcdir/tests/postgres/transfer.sql" \
            -h "$postgres_home" -p 5432 -U test postgres >"$scratch/pgbench" 2>&1 &
        load=$!
        becomes t "SELECT count(*) > $moves + 500 + $((RANDOM % 2000)) FROM moves" ||
            postgres_die "pgbench made no progress: $(<"$scratch/pgbench")"
        ((RANDOM % 2)) || sql -c CHECKPOINT
        kill_one "${victims[round % ${#victims[@]}]}"
        wait "$load"
        check "$name: pgbench is cut off in round $round" equal $? 2
    done
    postgres_stop immediate
    save_cluster crashed
    start adapted
    check "$name: each balance is the sum of its moves, and they all come to 0" equal "$(sql -c "
        SELECT sum(balance), count(*) FILTER (WHERE balance <> coalesce(moved, 0)) FROM accounts
        LEFT JOIN (SELECT id, sum(amount) moved FROM moves GROUP BY id) sums USING (id)")" $'0\t0'
    ours=$(sql -c "$balances")
    stock_agrees "$(statuses $((segment - 3000)) "$(next_xid)")"
    restore_cluster crashed
    start stock
    check "$name: a stock server recovers the same balances" equal "$(sql -c "$balances")" "$ours"
}

[ $# != 0 ] || set -- watching wrap prepared failover truncation reset storm
run_cases "$@"
