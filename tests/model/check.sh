#!/usr/bin/env bash
# Has spin search every state of each model, and then find an error without each of its safeguards.
set -euo pipefail

models=$(cd "$(dirname "$0")" && pwd)
read -ra compiler <<<"${CC:-cc}"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
    cat report >&2
    echo "$1" >&2
    exit 1
}

# search MODEL 'COMPILER OPTIONS' [SPIN_OPTION]: leaves the verifier's output in `report`.
search() {
    local options
    read -ra options <<<"$2"
    spin "${@:3}" -a "$models/$1" >report || fail "spin rejected $1"
    "${compiler[@]}" "${options[@]}" -w -DSAFETY -DNOREDUCE -DMEMLIM=2048 -o pan pan.c
    ./pan -n -w22 >report
}

# check MODEL [COMPILER_OPTION]
check() {
    local switches switch
    search "$1" "-O2 ${2-}"
    grep -q 'errors: 0$' report || fail "$1 has an error"
    if grep -q 'Search not completed\|depth too small' report; then
        fail "the search of $1 was not exhaustive"
    fi
    echo "$1: no error in $(awk '/states, stored/ { print $1 }' report) states"

    mapfile -t switches < <(grep -o '^#ifn\?def NO_[A-Z_]*' "$models/$1" | cut -d' ' -f2)
    ((${#switches[@]} > 0)) || fail "$1 has no switches"
    for switch in "${switches[@]}"; do
        search "$1" "-O0 ${2-}" "-D$switch"
        grep -q 'assertion violated' report || fail "$switch: spin found no error"
        echo "$switch: spin finds the error"
    done
}

for model in "$models"/*.pml; do
    # The processes of life.pml never end, so a depth-first search would go millions of steps deep.
    case ${model##*/} in
    life.pml) check life.pml -DBFS ;;
    *) check "${model##*/}" ;;
    esac
done
