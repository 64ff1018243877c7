# shellcheck shell=bash
# The library's layers include only downward, and the demo and benchmark only the public headers.
# shellcheck source=tests/package/common.sh
. "${top_srcdir:?}/tests/package/common.sh"

# includes DIRECTORY PATTERN: lists the includes there whose path starts with PATTERN or climbs.
includes() {
    grep -rEn "^ *# *include *[\"<](\.\./|$2)" "$top_srcdir/$1"
    [ $? -le 1 ]
}

check "os includes no other layer" prints_nothing includes lib/os '(store|cache|xact)/'
check "store includes only os" prints_nothing includes lib/store '(cache|xact)/'
check "cache includes only os and store" prints_nothing includes lib/cache xact/
check "the library includes nothing of the tools or tests" \
    prints_nothing includes lib '(tools|tests|common|support)/'
for tool in demo bench; do
    check "$tool includes only the public headers" \
        prints_nothing includes "tools/$tool" '(lib|os|store|cache|xact)/'
done
finish
