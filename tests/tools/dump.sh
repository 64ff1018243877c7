# shellcheck shell=bash disable=SC2154
# What the tests of slru-dump share.
# shellcheck source=tests/tools/logs.sh
. "$top_srcdir/tests/tools/logs.sh"

# filled: for each xid on standard input, the line that `status` owes after the engine's `fill`.
filled() {
    awk '{ print $1 "\t" ($1 ~ /999$/ ? "in-progress" : $1 ~ /7$/ ? "aborted" : "committed") }'
}

# segment LOG NUMBER: the path of a native segment.
segment() {
    printf '%s/%016X.slru' "$1" "$2"
}

# says DESCRIPTION LINE...: the last output is these lines, whose spaces stand for tabs.
says() {
    check "$1" equal "${stdout//$'\t'/ }" "$(printf '%s\n' "${@:2}")"
}

# shows PART...: the last output has each, however many spaces it puts between words.
shows() {
    local part
    for part; do
        check "it shows '$part'" contains "$(tr -s ' ' <<<"$stdout")" "$part"
    done
}

# notes PART: the last messages have it.
notes() {
    check "it notes '$1'" contains "$stderr" "$1"
}

# json FILTER WANTED: what jq makes of the last output.
json() {
    check "its JSON has $1" equal "$(jq -cr "$1" <<<"$stdout")" "$2"
}

# refused PART ARGUMENT...: slru-dump exits with 2, prints nothing, and says why.
refused() {
    run 2 slru-dump "${@:2}"
    check "it only says '$1'" contains "<$stdout>$stderr" "<>slru-dump: "
    notes "$1"
}

# fingerprint PATH: changes if anything under it does.
fingerprint() {
    find "$1" -printf '%p %s %T@ %C@\n' | sort | cksum
}
