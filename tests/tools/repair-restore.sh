#!/usr/bin/env bash
# slru-repair restore on a real cluster that has lived through aborts, savepoints, multixacts,
# two-phase commit, freezing, a crash and a promotion, in its fourth epoch and with data checksums.
# shellcheck disable=SC2119
# shellcheck source=tests/tools/failover.sh
. "${top_srcdir:?}/tests/tools/failover.sh"

seed=${SLRU_TEST_SEED:-$RANDOM}
echo "# seed $seed"

# work ROUNDS: that many transactions, and two prepared ones.
work() {
    seed=$((seed + 7))
    sql >/dev/null <<END
SELECT setseed(($seed % 1000) / 1000.0);
CALL work($1);
BEGIN; SAVEPOINT a; INSERT INTO ledger(what) VALUES ('prepared'); PREPARE TRANSACTION 'yes';
BEGIN; SAVEPOINT a; INSERT INTO ledger(what) VALUES ('not so'); PREPARE TRANSACTION 'no';
COMMIT PREPARED 'yes'; ROLLBACK PREPARED 'no';
END
}

rows() {
    sql -c "SELECT 'ledger', * FROM ledger ORDER BY id" -c "SELECT 'account', * FROM account ORDER BY id" \
        -c "SELECT 'frozen', * FROM frozen ORDER BY id" -c 'SELECT gid FROM pg_prepared_xacts'
}

# outcomes DATA: those of the workload's xids. The one that a crash cut off may be stored either way.
outcomes() {
    seq "$first_xid" "$last_xid" | "$dump" status "$1" - 2>/dev/null |
        awk -v xid="$cut_off" '{ print $1 % 2 ^ 32 == xid && $2 == "in-progress" ? "aborted" : $2 }'
}

wrong_outcomes() {
    outcomes "$postgres_data" | paste - sound.outcomes |
        awk '$1 != $2 && $1 != "in-progress"' | head
}

restore() {
    "$repair" restore "$postgres_data" "$@"
}

# ---- The history ----

postgres_create
postgres_tool pg_checksums --enable --no-sync -D "$postgres_data" >/dev/null 2>&1
postgres_tool pg_resetwal --epoch=3 -D "$postgres_data" >/dev/null || die "pg_resetwal failed"
echo 'wal_keep_size = 1GB' >>"$postgres_data/postgresql.conf"
postgres_start
first_xid=$(sql -c 'SELECT pg_current_xact_id()')
sql <<'SQL'
CREATE EXTENSION amcheck;
CREATE TABLE ledger (id serial PRIMARY KEY, what text);
CREATE TABLE account (id int PRIMARY KEY, balance int);
CREATE TABLE frozen AS SELECT generate_series(1, 2000) AS id;
CREATE TABLE filler (n int);
INSERT INTO account SELECT generate_series(1, 3000), 0;
CREATE PROCEDURE work(rounds int) LANGUAGE plpgsql AS $$
DECLARE chosen int;
BEGIN
    FOR i IN 1..rounds LOOP
        chosen := 1 + random() * 2999;
        INSERT INTO ledger(what) VALUES ('top');
        PERFORM FROM account WHERE id IN (chosen, chosen + 1) FOR KEY SHARE;
        BEGIN -- a savepoint, whose update of the locked row makes a multixact
            UPDATE account SET balance = balance + 1 WHERE id = chosen;
            INSERT INTO ledger(what) VALUES ('inner');
            IF random() < 0.2 THEN RAISE EXCEPTION 'back'; END IF;
        EXCEPTION WHEN raise_exception THEN END;
        IF random() < 0.1 THEN DELETE FROM ledger WHERE id = chosen; END IF;
        IF random() < 0.2 THEN ROLLBACK; ELSE COMMIT; END IF;
    END LOOP;
END $$;
SQL
work 3000
sql -c 'VACUUM FREEZE frozen, account' -c VACUUM
rows >/dev/null
for _ in {1..14}; do sql -c 'TRUNCATE filler' -c 'SELECT pg_switch_wal()' >/dev/null; done
sql -c VACUUM
recent=$(sql -c 'SELECT pg_walfile_name(pg_switch_wal() + 1)')
postgres_stop
keep base

postgres_start
work 500
sql -c CHECKPOINT
work 100
fork=$(sql -c 'SELECT pg_current_wal_insert_lsn()')
work 500
sql -c 'SELECT pg_switch_wal()' >/dev/null
postgres_stop
keep old

fail_over base old "$fork"
work 700
cut_off=$(postgres_sql -c BEGIN -c "INSERT INTO ledger(what) VALUES ('cut off') RETURNING xmin" \
    -c CHECKPOINT -c "\\! kill -QUIT $postgres_pid" -c 'SELECT pg_sleep(60)' 2>/dev/null)
postgres_stop immediate
postgres_start

sql -c "BEGIN; SAVEPOINT a; INSERT INTO ledger(what) VALUES ('waits'); PREPARE TRANSACTION 'waits'"
last_xid=$(sql -c 'SELECT pg_current_xact_id()')
postgres_stop
keep sound
outcomes sound >sound.outcomes
postgres_start
rows >sound.rows
check "the history has commits, aborts, multixacts and rows" test "$(grep -c committed sound.outcomes)" -gt 5000 \
    -a "$(grep -c aborted sound.outcomes)" -gt 1000 -a "$(wc -l <sound.rows)" -gt 10000 \
    -a "$(sql -c 'SELECT next_multixact_id FROM pg_control_checkpoint()')" -gt 3000
postgres_stop

# ---- The loss: the segment, and the older two thirds of the WAL, which go to an archive ----

bring_back sound
rm "$postgres_data/pg_xact/0000"
mkdir -p archive/0000000100000000
wal_files=$("$postgres_bin/pg_controldata" -D sound | sed -n "s/.*REDO WAL file: *//p")
wal_files=$(cd sound/pg_wal && printf '%s\n' 0*[0-9A-F] | awk -v last="$wal_files" '$0 "" <= last ""' | wc -l)
for file in "$postgres_data"/pg_wal/0*[0-9A-F]; do
    [[ ! ${file##*/} < $recent ]] || mv "$file" archive/0000000100000000
done
lost_files=$(find archive -type f | wc -l)
check "two thirds of the WAL are gone ($lost_files of $wal_files files)" \
    test $((3 * lost_files)) -ge $((2 * wal_files))
gzip -1 archive/*/*[0-7]
keep broken

run 0 restore --json
check "the WAL and the hints each give outcomes" plan_has '[.sources.wal, .sources.hints] | map(tonumber > 1000)' \
    '[true,true]'
check "the prepared transaction and its savepoint are kept" plan_has '.totals["keep-prepared"]' 2
check "the plan changes nothing" same "$postgres_data/pg_xact" broken/pg_xact
run 0 restore --apply
check "no outcome is wrong" equal "$(wrong_outcomes)" ""
run 0 "$repair" undo "$postgres_data" --apply
check "undo takes it back" same "$postgres_data/pg_xact" broken/pg_xact
run 0 restore --apply
postgres_start
check "every table has exactly its former rows" diff <(rows) sound.rows
run 0 postgres_sql -c "COMMIT PREPARED 'waits'"
run 0 postgres_tool pg_amcheck --heapallindexed -h "$postgres_home" -p 5432 -U test -d postgres
run 0 postgres_sql -c 'VACUUM FREEZE'
postgres_stop

# ---- Other sources ----

bring_back broken
run 0 restore --wal archive --wal old/pg_wal --apply
check "with all the WAL, the old primary's too, every outcome is back" \
    diff <(outcomes "$postgres_data") sound.outcomes

bring_back broken
rm "$postgres_data"/pg_wal/00000002*[0-9A-F]
run 1 restore --wal archive --wal old/pg_wal --fill in-progress --json --apply
check "without the new timeline's WAL, the old one's counts up to the fork" \
    plan_has '[.outcome, .wal[-1].end]' "[\"applied\",\"$fork\"]"
check "and no outcome is wrong" equal "$(wrong_outcomes)" ""

bring_back broken
cp -a sound/pg_wal spare
erase "$postgres_data/pg_wal/$(cd spare && printf '%s\n' 00000002*[0-9A-F] | head -1)" 16384 8192
run 1 restore
check "a break in the WAL is reported" contains "$stderr" "breaks off"
run 0 restore --wal spare --apply
check "and bridged by an archive" diff <(outcomes "$postgres_data") sound.outcomes

bring_back broken
run 0 restore --from old --json --apply
check "the old primary gives what precedes the fork" diff <(outcomes "$postgres_data") sound.outcomes
check "and says so" contains "$stderr" "forks from this cluster's"

bring_back broken
rm "$postgres_data"/pg_wal/0*
run 1 restore --json
ledger=$(jq -r '[.undecided[].relation] | group_by(.) | max_by(length)[0]' <<<"$stdout")
check "hints alone leave xids undecided, each with its row" \
    plan_has '(.undecided | map(select(.relation and .block)) | length | tostring) == .totals.undecided' true
undecided=$(jq -r '.undecided[].xid' <<<"$stdout")
run 1 restore --apply
check "for which nothing is written" same "$postgres_data/pg_xact" broken/pg_xact
"$dump" status sound - <<<"$undecided" 2>/dev/null | awk '$2 == "committed" { print $1 }' |
    "$repair" set "$postgres_data" committed - --fill aborted --apply >/dev/null 2>&1
cp sound/pg_wal/0* "$postgres_data/pg_wal"
postgres_start
check "and are all that any row needs" diff <(rows) sound.rows
postgres_stop

for guess in aborted committed; do
    bring_back broken
    run 0 "$repair" fill "$postgres_data" "$guess" --apply
    postgres_start
    check "fill $guess keeps the prepared transaction" equal "$(sql -c 'SELECT gid FROM pg_prepared_xacts')" waits
    run 0 postgres_sql -c 'VACUUM FREEZE ledger, frozen'
    postgres_stop
done

# ---- A crash, with commits and a prepared transaction that only the WAL knows of ----

bring_back sound
postgres_start
work 100
sql -c BEGIN -c "INSERT INTO ledger(what) VALUES ('late')" -c CHECKPOINT -c "PREPARE TRANSACTION 'late'"
work 100
postgres_stop immediate
keep crashed
postgres_start
rows >crashed.rows
postgres_stop
rm crashed/pg_xact/0000
bring_back crashed
run 0 restore --wal archive --apply
postgres_start
check "recovery after a restore gives the same rows" diff <(rows) crashed.rows
postgres_stop
bring_back crashed
run 0 "$repair" fill "$postgres_data" aborted --apply
postgres_start
check "and after a fill, the prepared transactions" \
    equal "$(sql -c 'SELECT gid FROM pg_prepared_xacts ORDER BY 1' | xargs)" "late waits"
postgres_stop

# ---- Contradictions and damage ----

bring_back broken
head -c 8192 /dev/zero | tr '\0' U >"$postgres_data/pg_xact/0000"
keep guessed
run 1 restore --json --apply
check "an unrecorded guess that the WAL contradicts stops it" plan_has '[.outcome, (.conflicts | map(select(.wal))[0] | .log, .wal)]' \
    '["refused","committed","aborted"]'
check "and nothing changes" same "$postgres_data/pg_xact" guessed/pg_xact
run 0 restore --wal archive --force --apply
check "--force follows the WAL, also in what that lacks" diff <(outcomes "$postgres_data") sound.outcomes
bring_back guessed
rm "$postgres_data"/pg_wal/00000001*[0-9A-F]
run 1 restore --force --json --apply
check "and believes no more of a page that is false" plan_has '[.outcome, (.undecided | length > 0)]' '["refused",true]'

bring_back broken
rm "$postgres_data"/pg_wal/0*
keep wrong
head -c 8192 /dev/zero | tr '\0' '\252' >wrong/pg_xact/0000
run 1 restore --from wrong --json
check "so does a copy that a hint contradicts, with the row" \
    plan_has '.conflicts | map(select(.relation and .hints == "committed" and .copy == "aborted")) | length > 100' true

bring_back broken
erase "$postgres_data/$ledger" 8192 512
poke "$postgres_data/$ledger" $((3 * 8192 + 24)) '\xff\xff\xfe\xff'
poke "$postgres_data/$ledger" $((6 * 8192 - 2)) 'no'
run 1 restore --json
check "damaged table pages are named and skipped" plan_has '.skipped | map([.relation, .first_block, .reason[-14:]])' \
    "[[\"$ledger\",\"1\",\"der is damaged\"],[\"$ledger\",\"3\",\"ter is damaged\"],[\"$ledger\",\"5\",\"cksum is wrong\"]]"

bring_back sound
run 0 restore --wal archive --apply
check "a sound cluster needs nothing" contains "$stdout" "Nothing to change"
erase "$postgres_data/pg_xact/0000" 0 4096
run 0 restore --wal archive --apply
check "a block of zeroes is restored" diff <(outcomes "$postgres_data") sound.outcomes
run 1 restore --oldest-xid $((last_xid - 10))
check "rows older than the log's range are pointed out" contains "$stderr" "add --oldest-xid"

run 2 restore --wal sound/base
run 2 "$repair" restore sound/pg_subtrans

# ---- An archive that goes back to an earlier epoch, where the same xid ended otherwise ----

postgres_create
postgres_start
reused=$(sql -c 'SELECT pg_current_xact_id()')
postgres_stop
keep earlier
postgres_tool pg_resetwal --epoch=1 -x "$reused" -D "$postgres_data" >/dev/null || die "pg_resetwal failed"
postgres_start
sql -c BEGIN -c 'CREATE TABLE never ()' -c ROLLBACK
postgres_stop
rm "$postgres_data/pg_xact/0000"
restore --wal earlier/pg_wal --fill in-progress --apply >/dev/null 2>&1
check "the WAL of an earlier epoch is not this one's" equal "$(statuses "$postgres_data" "$reused")" aborted
finish
