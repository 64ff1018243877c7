#!/usr/bin/env bash
# Both tools on native logs with old files put back, and on logs of format 1.
# shellcheck source=tests/tools/repair.sh
. "${top_srcdir:?}/tests/tools/repair.sh"

findings() {
    "$dump" verify "$1" --json 2>/dev/null | jq -r '[.findings[].problem] | unique | join(" ")'
}

# The second segment is full at both times, but at the first it has xids that are still running.
middle=$(segment native 1)
make_log native 'settle 3 1500000' 'settle 1600000 2200000'
cp -a native early
make_log native 'settle 1500001 1599999' 'settle 2200001 2300000'

fresh native
cp "early/$middle" log/
run 1 "$dump" verify log
check "an old segment is a finding" equal "$(findings log)" outdated
check "and no running xid comes of it" equal "$(statuses log 1400000 1550000)" "aborted damaged"
run 1 "$dump" page log 47
check "page names the sectors" contains "$stdout" "sector 3: outdated"
run 1 "$repair" convert log converted --apply
run 0 "$repair" merge log --from native --apply
check "merge brings the outcomes back" equal "$(findings log)" ""
run 0 audit log native 3 2300001

cp "early/$middle" log/
run 0 "$repair" fill log aborted --apply
check "fill keeps what an outdated sector still knows" \
    equal "$(statuses log 1499999 1500001 1600001)" "committed aborted committed"
run 0 "$dump" verify log
run 0 "$repair" undo log --apply
check "undo makes it outdated again" equal "$(findings log)" outdated

fresh native
rm log/*.receipts
run 1 "$dump" verify log
check "lost receipts are a finding" equal "$(findings log)" lost-receipts
check "which names their file" contains "$stdout" 0000000000000000.receipts
engine_start log
engine_stop
run 0 "$dump" verify log
cp "early/$middle" log/
check "the rebuilt ones expose an old segment" equal "$(findings log)" outdated

fresh native
cp "early/$middle" early/*.receipts log/
check "and so does the journal, if they are as old" equal "$(findings log)" outdated

fresh native
cp early/control log/
check "an old control file is a finding" equal "$(findings log)" control-file
run 2 "$repair" rebuild-control log --clean --next-xid 2000000 --apply
check "a clean log cannot end before its files do" contains "$stderr" "leave out --clean"
run 0 "$repair" rebuild-control log --oldest-xid 3 --apply
run 0 audit log native 3 2300001

# A power cut has torn a page that the journal has.
fresh native
engine_start log
engine_do 'settle 2300001 2300100' checkpoint
engine_stop crash
erase "log/$(segment native 2)" $((6 * 8704)) 8704
run 0 "$dump" verify log
run 0 "$repair" set log aborted 2300099 --force --apply
check "a repair builds on the journal's page" \
    equal "$(statuses log 2300001 2300099)" "committed aborted"
engine_start log recover
engine_stop crash
check "and recovery keeps the repair" equal "$(statuses log 2300001 2300099)" "committed aborted"

engine_start unlogged no-wal
engine_do 'transact 6'
engine_stop crash
run 0 "$dump" verify unlogged
truncate -s 20000 unlogged/journal
run 1 "$dump" verify unlogged
truncate -s 3M unlogged/journal # as it advises
run 0 "$dump" verify unlogged
rm unlogged/journal
run 1 "$dump" verify unlogged
check "with no WAL, a crashed log needs its journal" equal "$(findings unlogged)" missing-file

# A live log is copied as slru_backup(3) says, while its engine rewrites pages and adds others.
engine_start live
engine_do 'settle 3 40000' checkpoint
mkdir by-hand
cp live/control by-hand
engine_do 'settle 40001 1200000' checkpoint
cp live/*.slru by-hand
engine_stop
run 0 "$dump" verify by-hand
run 0 audit by-hand native 3 1200001

cp -R "$top_srcdir/tests/package/format-1" old
chmod -R u+w old
before=$(state old)
for specimen in clean crashed truncated subtrans pages; do
    run 0 "$dump" verify "old/$specimen"
done
check "slru-dump leaves format 1 as it is" equal "$(state old)" "$before"
run 0 "$repair" set old/clean committed 11 --apply
rm old/clean/control
run 0 "$repair" rebuild-control old/clean --clean --apply
check "and slru-repair keeps to it" \
    equal "$("$dump" info old/clean --json | jq -r .format_version) $(statuses old/clean 11)" "1 committed"
finish
