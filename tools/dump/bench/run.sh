#!/usr/bin/env bash
# Times slru-dump against cat over the same cached files, and measures its peak memory.
# Usage: run.sh SLRU_DUMP MAKE_LOG. $XIDS and $ROUNDS override the defaults. Needs GNU time.
set -euo pipefail
export LC_ALL=C

dump=$1
make_log=$2
xids=${XIDS:-2000000000}
rounds=${ROUNDS:-9}

gnu_time=$(type -P time) || {
    echo "GNU time is missing: install the package 'time'" >&2
    exit 2
}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# attempt COMMAND...: runs it with the xids as input, and shows its messages only if it fails.
attempt() {
    "$@" <"$work/xids" >/dev/null 2>"$work/messages" || ! cat "$work/messages" >&2
}

# median_us COMMAND...: the wall-clock time of its median run.
median_us() {
    local round start
    for ((round = 0; round < rounds; round++)); do
        start=${EPOCHREALTIME/./}
        attempt "$@" || exit
        echo $((${EPOCHREALTIME/./} - start))
    done | sort -n | sed -n "$((rounds / 2 + 1))p"
}

# report FORMAT LABEL CAT_US COMMAND...
report() {
    local time_us
    time_us=$(median_us "${@:4}")
    attempt "$gnu_time" -o "$work/peak" -f %M "${@:4}"
    awk -v format="$1" -v label="$2" -v cat_us="$3" -v time_us="$time_us" '{
        printf "%-9s %-27s %8.1f %7.2f %9.1f\n", format, label, time_us / 1e3, time_us / cat_us, $1 / 1024
    }' "$work/peak"
}

awk -v xids="$xids" 'BEGIN {
    srand(1)
    for (i = 0; i < 1000000; i++)
        printf "%.0f\n", 3 + int(rand() * (xids - 3))
}' >"$work/xids"

echo "$xids xids, 1% aborted, in the page cache; the median of $rounds runs"
printf '%-9s %-27s %8s %7s %9s\n' format command ms 'x cat' 'peak MiB'
for format in native postgres; do
    log=$work/$format
    "$make_log" "$log" "$format" "$xids"
    sync -f "$log"
    cat_us=$(median_us cat "$log"/*)
    report "$format" cat "$cat_us" cat "$log"/*
    report "$format" verify "$cat_us" "$dump" verify "$log"
    report "$format" info "$cat_us" "$dump" info "$log"
    report "$format" 'status, 1M random xids' "$cat_us" "$dump" status "$log" -
    rm -r "$log"
done
