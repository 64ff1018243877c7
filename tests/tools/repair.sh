# shellcheck shell=bash disable=SC2034
# What the tests of slru-repair share. They run in the scratch directory.
# shellcheck source=tests/support/tap.sh
. "${top_srcdir:?}/tests/support/tap.sh"

repair=${top_builddir:?}/slru-repair
dump=$top_builddir/slru-dump
engine=$top_builddir/tests/tools/repair-engine
cd "$scratch" || exit 1

# make_log DIRECTORY FORMAT FIRST NEXT
make_log() {
    "$engine" make "$@" || die "cannot make the log $1"
}

# fresh ORIGINAL: makes `log` a copy of it, with no undo data.
fresh() {
    rm -rf log log.undo
    cp -a "$1" log
}

# segment FORMAT NUMBER: the name of its file.
segment() {
    if [ "$1" = native ]; then printf '%016X.slru' "$2"; else printf '%04X' "$2"; fi
}

# wipe FILE OFFSET BYTES: both are multiples of 512.
wipe() {
    dd if=/dev/zero of="$1" bs=512 seek=$(($2 / 512)) count=$(($3 / 512)) conv=notrunc status=none
}

# state DIRECTORY: every file's name, mode, owner and contents, as text to compare.
state() {
    (cd "$1" && find . -type f -printf '%p %m %U:%G\n' -exec cksum {} + | sort)
}

# same ONE OTHER
same() {
    equal "$(state "$1")" "$(state "$2")"
}

# statuses PATH XID...: their words, on one line.
statuses() {
    "$dump" status "$@" 2>/dev/null | cut -f 2 | paste -s -d ' '
}
