#!/bin/bash
# Builds for other platforms and runs the Check programs there. Then each pair of builds exchanges
# logs, and tries to share a region. It needs Debian, for the toolchains and the dependencies.
# usage: portability.sh SOURCE_DIRECTORY BUILD_DIRECTORY [PLATFORM...]
set -euo pipefail

source_directory=$(realpath "$1")
build_directory=$(realpath "$2")
shift 2
[ $# != 0 ] || set -- musl i686 aarch64 s390x
work=$build_directory/portability
unset MAKEFLAGS CC CFLAGS LDFLAGS

# choose PLATFORM: sets what it is built and run with. An x86-64 kernel runs the first two itself,
# which unlike qemu-user tells a robust mutex that its holder has died.
choose() {
    host=$1-linux-gnu compiler=$1-linux-gnu-gcc emulator=
    case $1 in
    musl) architecture=amd64 host=x86_64-linux-musl compiler=musl-gcc ;;
    i686) architecture=i386 ;;
    aarch64) architecture=arm64 emulator=qemu-aarch64 ;;
    s390x) architecture=s390x emulator=qemu-s390x ;;
    *) echo "portability.sh: the platforms are musl, i686, aarch64 and s390x" >&2 && exit 2 ;;
    esac
    packages=("gcc-$host" "libc6-dev-$architecture-cross" ${emulator:+qemu-user})
    [ "$1" != musl ] || packages=(musl-tools)
}

# unpack_dependencies PREFIX: Debian's Check and xxHash for the platform. The package lists are its
# own, so that the system need not know the architecture.
unpack_dependencies() (
    [ ! -d "$1/lib" ] || return 0
    mkdir -p "$1/apt/lists/partial" "$1/include"
    cd "$1/apt"
    local package apt=(apt-get -qq -o APT::Architecture="$architecture"
        -o APT::Architectures="$architecture" -o APT::Sandbox::User="$(id -un)"
        -o Dir::State::Lists="$PWD/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$PWD")
    "${apt[@]}" update
    "${apt[@]}" download check libsubunit-dev libxxhash-dev
    for package in *.deb; do
        dpkg-deb --extract "$package" .
    done
    cp usr/include/*.h "$1/include"
    mkdir "$1/lib"
    cp usr/lib/*/*.a "$1/lib"
)

# add_musl_shim PREFIX: Debian builds those two for glibc only, and gives musl no kernel headers.
add_musl_shim() {
    ln -sf /usr/include/{linux,asm-generic,x86_64-linux-gnu/asm} "$1/include"
    musl-gcc -O2 -c "$source_directory/tests/package/musl_shim.c" -o "$1/musl_shim.o"
    ar rs "$1/lib/libcheck_pic.a" "$1/musl_shim.o"
    ar rs "$1/lib/libxxhash.a" "$1/musl_shim.o"
}

test_platform() (
    local prefix=$work/$1/dependencies linking=
    # A cross toolchain keeps its C library outside the loader's usual places.
    [ "$1" = musl ] ||
        linking=-Wl,--disable-new-dtags,-rpath,/usr/$host/lib,-I,$(echo /usr/"$host"/lib/ld*.so.?)
    cd "$work/$1"
    "$source_directory/configure" --quiet --host="$host" --enable-werror --enable-tests \
        --disable-tools --disable-shared \
        CC="$compiler" CFLAGS='-O2 -Wno-psabi' LDFLAGS="$linking" \
        CHECK_CFLAGS="-I$prefix/include" CHECK_LIBS="-L$prefix/lib -lcheck_pic -lsubunit -lm" \
        XXHASH_CFLAGS="-I$prefix/include" XXHASH_LIBS="-L$prefix/lib -lxxhash" || return
    # An emulator is slow, lets no death be noticed, and has no subreapers or seccomp filters.
    [ -z "$emulator" ] || export CK_TIMEOUT_MULTIPLIER=20 CK_EXCLUDE_TAGS='deaths prctl' \
        LEAVE_OUT='-e tests/death/ -e tests/life/sequences -e tests/life/everything -e tests/txn/checker'
    make --silent -j"$(nproc)" check-programs LOG_COMPILER="$emulator"
)

# specimen PLATFORM ARGUMENT...
specimen() {
    local directory=$build_directory emulator=
    if [ "$1" != native ]; then
        choose "$1"
        directory=$work/$1
    fi
    $emulator "$directory/tests/package/specimen" "${@:2}"
}

failed=()
for platform; do
    choose "$platform"
    "$source_directory/bootstrap" packages "${packages[@]}"
    echo "== $platform"
    unpack_dependencies "$work/$platform/dependencies"
    [ "$platform" != musl ] || add_musl_shim "$work/$platform/dependencies"
    test_platform "$platform" || failed+=("$platform")
done

echo '== between platforms'
set +e
# shellcheck source=tests/support/tap.sh
. "$source_directory/tests/support/tap.sh"

# read_copy PLATFORM DIRECTORY: reading recovers the crashed log, so it is done on a copy.
read_copy() {
    local copy
    copy=$(mktemp -d "$scratch/copy-XXXXXX") && cp -R "$2/." "$copy" && specimen "$1" read "$copy"
}

# is_refused PLATFORM HOLDER DIRECTORY: the holder lets go when the other side closes the pipe.
# shellcheck disable=SC2094
is_refused() (
    set -o pipefail
    rm -f "$scratch/release" && mkfifo "$scratch/release"
    specimen "$2" hold "$3" <"$scratch/release" |
        { read -r _ && specimen "$1" be-refused "$3"; } 3>"$scratch/release"
)

for writer in native "$@"; do
    logs=$scratch/$writer
    mkdir "$logs"
    check "$writer reads format 1" read_copy "$writer" "$source_directory/tests/package/format-1"
    check "$writer writes logs" specimen "$writer" write "$logs"
    for reader in native "$@"; do
        [ "$reader" != "$writer" ] || continue
        check "$reader reads the logs of $writer" read_copy "$reader" "$logs"
        check "$reader is refused the region of $writer" is_refused "$reader" "$writer" "$logs"
    done
done
check "the suites pass on every platform" equal "${failed[*]}" ''
finish
