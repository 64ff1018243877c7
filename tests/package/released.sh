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
top_srcdir=$released extract_example README.md >"$scratch/readme.c"
build readme "$scratch/readme.c"

check "1.0's programs can be run with this library" \
    contains "$("${new[@]}" ldd "$scratch/api")" "$top_builddir/.libs/libslru.so.1"
check "and with their own" contains "$("${old[@]}" ldd "$scratch/api")" "$released/.libs/"

# Two tests describe 1.0 itself. One expects its version number. The other ends by counting the
# files of a native log, and format 2 has three more than format 1.
passes_api_tests() {
    local known=(-e "Assertion 'slru_version() == \"1.0.0\"' failed"
        -e 'opening.c:219: directory_entries(config.directory): is 16, wanted exactly 13')
    "${new[@]}" "$scratch/api" >"$scratch/api.log" 2>&1
    ! grep '^not ok' "$scratch/api.log" | grep -vF "${known[@]}" &&
        grep -x '1\.\.288' "$scratch/api.log"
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

# 1.0 must refuse a log that this library has created, and one of its own that this has upgraded.
for origin in created upgraded; do
    mkdir "$scratch/$origin" && cd "$scratch/$origin" || exit
    [ $origin = created ] || run 0 "${old[@]}" ../readme
    run 0 "${new[@]}" ../readme
    before=$(cksum data/xact/*)
    run 1 "${old[@]}" ../readme
    check "1.0 asks for a newer library for a log that was $origin" \
        contains "$stderr" 'needs a newer library'
    check "and leaves it as it was" equal "$(cksum data/xact/*)" "$before"
done
finish
