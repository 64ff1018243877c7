#!/bin/bash
# Is a new user in a minimal Debian root. It runs the README's two commands on a clone, and installs
# from that, from the tarball and from a git URL. Each time, an ordinary user then follows the README.
# It needs root, and runs in namespaces of its own so that it leaves nothing behind.
# usage: fresh_machine.sh REPOSITORY [root] [user]
# Those who are named run all the suites, which takes the longest.
# shellcheck disable=SC2016 # the commands are expanded in the root
set -euo pipefail

if [ "${1-}" != --inside ]; then
    [ "$(id -u)" = 0 ] || { echo 'fresh_machine.sh: debootstrap needs root' >&2 && exit 2; }
    "$1/bootstrap" packages debootstrap git
    root=$(mktemp -d "${TMPDIR:-/var/tmp}/slru-root-XXXXXX")
    trap 'rm -rf --one-file-system "$root"' EXIT
    unshare --mount --pid --fork --kill-child "$0" --inside "$(realpath "$1")" "$root" "${@:2}"
    exit
fi

repository=$2 root=$3 suite_users=" ${*:4} "
chmod 755 "$root"
debootstrap --variant=minbase bookworm "$root" >/dev/null
mount --bind "$root" "$root"
mount -t proc proc "$root/proc"
mount -t devpts -o newinstance,ptmxmode=666 devpts "$root/dev/pts"
mount -t tmpfs tmpfs "$root/dev/shm"
# The root shares this machine's network, so its packages must not start their servers.
printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
chmod +x "$root/usr/sbin/policy-rc.d"

# as USER COMMAND: runs it in that user's clone.
as() {
    echo "== $1, after $SECONDS s: $2"
    chroot "$root" runuser --login "$1" --command "cd libslru && $2" </dev/null
}

# try_installation: follows the README with what root has installed, and then removes that.
try_installation() {
    as user 'top_srcdir=$PWD bash tests/package/first_run.sh'
    as root 'find /usr/local -ipath "*slru*" -delete && ldconfig && ! pkg-config --exists slru'
}

chroot "$root" useradd --create-home user
git clone --quiet --bare "file://$repository" "$root/srv/libslru.git"
git clone --quiet "file://$repository" "$root/root/libslru"
git clone --quiet "file://$repository" "$root/home/user/libslru"
chroot "$root" chown -R user: /home/user
one_test='TESTS=tests/package/examples.sh check_PROGRAMS= check_LTLIBRARIES='
[[ $suite_users != *' root '* ]] || one_test=

as user './bootstrap 2>&1 | grep "as root, run: apt-get install .*libxxhash-dev"'
as root './bootstrap demo'
as root "MAKEFLAGS='$one_test' ./bootstrap check"
as root 'make --silent -C build install && ldconfig'
try_installation

as root 'make --silent -C build dist && mkdir ../tarball && cd ../tarball &&
    tar -x --strip-components=1 -f ../libslru/build/libslru-*.tar.gz &&
    tests/package/example.sh docs/linking.md install >../install.sh &&
    MAKEFLAGS="-s -j$(nproc)" sh -e ../install.sh >/dev/null && ldconfig && rm -rf ../tarball'
try_installation

as root './bootstrap packages git && git clone --quiet file:///srv/libslru.git ../clone &&
    cd ../clone && ./bootstrap >/dev/null &&
    make --silent -C build install >/dev/null && ldconfig && rm -rf ../clone'
try_installation

[[ $suite_users != *' user '* ]] || as user './bootstrap check'
echo "== all is well, after $SECONDS s"
