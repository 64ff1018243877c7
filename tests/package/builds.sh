# shellcheck shell=bash
# The README's program builds and runs by each recipe in docs/linking.md, taken from that page.
# usage: builds.sh PREFIX PKGCONFIGDIR, both inside a staged installation
# shellcheck source=tests/package/common.sh
. "${top_srcdir:?}/tests/package/common.sh"

export CMAKE_PREFIX_PATH=$1 PKG_CONFIG_PATH=$2
libdir=${2%/*}
unset CC CFLAGS LDFLAGS MAKEFLAGS
"$top_srcdir/lib/amalgamate.sh" "$scratch/amalgamation" || die "cannot make the amalgamation"

recipe() {
    extract_example docs/linking.md "$1"
}

by_cmake() {
    recipe cmake >CMakeLists.txt && cmake -B build && cmake --build build && build/example
}

by_cmake_statically() {
    cp -R "$CMAKE_PREFIX_PATH" moved && find moved -name 'libslru.so*' -delete &&
        CMAKE_PREFIX_PATH=$PWD/moved by_cmake && ! ldd build/example | grep libslru
}

by_meson() {
    recipe meson >meson.build && meson setup build && meson compile -C build && build/example
}

by_amalgamation() {
    cp -R ../amalgamation . && recipe amalgamation | sh && ./example
}

# The program's main() is C, and the cc crate is Debian's, so that no network is needed.
by_cargo() {
    cp -R ../amalgamation . && mkdir src .cargo || return
    recipe cargo | sed 's/\.compile(/.file("example.c")&/' >build.rs
    echo '#![no_main]' >src/main.rs
    cat >Cargo.toml <<END
[package]
name = "example"
version = "0.1.0"
edition = "2021"
[build-dependencies]
cc = "1"
END
    cat >.cargo/config.toml <<END
[source.crates-io]
replace-with = "debian"
[source.debian]
directory = "/usr/share/cargo/registry"
END
    cargo run --offline
}

by_cgo() {
    cp -R ../amalgamation/. . && sed -i 's/^int main(/int example(/' example.c || return
    recipe cgo >slru.go
    cat >main.go <<END
package main

// #include <stdio.h>
// int example(void);
import "C"
import "os"

func main() {
    status := C.example()
    C.fflush(nil)
    os.Exit(int(status))
}
END
    export GOCACHE=$PWD/.cache GOPROXY=off
    go mod init example && go run .
}

# try WAY: runs by_WAY in a directory of its own, and looks for what the program prints.
try() (
    mkdir "$scratch/by-$1" && cd "$scratch/by-$1" && extract_example README.md program >example.c &&
        "by_$1" >output 2>&1 && grep -q 'xid 1 committed' output && exit
    cat output
    exit 1
)

# slru.pc names the prefix that was configured, and not the staged one.
sed -i "s|^prefix=.*|prefix=$1|" "$2/slru.pc"
check "the README's commands work, and its program outlasts a kill" \
    env PATH="$1/bin:$PATH" LD_LIBRARY_PATH="$libdir" bash "$top_srcdir/tests/package/first_run.sh"
for way in cmake meson amalgamation cargo cgo; do
    check "the README's program runs by $way" try "$way"
done
[ ! -e "$libdir/libslru.a" ] ||
    check "CMake finds a moved prefix that has only libslru.a" try cmake_statically

# finds REQUEST: whether CMake takes this release for find_package(slru REQUEST).
finds() {
    local project
    project=$(mktemp -d "$scratch/find-XXXXXX")
    printf '%s\n' 'cmake_minimum_required(VERSION 3.19)' 'project(finder NONE)' \
        "find_package(slru $1 REQUIRED)" >"$project/CMakeLists.txt"
    cmake -S "$project" -B "$project/build" 2>&1
}

refuses() {
    contains "$(finds "$1" | tr -s ' \n' ' ')" 'requested version'
}

this=$(pkg-config --modversion slru)
for request in 1 1.0 "$this EXACT" '1.0...<2' "1.0...$this" '0.9...3'; do
    check "CMake finds $this for $request" finds "$request"
done
for request in 0.9 1.99 2 '1.0 EXACT' 1.0...1.0.9 "1.0...<$this" 1.99...2; do
    check "CMake refuses $this for $request" refuses "$request"
done
finish
