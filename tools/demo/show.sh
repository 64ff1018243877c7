#!/bin/sh
# Runs the demo in a scratch directory, and shows what slru-dump makes of its commit log.
# Usage: show.sh SLRU-DEMO SLRU-DUMP
set -eu

demo=$1
dump=$2
scratch=$(mktemp -d "${TMPDIR:-/tmp}/slru-demo.XXXXXX")

# A run that is interrupted leaves its caches behind, for a recovery that will never come.
clean_up() {
    find "$scratch" -type d -printf '/dev/shm/slru-%D-%i-%U\0' | xargs -0 rm -f
    rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 130' HUP INT TERM

"$demo" "$scratch/bank"
for command in info map verify; do
    printf '\n$ slru-dump %s bank/xact\n' "$command"
    "$dump" "$command" "$scratch/bank/xact"
done
