#!/usr/bin/env bash
# Has spin search every state of cache.pml, and then find an error without each of its safeguards.
set -euo pipefail

model=$(cd "$(dirname "$0")" && pwd)/cache.pml
read -ra compiler <<<"${CC:-cc}"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
    cat report >&2
    echo "$1" >&2
    exit 1
}

# search OPTIMISATION [SPIN_OPTION]: leaves the verifier's output in `report`.
search() {
    spin "${@:2}" -a "$model" >report || fail 'spin rejected the model'
    "${compiler[@]}" "$1" -w -DSAFETY -DNOREDUCE -DMEMLIM=2048 -o pan pan.c
    ./pan -n -w22 >report
}

search -O2
grep -q 'errors: 0$' report || fail 'the protocol has an error'
if grep -q 'Search not completed\|depth too small' report; then
    fail 'the search was not exhaustive'
fi
echo "no error in $(awk '/states, stored/ { print $1 }' report) states"

mapfile -t switches < <(grep -o '^#ifn\?def NO_[A-Z_]*' "$model" | cut -d' ' -f2)
((${#switches[@]} > 0)) || fail 'the model has no switches'
for switch in "${switches[@]}"; do
    search -O0 "-D$switch"
    grep -q 'assertion violated' report || fail "$switch: spin found no error"
    echo "$switch: spin finds the error"
done
