#!/usr/bin/env bash
# The stock and the adapted server take turns on one cluster, through seeded crashes, backups,
# standbys, promotions and truncations. After each, the rows and all statuses must be as they were.
#
#     turns.sh WORK
# shellcheck disable=SC2119,SC2317

# shellcheck source=tests/postgres/common.sh
. "${top_srcdir:?}/tests/postgres/common.sh"

servers=(stock adapted)
transactions=0 # of `work`, so far
kept=0         # rows of prepared trees that have committed
pending=       # whether a tree is prepared
first=         # the oldest xid whose status is compared

either() {
    server=${servers[RANDOM % 2]}
}

work_statements() {
    echo "CALL work($1); CREATE TABLE flushed (); DROP TABLE flushed;"
}

do_work() {
    local count=$((5 * (1 + RANDOM % 30)))
    sql <<<"$(work_statements "$count")"
    transactions=$((transactions + count))
}

finish_tree() {
    [ -n "$pending" ] || return 0
    if ((RANDOM % 2)); then
        sql -c "COMMIT PREPARED 'tree'"
        kept=$((kept + 100))
    else
        sql -c "ROLLBACK PREPARED 'tree'"
    fi
    pending=
}

# Some of everything, which the next server has to replay. A standby that started from a checkpoint
# with a large tree prepared would take no queries, so its history has no such checkpoint.
make_history() {
    do_work
    ((RANDOM % 2)) || finish_tree
    if [ -z "$pending" ] && ((RANDOM % 2)); then
        prepare_tree tree
        pending=yes
    fi
    ((RANDOM % 3)) || [[ $event = standby && -n $pending ]] || sql -c CHECKPOINT
    if [ -z "$pending" ] && ((RANDOM % 2)); then
        first=$(next_xid)
        freeze_everything
    fi
    do_work
}

note_statuses() {
    query=$(statuses "$first" "$(next_xid)")
    noted=$(sql -c "$query")
}

event_crash() {
    make_history
    note_statuses
    postgres_stop immediate
    either
    start "$server"
}

# Moves to just before a new segment, so that later turns cross into it and truncate.
event_leap() {
    local next
    finish_tree
    next=$((($(next_xid) / segment + 2) * segment - 1 - RANDOM % 400))
    postgres_stop
    move_to "$next"
    first=$next
    either
    start "$server"
    do_work
    note_statuses
}

event_backup() {
    finish_tree
    back_up base <<<"$(work_statements 100) $(tree_statements tree)
        $(keeps_future_trees && echo 'CHECKPOINT;')"
    transactions=$((transactions + 100))
    pending=yes
    note_statuses
    restore_cluster base
    either
    start "$server"
}

event_standby() {
    local restarts modes=(fast immediate)
    finish_tree
    back_up base </dev/null
    make_history
    note_statuses
    archive_wal
    restore_cluster base
    for ((restarts = 1 + RANDOM % 3; restarts > 0; restarts--)); do
        postgres_stop "${modes[RANDOM % 2]}"
        either
        follow "$server"
    done
    sql -c 'SELECT pg_promote()' >/dev/null
}

is_as_it_was() {
    local rows="child $((transactions * 4 / 5)), top $((transactions * 4 / 5))"
    ((kept == 0)) || rows+=", tree $kept"
    equal "$(sql -c "$fates")" "$rows" && equal "$(sql -c "$query")" "$noted"
}

case_turns() {
    local events=(leap crash standby backup standby crash) round event=leap
    RANDOM=$seed
    start stock
    for ((round = 0; round < ${SLRU_TEST_ROUNDS:-16}; round++)); do
        "event_$event"
        check "$name: round $round, a $event onto the $server server" is_as_it_was
        rm -rf "$scratch/base"
        event=${events[RANDOM % ${#events[@]}]}
    done
}

run_cases turns
