# Draws the charts, in a directory that `slru-bench --output` has filled.

set datafile separator tab
set border 3 linecolor rgb "#555555"
set tics nomirror
set grid ytics linetype 1 linecolor rgb "#e4e4e4"
set style line 1 linecolor rgb "#1565c0" linewidth 2 pointtype 7 pointsize 0.6
set style line 2 linecolor rgb "#e65100" linewidth 2 pointtype 5 pointsize 0.6
set style line 3 linecolor rgb "#757575" linewidth 1.5 pointtype 6 pointsize 0.6 dashtype 2
look = "font 'sans-serif,13' background '#ffffff' noenhanced"

# The column `value` of the rows whose column `key` is `wanted`.
where(key, wanted, value) = strcol(key) eq wanted ? column(value) : NaN

set terminal svg size 860,480 @look
set output "performance-ratios.svg"
set title "Throughput of libslru as a multiple of PostgreSQL's" font ",15"
stats "targets.tsv" using (column("processes")):(column("ratio")) nooutput
conditions(processes, aborts) = sprintf(", %d process%s%s", processes, processes > 1 ? "es" : "", \
    aborts > 1 ? sprintf(", %g%% aborts, equal buffers", aborts) : "")
times(ratio) = sprintf(ratio < 10 ? "%.1fx" : "%.0fx", ratio)
set logscale x
set xrange [0.5:(STATS_max_y > 25 ? STATS_max_y : 25) * 1.6]
set yrange [STATS_records - 0.4:-0.6]
set xtics (1, 2, 5, 10, 20, 50, 100, 200, 500) format "%gx"
set ytics scale 0
set grid xtics noytics
set key at screen 0.55, screen 0.035 center vertical maxrows 1
set lmargin at screen 0.39
set bmargin 4
set style fill solid noborder
plot "targets.tsv" using (1):0:(1):(column("ratio")):($0 - 0.33):($0 + 0.33):ytic( \
        strcol("workload") . conditions(column("processes"), column("abort_percent"))) \
        with boxxyerror linestyle 1 title "measured", \
    "" using (column("target")):($0 - 0.45):(0):(0.9) \
        with vectors nohead linestyle 2 title "target", \
    "" using (column("ratio") > column("target") ? column("ratio") : column("target")):0:( \
        times(column("ratio"))) with labels left offset 0.5,0 notitle

unset title
set autoscale
set logscale x 2
set logscale y
set xtics autofreq format "%g"
set ytics autofreq scale 1
set grid noxtics ytics
set lmargin -1
set bmargin -1
set ylabel "million operations a second"

set terminal svg size 860,640 @look
set output "performance-processes.svg"
set xlabel "processes"
set multiplot layout 2,2 margins 0.11, 0.97, 0.15, 0.93 spacing 0.13, 0.17
do for [workload in "hot decay commit mixed"] {
    set title workload
    plot for [i = 1:3] "processes.tsv" \
        using "processes":(where("workload", workload, word("libslru postgres flat", i) . "_mops")) \
        with linespoints linestyle i title word("libslru PostgreSQL flat", i)
}
unset multiplot

set terminal svg size 860,360 @look
set output "performance-buffers.svg"
set xlabel "buffers"
set xtics 16, 4
set multiplot layout 1,2 margins 0.11, 0.97, 0.24, 0.89 spacing 0.13
do for [workload in "decay uniform"] {
    set title workload
    plot for [i = 1:2] side = word("libslru postgres", i), "buffers.tsv" \
        using (column(side . "_buffers")):(where("workload", workload, side . "_mops")) \
        with linespoints linestyle i title word("libslru PostgreSQL", i)
}
unset multiplot

set output "performance-stalls.svg"
unset logscale x
set xtics autofreq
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
