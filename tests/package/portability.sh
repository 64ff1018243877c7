#!/bin/bash
# Builds for other platforms and runs the Check programs there. Then each pair of builds exchanges
# logs, and tries to share a region. It needs Debian, for the toolchains and the sources of Check.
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
    musl) host=x86_64-linux-musl compiler=musl-gcc packages=(musl-tools) ;;
    i686) packages=(gcc-i686-linux-gnu libc6-dev-i386-cross) ;;
    aarch64) emulator=qemu-aarch64 packages=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user) ;;
    s390x) emulator=qemu-s390x packages=(gcc-s390x-linux-gnu libc6-dev-s390x-cross qemu-user) ;;
    *) echo "portability.sh: the platforms are musl, i686, aarch64 and s390x" >&2 && exit 2 ;;
    esac
}

# Uses package lists of its own, so as to need no deb-src line in the system's.
fetch_check() (
    [ ! -d "$work/check" ] || return 0
    rm -rf "$work/apt"
    mkdir -p "$work/apt/lists/partial"
    cd "$work/apt"
    # shellcheck disable=SC2016 # apt's own variables
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' |
        sort -u >sources.list
    local apt=(apt-get -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=-
        -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD")
    "${apt[@]}" update
    "${apt[@]}" source --download-only check
    dpkg-source --extract check_*.dsc source >/dev/null
    autoreconf --install --force --warnings=none source >/dev/null
    mv source "$work/check"
)

# build_dependencies PREFIX: Check, and xxHash, whose header holds the whole of it.
build_dependencies() (
    [ ! -e "$1/lib/libxxhash.a" ] || return 0
    mkdir -p "$1/build"
    cd "$1/build"
    "$work/check/configure" --quiet --host="$host" --prefix="$1" --disable-shared \
        --disable-subunit --disable-build-docs CC="$compiler" CFLAGS='-O1 -w' >/dev/null
    make install SUBDIRS='lib src' >/dev/null

    cp "$(pkg-config --variable=includedir libxxhash)/xxhash.h" "$1/include"
    "$compiler" -O2 -DXXH_STATIC_LINKING_ONLY -DXXH_IMPLEMENTATION -x c -c "$1/include/xxhash.h" \
        -o xxhash.o
    ar crs "$1/lib/libxxhash.a" xxhash.o
)

test_platform() (
    local prefix=$work/$1/dependencies linking=
    # A cross toolchain keeps its C library outside the loader's usual places.
    [ "$1" = musl ] ||
        linking=-Wl,--disable-new-dtags,-rpath,/usr/$host/lib,-I,$(echo /usr/"$host"/lib/ld*.so.?)
    cd "$work/$1"
    "$source_directory/configure" --quiet --host="$host" --enable-werror --enable-tests \
        --disable-tools --disable-shared \
        CC="$compiler" CFLAGS='-O2 -Wno-psabi' LDFLAGS="$linking" \
        CHECK_CFLAGS="-I$prefix/include" CHECK_LIBS="-L$prefix/lib -lcheck -lm" \
        XXHASH_CFLAGS="-I$prefix/include" XXHASH_LIBS="-L$prefix/lib -lxxhash" || return
    # An emulator is slow, and lets no death be noticed.
    [ -z "$emulator" ] ||
        export CK_TIMEOUT_MULTIPLIER=20 CK_EXCLUDE_TAGS=deaths LEAVE_OUT='-e tests/death/'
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
    "$source_directory/bootstrap" packages dpkg-dev "${packages[@]}"
    fetch_check
    echo "== $platform"
    build_dependencies "$work/$platform/dependencies"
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
