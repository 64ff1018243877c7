# Draws the manual's charts, in a directory that `slru-bench --output` has filled.

set datafile separator tab
set datafile columnheaders
set border 3 linecolor rgb "#555555"
set tics nomirror
set style fill solid noborder
set style line 1 linecolor rgb "#1565c0" linewidth 2 pointtype 7 pointsize 0.6
set style line 2 linecolor rgb "#e65100" linewidth 2 pointtype 5 pointsize 0.6
set style line 3 linecolor rgb "#757575" linewidth 1.5 pointtype 6 pointsize 0.6 dashtype 2
set style line 4 linecolor rgb "#64b5f6" linewidth 2 pointtype 9 pointsize 0.7
set style line 5 linecolor rgb "#ffb74d"
set style line 6 linecolor rgb "#212121" linewidth 1.5
set style line 7 linecolor rgb "#e4e4e4"
look = "font 'sans-serif,13' background '#ffffff' noenhanced"

# The column `value` of the rows whose column `key` is `wanted`.
where(key, wanted, value) = strcol(key) eq wanted ? column(value) : NaN
exists_file(name) = system("test -f " . name . " && echo yes") eq "yes"
larger(a, b) = a > b ? a : b
times(ratio) = sprintf(ratio < 2 ? "%.2fx" : ratio < 10 ? "%.1fx" : "%.0fx", ratio)

# ---- Ratios, as bars that start from 1 ----

# These are macros, over the variables `file` and `key` and the function name(),
# which gives the label of the current row.
prepare = 'unset logscale; set autoscale; stats file using (column(key)) nooutput; \
    set logscale x; set yrange [-0.6:*] reverse; set offsets 0, 0, 0.6, 0; \
    set xrange [1 / larger(1.25, 1.15 / STATS_min):larger(STATS_max, 1.5) ** 1.2 * 1.25]'
bars = 'file using (1):0:(1):(column(key)):($0 - 0.33):($0 + 0.33):( \
    (column(key) >= 1) == more_is_better ? 1 : 2):ytic(name(0)) with boxxyerror linecolor variable'
set linetype 1 linecolor rgb "#1565c0"
set linetype 2 linecolor rgb "#e65100"
values = 'file using (larger(column(label_key), larger(column(key), 1))):0:(times(column(key))) \
    with labels left offset 0.5,0'

unset key
set ytics scale 0
set grid xtics linestyle 7

set terminal svg size 860,570 @look
set output "performance-ratios.svg"
file = "ratios.tsv"; more_is_better = 1
set multiplot
key = "over_postgres"; label_key = "upper_quartile"
name(unused) = sprintf("%s, %d process%s", strcol("workload"), column("processes"), \
    column("processes") > 1 ? "es" : "")
@prepare
set margins at screen 0.25, at screen 0.66, at screen 0.08, at screen 0.91
set xtics (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000) format "%gx"
set title "Throughput over PostgreSQL's"
plot @bars, @values, file using "lower_quartile":0:( \
    column("upper_quartile") - column("lower_quartile")):(0) with vectors nohead linestyle 6
key = label_key = "over_flat"
name(unused) = ""
@prepare
set margins at screen 0.70, at screen 0.98, at screen 0.08, at screen 0.91
set xtics (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500)
set title "Over the flat array's"
plot @bars, @values
unset multiplot

set terminal svg size 860,480 @look
set margins at screen 0.42, at screen 0.97, at screen 0.08, at screen 0.91
key = label_key = "ratio"; more_is_better = 0

set output "performance-cliffs.svg"
set title "Time over the usual time"
file = "cliffs.tsv"
name(unused) = strcol("state")
@prepare
plot @bars, @values

# ---- Absolute figures ----

set terminal svg size 860,360 @look
unset title
unset logscale
set autoscale
set offsets 0, 0, 0, 0
set yrange [*:*] noreverse
set logscale y
set ytics autofreq scale 1
set grid noxtics ytics linestyle 7
set key at screen 0.53, screen 0.04 center vertical maxrows 1 samplen 2

set output "performance-restart.svg"
set margins at screen 0.11, at screen 0.97, at screen 0.2, at screen 0.95
set xtics autofreq scale 0
set ylabel "milliseconds"
set style histogram clustered gap 1
set xrange [-0.55:3.55]
set yrange [0.1:*]
plot for [i = 1:2] "restart.tsv" using (column(word("shorter longer", i) . "_ms")):xtic(1) \
    with histograms linestyle int(word("4 1", i)) title word("'shorter history' 'longer'", i)

if (exists_file("server-scan.tsv")) {
    set output "performance-server.svg"
    unset logscale y
    set xrange [-0.55:2.55]
    set yrange [0:*]
    plot for [i = 1:3] "server-scan.tsv" \
        using (column(word("stock stock_cached libslru", i) . "_ms")):xtic(strcol(1) . "% aborts") \
        with histograms linestyle int(word("2 5 1", i)) \
        title word("stock 'stock, all cached' libslru", i)
}

set output "performance-aborts.svg"
set autoscale y
set logscale xy
set xtics (0.1, 1, 10) format "%g%%" scale 1
set xrange [0.07:14]
set xlabel "aborts"
set ylabel "million lookups a second"
set multiplot layout 1,2 margins 0.11, 0.97, 0.24, 0.89 spacing 0.13
do for [workload in "decay bursts"] {
    set title workload
    plot for [i = 1:4] "old.tsv" using "abort_percent":( \
            where("workload", workload, word("libslru postgres flat large", i) . "_mops")) \
        with linespoints linestyle i title word("libslru PostgreSQL flat 'libslru at 8 GiB'", i)
}
unset multiplot

set output "performance-stalls.svg"
unset logscale x
set autoscale x
set xtics autofreq format "%g"
set xlabel "seconds"
set ylabel "longest commit of each interval, us"
set yrange [0.01:100000]
set multiplot layout 1,2 margins 0.11, 0.97, 0.24, 0.89 spacing 0.13
do for [checkpoints in "on off"] {
    set title checkpoints eq "on" ? "with checkpoints" : "without checkpoints"
    plot for [i = 1:2] "timeline.tsv" \
        using "seconds":(strcol("checkpoints") eq checkpoints ? \
            where("writer", word("on off", i), "longest_us") : NaN) \
        with lines linestyle i title "writer " . word("on off", i)
}
unset multiplot
