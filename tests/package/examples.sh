# shellcheck shell=bash
# The README's program compiles without warnings, and its commit outlasts a kill -9.
# shellcheck source=tests/package/common.sh
. "${top_srcdir:?}/tests/package/common.sh"

# build NAME [ARGUMENT]...: links the program against the library in the build tree.
build() {
    "${top_builddir:?}/libtool" --quiet --tag=CC --mode=link "${cc[@]}" "${strict[@]}" -std=c99 \
        -I"$top_srcdir/include" readme.c "${@:2}" "$top_builddir/libslru.la" -no-install -o "$1"
}

cd "$scratch" || die "cannot enter $scratch"
extract_example README.md program >readme.c
cat >kill.c <<'END'
#include <signal.h>
#include <stdio.h>
void __wrap_slru_snapshot_release(void *snapshot)
{
    (void)snapshot;
    fflush(stdout);
    raise(9);
}
END
check "the README's program builds" build readme
check "and so does one that is killed as soon as it has printed" \
    build killed kill.c -Wl,--wrap=slru_snapshot_release
run 137 ./killed
check "the first run commits" equal "$stdout" "xid 1 committed; xid 1 is seen"
for round in "a kill" "a close"; do
    before=${stdout%% committed*}
    run 0 ./readme
    check "a run after $round sees that commit" contains "$stdout" "; xid 1 is seen"
    check "and has a new xid" test "${before#xid }" -lt "$(cut -d ' ' -f 2 <<<"$stdout")"
done
check "the recipe for commit sequence numbers is the one that is tested" \
    diff <(extract_example docs/embedding.md csn) \
    <(sed '1,/The recipe, as/d; /The end of the recipe/,$d' "$top_srcdir/tests/txn/recipes.c")
finish
