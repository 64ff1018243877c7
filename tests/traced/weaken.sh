# shellcheck shell=bash
# How much the checks of memory orders notice. Takes each order that they come to on a shared word,
# one source line at a time, one step down: seq_cst to acquire, release or both, and those to relaxed.
# An order that survives is stronger than these tests need, or has a race that none of them plays.
# usage: weaken.sh PROGRAM [PATTERN], where PATTERN chooses among the lines, as in 'slot.h|ring'
set -euo pipefail

program=$1
export SLRU_TEST_SEED=${SLRU_TEST_SEED:-1}
names=(relaxed consume acquire release acq_rel seq_cst)
declare -A sites tests

for test in $("$program" | sed -n 's/^ok .*:\([a-z_]*\): Passed$/\1/p' | uniq); do
    while read -r _ order _ site; do
        line=$(addr2line -e "$program" "$site" | sed -n 's|.*/\(lib/[^ ]*\).*|\1|p')
        [[ -n $line && $line =~ ${2-lib} ]] || continue
        line+=" ${names[order]}"
        [[ ${sites[$line]-} = *" $site"* ]] || sites[$line]+=" $site"
        [[ ${tests[$line]-} = *" $test"* ]] || tests[$line]+=" $test"
    done < <(SLRU_SHOW_ORDERS=1 CK_RUN_CASE=$test "$program" 2>&1 | grep '^order ')
done

# catcher LINE: prints the first test that fails with that line weakened.
catcher() {
    local test
    for test in ${tests[$1]}; do
        SLRU_WEAKEN=${sites[$1]} CK_RUN_CASE=$test "$program" >/dev/null || {
            echo "$test"
            return
        }
    done
}

caught=0
while IFS= read -r line; do
    test=$(catcher "$line")
    echo "$line: ${test:-survives}"
    [ -z "$test" ] || caught=$((caught + 1))
done < <(printf '%s\n' "${!sites[@]}" | sort -V)
echo "$caught of ${#sites[@]} were caught"
