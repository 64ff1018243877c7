#!/usr/bin/env bash
# slru-repair merge, in and between both formats.
# shellcheck source=tests/tools/repair.sh
. "${top_srcdir:?}/tests/tools/repair.sh"

# These logs are made apart, so nothing shows that one is a copy of another.
merge() {
    "$repair" merge "$@" --trust-copy
}

next=2200000
for format in native postgres; do
    make_settled "$format" "$format" 3 "$next"
    make_settled "old-$format" "$format" 3 1100000
done

for format in native postgres; do
    first=$(segment "$format" 0) middle=$(segment "$format" 1) last=$(segment "$format" 2)

    fresh "$format"
    run 0 merge log --from "$format" --apply
    check "$format: a sound log needs nothing" contains "$stdout" "Nothing to change"
    check "and gets no undo data" test ! -e log.undo

    for copy in native postgres; do
        fresh "$format"
        rm "log/$middle"
        erase "log/$first" 16384 8192
        truncate -s 12288 "log/$last"
        broken=$(state log)
        run 0 merge log --from "$copy" --next-xid "$next"
        check "$format from $copy: the plan names the range" contains "$stdout" "1048576-2097151"
        check "as work to be done" contains "$stdout" "xids to restore."
        check "and changes nothing" equal "$(state log) $(echo log*)" "$broken log"
        run 0 merge log --from "$copy" --next-xid "$next" --apply
        check "applied, it gives the very files back" same log "$format"
        run 0 "$repair" undo log --apply
        check "undone, it gives the broken ones back" equal "$(state log)" "$broken"
    done

    fresh "$format"
    rm "log/$first" "log/$last"
    run 0 merge log --from "$format" --next-xid "$next" --apply
    check "$format: both end segments come back" same log "$format"
    run 0 audit log "$format" 3 "$next"

    fresh "$format"
    rm "log/$middle"
    run 0 merge log --from "$format/$middle" --apply
    check "$format: one segment file serves as a copy" same log "$format"

    # The old copy ends at xid 1,100,000, in the second page of the lost segment.
    rm "log/$middle"
    run 1 merge log --from "old-$format" --apply
    check "$format: an old copy leaves the rest damaged, not in progress" \
        equal "$(statuses log 1048577 1099999 1100001 2000000)" "committed damaged damaged damaged"
    check "and says how to keep what it has" contains "$stdout" "[--from COPY] --fill"
    run 0 merge log --from "old-$format" --fill aborted --apply
    check "--fill guesses only what the copy lacks" \
        equal "$(statuses log 1099999 1100000 2097151 2097153)" "committed aborted aborted committed"
    check "and warns" contains "$stderr" "vanish"
    check "the guess is recorded" grep -qx '1100000-2097151 aborted' log/slru-repair.guesses
    run 1 "$repair" restore log
    check "and later runs report it" contains "$stdout" "997,152 xids that an earlier repair guessed"
    rm -rf guessed && cp -a log guessed
    run 0 merge log --from "$format" --apply
    check "$format: a better copy replaces the guess, and its record" same log "$format"
    rm "log/$middle"
    run 1 merge log --from guessed --apply
    check "a copy's own guesses are no evidence" equal "$(statuses log 2000000)" damaged

    fresh guessed
    rm log/slru-repair.guesses
    accepted=$(state log)
    run 1 merge log --from "$format" --apply
    check "$format: opposite statuses are named" contains "$stdout" "aborted -> committed"
    check "and stop the merge" equal "$(state log) $(echo log*)" "$accepted log"

    fresh "$format"
    "$repair" set log in-progress 500-520 --force --apply >/dev/null 2>&1
    rm -rf lagging && cp -a log lagging
    run 0 merge log --from "$format" --apply
    check "$format: a final status beats an unfinished one" same log "$format"
    run 0 merge log --from lagging --apply
    check "and is not beaten by it" same log "$format"
    rm "log/$first"
    run 1 merge log --from lagging --apply
    check "what is unfinished in the copy decides nothing" contains "$stdout" "Some damage remains"
done

# The copy has gone further than the log, which will use those xids for other transactions.
for harm in true "erase log/$(segment native 1) 8704 8704"; do
    fresh old-native
    $harm
    run 0 merge log --from native --next-xid 1100000 --apply
    check "no xid from --next-xid on is decided" \
        equal "$(statuses log 1099999 1100000 1100001)" "committed in-progress in-progress"
done

fresh postgres
rm log/*
run 2 merge log --from postgres
check "an emptied directory needs its range" contains "$stderr" "--next-xid"
run 0 merge log --from postgres --next-xid "$next" --apply
check "and then comes back whole" same log postgres

# A copy with a hole: PostgreSQL would read one in the middle of a file as aborted transactions.
fresh postgres
rm -rf holed && cp -a postgres holed
rm log/0001
erase holed/0001 16384 8192
run 1 merge log --from holed --apply
check "a PostgreSQL file stops short of a missing page" equal "$(stat -c %s log/0001)" 16384

# Two damaged logs that make one whole.
fresh native
rm -rf holed && cp -a native holed
erase "log/$(segment native 1)" 0 2048
erase "holed/$(segment native 1)" 1536 2048
run 1 merge log --from holed --apply
check "a sector that neither has stays damaged" \
    equal "$(statuses log 1048577 $((1048576 + 3 * 1984)))" "committed damaged"
run 0 merge log --from native --apply
check "until a third copy has it" same log native

# Across PostgreSQL's wrap, from a copy that does not know its epoch.
first=$((3 * 2 ** 32 - 100000)) next=$((3 * 2 ** 32 + 100000))
make_settled wrapped-native native "$first" "$next"
make_settled wrapped-postgres postgres "$first" "$next"
oldest=()
for format in native postgres; do
    fresh "wrapped-$format"
    find log -name '*FF*' -delete
    [ "$format" = native ] || oldest=(--oldest-xid "$first")
    run 0 merge log --from wrapped-postgres "${oldest[@]}" --apply
    run 0 audit log "$format" "$first" "$next"
done

# What a copy can show without a pg_control.
fresh native
rm "log/$(segment native 2)"
run 2 "$repair" merge log --from old-native
check "another UUID proves nothing" contains "$stderr" "another UUID"
run 2 "$repair" merge log --from postgres
check "nor does a format without one" contains "$stderr" "--trust-copy"
run 1 merge log --from postgres
check "the lost end of a log may have gone further than its copy" contains "$stderr" "--next-xid"
run 0 "$repair" merge log --from native --apply
check "unless that was closed at the same checkpoint" same log native

fresh native
run 2 merge log --from log
run 2 merge log --from nowhere
run 2 merge log
finish
