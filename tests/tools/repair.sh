# shellcheck shell=bash disable=SC2034
# What the tests of slru-repair share.
# shellcheck source=tests/tools/logs.sh
. "${top_srcdir:?}/tests/tools/logs.sh"

repair=${top_builddir:?}/slru-repair
dump=$top_builddir/slru-dump

# make_settled DIRECTORY FORMAT FIRST NEXT: a log in which each of those xids has an outcome.
make_settled() {
    make_log "$1 $2 $3" "settle $3 $(($4 - 1))"
}

# audit DIRECTORY FORMAT FIRST NEXT: an engine recovers such a log, and finds every outcome right.
audit() {
    "$engine" "$@" recover <<<"audit $3 $(($4 - 1))"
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

# state DIRECTORY: every file's name, mode, owner and contents, as text to compare.
state() {
    (cd "$1" && find . -type f -printf '%p %m %U:%G\n' -exec cksum {} + | sort)
}

# same_but_control ONE OTHER: a rebuilt control file has only the first 52 bytes of the lost one.
same_but_control() {
    equal "$(state "$1" | grep -v ' \./control$')" "$(state "$2" | grep -v ' \./control$')" &&
        cmp -n 52 "$1/control" "$2/control"
}

# same ONE OTHER
same() {
    equal "$(state "$1")" "$(state "$2")"
}

# statuses PATH XID...: their words, on one line.
statuses() {
    "$dump" status "$@" 2>/dev/null | cut -f 2 | paste -s -d ' '
}
