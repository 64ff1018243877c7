#!/usr/bin/env bash
# Builds PostgreSQL once, and links it twice: WORK/stock as it comes, and WORK/adapted on libslru.
# Prints WORK, which is kept, so that the next run only compiles the adapter and links.
#
#     build.sh LIBSLRU-BUILD-DIRECTORY [CONFIGURE-OPTION...]
#
# POSTGRES_SOURCE names a source tree, which is copied. The default is Debian's source package of
# the machine's own server. POSTGRES_WORK names WORK, by default a directory in $TMPDIR or /tmp.
set -euo pipefail
umask 022

adapter=$(cd "$(dirname "$0")" && pwd)
library=$(cd "${1:?usage: build.sh LIBSLRU-BUILD-DIRECTORY [CONFIGURE-OPTION...]}" && pwd)/.libs
options=(--without-icu --without-readline --without-zlib --enable-tap-tests "${@:2}")

# The server's makefiles must not take the variables or the jobs of a make that called us.
unset MAKEFLAGS MFLAGS MAKELEVEL

fail() {
    echo "build.sh: $*" >&2
    exit 1
}

# logged COMMAND...: keeps the command's output in WORK/log, and shows the end if it fails.
logged() {
    "$@" >>"$work/log" 2>&1 </dev/null && return
    tail -n 30 "$work/log" >&2
    fail "$1 failed; the whole output is in $work/log"
}

installed_package() {
    local newest
    newest=$(find /usr/lib/postgresql -maxdepth 1 \( -name 15 -o -name 18 \) | sort | tail -n 1)
    [ -n "$newest" ] || fail "neither postgresql-15 nor postgresql-18 is installed: set POSTGRES_SOURCE"
    echo "postgresql-${newest##*/}"
}

# Asks for the sources of the archives from which this machine has the package, and changes nothing
# in its configuration. A mirror may list a version whose files it lacks, so each is tried in turn.
unpack_package() {
    local apt=$work/apt version
    local private=(-o "Dir::Etc::SourceList=$apt/sources.list" -o "Dir::Etc::SourceParts=$apt/none"
        -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt/cache")
    mkdir -p "$apt"/{none,lists/partial,cache}
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(FILENAME) $(REPO_URI) $(RELEASE) $(COMPONENT)' \
        'Created-By: Packages' | while read -r list archive; do
        if grep -qx "Package: $origin" < <(/usr/lib/apt/apt-helper cat-file "$list"); then
            echo "deb-src $archive"
        fi
    done | sort -u >"$apt/sources.list"
    [ -s "$apt/sources.list" ] || fail "apt knows no $origin: run apt-get update, or set POSTGRES_SOURCE"
    logged apt-get "${private[@]}" update
    for version in $(apt-cache "${private[@]}" showsrc --only-source "$origin" |
        sed -n 's/^Version: //p' | sort -ruV); do
        if (cd "$apt" && apt-get "${private[@]}" source --download-only "$origin=$version") \
            >>"$work/log" 2>&1; then
            logged dpkg-source --no-copy --skip-patches --extract \
                "$apt/${origin}_${version#*:}.dsc" "$work/source"
            rm -rf "$apt"
            return
        fi
    done
    fail "cannot download the source of $origin; see $work/log, or set POSTGRES_SOURCE"
}

# The suites read the source as an unprivileged user, who may not reach the original.
copy_tree() {
    cp -R --preserve=timestamps "$origin" "$work/source"
    chmod -R a+rX "$work/source"
    [ ! -e "$work/source/config.status" ] || logged make -C "$work/source" distclean
}

build_stock() {
    local part
    echo "build.sh: building $origin in $work, which takes minutes" >&2
    rm -rf "$work"/{apt,source,build,stock,adapted,log}
    if [ -n "${POSTGRES_SOURCE:-}" ]; then copy_tree; else unpack_package; fi
    mkdir "$work/build"
    cd "$work/build"
    logged ../source/configure --prefix="$work/stock" "${options[@]}"
    logged make -j"$(nproc)"
    logged make install
    for part in contrib/{pg_prewarm,pg_stat_statements,test_decoding} src/test/{regress,isolation}; do
        logged make -j"$(nproc)" -C "$part" install
    done
    echo "$recipe" >"$work/recipe"
}

# An installation finds its parts from where its programs are, so a copy of it is another one.
link_adapted() {
    [ -d "$work/adapted" ] || cp -al "$work/stock" "$work/adapted"
    rm -f "$work"/adapted/{bin/postgres,lib/libslru.so*}
    cp -P "$library"/libslru.so* "$work/adapted/lib"
    chmod a+rx "$work"/adapted/lib/libslru.so*
    make -s -C "$work/build/src/backend" -f Makefile -f "$adapter/server.mk" adapter="$adapter" \
        slru_include="$adapter/../../include" adapted="$work/adapted" "$work/adapted/bin/postgres" >&2
}

[ -e "$library/libslru.so" ] || fail "there is no libslru.so in $library: build the shared library"
if [ -n "${POSTGRES_SOURCE:-}" ]; then
    [ -e "$POSTGRES_SOURCE/src/include/access/clog.h" ] ||
        fail "POSTGRES_SOURCE, $POSTGRES_SOURCE, is not the top of PostgreSQL's source"
    origin=$(cd "$POSTGRES_SOURCE" && pwd -P)
    grep -qE "^PACKAGE_VERSION='(15|18)" "$origin/configure" ||
        fail "the adapter supports PostgreSQL 15 and 18, and $origin is neither"
else
    origin=$(installed_package)
fi
recipe="$origin ${options[*]}"
work=${POSTGRES_WORK:-${TMPDIR:-/tmp}/libslru-postgres-$(id -u)-$(cksum <<<"$recipe" | cut -d' ' -f1)}
mkdir -p "$work"
[[ -O $work && ! -L $work ]] || fail "$work is not a directory of your own"
work=$(cd "$work" && pwd -P)
[[ $work$adapter != *[[:space:]]* ]] || fail "PostgreSQL's makefiles cannot take a path with a space"

# An empty recipe marks a build of ours that did not finish.
if [ ! -e "$work/recipe" ]; then
    [ -z "$(ls -A "$work")" ] || fail "$work is not empty: name a new directory in POSTGRES_WORK"
    touch "$work/recipe"
fi
[ -s "$work/recipe" ] || build_stock
[ "$(<"$work/recipe")" = "$recipe" ] ||
    fail "$work holds a build of '$(<"$work/recipe")': remove it, or name another in POSTGRES_WORK"
link_adapted
echo "$work"
