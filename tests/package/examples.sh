# shellcheck shell=bash
# The programs in the documentation compile without warnings and run.
# shellcheck source=tests/package/common.sh
. "${top_srcdir:?}/tests/package/common.sh"

# build NAME: links NAME.c against the library in the build tree.
build() {
    "${top_builddir:?}/libtool" --quiet --tag=CC --mode=link "${cc[@]}" "${strict[@]}" -std=c99 \
        -I"$top_srcdir/include" "$scratch/$1.c" "$top_builddir/libslru.la" -no-install \
        -o "$scratch/$1"
}

# try NAME DOCUMENT [MARKER]
try() {
    extract_example "${@:2}" >"$scratch/$1.c"
    check "the program in $2 builds" build "$1"
    check "it runs" run_example "$1"
    check "it runs again on its own log" run_example "$1"
}

try readme README.md
try csn docs/embedding.md '<!-- example: csn -->'
finish
