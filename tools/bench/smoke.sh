#!/bin/bash
# Runs every scenario of slru-bench briefly, and checks all but the speeds.
: "${top_srcdir:?}" "${top_builddir:?}"
. "$top_srcdir/tests/support/tap.sh"

bench=$top_builddir/slru-bench
sources=$top_srcdir/tools/bench
results=$scratch/results
mkdir -m 755 "$scratch/work" "$scratch/mocks"
quick=("$bench" --directory "$scratch/work" --history 2000000 --duration 2 --rounds 1)

# cells TABLE COLUMN [KEY VALUE]: that column of a saved table, on one line.
cells() {
    awk -F '\t' -v column="$2" -v key="${3:-}" -v value="${4:-}" '
        NR == 1 { for (i = 1; i <= NF; i++) place[$i] = i; next }
        key == "" || $place[key] == value { printf "%s%s", gap, $place[column]; gap = " " }
    ' "$results/$1.tsv"
}

# between LOW HIGH NUMBERS: there is a number, and each is above LOW and at most HIGH.
between() {
    echo "$3" | awk -v low="$1" -v high="$2" '
        { print; for (i = 1; i <= NF; i++) if ($i !~ /^[0-9]/ || $i <= low || $i > high) exit 1 }
        NF == 0 { exit 1 }'
}

# measured TABLE COLUMN [KEY VALUE]
measured() {
    check "$1 has $2" between 0 1e15 "$(cells "$@")"
}

# mock NAME: makes a script of its standard input.
mock() {
    { echo '#!/bin/bash' && cat; } >"$scratch/mocks/$1"
    chmod 755 "$scratch/mocks/$1"
}

# ---- The comparison ----

run 0 "${quick[@]}" --output "$results" --json targets old
check "prints the JSON that it saves" equal "$stdout" "$(<"$results/results.json")"
check "names the server" contains "$stdout" "$(pg_config --version)"
check "has every target" equal "$(cells targets target)" "3 5 5 4 4 25 2 1.2 1.5 4 4 2.5 2.5 4 4"
check "has those over the flat array" equal "$(cells targets-flat target)" "0.5 1 1 1 1 1 1 1 1 1"
check "has those at 8 GiB" equal "$(cells targets-large target)" "15 15 15 15"
check "runs every workload" equal "$(cells details workload | tr ' ' '\n' | uniq | head -8 | xargs)" \
    "hot batch batch-decay batch-uniform decay uniform commit mixed"
measured targets-flat ratio
measured targets-large ratio
measured ratios upper_quartile
measured old large_ratio workload bursts
check "plays a shared row once" contains "$(cells targets ratio)" "$(cells old ratio | cut -d ' ' -f 1)"
check "counts the verdicts" equal "$(cells verdicts met table targets-flat)" \
    "$(cells targets-flat met | tr -cd 1 | wc -c)"
for column in libslru_mops postgres_mops flat_mops ratio; do
    measured targets $column
done
for column in cpu_ns p50_ns p999_ns memory_kib; do
    measured details $column
done
check "verdicts follow the ratios, unless the server has too few buffers" equal \
    "$(cells targets met)" "$(awk -F '\t' 'NR > 1 {
        printf "%s%s", gap, ($4 == 128 ? "NaN" : $8 >= $9); gap = " " }' "$results/targets.tsv")"

run 0 "${quick[@]}" --output "$results" --processes 1 defaults parents
measured defaults small
measured defaults large
check "tries each share of subtransactions" equal "$(cells parents child_percent xids 30000)" \
    "1 10 75 1 10 75"
check "has the targets for parents" equal "$(cells parents target child_percent 10)" \
    "2.5 2 20 NaN NaN NaN"
measured parents ratio
# With 32 buffers for 82 evenly read pages, the server misses about 61%.
check "counts the server's misses" between 50 75 \
    "$(cells parents postgres_miss_percent sizes defaults | cut -d ' ' -f 2)"

run 0 "${quick[@]}" --output "$results" --workload decay --processes 2 buffers
check "sizes the library" equal "$(cells buffers libslru_buffers)" "16 32 48 128 1024 4096"
check "sizes the server" equal "$(cells buffers postgres_buffers | cut -d ' ' -f 1-4)" "16 32 48 128"
run 0 "${quick[@]}" --output "$results" --contestant libslru sizes buffers
measured sizes mops
measured buffers libslru_mops workload uniform

rows=$scratch/rows
run 0 "${quick[@]}" --output "$rows" --contestant libslru,flat --workload mixed --processes 2
check "leaves rows out" equal "$(results=$rows cells details processes contestant flat)" 2
check "leaves a contestant out" equal "$(results=$rows cells details contestant)" "libslru flat"

# ---- The library alone ----

run 0 "${quick[@]}" --output "$results" stalls find refill
measured find find_rate
measured find get_range_rate
measured refill misses
run 0 "${quick[@]}" --output "$results" --processes 2 transactions
measured transactions ratio
measured stalls p999_us

run 0 "${quick[@]}" --output "$results" --processes 2,4 locks
measured locks spin_mops
measured locks-cpu growth

run 0 "${quick[@]}" --output "$results" --history 1000000 cliffs restart
measured restart longer_ms
measured cliffs ratio
measured cliffs reads state 'The same with no summary'
check "an old unfinished xid reads nothing" equal \
    "$(cells cliffs reads state 'Old xid that is still unfinished')" NaN
check "slows the read down" between 3e7 1e15 \
    "$(cells cliffs usual_ns state 'Slow read beside constant checkpoints')"

PATH=$top_builddir:$PATH run 0 "${quick[@]}" --output "$results" --history 1000000 dump
check "times both formats" equal "$(cells dump format command verify)" "native postgres"
measured dump peak_mib

# ---- Charts and documentation ----

# These stand in for the results of the whole-server benchmark.
echo '| TPC-B |' >"$results/server.md"
echo '| Long transaction |' >"$results/server-parents.md"
echo '| First scan |' >"$results/server-scan.md"
printf 'abort_percent\tstock_ms\tstock_cached_ms\tlibslru_ms\n1\t2\tNaN\t1\n' >"$results/server-scan.tsv"
run 0 gnuplot -e "cd '$results'" "$sources/charts.gnuplot"
page=$top_srcdir/docs/performance.md
while read -r chart; do
    check "draws $chart" grep -q '</svg>' "$results/$chart"
done < <(grep -o 'performance-[a-z]*\.svg' "$page")
run 0 awk -v results="$results" -f "$sources/refresh.awk" "$page"
check "the page takes a whole table" contains "$stdout" "$(<"$results/conditions.md")"
check "the page takes chosen columns" contains "$stdout" "$(cut -d '|' -f 1-4,9 "$results/restart.md")"
check "the page spreads a column out" grep -Eq '^\| Buffers \| decay \| uniform \|$' <<<"$stdout"
check "the page has no verdicts" equal "$(grep -cE '\| +(Target|Met) ' <<<"$stdout")" 0
echo "$stdout" >"$scratch/page.md"
run 0 awk -v results="$results" -f "$sources/refresh.awk" "$scratch/page.md"
check "a second refresh changes nothing" equal "$stdout" "$(<"$scratch/page.md")"
run 1 awk -v results="$scratch/none" -f "$sources/refresh.awk" "$page"
run 1 awk -v results="$results" -f "$sources/refresh.awk" <<<'<!-- table cliffs state,none -->'
check "names a missing column" contains "$stderr" "no column none"

# ---- Failures ----

# A server that finds its history all aborted.
programs=$(pg_config --bindir)
ln -s "$programs/initdb" "$programs/postgres" "$scratch/mocks"
mock pg_config <<END
if [ "\$1" = --bindir ]; then echo '$scratch/mocks'; else exec '$programs/pg_config' "\$1"; fi
END
mock pg_resetwal <<END
head -c 262144 /dev/zero | tr '\0' '\252' >pg_xact/0001
exec '$programs/pg_resetwal' "\$@"
END
run 1 "${quick[@]}" --pg-config "$scratch/mocks/pg_config" --workload hot
check "catches a wrong answer" contains "$stderr" "postgres, hot workload: wrong answer"

run 1 "${quick[@]}" --pg-config "$scratch/none"
check "names a missing pg_config" contains "$stderr" "cannot run $scratch/none"
run 1 "${quick[@]}" --directory $'\033[2J'
check "escapes a path" contains "$stderr" '\x1B[2J'
run 1 "${quick[@]}" --output /dev/null
check "names an output that it cannot write" contains "$stderr" "/dev/null: Not a directory"

# interrupt COMMAND...: ends it once it has opened a log.
interrupt() {
    "$@" &
    while kill -0 $! && ! compgen -G "$scratch/work/*/log-0"; do
        sleep 0.05
    done
    kill $!
    wait $!
}
run 1 interrupt "${quick[@]}" --duration 60000 --contestant libslru
check "stops when asked" contains "$stderr" interrupted
check "leaves no file behind" equal "$(ls -A "$scratch/work")" ""

for mistake in nonsense --nonsense --workload=hot,cold --processes=0 --processes=129 --rounds=1x \
    --history=5 --duration=-1 custom; do
    run 2 "$bench" "$mistake"
done
run 0 "$bench" --version
run 0 "$bench" --help
while read -r word; do
    check "$word is in the manual" grep -qF -e "${word//-/\\-}" "$sources/slru-bench.1"
    check "$word is completed" grep -qwF -e "$word" "$sources/completion/slru-bench"
done < <(grep -oE -e '--[a-z-]+|^  [a-z]+' <<<"$stdout")

finish
