#!/bin/bash
# Runs the README's two commands on a clone in a minimal Debian root, and then the tests again as an
# ordinary user. It needs root, and runs in namespaces of its own so that it leaves nothing behind.
# usage: fresh_machine.sh REPOSITORY
set -euo pipefail

if [ "${1-}" != --inside ]; then
    [ "$(id -u)" = 0 ] || { echo 'fresh_machine.sh: debootstrap needs root' >&2 && exit 2; }
    "$1/bootstrap" packages debootstrap git
    root=$(mktemp -d "${TMPDIR:-/var/tmp}/slru-root-XXXXXX")
    trap 'rm -rf --one-file-system "$root"' EXIT
    unshare --mount --pid --fork --kill-child "$0" --inside "$(realpath "$1")" "$root"
    exit
fi

repository=$2 root=$3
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
    echo "== $1: $2"
    chroot "$root" runuser --login "$1" --command "cd libslru && $2" </dev/null
}

chroot "$root" useradd --create-home user
git clone --quiet "file://$repository" "$root/root/libslru"
git clone --quiet "file://$repository" "$root/home/user/libslru"
chroot "$root" chown -R user: /home/user

as user './bootstrap 2>&1 | grep "as root, run: apt-get install .*libxxhash-dev"'
as root './bootstrap demo'
as root './bootstrap check'
as user './bootstrap check'
