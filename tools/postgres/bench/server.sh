#!/usr/bin/env bash
# Measures the whole server, stock against adapted, and writes its tables to RESULTS.
#
#     server.sh WORK RESULTS [tpcb] [scan] [parents]
#
# WORK comes from build.sh. SERVER_ROUNDS, SERVER_SECONDS (of each pgbench run), SERVER_ROWS (of the
# scanned table, with 25 xids for each) and SERVER_TRANSACTIONS (a rising list, for parents) set the
# size. The servers take turns within each round, except in parents.
# shellcheck disable=SC2119,SC2016

# shellcheck source=tests/support/tap.sh
. "${top_srcdir:?}/tests/support/tap.sh"
# shellcheck source=tests/support/postgres.sh
. "$top_srcdir/tests/support/postgres.sh"

work=${1:?usage: server.sh WORK RESULTS [tpcb] [scan] [parents]}
results=${2:?usage: server.sh WORK RESULTS [tpcb] [scan] [parents]}
shift 2
[ $# != 0 ] || set -- tpcb scan parents
rounds=${SERVER_ROUNDS:-5}
seconds=${SERVER_SECONDS:-4}
rows=${SERVER_ROWS:-2000000}
read -ra transactions <<<"${SERVER_TRANSACTIONS:-1000000 8000000}"
version=$("$work/stock/bin/pg_config" --version)
mkdir -p "$results" || exit

sql() {
    postgres_sql "$@" || postgres_die "the server refused a statement"
}

pgbench=(env -u PGHOSTADDR -u PGSERVICE "$work/stock/bin/pgbench" -h "$scratch/postgres" -p 5432
    -U test postgres)
load=("${pgbench[@]}" --no-vacuum --protocol=prepared --client=4 --time="$seconds")

# save_cluster NAME: stops the server, and keeps its files.
save_cluster() {
    postgres_stop
    rm -rf "${scratch:?}/$1"
    cp -a "$postgres_data" "$scratch/$1"
}

restore_cluster() {
    postgres_stop immediate
    remove_tree "$postgres_data"
    cp -a "$scratch/$1" "$postgres_data"
}

# start NAME adapted|stock [OPTION...]: on a fresh copy of that cluster.
start() {
    restore_cluster "$1"
    postgres_bin=$work/$2/bin
    postgres_start "${@:3}"
}

# median NAME: of the numbers that were noted in a file of that name.
median() {
    sort -g "$scratch/$1" | awk '{ v[NR] = $1 } END { print (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2 }'
}

# ratio TOP BOTTOM: the median of each round's ratio, and their range.
ratio() {
    paste "$scratch/$1" "$scratch/$2" | awk '{ print $1 / $2 }' | sort -g >"$scratch/ratios"
    printf '%.2f (%.2f to %.2f)' "$(median ratios)" "$(head -n 1 "$scratch/ratios")" \
        "$(tail -n 1 "$scratch/ratios")"
}

# share SERVER: the percentage of the backends' samples that fall in the code of the two logs.
share() {
    local objects=("$work"/build/src/backend/slru-*.o)
    [ "$1" = adapted ] || objects=("$work"/build/src/backend/access/transam/{clog,subtrans,slru}.o)
    nm --defined-only "${objects[@]}" | awk 'tolower($2) == "t" { print $3 }' >"$scratch/symbols"
    perf record --quiet --no-buildid-cache --event cpu-clock --freq 10000 --pid "$postgres_pid" \
        --output "$scratch/samples" -- "${load[@]}" >/dev/null || die "perf cannot sample the server" >&2
    perf report --force --quiet --input "$scratch/samples" --fields sample,dso,symbol | awk '
        NR == FNR { ours[$1]; next }
        { all += $1 }
        $2 ~ /^libslru/ || ($2 == "postgres" && $4 in ours) { logs += $1 }
        END { printf "%.2f%%", 100 * logs / all }' "$scratch/symbols" -
}

# The formula gives these sizes 4, 8 and 32 buffers. So does that of a stock 15; 18 has at least 16.
measure_tpcb() {
    local size round server order shares
    perf --version >/dev/null || die "the commit log's share needs perf"
    start empty stock
    "${pgbench[@]}" --initialize --scale=4 --quiet 2>/dev/null || postgres_die "pgbench -i failed"
    save_cluster accounts
    printf '%s\n' "| TPC-B, $version | Stock, tps | libslru, tps | libslru / stock | Share, stock | Share, libslru |" \
        '|---|--:|--:|--:|--:|--:|' >"$results/server.md"
    for size in 16 32 128; do
        for ((round = 0; round < rounds; round++)); do
            order=(stock adapted)
            ((round % 2 == 0)) || order=(adapted stock)
            for server in "${order[@]}"; do
                start accounts "$server" -c shared_buffers=${size}MB
                "${load[@]}" >"$scratch/report" || postgres_die "pgbench failed"
                awk '$1 == "tps" { print $3 }' "$scratch/report" >>"$scratch/$server-$size"
            done
        done
        shares=
        for server in stock adapted; do
            start accounts "$server" -c shared_buffers=${size}MB
            shares+=" $(share "$server") |" || exit
        done
        printf '| %d buffers | %.0f | %.0f | %s |%s\n' $((size / 4)) "$(median "stock-$size")" \
            "$(median "adapted-$size")" "$(ratio "adapted-$size" "stock-$size")" "$shares" \
            >>"$results/server.md"
    done
    cat "$results/server.md"
    echo 'Target: no slower than stock beyond noise, so each range should reach 1.'
}

# timed_count NAME WANTED: notes the milliseconds of one scan, which must find that many rows.
timed_count() {
    local output
    output=$(sql -c '\timing on' -c 'SELECT count(*) FROM scattered')
    [ "${output%%$'\n'*}" = "$2" ] || postgres_die "the scan of $1 gave '$output', not $2 rows"
    awk '$1 == "Time:" { print $2 }' <<<"$output" >>"$scratch/$1"
}

# scan_round PERCENT VISIBLE FIRST END: only the `cached` server has read its commit log before.
scan_round() {
    local options=(-c shared_buffers=8GB -c max_parallel_workers_per_gather=0) server
    for server in "${scan_servers[@]}"; do
        if [ "$server" = cached ]; then
            start history stock "${options[@]}" -c transaction_buffers=$((($4 / 32768 / 16 + 32) * 16))
            sql -c "SELECT count(pg_xact_status(x::text::xid8))
                    FROM generate_series($3, $4 - 1, 16384) x" >/dev/null
        else
            start history "$server" "${options[@]}"
        fi
        sql -c "SELECT pg_prewarm('scattered')" >/dev/null
        timed_count "$server-$1" "$2"
    done
    timed_count "hinted-$1" "$2"
}

# Only from 17 on can a stock server be given enough buffers for the whole log.
measure_scan() {
    local first=32768 end=$((32768 + 25 * rows)) scan_servers=(stock cached adapted)
    local file percent visible round cached_ms versus_cached
    [[ $version != *" 15"* ]] || scan_servers=(stock adapted)
    start empty stock
    sql -c 'CREATE EXTENSION pg_prewarm' \
        -c "CREATE TABLE scattered AS SELECT generate_series(1, $rows) id"
    file=$(sql -c "SELECT pg_relation_filepath('scattered')")
    postgres_stop
    postgres_tool pg_checksums --disable "$postgres_data" >/dev/null 2>&1 # 15 has none to disable
    save_cluster table
    printf '%s\n' "| First scan, $version | Stock, ms | Stock, all cached, ms | libslru, ms | Hinted, ms | Stock / libslru | Cached / libslru |" \
        '|---|--:|--:|--:|--:|--:|--:|' >"$results/server-scan.md"
    printf 'abort_percent\tstock_ms\tstock_cached_ms\tlibslru_ms\n' >"$results/server-scan.tsv"
    for percent in 0.1 1 10; do
        restore_cluster table
        visible=$("${top_builddir:?}/tools/postgres/bench/scatter" "$postgres_data/pg_xact" \
            "$postgres_data/$file" "$first" "$end" "$percent") || die "scatter failed"
        postgres_adopt
        postgres_tool pg_resetwal -x "$end" "$postgres_data" >/dev/null || die "pg_resetwal failed"
        save_cluster history
        for ((round = 0; round < rounds; round++)); do
            scan_round "$percent" "$visible" "$first" "$end"
        done
        cached_ms=- versus_cached=-
        if [ -e "$scratch/cached-$percent" ]; then
            cached_ms=$(printf %.0f "$(median "cached-$percent")")
            versus_cached=$(ratio "cached-$percent" "adapted-$percent")
        fi
        printf '| %s%% aborts | %.0f | %s | %.0f | %.0f | %s | %s |\n' "$percent" \
            "$(median "stock-$percent")" "$cached_ms" "$(median "adapted-$percent")" \
            "$(median "hinted-$percent")" "$(ratio "stock-$percent" "adapted-$percent")" \
            "$versus_cached" >>"$results/server-scan.md"
        printf '%s\t%.0f\t%s\t%.0f\n' "$percent" "$(median "stock-$percent")" "${cached_ms/-/NaN}" \
            "$(median "adapted-$percent")" >>"$results/server-scan.tsv"
    done
    cat "$results/server-scan.md"
    echo 'Targets: 10 times faster than stock, and 1.5 times faster than stock with all cached.'
}

# insert_singly COUNT: each row in a transaction of its own, from two sessions.
insert_singly() {
    local count sessions=() session
    for count in $(($1 / 2)) $(($1 - $1 / 2)); do
        postgres_sql -c 'SET synchronous_commit = off' -c "DO \$\$ BEGIN FOR i IN 1..$count LOOP
            INSERT INTO singles VALUES (random(), 1); COMMIT; END LOOP; END \$\$" &
        sessions+=($!)
    done
    for session in "${sessions[@]}"; do
        wait "$session" || postgres_die "the server refused an insertion"
    done
}

# scan_by_index NAME ROWS: notes the milliseconds of a scan that asks for the parent of each row's xid.
scan_by_index() {
    local output
    mapfile -t output < <(sql -c 'SET enable_seqscan = off; SET enable_bitmapscan = off' \
        -c 'SELECT pg_stat_force_next_flush()' -c 'SELECT pg_stat_reset_slru(NULL)' \
        -c '\timing on' -c 'SELECT sum(one) FROM singles WHERE key >= 0' -c '\timing off' \
        -c 'SELECT pg_stat_force_next_flush()' \
        -c "SELECT blks_hit + blks_read FROM pg_stat_slru WHERE name ILIKE 'subtrans%'" | grep .)
    [ "${output[0]:-}" = "$2" ] || postgres_die "the scan of $1 gave '${output[*]}', not $2 rows"
    [[ $1 != stock* ]] || ((output[2] >= $2)) || die "the scan of $1 looked up ${output[2]} parents"
    awk '{ print $2 }' <<<"${output[1]}" >>"$scratch/$1"
}

# A transaction with over 64 subtransactions makes every snapshot ask for the parents of all later
# xids. Parents do not outlast a restart, so each server makes its own history and runs its rounds.
measure_parents() {
    local server count inserted round
    for server in stock adapted; do
        start empty "$server" -c shared_buffers=8GB -c max_parallel_workers_per_gather=0 -c jit=off
        sql -c 'CREATE TABLE held (id int); CREATE UNLOGGED TABLE singles (key float8, one int)' \
            -c "BEGIN; $(printf 'SAVEPOINT s; INSERT INTO held VALUES (%d); ' {1..100})
                PREPARE TRANSACTION 'long'"
        inserted=0
        for count in "${transactions[@]}"; do
            insert_singly $((count - inserted))
            inserted=$count
            sql -c 'CREATE INDEX by_key ON singles (key)'
            for ((round = 0; round < rounds; round++)); do
                scan_by_index "$server-parents-$count" "$count"
            done
            sql -c 'DROP INDEX by_key'
        done
        postgres_stop immediate
    done
    printf '%s\n' "| Transactions since, $version | Stock, ms | libslru, ms | Stock / libslru |" \
        '|--:|--:|--:|--:|' >"$results/server-parents.md"
    for count in "${transactions[@]}"; do
        printf '| %d | %.0f | %.0f | %s |\n' "$count" "$(median "stock-parents-$count")" \
            "$(median "adapted-parents-$count")" \
            "$(ratio "stock-parents-$count" "adapted-parents-$count")" >>"$results/server-parents.md"
    done
    cat "$results/server-parents.md"
    echo 'Targets: no slower than stock over a million transactions, and 3 times faster over 8 million.'
}

postgres_create "$work/stock/bin"
postgres_tool pg_resetwal --wal-segsize=16 "$postgres_data" >/dev/null || die "pg_resetwal failed"
printf '%s\n' 'min_wal_size = 80MB' 'max_wal_size = 2GB' >>"$postgres_data/postgresql.conf"
save_cluster empty
for part; do
    [ "$(type -t "measure_$part")" = function ] || die "there is no part '$part'"
    "measure_$part"
done
