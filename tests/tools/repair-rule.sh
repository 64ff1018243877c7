#!/usr/bin/env bash
# Exit status 0 means that every row is right, and a loud error never becomes a silent loss: the
# histories of a real cluster in which a repair is most tempted to break that.
# shellcheck disable=SC2119
# shellcheck source=tests/tools/failover.sh
. "${top_srcdir:?}/tests/tools/failover.sh"

restore() {
    "$repair" restore "$data" "$@"
}

# lose ORIGINAL: puts that copy in the cluster's place, without its commit log.
lose() {
    bring_back "$1"
    rm "$data/pg_xact/0000"
}

# recycle [ARCHIVE]: takes the WAL before the segment of the last checkpoint out of pg_wal.
recycle() {
    local file first
    first=$("$postgres_bin/pg_controldata" -D "$data" | sed -n 's/.*REDO WAL file: *//p')
    rm -rf "${1:-recycled}"
    mkdir "${1:-recycled}"
    for file in "$data"/pg_wal/0*[0-9A-F]; do
        [[ ! ${file##*/} < $first ]] || mv "$file" "${1:-recycled}"
    done
}

stop_in_new_segment() {
    sql -c 'SELECT pg_switch_wal()' >/dev/null
    postgres_stop
}

# answer QUERY: from a server in single-user mode, or "refused".
answer() {
    postgres_adopt
    postgres_tool postgres --single -c exit_on_error=on -D "$data" postgres <<<"SELECT ($1) AS it" 2>/dev/null |
        sed -n 's/.*it = "\([^"]*\)".*/\1/p' | grep . || echo refused
}

# ---- One history, with a backup in the middle of a transfer and of a load ----

postgres_create
data=$postgres_data
echo 'wal_keep_size = 1GB' >>"$data/postgresql.conf"
postgres_start
sql <<'SQL'
CREATE TABLE account AS SELECT id, 100 AS balance FROM generate_series(1, 2) AS id;
CREATE TABLE load (n int);
CREATE TABLE ledger (n int);
CREATE TABLE locked AS SELECT 0 AS n;
CREATE PROCEDURE work(rounds int) LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN 1..rounds LOOP
        INSERT INTO ledger VALUES (i);
        COMMIT;
    END LOOP;
END $$;
VACUUM FREEZE;
SQL
back_up=("$postgres_bin/pg_basebackup" -h "$postgres_home" -p 5432 -U test --checkpoint=fast --no-sync)
sql -c BEGIN -c 'UPDATE account SET balance = balance - 50 WHERE id = 1' \
    -c 'INSERT INTO load SELECT generate_series(1, 1000)' -c "\\! ${back_up[*]@Q} -D backup" \
    -c 'UPDATE account SET balance = balance + 50 WHERE id = 2' -c COMMIT
sql -c 'SELECT pg_switch_wal()' >/dev/null
"${back_up[@]}" -D later || postgres_die "no backup"
sql -c BEGIN -c 'SELECT FROM locked FOR KEY SHARE' -c 'SAVEPOINT a' -c 'UPDATE locked SET n = 1' -c COMMIT \
    -c 'CALL work(5000)' >/dev/null
stop_in_new_segment
keep sound

# ---- Rows that nobody has read, and no WAL ----

lose sound
recycle archive
keep broken
run 1 restore --apply
check "the rows at stake are counted by table" \
    grep -q '1,000 rows would vanish' <(grep -A 1 postgres.public.load <<<"$stdout")
run 1 "$dump" verify "$data"
run 1 restore --apply
check "and the server still refuses to start" equal "$(answer 'SELECT count(*) FROM load')" refused

bring_back broken
run 1 "$repair" set "$data" committed "$(restore --json 2>/dev/null | jq -r '.undecided[0].xid')" --apply
check "to name one xid is not enough" same "$data/pg_xact" broken/pg_xact
run 0 restore --fill aborted --apply
run 1 restore
check "a guess is reported by the next run" contains "$stderr" "earlier repair's guess"
run 1 "$dump" verify "$data"
keep guessed
run 0 restore --wal archive --apply
check "and gives way to the WAL" cmp -i 192 "$data/pg_xact/0000" sound/pg_xact/0000
run 0 "$dump" verify "$data"
bring_back guessed
check "a server acts on it" equal "$(answer 'SELECT count(*) FROM load')" 0
run 1 restore --apply
check "and its hints do not make it knowledge" test -e "$data/pg_xact/slru-repair.guesses"

# ---- Losses that read without an error ----

bring_back sound
recycle
erase "$data/pg_xact/0000" 512 512
run 1 restore --apply
check "a sector of zeroes is lost" grep -Eq 'undecided +xids 2048-4095' <<<"$stdout"
cp later/pg_xact/0000 "$data/pg_xact"
run 1 restore --apply
run 0 restore --wal archive --apply
check "and so is the end of an outdated file" same "$data/pg_xact" sound/pg_xact

# The server runs on such a loss, and vacuums. No row is left to be marked.
bring_back sound
recycle
erase "$data/pg_xact/0000" 512 512
keep zeroed
run 0 restore --from sound --apply
bring_back zeroed
check "a server starts on it" equal "$(answer 'SELECT count(*) FROM load')" 1000
keep idle
run 0 restore --wal archive --apply
bring_back idle
run 1 restore --from sound --trust-copy --apply
check "without the WAL, nothing shows that it has not vacuumed" contains "$stderr" "may have run while"
bring_back idle
postgres_start
sql -c 'VACUUM ledger'
postgres_stop
run 1 restore --wal archive --apply
check "rows that it has removed are counted" \
    grep -q 'postgres.public.ledger .* lacks the changes to 2,048 rows' <<<"$stderr"
check "and the log is left to show the loss" cmp -n 1024 "$data/pg_xact/0000" zeroed/pg_xact/0000
run 1 restore --wal archive --force --apply
check "unless that is forced" cmp -n 1024 "$data/pg_xact/0000" sound/pg_xact/0000
for setting in full_page_writes=off wal_compression=on; do
    bring_back idle
    postgres_start -c "$setting"
    sql -c 'VACUUM ledger'
    postgres_stop
    run 1 restore --wal archive --apply
    check "also with $setting" grep -q 'ledger .*vacuumed .*the changes to 2,048 rows' <<<"$stderr"
done
bring_back idle
postgres_start
sql -c 'VACUUM FULL ledger'
postgres_stop
run 1 restore --wal archive --apply
check "a rewritten table may have lost them too" contains "$stderr" 'dropped or rewritten'

# The well-known recipe: a whole file of commits, made with dd. No row or record contradicts it.
bring_back sound
postgres_start
sql -c BEGIN -c 'INSERT INTO load VALUES (0)' -c ROLLBACK -c 'SELECT pg_switch_wal()' -c CHECKPOINT >/dev/null
keep filled-crashed
rm filled-crashed/postmaster.pid
postgres_stop
keep filled-clean
for filled in filled-{clean,crashed}; do
    bring_back "$filled"
    recycle filled-archive
    head -c 256K /dev/zero | tr '\0' U >"$data/pg_xact/0000"
    run 1 "$dump" verify "$data"
    check "a file of commits is to be put aside" contains "$stdout" "Next: mv DATA/pg_xact/0000 DATA/"
    check "and the WAL is kept" test "${stdout/pg_resetwal/}" = "$stdout"
    run 1 restore --force --apply
    check "restore says so too" contains "$stdout$stderr" "mv DATA/pg_xact/0000 DATA/"
    mv "$data/pg_xact/0000" "$data/0000.filled"
    run 0 restore --wal filled-archive --apply
    run 0 "$dump" verify "$data"
    check "the rolled-back row stays away" equal "$(answer 'SELECT count(*) FROM load')" 1000
done

bring_back sound
rm -r "$data/pg_xact"
run 2 restore --apply
check "a lost directory is to be made first" contains "$stderr" "first make its directory"

# ---- Copies ----

bring_back backup
postgres_start
sql -c BEGIN -c 'INSERT INTO ledger VALUES (-1)' -c ROLLBACK -c 'CALL work(5100)'
stop_in_new_segment
keep clone
for trust in --wal=archive --trust-copy; do
    bring_back broken
    run 2 restore --from clone --wal archive "$trust" --apply
    check "a backup that was started has another history" contains "$stderr" "another history"
done
bring_back broken
cp -a clone bare-clone
rm bare-clone/pg_wal/0*[0-9A-F]
run 2 restore --from bare-clone --apply
check "and without WAL to tell, is not believed" contains "$stderr" "has run as a primary"

# Nothing marks a server that was started from a plain copy, nor its backup or its archive.
bring_back later
rm "$data/backup_label" "$data/backup_manifest"
postgres_start
sql -c 'SELECT pg_switch_wal()' -c 'INSERT INTO locked SELECT 1 FROM generate_series(1, 7)' \
    -c 'INSERT INTO ledger VALUES (-1)' -c 'CALL work(5100)' -c 'SELECT pg_switch_wal()' >/dev/null
postgres_stop
recycle clone-archive
touch "$data/standby.signal"
postgres_start
postgres_stop
rm "$data"/pg_wal/0*[0-9A-F]
keep clone-standby
bring_back sound
postgres_start
for _ in 1 2 3 4; do
    sql -c 'CREATE TABLE pad ()' -c 'DROP TABLE pad' -c 'SELECT pg_switch_wal()' >/dev/null
done
postgres_stop
recycle
rm "$data/pg_xact/0000"
run 2 restore --from clone-standby --fill aborted --apply
check "but it has other rows" contains "$stderr" "it lacks the row"
run 1 restore --wal clone-archive --fill aborted --apply
check "and other records" contains "$stderr" "does not lead on"
check "so nothing is taken from it" test ! -e "$data/pg_xact/0000"

bring_back broken
cp -a sound nameless
erase nameless/global/pg_control 0 512
run 2 restore --from nameless --apply
check "a copy without a readable pg_control proves nothing" contains "$stderr" "--trust-copy"
run 0 restore --from nameless --trust-copy --apply

postgres_tool initdb --no-sync -D "$postgres_home/stranger" >/dev/null 2>&1 || die "initdb failed"
erase "$postgres_home/stranger/global/pg_control" 0 512
bring_back broken
run 2 "$repair" merge "$data" --from "$postgres_home/stranger" --apply
check "so another cluster is not merged that way" contains "$stderr" "--trust-copy"
check "and nothing is written" same "$data/pg_xact" broken/pg_xact

# The second name of a file is a hard link in a tar archive.
mkdir linked
cp -a sound/pg_xact linked/monday
cp -al linked/monday linked/tuesday
tar -cf linked.tar -C linked monday tuesday
run 0 restore --from linked.tar/tuesday --trust-copy --apply
check "a hard link in a tar is followed" cmp -i 192 "$data/pg_xact/0000" sound/pg_xact/0000

gzip -c sound/pg_xact/0000 >0000.gz
erase 0000.gz $(($(stat -c %s 0000.gz) - 8)) 4
bring_back broken
run 2 restore --from 0000.gz --trust-copy --apply
check "a copy that fails its compressor's checksum is named" contains "$stderr" "gzip's checks"
check "and gives nothing" same "$data/pg_xact" broken/pg_xact

# The backup is consistent with the debit, and the load, still open.
bring_back backup
touch "$data/standby.signal"
postgres_start
postgres_stop
rm "$data/standby.signal"
keep standby
lose standby
touch "$data/standby.signal"
run 1 restore --from sound --apply
check "a standby takes no commit from a primary that is ahead" contains "$stderr" "may go on beyond it"
run 0 restore --from sound --wal archive --apply
rm "$data/standby.signal"
check "and after its promotion shows no half of the transfer" equal "$(answer 'SELECT sum(balance) FROM account')" 200

bring_back later
postgres_start
stop_in_new_segment
recycle
rm "$data/pg_xact/0000"
run 1 "$repair" merge "$data" --from backup --apply
check "what a copy has in progress is undecided" contains "$stdout" postgres.public.load
check "so nothing is written" test ! -e "$data/pg_xact/0000"

# ---- Multixacts ----

for lost in members/0000 offsets/0000; do
    bring_back sound
    rm "$data/pg_multixact/$lost"
    run 0 restore --from backup --apply
    check "$lost comes back from the WAL" cmp -n 8 "$data/pg_multixact/$lost" "sound/pg_multixact/$lost"
    check "and the server reads it" \
        equal "$(answer "SELECT string_agg(mode, ' ') FROM pg_get_multixact_members('1')")" "keysh nokeyupd"
done
lose sound
rm "$data"/pg_multixact/*/0000
run 0 restore --apply
check "also in one repair with the statuses" equal "$(answer 'SELECT sum(n) FROM locked')" 1
bring_back sound
poke_words "$data/pg_multixact/members/0000" 8 77
run 1 restore --apply
run 0 restore --force --apply
check "a false member is overruled" same "$data/pg_multixact/members" sound/pg_multixact/members
bring_back sound
yes 'some other file' | head -c 8192 >"$data/pg_multixact/members/0000"
run 0 restore --apply
check "and junk is lost" same "$data/pg_multixact/members" sound/pg_multixact/members
bring_back sound
recycle
rm "$data/pg_multixact/members/0000"
run 1 restore --apply
check "without the WAL they stay lost, and loudly" test ! -e "$data/pg_multixact/members/0000"

# Each multixact has two members. Those of all but the first only lock, so no row shows their loss.
bring_back sound
postgres_start
locked=$(sql -c "SELECT pg_relation_filepath('locked')")
for _ in {1..30}; do
    echo 'BEGIN; SELECT FROM locked FOR KEY SHARE; SAVEPOINT a; SELECT FROM locked FOR UPDATE; COMMIT;'
done | sql >/dev/null
stop_in_new_segment
recycle lockers-archive
keep lockers
for loss in 'members 40 20' 'offsets 16 80' 'offsets 16 12'; do
    read -r log at bytes <<<"$loss"
    bring_back lockers
    erase "$data/pg_multixact/$log/0000" "$at" "$bytes"
    run 1 "$dump" verify "$data"
    run 1 restore --apply
    check "a few zeroed $log are a loss" contains "$stderr" "multixacts stay damaged"
    run 0 restore --wal lockers-archive --apply
    check "which the WAL mends" same "$data/pg_multixact/$log" "lockers/pg_multixact/$log"
done

# The offsets still rise, but the last is beyond the members' end.
bring_back lockers
poke_words "$data/pg_multixact/offsets/0000" $((31 * 4)) 500
run 1 "$dump" verify "$data"
run 1 restore --apply
run 0 restore --wal lockers-archive --force --apply
check "a false last offset is overruled" \
    cmp -n $((32 * 4)) "$data/pg_multixact/offsets/0000" lockers/pg_multixact/offsets/0000
check "and the server reads that multixact" \
    equal "$(answer "SELECT count(*) FROM pg_get_multixact_members('31')")" 2

# What a crash leaves of multixact 10, whose members would have been 19 and 20.
bring_back lockers
erase "$data/pg_multixact/offsets/0000" 40 4
erase "$data/pg_multixact/members/0000" 96 4
erase "$data/pg_multixact/members/0000" 104 4
run 0 "$dump" verify "$data"
run 0 restore --apply

# A newer server has stored its offset with multixact 9.
cp lockers/pg_multixact/offsets/0000 "$data/pg_multixact/offsets"
run 0 "$dump" verify "$data"
run 0 restore --apply

# One offset is to be restored, and the last is false.
bring_back lockers
erase "$data/pg_multixact/offsets/0000" 8 4
poke_words "$data/pg_multixact/offsets/0000" $((31 * 4)) 500
run 1 restore --wal archive --apply
check "the order is that of the repaired offsets" contains "$stderr" "impossible number of members"

# The same gap, where a row needs the end of multixact 1.
bring_back lockers
cp "sound/$locked" "$data/$locked"
erase "$data/pg_multixact/offsets/0000" 8 4
run 1 "$dump" verify "$data"
run 1 restore --apply

# ---- Archives ----

bring_back broken
cp -a archive worn
mapfile -t names < <(cd worn && printf '%s\n' 0*[0-9A-F])
poke "worn/${names[0]}" 32 '\xff\xff\xff\xff'
echo notes >worn/README
ln -s nowhere worn/00000001000000FF00000001
cp "worn/${names[1]}" "worn/00000007${names[1]:8}"
gzip -1 "worn/${names[-1]}"
run 0 env TMPDIR="$scratch/nowhere" "$repair" restore "$data" --wal worn --apply
check "compressed WAL needs no TMPDIR, and no file that is damaged" \
    equal "$(answer 'SELECT count(*) FROM load')" 1000
for name in "${names[0]}" README 00000001000000FF00000001 "00000007${names[1]:8}"; do
    check "$name is not passed over in silence" contains "$stderr" "passing over worn/$name"
done

bring_back broken
cp -a archive mixed
cp clone/pg_wal/0*[0-9A-F] mixed
run 1 restore --wal mixed --apply
check "the WAL of a started backup is not this cluster's" same "$data/pg_xact" broken/pg_xact

# ---- Rows that cannot be read, or make no sense ----

bring_back sound
postgres_start
load=$(sql -c "SELECT pg_relation_filepath('load')")
mkdir "$postgres_home/space"
postgres_adopt
sql -c "CREATE TABLESPACE space LOCATION '$postgres_home/space'" -c 'CREATE TABLE far (n int) TABLESPACE space' \
    -c 'VACUUM FREEZE' -c 'INSERT INTO far SELECT generate_series(1, 1000)'
stop_in_new_segment
recycle
rm "$data/pg_xact/0000"
mv "$postgres_home"/space/* .
run 1 restore --apply
check "an empty mount point is named" contains "$stderr" "not mounted"
check "and its rows may need any xid" test ! -e "$data/pg_xact/0000"
mv PG_* "$postgres_home/space"
far=$(find "$postgres_home/space" -type f -size +0 -name '*[0-9]')
mv "$far" "${far%/*}/INCREMENTAL.${far##*/}"
run 1 restore --apply
check "so may those of an incremental backup" contains "$stderr" pg_combinebackup

lose sound
poke_words "$data/$load" $((8192 - 32)) 4286578688
run 1 restore --apply
check "a damaged row is named" grep -Eq 'row \(0,1\) of postgres.public.load|load .*block 0: the checksum' <<<"$stderr"
check "and not taken for the log's beginning" test "${stderr/--oldest-xid/}" = "$stderr"

bring_back sound
cp backup/global/pg_control "$data/global"
postgres_adopt
postgres_tool pg_resetwal -f -D "$data" >/dev/null || die "pg_resetwal failed"
run 1 restore --apply
check "tables that are newer than pg_control get its true value" contains "$stderr" \
    "pg_resetwal -x $("$postgres_bin/pg_controldata" -D sound | sed -n 's/.*NextXID:.*://p') "

# ---- A server that has run on the loss ----

bring_back sound
postgres_start
sql -c CHECKPOINT -c 'INSERT INTO ledger VALUES (0)'
postgres_stop immediate
rm "$data"/pg_xact/0000 "$data/postmaster.pid" 2>/dev/null
check "after a crash the server starts without the rows" equal "$(answer 'SELECT count(*) FROM load')" 0
run 1 restore --force --apply
check "which are marked dead, and said to be" \
    grep -q '1,000 rows already marked dead' <(grep -A 1 '^  postgres.public.load' <<<"$stdout")

# ---- Losses that no status mends ----

bring_back sound
postgres_start
sql -c BEGIN -c 'INSERT INTO ledger VALUES (0)' -c "PREPARE TRANSACTION 'filed'"
postgres_stop
rm "$data"/pg_twophase/* "$data/pg_xact/0000"
run 1 restore --apply
check "a prepared transaction that lacks its file is not given up" contains "$stderr" "no file in pg_twophase"

bring_back sound
postgres_start -c shared_buffers=128kB
sql -c 'SELECT pg_switch_wal()' -c 'CALL work(10)' -c 'INSERT INTO load SELECT generate_series(1, 20000)' >/dev/null
postgres_stop immediate
first=$("$postgres_bin/pg_controldata" -D "$data" | sed -n 's/.*REDO WAL file: *//p')
printf '%s\n' "$data"/pg_wal/0*[0-9A-F] | sed "0,/$first/d" | xargs rm
rm -f "$data/postmaster.pid"
run 1 restore --apply
check "nor is the end of the WAL" contains "$stderr" "newer than the end of the WAL"

# ---- A transaction that is prepared in the WAL alone ----

bring_back sound
printf '%s\n' 'wal_level = minimal' 'max_wal_senders = 0' >>"$data/postgresql.conf"
postgres_start
sql -c 'SELECT pg_switch_wal()' -c BEGIN -c 'SAVEPOINT a' -c 'INSERT INTO ledger VALUES (0)' \
    -c 'SELECT pg_switch_wal()' -c CHECKPOINT -c "PREPARE TRANSACTION 'late'" >/dev/null
postgres_stop immediate
recycle
rm "$data/pg_xact/0000"
run 0 "$repair" fill "$data" committed --apply
check "fill does not decide it" equal "$(answer 'SELECT count(*) FROM ledger WHERE n = 0')" 0
check "and it is still prepared" equal "$(answer 'SELECT gid FROM pg_prepared_xacts')" late
finish
