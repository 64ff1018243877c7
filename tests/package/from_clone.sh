#!/bin/bash
# Does what a packager does, from a clone of the repository and with xxHash as the only dependency
# in sight: follows docs/linking.md with flags of its own, stages with DESTDIR, checks the result and
# uninstalls.
# usage: from_clone.sh REPOSITORY
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset MAKEFLAGS

git clone --quiet "file://$(realpath "$1")" "$work/source"
mkdir "$work/pkgconfig"
cp "$(pkg-config --variable=pcfiledir libxxhash)/libxxhash.pc" "$work/pkgconfig"

cd "$work/source"
echo "prefix='$work/prefix'" >"$work/config.site"
tests/package/example.sh docs/linking.md install >"$work/install.sh"
CONFIG_SITE=$work/config.site PKG_CONFIG_LIBDIR=$work/pkgconfig MAKEFLAGS="-s -j$(nproc)" \
    CFLAGS='-Os -frecord-gcc-switches' CPPFLAGS=-D_FORTIFY_SOURCE=2 LDFLAGS=-Wl,-z,now \
    DESTDIR=$work/stage sh -e "$work/install.sh"

fail() {
    echo "from_clone.sh: $*" >&2
    exit 1
}
[ ! -e "$work/prefix" ] || fail 'install ignores DESTDIR'
mv "$work/stage$work/prefix" "$work/prefix"
description=$(readelf --dynamic -p .GCC.command.line "$work/prefix/lib/libslru.so")
[[ $description == *' -Os'* ]] || fail 'the build ignores CFLAGS'
[[ $description == *BIND_NOW* ]] || fail 'the build ignores LDFLAGS'

make --silent installcheck
make --silent uninstall
left=$(find "$work/prefix" ! -type d)
[ -z "$left" ] || fail "uninstall leaves $left"
