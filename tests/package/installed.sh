# shellcheck shell=bash
# An installed libslru as its users meet it: pkg-config, both kinds of linking, and man.
# usage: installed.sh PKGCONFIGDIR MANDIR
# shellcheck source=tests/package/common.sh
. "${top_srcdir:?}/tests/package/common.sh"

export PKG_CONFIG_PATH=$1${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
mandir=$2
libdir=$(pkg-config --variable=libdir slru) || die "pkg-config does not find slru in $1"

# build NAME PKG_CONFIG_OPTIONS CC_OPTION
build() {
    # shellcheck disable=SC2046,SC2086 # lists of words
    "${cc[@]}" "${strict[@]}" "$scratch/readme.c" -o "$scratch/$1" "$3" $(pkg-config $2 slru)
}

extract_example README.md program >"$scratch/readme.c"
check "the README's program links with the shared library" \
    build shared '--cflags --libs' -Wl,-rpath,"$libdir"
check "it uses the installed one" contains "$(ldd "$scratch/shared")" "$libdir/libslru.so.1"
check "it runs" run_example shared

check "it links fully statically" build static '--static --cflags --libs' -static
check "it needs no library then" contains "$(readelf -d "$scratch/static")" 'no dynamic section'
check "it runs" run_example static

undocumented_functions() {
    local name
    for name in $(public_functions); do
        grep -qw "$name" "$(man -M "$mandir" -w 3 "$name")" || echo "$name"
    done
}
check "man finds every function" prints_nothing undocumented_functions
check "man finds the overview" man -M "$mandir" -w 7 slru
finish
