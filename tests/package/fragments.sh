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
    grep -q 'config\.' example || kind+=(-DCOMMITS)
    ! grep -q slru_txn_ example || kind+=(-DTRANSACTIONS)
    cp "$top_srcdir/tests/package/fragment.c.in" fragment.c
    "${top_builddir:?}/libtool" --quiet --tag=CC --mode=link "${cc[@]}" "${strict[@]}" -std=gnu99 \
        -Wno-unused-function "${kind[@]}" -I"$top_srcdir/include" fragment.c \
        "$top_builddir/libslru.la" -no-install -o fragment && ./fragment
)

for page in "$top_srcdir"/lib/man/*.in; do
    ! grep -q '^\.SH EXAMPLE' "$page" || check "the example of ${page##*/} works" try "$page"
done

# A block of code in the manual is marked with the name by which its test finds it. Blocks of shell
# are the business of tools/examples.sh and tools/repair-runbook.sh, or run the tests themselves.
untested_blocks() {
    local place name
    awk '/^```[a-z]/ && (!/^```(sh|text)$/ || name != "") { print FILENAME ":" FNR, name }
        { name = /^<!-- example: / ? $3 : "" }' "$top_srcdir"/docs/*.md |
        while read -r place name; do
            [ -n "$name" ] && grep -rqE "(recipe|example:) $name " "$top_srcdir/tests" ||
                echo "$place"
        done
}
check "every block of code in the manual has a test" prints_nothing untested_blocks
finish
