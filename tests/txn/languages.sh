# shellcheck shell=bash
# Transactions from Rust and from Go, against the library in the build tree. Rust's bindings are made
# by the recipe in docs/linking.md.
# shellcheck source=tests/package/common.sh
. "${top_srcdir:?}/tests/package/common.sh"

export LD_LIBRARY_PATH=${top_builddir:?}/.libs
cd "$scratch" || die "cannot enter $scratch"

build_rust() {
    "$top_srcdir/lib/amalgamate.sh" amalgamation &&
        extract_example docs/linking.md bindgen | sh &&
        SLRU_BINDINGS=$PWD/slru.rs rustc --edition 2021 -D warnings -L "$LD_LIBRARY_PATH" -l slru \
            "$top_srcdir/tests/txn/rust/main.rs" -o rust
}

# Go's cache does not notice a change to a C header, so each run has its own.
build_go() {
    GOCACHE=$PWD/cache GOPATH=$PWD/path GOFLAGS=-buildvcs=false GOPROXY=off CGO_ENABLED=1 \
        CGO_CFLAGS="'-I$top_srcdir/include'" CGO_LDFLAGS="'-L$LD_LIBRARY_PATH' -lslru" \
        go build -o go "$top_srcdir/tests/txn/go/main.go"
}

for language in rust go; do
    check "the program in $language builds" "build_$language"
    acknowledged=()
    for round in 1 2 3; do
        run 137 "./$language" "$language.log" "${acknowledged[@]}"
        check "its run $round passes every check" equal "$stderr" ""
        mapfile -t -O "${#acknowledged[@]}" acknowledged <<<"$stdout"
    done
    check "it has committed under no xid twice" \
        equal "$(printf '%s\n' "${acknowledged[@]}" | sort -u | wc -l)" "${#acknowledged[@]}"
    check "and under many" test "${#acknowledged[@]}" -ge 1800
    find "$language.log" -maxdepth 0 -printf '/dev/shm/slru-%D-%i-%U\0' | xargs -0 rm -f
done
finish
