# shellcheck shell=bash
# What was written for an earlier release, or by it, works with this build. The release's library,
# slru-repair and programs are built from the git history. The programs run with either library.
# usage: released.sh VERSION COMMIT
# shellcheck source=tests/package/common.sh
. "${top_srcdir:?}/tests/package/common.sh"

version=$1
released=$scratch/released
dump=${top_builddir:?}/slru-dump
repair=$top_builddir/slru-repair
old=(env LD_LIBRARY_PATH="$released")
new=(env LD_LIBRARY_PATH="$top_builddir/.libs")

mkdir "$released"
git -C "$top_srcdir" archive "$2" | tar -x -C "$released" || die "the history lacks $2"
cd "$scratch" || exit

# Optimising would take most of this test's time.
read -ra flags < <(pkg-config --cflags check libxxhash jansson libarchive)
read -ra libraries < <(pkg-config --libs check libxxhash jansson libarchive)
flags+=(-O0 -g0 -std=c11 -pthread -D_GNU_SOURCE "-I$released"/{include,lib,tests,tools})

# build NAME ARGUMENT...
build() {
    "${cc[@]}" "${flags[@]}" "${@:2}" -o "$1" -lm "${libraries[@]}" ||
        die "cannot build $version's $1"
}

rm "$released"/lib/os/wait_{kqueue,poll}.c
"${cc[@]}" "${flags[@]}" -fPIC -r -nostdlib "$released"/lib/*/*.c -o "$released/objects.o"
build "$released/libslru.so.1" -shared "$released/objects.o" \
    -Wl,-soname,libslru.so.1,--version-script="$released/lib/libslru.map"
mapfile -t sources < <(find "$released"/tools -name '*.c' |
    grep -E '/tools/(cli|common|repair|source)/')
build old-repair "${sources[@]}" "$released/objects.o"
build api "$released"/tests/{api,support}/*.c "$released/libslru.so.1"
build demo "$released"/tools/demo/*.c "$released/libslru.so.1"
build specimen "$released"/tests/package/specimen.c "$released/libslru.so.1"
awk '/^```$/ && inside { exit } inside; /^```c$/ { inside = 1 }' "$released/README.md" >readme.c
build readme readme.c "$released/libslru.so.1"

# ---- Its programs

check "$version's programs can be run with this library" \
    contains "$("${new[@]}" ldd api)" "$top_builddir/.libs/libslru.so.1"
check "and with their own" contains "$("${old[@]}" ldd api)" "$released/libslru.so.1"

# Some of the tests erase commits on purpose, and get the upgrade step for that. Those that still
# fail must be listed in released.txt.
"${cc[@]}" -D_GNU_SOURCE -I"$top_srcdir/include" -fPIC -shared -o rewinding.so \
    "$top_srcdir/tests/package/rewinding.c" -ldl || die "cannot build rewinding.so"
failed_api_tests() {
    local sampled=predictions_and_advice_match_a_rerun
    "${new[@]}" LD_PRELOAD=./rewinding.so ./api >api.log 2>&1
    # That one allows five points for a sample that no seed fixes, and now and then misses by chance.
    if grep -q "^not ok.*:$sampled:" api.log &&
        "${new[@]}" CK_RUN_CASE="$sampled" ./api >again.log 2>&1 && grep -q '^ok' again.log; then
        sed -i "/^not ok.*:$sampled:/d" api.log
    fi
    grep -q '^1\.\.[0-9]\{3\}$' api.log || echo 'the tests did not finish'
    sed -n 's/^not ok [0-9]* - [^:]*:\([a-z0-9_]*\):.*/\1/p' api.log | sort -u
}
listed_api_tests() {
    awk -v version="$version" '!/^#/ && index($1, version) { print $2 }' \
        "$top_srcdir/tests/package/released.txt" | sort
}
passes_api_tests() {
    prints_nothing comm -23 <(failed_api_tests) <(listed_api_tests) || ! grep '^not ok' api.log
}
check "$version's API tests pass with this library, but for the listed ones" passes_api_tests
run 0 "${new[@]}" ./demo new-bank 600000

# ---- Its logs

run 0 "${old[@]}" ./demo old-bank 600000
run 0 "$dump" verify old-bank/xact
mkdir old
run 0 "${old[@]}" ./specimen write old
before=$(cksum old/*/*)
for log in clean truncated subtrans pages; do
    run 0 "$dump" verify old/$log
    run 0 "$dump" info old/$log
done
run 0 "$repair" convert old/clean converted --to postgres --apply
run 0 "$dump" diff old/clean converted
check "the tools leave $version's logs as they were" equal "$(cksum old/*/*)" "$before"

# ---- Its undo records, of a file that was changed and of one that was filled out

# undoes DIRECTORY COMMAND ARGUMENT...: the release repairs that log, and this build takes it back.
undoes() {
    local before
    before=$(cksum "$1"/*)
    run 0 ./old-repair "$2" "$1" "${@:3}" --apply
    check "that changes the log" test "$(cksum "$1"/*)" != "$before"
    run 0 "$repair" undo "$1" --apply
    check "$version's $2 of a $1 log is undone" equal "$(cksum "$1"/*)" "$before"
}

cp -R old/clean native
cp -R converted postgres
undoes native set aborted 1000-1100 --force
undoes postgres set aborted 1000-1100 --force
truncate --size 5000 native/*.slru postgres/0000
undoes native merge --from old/clean
undoes postgres merge --from converted

# The crashed log is recovered here.
run 0 "${new[@]}" ./specimen read old

# ---- What it makes of ours

# 1.0 must refuse a log that this library has created, and one of its own that this has upgraded.
[ "$version" = 1.0 ] || finish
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
