#!/usr/bin/env bash
# slru-repair restore on a real cluster whose xids have just crossed 2^32, and on a stopped standby.
# shellcheck disable=SC2119
# shellcheck source=tests/tools/failover.sh
. "${top_srcdir:?}/tests/tools/failover.sh"

lap=$((1 << 32))

rows() {
    sql -c 'SELECT * FROM ledger ORDER BY 1'
}

restore() {
    "$repair" restore "$postgres_data"  "$@"
}

# The stopped cluster skips ahead to that xid, and is started and frozen there.
skip_to() {
    truncate -s 256K "$postgres_data/pg_xact/$(printf %04X $(($1 >> 20)))"
    postgres_adopt
    postgres_tool pg_resetwal -x "$1" -D "$postgres_data" >/dev/null || die "pg_resetwal failed"
    postgres_start
    for database in template0 template1 postgres; do
        sql -d "$database" -c 'VACUUM FREEZE'
    done
}

postgres_create
echo 'wal_keep_size = 1GB
      wal_level = replica' >>"$postgres_data/postgresql.conf"
postgres_start
sql <<'SQL'
ALTER DATABASE template0 ALLOW_CONNECTIONS true;
CREATE TABLE ledger (id serial);
CREATE PROCEDURE work(rounds int) LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN 1..rounds LOOP
        INSERT INTO ledger DEFAULT VALUES;
        BEGIN
            INSERT INTO ledger DEFAULT VALUES;
            IF i % 7 = 0 THEN RAISE EXCEPTION 'back'; END IF;
        EXCEPTION WHEN raise_exception THEN END;
        IF i % 5 = 0 THEN ROLLBACK; ELSE COMMIT; END IF;
    END LOOP;
END $$;
SQL
for xid in $((lap / 3)) $((2 * lap / 3)) $((lap - 1500)); do
    postgres_stop
    skip_to "$xid"
done
postgres_stop
keep base

# ---- The wrap ----

postgres_start
sql -c 'CALL work(1500)'
check "the xids have wrapped" test "$(sql -c 'SELECT pg_current_xact_id()')" -gt $((lap + 1000))
end=$(sql -c 'SELECT pg_current_wal_insert_lsn()')
postgres_stop
keep unhinted
postgres_start
rows >sound.rows
postgres_stop
keep hinted

bring_back unhinted
rm "$postgres_data"/pg_xact/{0FFF,0000}
run 0 restore --apply
postgres_start
check "the WAL restores both sides of the wrap" diff <(rows) sound.rows
postgres_stop

bring_back hinted
rm "$postgres_data"/pg_xact/{0FFF,0000} "$postgres_data"/pg_wal/0*
run 1 restore --json --apply
check "so do the hints" plan_has '[.sources.hints | tonumber > 2900]' '[true]'
check "though the server lacks its WAL" contains "$stderr" "lacks the checkpoint"
cp -p hinted/pg_wal/0* "$postgres_data/pg_wal"
postgres_start
check "and the rows are the same" diff <(rows) sound.rows
postgres_stop

# ---- A standby that has replayed all of it ----

bring_back base
cp -p unhinted/pg_wal/0* "$postgres_data/pg_wal"
touch "$postgres_data/standby.signal"
postgres_start
for _ in {1..1200}; do
    [ "$(sql -c "SELECT pg_last_wal_replay_lsn() > '$end'")" != t ] || break
    sleep 0.05
done
sql -c CHECKPOINT
postgres_stop
check "the standby stopped in recovery" \
    contains "$("$postgres_bin/pg_controldata" -D "$postgres_data")" "shut down in recovery"
rm "$postgres_data"/pg_xact/{0FFF,0000}
run 0 restore --apply
rm "$postgres_data/standby.signal"
postgres_start
check "it has its primary's rows after a restore" diff <(rows) sound.rows
postgres_stop
finish
