# shellcheck shell=bash
# The library compiles as one file. If this finds a static name defined twice, rename one of them.
# shellcheck source=tests/package/common.sh
. "${top_srcdir:?}/tests/package/common.sh"

read -ra plain_cc <<<"${CC:-cc}"
cd "$scratch" || exit
check "the amalgamation is generated" "$top_srcdir/lib/amalgamate.sh" .

# Two static variables of one name would silently become one, but for -Wredundant-decls.
check "it compiles without warnings" \
    "${plain_cc[@]}" "${strict[@]}" -Wredundant-decls -std=c11 -fsyntax-only slru.c
check "it compiles with no options" "${plain_cc[@]}" -c slru.c

visible_symbols() {
    readelf --wide --syms slru.o |
        awk '$5 == "GLOBAL" && $6 == "DEFAULT" && $7 != "UND" { print $8 }' | sort
}
check "only the public functions are visible" diff <(public_functions) <(visible_symbols)

extract_example README.md program | sed 's/<\(slru\/.*\)>/"\1"/' >readme.c
check "the README's program needs nothing else" "${plain_cc[@]}" readme.c slru.o -o readme
check "it runs" run_example readme
finish
