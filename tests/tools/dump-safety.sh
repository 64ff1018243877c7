#!/usr/bin/env bash
# Is it safe to start? The last line of slru-dump verify on real clusters, sound and harmed, and what
# it and slru-dump rows say of their tables.
# shellcheck disable=SC2119

# shellcheck source=tests/tools/dump.sh
. "${top_srcdir:?}/tests/tools/dump.sh"
# shellcheck source=tests/support/postgres.sh
. "$top_srcdir/tests/support/postgres.sh"

sql() {
    local statement arguments=()
    for statement; do
        arguments+=(-c "$statement")
    done
    postgres_sql "${arguments[@]}" || die "failed: $*"
}

# commits COUNT: so many transactions, each with a row that nobody reads.
commits() {
    sql "DO \$\$ BEGIN FOR i IN 1..$1 LOOP INSERT INTO shop.orders VALUES (i); COMMIT; END LOOP; END \$\$"
}

# recycle: leaves no WAL from before now.
recycle() {
    sql 'SELECT pg_switch_wal()' CHECKPOINT 'SELECT pg_switch_wal()' CHECKPOINT >/dev/null
}

# crash_amid STATEMENT...: the server dies while they are in an open transaction.
crash_amid() {
    printf '%s;\n' BEGIN "$@" 'SELECT pg_switch_wal()' |
        cat - <(echo "\\! kill -QUIT $postgres_pid; tail --pid=$postgres_pid -s 0.02 -f /dev/null") |
        postgres_sql >/dev/null 2>&1
    postgres_stop immediate
}

save() {
    cp -a "$postgres_home" "$1"
}

# The tablespace is beside the data directory, and comes back with it.
back_to() {
    rm -rf "$postgres_home"
    cp -a "$1" "$postgres_home"
}

# verdict DESCRIPTION ANSWER [PART]...: of the last line, which only for yes comes with status 0.
verdict() {
    local part
    run "$([ "$2" = yes ] && echo 0 || echo 1)" slru-dump verify "${target:-$postgres_data}"
    check "$1: $2" contains "${stdout##*$'\n'}" "Safe to start: $2, "
    for part in "${@:3}"; do
        check "the last line has '$part'" contains "${stdout##*$'\n'}" "$part"
    done
}

# set_status XID BITS
set_status() {
    local byte at=$(($1 / 4)) bits=$(($1 % 4 * 2))
    byte=$(od -An -tu1 -j "$at" -N 1 "$log")
    poke "$log" "$at" "$(printf '\\x%02x' $((byte & ~(3 << bits) | $2 << bits)))"
}

base_backup() {
    env -u PGHOSTADDR -u PGSERVICE "${postgres_user[@]}" "$postgres_bin/pg_basebackup" \
        -h "$postgres_home" -p 5432 -U test -c fast --no-sync -D "$postgres_home/$1" "${@:2}" \
        2>/dev/null || die 'pg_basebackup failed'
}

# newest_wal: the last segment that the server has written to.
newest_wal() {
    find "$postgres_data/pg_wal" -maxdepth 1 -type f -printf '%T@ %p\n' | sort -n | sed -n '$s/.* //p'
}

postgres_create
postgres_tool pg_checksums --disable --no-sync -D "$postgres_data" >/dev/null 2>&1
log=$postgres_data/pg_xact/0000
echo 'min_wal_size = 2MB' >>"$postgres_data/postgresql.conf"
mkdir "$postgres_home/space"
postgres_start
sql 'CREATE SCHEMA shop' 'CREATE TABLE shop.orders (id int)' \
    'CREATE TABLE shop.stock AS SELECT generate_series(1, 100) AS id' \
    "CREATE TABLESPACE space LOCATION '$postgres_home/space'" \
    'CREATE TABLE far TABLESPACE space AS SELECT generate_series(1, 1000) AS id' \
    'VACUUM FULL pg_class' 'SELECT count(*) FROM shop.stock' >/dev/null
orders=$(sql "SELECT pg_relation_filepath('shop.orders')")
first=$(($(sql 'SELECT txid_current()') + 1))
commits 2500
sale=$(sql 'DELETE FROM shop.stock WHERE id <= 30 RETURNING xmax' | uniq)
commits 1500
sql CHECKPOINT
cp "$log" stale
commits 1000
verdict 'a running server' yes
postgres_stop
save with-wal
postgres_start
recycle
postgres_stop
save quiet
verdict 'a sound cluster' yes 'Next: pg_ctl start'
run 0 slru-dump verify "$postgres_data" --json
json '[.safe_to_start, .verdict, .tables]' '["yes","ok",[]]'
run 1 slru-dump verify "$postgres_data" --skip-tables
shows 'Safe to start: cannot tell, the tables: no row was held against its status'

# ---- Rows by their xids

run 0 slru-dump rows "$postgres_data" "$((first + 300))" "$first"
says 'rows by block and item' "$first inserted postgres.shop.orders $orders (0,1) none" \
    "$((first + 300)) inserted postgres.shop.orders $orders (1,75) none"
run 0 slru-dump rows "$postgres_data" --from "$((sale - 1))" --to "$sale" --json
json '[.complete, (.rows | group_by(.table)[] | [.[0].table, .[0].action, length])]' \
    '[true,["postgres.shop.orders","inserted",1],["postgres.shop.stock","deleted",30]]'
refused 'either xids, or --from' rows "$postgres_data"

# ---- Statuses that are lost without a trace in the file

erase "$log" 512 512
verdict 'a zeroed sector' 'cannot tell' 'xids 2048 to 4095' 'Next: slru-repair restore DATA'
shows "postgres.shop.orders ($orders)" '2,047 rows would vanish if aborted' \
    'postgres.shop.stock' '30 rows would return if aborted'
run 1 slru-dump verify "$postgres_data" --json
json '[.tables[] | [.table, .vanish_if_aborted.rows, .return_if_aborted.rows]]' \
    '[["postgres.shop.orders","2047",null],["postgres.shop.stock",null,"30"]]'
mv "$postgres_data/${orders%/*}/pg_filenode.map" .
run 1 slru-dump verify "$postgres_data"
check 'without catalogs, a table goes by its path' contains "$stdout" $'\n'"  $orders"$'\n'
mv pg_filenode.map "$postgres_data/${orders%/*}"

postgres_start
check 'the server has lost them' equal "$(sql 'SELECT count(*) FROM shop.orders')" 2953
postgres_stop
cp quiet/data/pg_xact/0000 "$log"
verdict 'the log put back too late' no 'rows are marked as if'

# Two xids that would pass for a crash's, in a file that has lost others.
back_to quiet
erase "$log" 512 512
set_status "$((first + 7))" 0
set_status "$((first + 8))" 0
run 1 slru-dump verify "$postgres_data"
check 'beside a loss, no xid is put down to a crash' test "${stderr/as a crash leaves/}" = "$stderr"

back_to quiet
cp stale "$log"
verdict 'an outdated segment' 'cannot tell' '(1,000)'
postgres_start
commits 10
recycle
postgres_stop
verdict 'the same, after the server has gone on' 'cannot tell' '(1,000)'

back_to with-wal
set_status "$((first + 4990))" 0
verdict 'one commit lost that the WAL has' no 'commits are lost'
set_status "$((first + 4990))" 2
verdict 'a commit turned into an abort' no 'other outcomes' --force
shows '1 row would vanish'

back_to quiet
postgres_start
sql 'SELECT count(*) FROM shop.orders' >/dev/null
postgres_stop
set_status "$((first + 7))" 0
verdict 'one commit lost that a hint has' no "xid $((first + 7)) "

back_to quiet
printf '# guesses\n%d-%d committed\n' "$sale" "$sale" >"$postgres_data/pg_xact/slru-repair.guesses"
verdict 'a recorded guess' 'cannot tell' 'a guess'
shows '30 rows would return'

# ---- Rows that are already marked dead

back_to quiet
postgres_start
sql 'CREATE TABLE shop.refunds (id int)' 'INSERT INTO shop.refunds SELECT generate_series(1, 500)'
lost=$(($(sql 'SELECT txid_snapshot_xmax(txid_current_snapshot())') - 1))
postgres_stop
set_status "$lost" 0
postgres_start
sql 'SELECT count(*) FROM shop.refunds' >/dev/null
postgres_stop
set_status "$lost" 1
verdict 'rows marked dead' no 'Next: slru-dump rows DATA'
shows postgres.shop.refunds '500 rows already marked dead by the server: from (0,1)' 'to block 2'

# ---- Rows that cannot be read, or cannot be

back_to quiet
poke_words "$postgres_data/$orders" $((2 * 8192 - 32)) 4286578688
verdict 'an impossible xmin' no "postgres.shop.orders ($orders)" 'row (1,1) has xmin 4286578688'
run 0 slru-dump rows "$postgres_data" 4286578688
shows '(1,1)'

back_to quiet
poke "$postgres_data/$orders" $((3 * 8192 + 12)) '\xff\xff'
verdict 'a damaged page' 'cannot tell' 'block 3: the page header is damaged'
rm "$postgres_data/$orders"
verdict 'a table without its file' no postgres.shop.orders
touch "$postgres_data/${orders%/*}/INCREMENTAL.${orders##*/}"
verdict 'an incremental backup' no 'Next: pg_combinebackup'

back_to quiet
rm -r "$postgres_home"/space/*
verdict 'an empty mount point' no 'empty or not mounted'
shows postgres.public.far
run 1 slru-dump rows "$postgres_data" "$first"
notes 'could not read postgres.public.far'

# ---- What else the server needs

back_to quiet
for name in pg_replslot pg_tblspc pg_logical/{snapshots,mappings} pg_wal; do
    mv "$postgres_data/$name" away
    verdict "no $name" no "Next: mkdir -p DATA/$name"
    mv away "$postgres_data/$name"
done
chmod 755 "$postgres_data"
verdict 'a data directory that is open to all' no 'Next: chmod 700 DATA'
chmod 700 "$postgres_data"
rm "$postgres_data"/pg_wal/0*
verdict 'no WAL after a clean stop' no 'the WAL of the last checkpoint'

# ---- Crashes are no damage

for level in replica minimal; do
    back_to quiet
    printf '%s\n' "wal_level = $level" 'max_wal_senders = 0' >>"$postgres_data/postgresql.conf"
    postgres_start
    sql BEGIN 'INSERT INTO shop.orders VALUES (0)' 'SAVEPOINT s' 'DELETE FROM shop.stock' \
        "PREPARE TRANSACTION 'waiting'"
    prepared=$(sql 'SELECT transaction FROM pg_prepared_xacts')
    crash_amid 'INSERT INTO far VALUES (0)' "DO \$\$ BEGIN FOR i IN 1..5000 LOOP
            BEGIN INSERT INTO far VALUES (i); EXCEPTION WHEN others THEN END; END LOOP; END \$\$" \
        'SELECT pg_switch_wal()' CHECKPOINT 'SELECT pg_switch_wal()' CHECKPOINT
    # Only a list in the WAL shows that it was still running at the checkpoint.
    verdict "a crash amid 5,000 savepoints, with wal_level $level" \
        "$([ $level = replica ] && echo yes || echo 'cannot tell')"
    postgres_start
    commits 1
    recycle
    postgres_stop
    verdict 'the same, when its WAL is long gone' yes
    notes 'as a crash leaves them'
done
set_status "$prepared" 2
verdict 'a prepared transaction with an outcome' no 'only prepared'

# The last xid has a row and no outcome, and its WAL is gone: a crash and an old file look alike.
for times in off on; do
    back_to quiet
    echo "track_commit_timestamp = $times" >>"$postgres_data/postgresql.conf"
    postgres_start
    commits 1
    crash_amid 'INSERT INTO far VALUES (0)' CHECKPOINT
    postgres_start
    recycle
    postgres_stop
    save "cut-off-$times"
done
verdict 'a crash that commit times bear out' yes
postgres_start
commits 1
recycle
postgres_stop
cp -p cut-off-on/data/pg_xact/0000 "$log"
verdict 'an old file that lacks one commit' 'cannot tell' 'an old copy of the file lacks'
run 1 slru-repair restore "$postgres_data" --apply

back_to cut-off-off
erase "$log" 512 512
verdict 'a crash beside a zeroed sector' 'cannot tell' 'Next: slru-repair restore'
shows 'which a crash cut off' '2 findings'
check 'no command is advised that would abort the sector too' test "${stdout/slru-repair fill/}" = "$stdout"

back_to cut-off-off
verdict 'a crash that nothing bears out' 'cannot tell' 'which a crash cut off'
shows 'slru-repair fill DATA aborted --apply && rm DATA/pg_xact/slru-repair.guesses'
run 0 slru-repair fill "$postgres_data" aborted --apply
run 0 slru-dump verify "$postgres_data/pg_xact"
check 'of the log alone, the last line says what was judged' \
    contains "${stdout##*$'\n'}" 'no row and no WAL was read; the status of 1 xid is a guess'
rm "$postgres_data/pg_xact/slru-repair.guesses"
verdict 'once its owner has said so' yes
back_to cut-off-off
postgres_start
sql 'SELECT count(*) FROM far' >/dev/null
postgres_stop
verdict 'or a query has seen its row' yes

back_to quiet
postgres_start
sql BEGIN 'INSERT INTO shop.orders VALUES (0)' "PREPARE TRANSACTION 'waiting'"
postgres_stop
truncate -s 60 "$postgres_data"/pg_twophase/*
verdict 'a prepared transaction with a damaged file' no 'pg_twophase/' 'is damaged'
state=$(echo "$postgres_data"/pg_twophase/*)
rm "$state"
mkdir "$state"
verdict 'or one that cannot be read' no 'pg_twophase/'
rmdir "$state"
verdict 'a prepared transaction without its file' no 'pg_twophase'

back_to quiet
postgres_start
sql 'SELECT pg_switch_wal()' >/dev/null
commits 100
sql 'SELECT count(*) FROM shop.orders' 'CREATE TABLE big AS SELECT generate_series(1, 600000)' \
    'DROP TABLE shop.stock' >/dev/null
postgres_stop immediate
verdict 'a crash with commits that only the WAL has' yes
printf '%s\n' 1 /var/lib/postgresql/data 1700000000 5432 /run/postgresql '*' '  5432001  0' ready \
    >"$postgres_data/postmaster.pid"
run 0 slru-dump verify "$postgres_data" --json
json '"in a stopped container it is " + .state' 'in a stopped container it is crashed'
notes 'in another container'
mv "$postgres_data/$orders" away
verdict 'the same without a table' no postgres.shop.orders
mv away "$postgres_data/$orders"
last=$(newest_wal)
(cd "$postgres_data/pg_wal" && printf '%s\n' 0* | sed 1,3d | xargs rm)
verdict 'the same without the end of its WAL' no 'newer than the end of the WAL'
check 'that was the end' test ! -e "$last"
rm "$postgres_data"/pg_wal/0*
verdict 'the same without any' no 'the WAL of the last checkpoint'

back_to quiet
postgres_tool pg_resetwal "$postgres_data" >/dev/null || die 'pg_resetwal failed'
verdict 'pg_resetwal after a clean stop' yes
postgres_start
commits 10
postgres_stop immediate
postgres_tool pg_resetwal -f "$postgres_data" >/dev/null || die 'pg_resetwal failed'
verdict 'and after a crash, where no page shows the loss' 'cannot tell' 'pg_resetwal has discarded'
run 1 slru-repair restore "$postgres_data"

# ---- Backups and standbys

back_to quiet
postgres_start
base_backup backup -T "$postgres_home/space=$postgres_home/backup-space"
base_backup bare -X none -T "$postgres_home/space=$postgres_home/bare-space"
base_backup tars -F tar -X fetch
commits 4000
sql CHECKPOINT
cp "$postgres_data/$orders" newer
postgres_stop
target=$postgres_home/backup verdict 'a base backup' yes 'every row'
target=$postgres_home/bare verdict 'one without WAL' yes \
    "needs its WAL from $(sed -n 's/^START WAL.*file \(.*\))/\1/p' "$postgres_home/bare/backup_label") on" \
    'Next: cp ARCHIVE/SEGMENT'
cp -a "$postgres_home/backup" scribbled
yes 'some other file' | head -c 4096 | dd of=scribbled/pg_xact/0000 conv=notrunc status=none
target=scribbled verdict 'one that ends in text' 'cannot tell'
run 1 slru-repair restore scribbled --apply
notes "some other file's bytes"
target=$postgres_home/tars verdict 'one that is packed' 'cannot tell' 'Next: slru-dump verify UNPACKED'
mkdir -m 700 unpacked
tar -C unpacked -xf "$postgres_home/tars/base.tar"
chown --reference=unpacked/global/pg_control unpacked
target=unpacked verdict 'one with a tablespace_map' yes

# The table is copied late, as it may be, and then pg_resetwal throws away the WAL that would explain it.
postgres_data=$postgres_home/bare
cat newer >"$postgres_data/$orders"
verdict 'a table that was copied late' yes
postgres_tool pg_resetwal -f "$postgres_data" >/dev/null || die 'pg_resetwal failed'
verdict 'pg_resetwal on that' no 'Next: pg_resetwal -f -x 32768 '
shows 'backup_label: it is left from a backup' '4,000 rows would vanish'
read -ra options < <(sed -n 's/^ *pg_resetwal \(.*\) DATA$/\1/p' <<<"$stdout")
rm "$postgres_data/backup_label"
postgres_tool pg_resetwal "${options[@]}" "$postgres_data" >/dev/null || die 'pg_resetwal failed'
verdict 'the advice leads on' 'cannot tell' 'Next: slru-repair restore'
shows '2 findings' 'pg_resetwal has discarded WAL'

postgres_data=$postgres_home/backup
cp "$postgres_data/global/pg_control" early-control
touch "$postgres_data/standby.signal"
postgres_start
postgres_stop
verdict 'a standby' yes
postgres_start
sql 'SELECT pg_promote()' >/dev/null
commits 10
postgres_stop immediate
verdict 'a crash just after its promotion' yes
cat early-control >"$postgres_data/global/pg_control"
verdict 'a pg_control from before the promotion' no
shows 'older than a promotion'

finish
