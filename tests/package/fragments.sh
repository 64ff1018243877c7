# shellcheck shell=bash
# The example of each of the library's manual pages compiles without warnings, and runs in the engine
# of fragment.c.in.
# shellcheck source=tests/package/common.sh
. "${top_srcdir:?}/tests/package/common.sh"

# try PAGE
try() (
    local kind=()
    mkdir "$scratch/${1##*/}" && cd "$scratch/${1##*/}" && manual_examples "$1" >example || exit
    sed '/^static/,/^}/!d' example >functions.inc
    sed '/^static/,/^}/d' example >statements.inc
    ! grep -q '_commit(' example || kind+=(-DCOMMITS)
    ! grep -q slru_clog_find example || kind+=(-DSEARCHES)
    ! grep -q slru_txn_ example || kind+=(-DTRANSACTIONS)
    cp "$top_srcdir/tests/package/fragment.c.in" fragment.c
    "${top_builddir:?}/libtool" --quiet --tag=CC --mode=link "${cc[@]}" "${strict[@]}" -std=gnu99 \
        -Wno-unused-function "${kind[@]}" -I"$top_srcdir/include" fragment.c \
        "$top_builddir/libslru.la" -no-install -o fragment && ./fragment
)

for page in "$top_srcdir"/lib/man/*.in; do
    ! grep -q '^\.SH EXAMPLE' "$page" || check "the example of ${page##*/} works" try "$page"
done
finish
