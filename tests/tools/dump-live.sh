#!/usr/bin/env bash
# slru-dump beside a running engine.
# shellcheck source=tests/tools/dump.sh
. "${top_srcdir:?}/tests/tools/dump.sh"

has_no_region() {
    ! compgen -G "/dev/shm/slru-$(stat -c %d-%i "$1")-*"
}

engine_start log no-summary
engine_do 'fill 3 1200000' checkpoint 'commit 1199999' 'truncate 1000'
run 1 slru-dump status log 1199999 17 999 5000000
says 'the cache has what the files lack' '1199999 committed' '17 truncated' '999 truncated' \
    '5000000 unassigned'
run 0 slru-dump list log --from 1199999 --to 1199999
says 'as the files show' '1199999 in-progress'
notes 'is in use'
run 0 slru-dump info log
shows 'state live'
run 1 slru-dump advise log
notes 'too few lookups'

engine_do 'lookups 1000 1200000' 'begin 1198999'
run 0 slru-dump live log
shows 'of 8 buffers used' 'hit ratio' 'writer not running' '36dp' 'committing 1198999' '32-63'
run 0 slru-dump live log --json
json '.counters | [.hits, .summary_hits, .cold_reads, .page_misses] | map(tonumber) | add' 300001
json '[.banks[].slots[] | select(.dirty).page]' '["36"]'
json '.clients | map([.pid, .begun_xid])' "[[$engine_pid,\"1198999\"]]"
run 0 slru-dump live log --json --interval 0.01 --count 2
json '.rates.changes > 0' $'true\nfalse'

engine_do 'commit 1198999' writer
run 0 slru-dump live log
shows "writer pid $engine_pid" healthy
run 0 slru-dump live log --prometheus
shows 'slru_buffers{log="log"} 8' 'slru_truncations_total{log="log"} 1' \
    'slru_state{log="log",state="writer"} 1' 'slru_lookup_age_pages_bucket{log="log",le="+Inf"}'
check 'every line is a comment or a sample' equal \
    "$(grep -Ev '^# (HELP|TYPE) slru_[a-z_]+ .|^slru_[a-z_]+\{[^}]+\} [0-9.]+$' <<<"$stdout")" ''

# The lookups went evenly over 37 pages, and there is no summary to answer them.
run 0 slru-dump advise log --json
json '[.current.buffers, .current.miss_ratio > 0.5, .advised.summary_bytes != "0",
    .advised.miss_ratio < 0.1]' '[8,true,true,true]'
buffers=$(jq .advised.buffers <<<"$stdout")
margin=$(jq '100 / (.samples | sqrt) | ceil' <<<"$stdout")
run 0 slru-dump advise log
shows '<- now' '<- advised' "config.buffers = $buffers;" "allow for $margin points"
refused 'not a number of seconds' live log --interval soon
refused 'not both' live log --json --prometheus

# Pages are rewritten and segments removed under the reader's eyes.
for ((xid = 1200001; xid < 5000000; xid += 100000)); do
    printf '%s\n' "fill $xid $((xid + 99999))" checkpoint "truncate $((xid - 1100000))"
done >&8
false_alarms=0
for ((reply = 0; reply < 38 * 3; reply++)); do
    slru-dump verify log >>alarms 2>&1 || false_alarms=$((false_alarms + 1))
    read -r answer <&9
    [ "$answer" = ok ] || die "the engine failed: $answer"
done
check 'a busy log never looks damaged' equal "$false_alarms$(grep damaged alarms)" 0
poke "$(segment log 4)" 100 x
run 1 slru-dump verify log
shows 'xids 4194304 to 4196287'
run 1 slru-dump status log 4194304
says 'real damage still does' '4194304 damaged'

engine_stop
refused 'no engine is running' live log
refused 'no engine is running' advise log
run 0 slru-dump status log 4999997
check 'nothing is left in shared memory' has_no_region log

engine_start pg_xact postgres 8589934000
engine_do 'fill 8589934000 8589934591' 'fill 8589934595 8589935000'
run 0 slru-dump status pg_xact 8589934007 5 2:6
says "the cache of PostgreSQL's format knows the epoch" '8589934007 aborted' '5 aborted' \
    '8589934598 committed'
engine_stop

# The files begin with a hole and end early; only the engine knows that neither is a loss.
engine_start lagging postgres 100000
engine_do 'fill 100000 1100000' checkpoint 'fill 1100001 1200000'
run 0 slru-dump verify lagging
run 0 slru-dump info lagging --json
json '[.range_from, .oldest_xid, .next_xid]' '["engine","100000","1212416"]'
rm lagging/0000
run 1 slru-dump verify lagging
shows 'xids 100000 to 1048575' 'the file is missing'
engine_stop

engine_start parents subtrans temporary
engine_do 'parent 50 40'
run 0 slru-dump status parents 50
says 'a temporary log of parents' '50 40'
engine_do 'parent 100000 99999' 'parent-lookups 1 100000'
run 0 slru-dump live parents --json
json '[.kind, .state.temporary, (.counters.summary_hits | tonumber) > 80000]' '["subtrans",true,true]'
run 0 slru-dump advise parents
shows 'config.summary_bytes = 4096;'
engine_stop crash
run 0 slru-dump verify parents
notes 'is temporary'

engine_start transactions wal
engine_do 'transact 6' 'run 7'
run 0 slru-dump live transactions
shows 'next 8; 1 running, 0 prepared' "7, 1 behind, held by a transaction of pid $engine_pid for" \
    'running 7 for'
run 0 slru-dump live transactions --json
json '.transactions | [.next_xid, .oldest_needed_xid, .running, .holder, .holder_pid]' \
    "[\"8\",\"7\",1,\"transaction\",$engine_pid]"
json '.clients[0].xid_since_unix_ms == .transactions.held_since_unix_ms' true
run 0 slru-dump live transactions --prometheus
shows 'slru_next_xid{log="transactions"} 8' \
    "slru_horizon_holder_pid{log=\"transactions\"} $engine_pid" \
    'slru_horizon_held_seconds{log="transactions",holder="transaction"}'
engine_stop
run 0 slru-dump info transactions
shows 'slru_txn_open, with a WAL'
run 0 slru-dump verify transactions

engine_start private own-memory
engine_do 'fill 3 100' checkpoint 'commit 999'
run 0 slru-dump status private 17 999
says 'with the cache out of reach, the files answer' '17 aborted' '999 in-progress'
notes 'out of reach'
refused 'cannot attach' live private
check 'and no other cache is made' has_no_region private
engine_stop

finish
