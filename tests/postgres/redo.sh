#!/usr/bin/env bash
# Sound clusters whose redo asks about xids that the logs do not have. A stock server reads zeroes
# for those, and starts. So must the adapted one, unless a segment is really lost.
#
#     redo.sh WORK [CASE...]
# shellcheck disable=SC2119,SC2317

# shellcheck source=tests/postgres/common.sh
. "${top_srcdir:?}/tests/postgres/common.sh"

# both_start COMMAND...: each server starts on the saved cluster `case`, and the command succeeds.
both_start() {
    local server
    for server in stock adapted; do
        restore_cluster case
        if [ -e "$postgres_data/standby.signal" ]; then follow "$server"; else start "$server"; fi
        check "$name: the $server server starts, and is right" "$@"
    done
    rm -rf "$scratch/case"
}

save_as_standby() {
    touch "$scratch/case/standby.signal"
}

commits_its_tree() {
    if ! keeps_future_trees; then
        has_rows_of 10
        return
    fi
    postgres_sql -c "COMMIT PREPARED 'late'" && equal "$(sql -c "$fates")" 'child 8, late 100, top 8'
}

# The backup caught a file in pg_twophase whose xid is on a page after its checkpoint's.
case_future_prepared() {
    move_to $((32768 - 20))
    start stock
    back_up case <<END
CALL work(10);
$(tree_statements late)
CHECKPOINT;
END
    both_start commits_its_tree
}

# Leaves a crashed cluster that has truncated the segment of its last checkpoint, and `case` as it
# was at that checkpoint. Creating a table logs a lock, whose xid a standby looks up.
truncate_past_checkpoint() {
    move_to $((2 * segment - 600))
    start stock
    postgres_stop
    save_cluster case
    start stock
    sql -c 'CREATE TABLE locked ()' -c 'CALL work(400)'
    freeze_everything
    sql -c 'CALL work(100)' -c 'CREATE TABLE flushed ()'
    archive_wal
    [ ! -e "$postgres_data/pg_xact/0001" ] || die "nothing was truncated"
}

case_restarted_standby() {
    truncate_past_checkpoint
    restore_cluster case
    follow stock
    postgres_stop
    rm -rf "$scratch/case"
    save_cluster case
    both_start has_rows_of 500
}

# Files are removed in no order, so a crash or a backup can catch an older one and miss a newer.
case_half_truncated() {
    truncate_past_checkpoint
    cp -a "$scratch/case/pg_xact/0000" "$postgres_data/pg_xact"
    rm -rf "$scratch/case"
    save_cluster case
    both_start has_rows_of 500
}

# The same, where the missing segment is not the checkpoint's but has a transaction that spans it.
commit_across_segments() {
    move_to $((2 * segment - 50))
    start stock
    prepare_tree late
    sql -c CHECKPOINT -c "COMMIT PREPARED 'late'"
    cp -a "$postgres_data/pg_xact/0000" "$scratch/older"
}

case_commit_in_a_gap() {
    commit_across_segments
    freeze_everything
    postgres_stop immediate
    [ ! -e "$postgres_data/pg_xact/0001" ] || die "nothing was truncated"
    cp -a "$scratch/older" "$postgres_data/pg_xact/0000"
    save_cluster case
    both_start becomes 'late 100' "$fates"
}

refuses_to_start() {
    ! postgres_tool postgres --single -D "$postgres_data" postgres </dev/null >"$scratch/output" 2>&1 &&
        contains "$(<"$scratch/output")" "$1"
}

# No truncation explains these. Were the server to start, a restored copy would lack redo's commits.
case_lost() {
    local file
    commit_across_segments
    sql -c 'CALL work(10)' -c 'CREATE TABLE flushed ()'
    postgres_stop immediate
    postgres_bin=$work/adapted/bin
    for file in 0001 0002; do
        mv "$postgres_data/pg_xact/$file" "$scratch/lost"
        check "$name: without $file the server does not start" refuses_to_start "pg_xact/$file"
        mv "$scratch/lost" "$postgres_data/pg_xact/$file"
    done
    start adapted
    check "$name: and with them it has every row" \
        equal "$(sql -c "$fates")" 'child 8, late 100, top 8'
}

# Children that wrote no WAL are first heard of when a shutdown checkpoint sets their parents.
case_unseen_children() {
    local i
    move_to $((65536 - 10))
    start stock
    sql -c 'CREATE UNLOGGED TABLE quiet (id int)'
    postgres_stop
    save_cluster case
    save_as_standby
    start stock
    {
        echo "BEGIN; INSERT INTO rows VALUES (0, 'late');"
        for ((i = 0; i < 30; i++)); do
            echo 'SAVEPOINT s; INSERT INTO quiet VALUES (0);'
        done
        echo "PREPARE TRANSACTION 'late';"
    } | sql
    postgres_stop
    start stock
    sql -c "COMMIT PREPARED 'late'"
    archive_wal
    both_start becomes 'late 1' "$fates"
}

# The backup caught a tree's commit halfway, and the child's lock is replayed before its parent is known.
case_sub_committed() {
    local first=$((32768 - 4))
    move_to "$first"
    start stock
    sql <<<"BEGIN; SAVEPOINT s; LOCK rows; INSERT INTO rows VALUES (0, 'late');
            PREPARE TRANSACTION 'late';"
    back_up case </dev/null
    printf '\014' | dd of="$scratch/case/pg_xact/0000" bs=1 seek=$((first / 4)) conv=notrunc status=none
    save_as_standby
    sql -c "COMMIT PREPARED 'late'"
    archive_wal
    both_start becomes 'late 1' "$fates"
}

[ $# != 0 ] || set -- future_prepared restarted_standby half_truncated commit_in_a_gap lost \
    unseen_children sub_committed
run_cases "$@"
