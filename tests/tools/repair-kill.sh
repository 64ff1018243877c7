#!/usr/bin/env bash
# slru-repair is killed, and then has a call fail, at every step by which it changes a file.
# shellcheck source=tests/tools/repair.sh
. "${top_srcdir:?}/tests/tools/repair.sh"

faulty=$top_builddir/tests/tools/repair-faulty
killed=$((128 + 9))

# is_whole BEFORE AFTER: each file of `log` is one of theirs, and none that both have is gone.
is_whole() {
    local file
    for file in "$1"/* "$2"/*; do
        file=${file##*/}
        cmp -s "log/$file" "$1/$file" || cmp -s "log/$file" "$2/$file" ||
            [[ ! -e log/$file && (! -e $1/$file || ! -e $2/$file) ]] ||
            ! echo "$file is neither the old nor the new one" || return 1
    done
}

undo_all() {
    while compgen -G 'log.undo/*.undo' >/dev/null; do
        "$repair" undo log --apply >/dev/null || return 1
    done
}

# After an interrupted repair: running it again finishes it, and undo then goes all the way back.
after_repair() {
    is_whole broken sound && "$repair" "$@" >/dev/null && same log sound && undo_all &&
        same log broken
}

after_rebuild() {
    "$repair" "$@" >/dev/null && same_but_control log sound && undo_all && same log broken
}

# Or undo goes back at once.
after_repair_undone() {
    undo_all && same log broken
}

after_undo() {
    is_whole sound broken && undo_all && same log broken
}

after_convert() {
    { [ -e new ] || "$repair" "$@" >/dev/null; } && same new converted && same log sound &&
        equal "$(echo new*)" new
}

start_broken() {
    fresh broken
}

start_repaired() {
    fresh sound
    cp -a records log.undo
}

start_sound() {
    fresh sound
    rm -rf new
}

# sweep VARIABLE START AFTER ARGUMENT...: a fault at each step in turn, until there is none left.
sweep() {
    local variable=$1 start=$2 after=$3 step status
    shift 3
    for ((step = 1; ; step++)); do
        "$start"
        { env "$variable=$step" "$faulty" "$@" >/dev/null 2>faults; } 2>/dev/null
        status=$?
        if [ "$status" = 0 ] && ! grep -q injected faults; then break; fi
        [ "$variable:$status" = "KILL_AT:$killed" ] || [ "$variable:$status" = FAIL_AT:2 ] ||
            ! echo "step $step: exit status $status" || return 1
        [ "$status" = "$killed" ] || grep -Eq 'Input/output error|I/O error' faults ||
            ! echo "step $step: the failure is not named" || return 1
        "$after" "$@" || ! echo "after step $step" || return 1
    done
    [ "$step" -gt 5 ] || ! echo "only $step steps"
}

# One file to replace and one to create.
make_settled sound native 1000000 1100000
cp -a sound broken
erase "broken/$(segment native 0)" $((31 * 8704)) 1024
rm "broken/$(segment native 1)"
merge=(merge log --from sound --apply)
check "killed at every step, then run again" sweep KILL_AT start_broken after_repair "${merge[@]}"
check "killed at every step, then undone" sweep KILL_AT start_broken after_repair_undone "${merge[@]}"
check "failing at every step" sweep FAIL_AT start_broken after_repair "${merge[@]}"

fresh broken
run 0 env TRACE=1 "$faulty" "${merge[@]}"
here=$(pwd -P)
order=$(sed -n "s#^trace: \(sync\|rename\) $here/#\1 #p" <<<"$stderr" | paste -s -d ,)
check "against a power cut, undo data and each file are synced before they are needed" equal "$order" \
    "sync log.undo/slru-repair.new,rename log.undo/000001.undo,sync log.undo,$(
        printf 'sync log/slru-repair.new,rename log/%s,' "$(segment native 0)" "$(segment native 1)"
    )sync log"
check "and so is the name of the undo directory" contains "$stderr" "sync $here"$'\n'

mv log.undo records

# Whether it is made, taken back or replaced by the truth, a guess is never in the log unrecorded.
guess_is_recorded() {
    [ -e log/slru-repair.guesses ] || [ "$(statuses log 1048577)" != aborted ]
}

start_guessed() {
    fresh guessed
    cp -a guess-records log.undo
}

fresh broken
run 0 "$repair" fill log aborted --next-xid 1100000 --apply
mv log guessed
mv log.undo guess-records
check "fill: killed at every step" \
    sweep KILL_AT start_broken guess_is_recorded fill log aborted --next-xid 1100000 --apply
check "its undo likewise" sweep KILL_AT start_guessed guess_is_recorded undo log --apply
check "and its correction" sweep KILL_AT start_guessed guess_is_recorded "${merge[@]}"

check "undo: killed at every step" sweep KILL_AT start_repaired after_undo undo log --apply
check "undo: failing at every step" sweep FAIL_AT start_repaired after_undo undo log --apply

"$repair" convert sound converted --apply >/dev/null 2>&1 || die "cannot convert"
check "convert: killed at every step" sweep KILL_AT start_sound after_convert convert log new --apply
check "convert: failing at every step" sweep FAIL_AT start_sound after_convert convert log new --apply

rm -rf broken && cp -a sound broken
erase broken/control 0 512
check "rebuild-control: killed at every step" \
    sweep KILL_AT start_broken after_rebuild rebuild-control log --oldest-xid 1000000 --clean --apply
finish
