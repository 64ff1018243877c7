#!/usr/bin/env bash
# slru-repair fill, set, rebuild-control, undo and convert, and what all commands share.
# shellcheck source=tests/tools/repair.sh
. "${top_srcdir:?}/tests/tools/repair.sh"

next=2200000
for format in native postgres; do
    make_settled "$format" "$format" 3 "$next"
done

for format in native postgres; do
    middle=$(segment "$format" 1) last=$(segment "$format" 2)

    fresh "$format"
    rm "log/$middle"
    run 2 "$repair" fill log --apply
    run 2 "$repair" fill log maybe --apply
    run 1 "$repair" fill log aborted 1048576-1048600 --apply
    run 1 "$repair" set log committed 1048577 --apply
    check "$format: part of a damaged stretch is refused" test ! -e "log/$middle" -a ! -e log.undo
    run 1 "$repair" fill log committed 1048576-1081343 --apply
    run 0 "$repair" fill log aborted --apply
    check "$format: fill changes damaged xids only" \
        equal "$(statuses log 1048575 1048579 1081344 2097153)" "committed committed aborted committed"
    check "and warns" contains "$stderr" "vanish"
    check "verify reports the guess" contains "$("$dump" verify log 2>&1)" "a guess"
    run 0 "$repair" set log committed 1081344 --apply
    check "a guess yields without --force" grep -qx '1048576-1081344 committed' log/slru-repair.guesses
    run 0 "$repair" undo log --apply
    run 0 "$repair" undo log --apply
    check "undo goes back one repair" equal "$(statuses log 1048579 1081344)" "committed damaged"
    run 0 "$repair" undo log
    check "and only with --apply" test -e "log/$middle"
    run 0 "$repair" undo log --apply
    check "and then one more" test ! -e "log/$middle" -a ! -e log/slru-repair.guesses
    run 2 "$repair" undo log --apply

    fresh "$format"
    truncate -s -4096 "log/$last"
    truncate -s -2048 "log/$last"
    run 2 "$repair" fill log committed --apply
    check "$format: xids that may be unused are not decided" contains "$stderr" "--next-xid"
    run 0 "$repair" fill log aborted --next-xid 2210000 --apply
    check "with --next-xid, they stay free" \
        equal "$(statuses log 2199998 2209999 2210000)" "committed aborted in-progress"

    fresh "$format"
    run 1 "$repair" set log aborted 1000 --apply
    check "$format: a final status stands without --force" same log "$format"
    run 0 "$repair" set log aborted 1000 0x7fff-32769 0:2000000 --force --apply
    check "set takes xids and ranges" equal "$(statuses log 999 1000 32766 32768 32769 32770 2000000)" \
        "committed aborted committed aborted aborted committed aborted"
    listed=$(state log)
    run 0 "$repair" set log aborted 5 - --force --apply < <(echo xid && seq 2000000 -3 1000000)
    check "and a list on standard input" equal "$(statuses log 5 1000001 1000002 1000004 1999997)" \
        "aborted aborted committed aborted aborted"
    run 0 "$repair" undo log --apply
    run 2 "$repair" set log aborted - --force --apply <<<$'7\nNaN\n900'
    run 2 "$repair" set log aborted - --force --apply <<<$'7\n9000000'
    check "which is one repair, or none" equal "$(state log)" "$listed"
    run 2 "$repair" set log aborted 9000000
    run 2 "$repair" set log aborted 20-10
    run 2 "$repair" set log aborted 10x

    cp "$format/$middle" "log/$(segment "$format" 0)"
    changed=$(state log)
    run 1 "$repair" undo log --apply
    check "$format: undo does not overwrite later changes" equal "$(state log)" "$changed"

    fresh "$format"
    engine_start log "$format" 3 "$next"
    engine_do checkpoint
    run 2 "$repair" set log aborted 1000 --force --apply
    engine_stop
    check "$format: a log in use is left alone" equal "$(statuses log 1000)" committed
done

# Owners and modes, of a file that is replaced and of one that is new.
fresh native
chmod 750 log
chmod 640 log/*
chmod 604 log/control
[ "$(id -u)" != 0 ] || chown -R 1234:4321 log
rm -rf kept && cp -a log kept
rm log/control
erase "log/$(segment native 0)" 0 512
run 2 "$repair" merge log --from native
check "merge asks for the control file first" contains "$stderr" rebuild-control
run 0 "$repair" rebuild-control log --oldest-xid 3 --clean --apply
chmod 604 log/control
rm "log/$(segment native 1)"
printf x >log/control
run 0 "$repair" rebuild-control log --oldest-xid 3 --clean --apply
run 0 "$repair" merge log --from native --apply
check "contents, owners and modes are as they were" same_but_control log kept
check "undo data is the owner's" equal "$(stat -c '%u %a' log.undo)" "$(stat -c '%u %a' log)"

# A control file from the segments alone.
make_settled late native 3309568 3400000
fresh late
rm log/control
run 0 "$repair" rebuild-control log --apply
check "the log then needs recovery" contains "$stdout" "needs recovery"
check "holes before its start are not statuses" equal "$(statuses log 3200000)" truncated
run 0 audit log native 3309568 3400000
run 0 "$repair" rebuild-control log --apply
check "a sound control file is left alone" contains "$stdout" "Nothing to change"
rm log/control
run 2 "$repair" rebuild-control log --next-xid 99999999999999
cp "native/$(segment native 2)" log
run 2 "$repair" rebuild-control log --apply
check "segments of two logs are refused" contains "$stderr" "different logs"
run 2 "$repair" rebuild-control postgres

# Logs that give out their own xids.
for mode in wal no-wal; do
    rm -rf log log.undo
    engine_start log "$mode"
    engine_do 'transact 6' checkpoint 'transact 1' 'run 8'
    engine_stop crash
    engine_start log "$mode"
    engine_stop
    cp log/control control.kept
    run 0 "$repair" set log aborted 5 --force --apply
    check "a repair keeps the control file's fields, with $mode" cmp -i 48 -n 4 log/control control.kept
    check "and its oldest running xid" cmp -i 80 -n 16 log/control control.kept
    rm log/control
    run 2 "$repair" rebuild-control log --txn maybe
    run 0 "$repair" rebuild-control log
    check "a rebuilding asks how the log is started" contains "$stdout$stderr" "give --txn"
    run 0 "$repair" rebuild-control log --txn "$mode" --apply
    run 1 "$engine" log recover </dev/null
    check "and then only slru_txn_open starts it" contains "$stderr" slru_txn_open
    engine_start log "$mode"
    engine_do 'run 9'
    engine_stop
    check "with its commits" equal "$(statuses log 6)" committed
done

# Undo data.
fresh postgres
mkdir -p cluster/pg_subtrans
run 2 "$repair" set log aborted 1000 --force --apply --undo-dir log/undo
run 2 "$repair" set log aborted 1000 --force --apply --undo-dir cluster/pg_subtrans/undo
check "undo data is kept out of logs" same log postgres
run 0 "$repair" set log aborted 1000 --force --apply --undo-dir elsewhere
run 2 "$repair" undo log
changed=$(state log)
cp elsewhere/000001.undo record
erase elsewhere/000001.undo 1024 512
run 2 "$repair" undo log --undo-dir elsewhere --apply
check "a damaged record is not played" equal "$(state log)" "$changed"
cp record elsewhere/000001.undo
run 0 "$repair" undo log --undo-dir elsewhere --apply
check "a sound one is" same log postgres

# Converting, there and back.
make_settled wrapped postgres $((2 ** 32 - 100000)) $((2 ** 32 + 100000))
for original in postgres wrapped; do
    rm -rf there back
    run 0 "$repair" convert "$original" there
    check "$original: the plan creates nothing" test ! -e there
    run 0 "$repair" convert "$original" there --to native --apply
    run 0 "$repair" convert there back --apply
    check "$original: the round trip is exact" same back "$original"
done
run 0 audit there native $((2 ** 32 - 100000)) $((2 ** 32 + 100000))

rm -rf there back
run 0 "$repair" convert late there --apply --json
run 0 "$repair" convert there back --apply --oldest-xid 3309568 --uuid "$(jq -r .uuid <<<"$stdout")"
described() {
    "$dump" info "$1" --json | jq -c '[.uuid, .oldest_xid, .next_xid, .counts]'
}
check "a native log comes back as the same log, given its UUID" \
    equal "$(described back)" "$(described late)"
run 0 "$dump" diff back late
run 2 "$repair" convert late there --apply
run 2 "$repair" convert late late/inside --apply
run 2 "$repair" convert late other --to native
ln -s there other.slru-repair-partial
run 2 "$repair" convert late other --apply
check "a link in the way is not followed" test -e there/0003
rm other.slru-repair-partial

fresh postgres
erase log/0001 8192 8192
run 1 "$repair" set log committed 1090000 --apply
check "set does not hide a page of zeroes" equal "$(statuses log 1090000)" in-progress
run 1 "$repair" convert log other --apply
run 0 "$repair" convert log forced --apply --force
rm log/0001
run 1 "$repair" convert log other --apply --force
check "damage is not converted" test ! -e other

engine_start crashed
engine_do 'settle 3 99999' checkpoint
engine_stop crash
run 0 "$repair" set crashed aborted 1000 --force --apply
check "a crashed log is repaired, with a warning" contains "$stderr" "not shut down cleanly"
check "and still needs recovery" contains "$("$dump" info crashed)" "needs recovery"

# Orphaned regions. Those of the tests that run beside this one are only listed, never removed.
engine_start doomed
engine_do checkpoint
region=$(find doomed -maxdepth 0 -printf '/dev/shm/slru-%D-%i-%U')
use_of_region() {
    "$repair" orphans --json 2>/dev/null | jq -r --arg path "$region" '.regions[] | select(.path == $path).use'
}
check "a running engine's region is in use" equal "$(use_of_region)" in-use
engine_stop crash
check "a crashed one's is an orphan" equal "$(use_of_region)" orphaned
check "which stays without --apply" test -e "$region"

# An undo record that slru-repair 1.0 wrote, for a file of one page that it had filled out.
mkdir old-log old-log.undo
head -c 8192 /dev/zero | tr '\0' U >old-log/0001
gzip -d <"$top_srcdir/tests/tools/undo-1.0.gz" >old-log.undo/000001.undo
run 0 "$repair" undo old-log --apply
check "a record of 1.0 is undone" equal "$(cat old-log/*)" UUUU

# Output.
odd=$'odd\e[31m"\xff'
cp -a postgres "$odd"
rm "$odd/0001"
run 0 "$repair" merge "$odd" --from native --trust-copy
check "a strange name stays text" equal "${stdout//$'\e'/}" "$stdout"
run 0 "$repair" merge "$odd" --from postgres --trust-copy --json
check "JSON has the plan, with xids as strings" \
    equal "$(jq -c '[.runs, .files, .outcome]' <<<"$stdout")" \
    '[[{"action":"restore","first":"1048576","last":"2097151"}],[{"name":"0001","action":"create"}],"planned"]'
"$repair" merge "$odd" --from postgres --trust-copy --apply >/dev/full 2>/dev/null
check "a plan that cannot be shown is not applied" test $? = 2 -a ! -e "$odd/0001"
run 2 "$repair" fill postgres/0001 aborted
run 0 "$repair" --version
run 0 "$repair" --help
manual=$(sed 's/\\-/-/g' "$top_srcdir/tools/repair/slru-repair.1")
while read -r word; do
    check "the manual has $word" contains "$manual" "$word"
done < <(sed -n 's/^  \(--[a-z-]*\).*/\1/p; s/^  \([a-z-]*\) PATH.*/\1/p' <<<"$stdout")

# complete_line WORD...: what bash offers for the last word.
complete_line() {
    COMP_WORDS=("$repair" "$@") COMP_CWORD=$#
    _slru_repair "$repair"
    echo "${COMPREPLY[*]}"
}
# shellcheck source=tools/repair/completion/slru-repair
. "$top_srcdir/tools/repair/completion/slru-repair"
check "completes commands" equal "$(complete_line re)" "restore rebuild-control"
check "and the one without a path" equal "$(complete_line or)" orphans
check "completes a command's options" equal "$(complete_line merge log --f)" "--from --fill --force"
check "completes statuses" equal "$(complete_line set log --force a)" aborted
finish
