# shellcheck shell=bash
# What was written for 1.0, or by it, works with this build. 1.0's sources and library are in
# released/; its programs are linked with that library, and run with either.
# shellcheck source=tests/package/common.sh
. "${top_srcdir:?}/tests/package/common.sh"

released=${top_builddir:?}/released
dump=$top_builddir/slru-dump
old=(env LD_LIBRARY_PATH="$released/.libs")
new=(env LD_LIBRARY_PATH="$top_builddir/.libs")

# build NAME SOURCE...
build() {
    # shellcheck disable=SC2046 # a list of words
    "${cc[@]}" -std=c11 -pthread -include "$released/config.h" -I"$released/include" \
        -I"$released/lib" -I"$released/tests" "${@:2}" -o "$scratch/$1" -L"$released/.libs" -lslru \
        -lm $(pkg-config --cflags --libs check libxxhash) || die "cannot build 1.0's $1"
}
build api "$released"/tests/{api,support}/*.c
build demo "$released"/tools/demo/*.c
build specimen "$released"/tests/package/specimen.c

check "1.0's programs can be run with this library" \
    contains "$("${new[@]}" ldd "$scratch/api")" "$top_builddir/.libs/libslru.so.1"
check "and with their own" contains "$("${old[@]}" ldd "$scratch/api")" "$released/.libs/"

passes_api_tests() {
    "${new[@]}" "$scratch/api" >"$scratch/api.log" 2>&1 || ! grep -v '^ok' "$scratch/api.log"
}
check "1.0's API tests pass with this library" passes_api_tests
run 0 "${new[@]}" "$scratch/demo" "$scratch/new-bank" 600000

run 0 "${old[@]}" "$scratch/demo" "$scratch/old-bank" 600000
run 0 "$dump" verify "$scratch/old-bank/xact"
mkdir "$scratch/old"
run 0 "${old[@]}" "$scratch/specimen" write "$scratch/old"
before=$(cksum "$scratch"/old/*/*)
for log in clean truncated subtrans pages; do
    run 0 "$dump" verify "$scratch/old/$log"
    run 0 "$dump" info "$scratch/old/$log"
done
run 0 "$top_builddir/slru-repair" convert "$scratch/old/clean" "$scratch/converted" \
    --to postgres --apply
run 0 "$dump" diff "$scratch/old/clean" "$scratch/converted"
check "the tools leave 1.0's logs as they were" equal "$(cksum "$scratch"/old/*/*)" "$before"
run 0 "${new[@]}" "$scratch/specimen" read "$scratch/old"

finish
