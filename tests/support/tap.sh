# shellcheck shell=bash
# The frame of a shell test: TAP output, a scratch directory in $scratch, and cleaning up.
#
#     . "$top_srcdir/tests/support/tap.sh"
#     run 1 "$top_builddir/slru-dump" verify "$scratch/log"
#     check "names the segment" contains "$stdout" 0000
#     finish

set -u
export LC_ALL=C

scratch=$(mktemp -d "${TMPDIR:-/dev/shm}/test-XXXXXX") || exit 1
chmod 755 "$scratch"
tap_count=0
tap_failures=0
tap_exit_hooks=()

# at_exit FUNCTION: calls it when the script ends, before the scratch directory is removed.
at_exit() {
    tap_exit_hooks+=("$1")
}

# remove_tree PATH: also removes the shared regions that killed processes left for logs inside it.
remove_tree() {
    find "$1" -type d -printf '/dev/shm/slru-%D-%i-%U\0' | xargs -0 rm -f
    rm -rf "$1"
}

tap_clean_up() {
    local hook
    for hook in "${tap_exit_hooks[@]}"; do
        "$hook"
    done
    chmod -R u+rwX "$scratch"
    remove_tree "$scratch"
}
trap tap_clean_up EXIT
trap 'exit 1' HUP INT TERM

# note: shows its standard input as comments.
note() {
    sed 's/^/# /'
}

# die MESSAGE: for a failure that makes the remaining checks pointless.
die() {
    echo "Bail out! $*"
    exit 1
}

# check DESCRIPTION COMMAND...: one result, which is ok if the command succeeds.
check() {
    local description=${1//[$'#\n']/ }
    shift
    tap_count=$((tap_count + 1))
    if "$@" >"$scratch/.check" 2>&1; then
        echo "ok $tap_count - $description"
    else
        tap_failures=$((tap_failures + 1))
        echo "not ok $tap_count - $description"
        note <"$scratch/.check"
    fi
}

# run STATUS COMMAND...: one result, for the exit status. Leaves the output in $stdout and $stderr.
run() {
    local wanted=$1 status=0 words
    shift
    "$@" >"$scratch/.stdout" 2>"$scratch/.stderr" || status=$?
    stdout=$(<"$scratch/.stdout")
    stderr=$(<"$scratch/.stderr")
    words="${1##*/} ${*:2}"
    words=${words//"$scratch"\//}
    check "${words:0:100} exits with $wanted" equal "$status" "$wanted"
    [ "$status" = "$wanted" ] || printf '%s\n' "$stdout" "$stderr" | tail -n 40 | note
}

# equal ACTUAL WANTED
equal() {
    [ "$1" = "$2" ] || ! printf 'got:    %s\nwanted: %s\n' "$1" "$2"
}

# contains TEXT PART
contains() {
    [[ $1 == *"$2"* ]] || ! printf 'got:    %s\nlacks:  %s\n' "$1" "$2"
}

# manual_examples PAGE: prints the code in the EXAMPLES section of a manual page.
manual_examples() {
    sed -n '/^\.SH EXAMPLES/,/^\.SH .*SEE/{/^\.\(EX\|nf\)/,/^\.\(EE\|fi\)/{/^\./!p}}' "$1" |
        sed 's/\\-/-/g; s/\\e/\\/g'
}

# finish: prints the plan and exits.
finish() {
    echo "1..$tap_count"
    exit $((tap_count == 0 || tap_failures > 0))
}
