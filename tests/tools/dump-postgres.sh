#!/usr/bin/env bash
# slru-dump against a real PostgreSQL server, whose xids, multixacts and members all wrap around.
# shellcheck disable=SC2119

# shellcheck source=tests/tools/dump.sh
. "${top_srcdir:?}/tests/tools/dump.sh"
# shellcheck source=tests/support/postgres.sh
. "$top_srcdir/tests/support/postgres.sh"

# agrees DESCRIPTION LOG QUERY: `status` of the query's first column gives its second.
agrees() {
    postgres_sql -c "$3" >wanted || die "cannot ask for $1"
    check "the server has many $1" test "$(wc -l <wanted)" -gt 100
    cut -f 1 wanted | slru-dump status "$postgres_data/$2" - >got 2>notes
    check "$1 are as the server says" diff wanted got
}

# Moves the cluster to just before the end of epoch 6. Its catalogs are frozen, so they stay visible.
postgres_create
echo 'track_commit_timestamp = on' >>"$postgres_data/postgresql.conf"
postgres_start
postgres_sql -c 'VACUUM FREEZE' || die 'cannot freeze'
postgres_stop
run 0 slru-dump verify "$postgres_data"
shows 'PostgreSQL commit log' 'Safe to start: yes'
rm "$postgres_data"/pg_{xact,subtrans,commit_ts,multixact/offsets,multixact/members}/*
erase "$postgres_data/pg_xact/0FFF" 0 $((32 * 8192))
erase "$postgres_data/pg_commit_ts/28027" 0 $((32 * 8192))
erase "$postgres_data/pg_multixact/offsets/FFFF" 0 $((32 * 8192))
erase "$postgres_data/pg_multixact/members/14078" 0 $((6 * 8192))
postgres_adopt
postgres_tool pg_resetwal -e 6 -x 4294966000 -u 4294966000 -c 4294966000,4294966000 \
    -m 4294967200,4294967200 -O 4294967100 "$postgres_data" >/dev/null || die 'pg_resetwal failed'
postgres_start

# Each round has a savepoint inside a savepoint, and locks one row under three xids.
{
    echo 'CREATE TABLE rows AS SELECT id, 0 AS value FROM generate_series(1, 600) AS id;'
    echo 'CREATE TABLE marks (round int);'
    for ((round = 1; round <= 600; round++)); do
        modes=('KEY SHARE' SHARE 'NO KEY UPDATE')
        changes=('UPDATE rows SET value = 1' 'DELETE FROM rows')
        ends=(COMMIT COMMIT COMMIT COMMIT ROLLBACK)
        cat <<END
BEGIN; INSERT INTO marks VALUES ($round);
SELECT FROM rows WHERE id = $round FOR ${modes[round % 3]};
SAVEPOINT outer_one; INSERT INTO marks VALUES ($round);
SELECT FROM rows WHERE id = $round FOR UPDATE;
SAVEPOINT inner_one; INSERT INTO marks VALUES ($round);
${changes[round % 2]} WHERE id = $round;
${ends[round % 5]};
END
    done
} >workload.sql
postgres_sql -c "BEGIN" -c "SELECT pg_current_xact_id()" -c "PREPARE TRANSACTION 'open'" \
    -f workload.sql -c CHECKPOINT >/dev/null || die 'the workload failed'

first=$((6 << 32 | 4294966000))
next=$(postgres_sql -c 'SELECT next_xid FROM pg_control_checkpoint()')
next_multixact=$(postgres_sql -c 'SELECT next_multixact_id FROM pg_control_checkpoint()')
xids="generate_series($first, (7::int8 << 32) + ${next#*:} - 1) AS x WHERE x % (1::int8 << 32) > 2"
word="replace(pg_xact_status(x::text::xid8), ' ', '-')"
check 'the xids have wrapped' equal "${next%:*}" 7

agrees statuses . "SELECT x, $word FROM $xids"
agrees 'statuses by 32-bit xid' pg_xact "SELECT x::text::xid8::xid, $word FROM $xids"
agrees 'commit times' pg_commit_ts "SELECT x, coalesce(to_char(
    pg_xact_commit_timestamp(x::text::xid8::xid) AT TIME ZONE 'UTC',
    'YYYY-MM-DD\"T\"HH24:MI:SS.US\"Z\"'), 'none') FROM $xids"
agrees parents pg_subtrans "SELECT xmin, coalesce(lag(xmin::text) OVER (
    PARTITION BY round ORDER BY ctid), '0') FROM marks"
agrees multixacts pg_multixact "SELECT id, (SELECT string_agg(xid || ':' || mode, ',')
    FROM pg_get_multixact_members(id::text::xid)) FROM (SELECT generate_series(4294967200, 4294967295)
    UNION ALL SELECT generate_series(1, $next_multixact - 1)) AS ids (id)"
check 'they have every mode' equal "$(grep -o '[a-z]*' got | sort -u | xargs)" \
    'fornokeyupd forupd keysh nokeyupd sh upd'
cp -r "$postgres_data/pg_multixact" .
check 'and read the same without pg_control, but for the newest' diff <(head -n -1 wanted) \
    <(head -n -1 wanted | cut -f 1 | slru-dump status pg_multixact -)

run 0 slru-dump status "$postgres_data" - < <(postgres_sql -P format=aligned -P tuples_only=off \
    -c 'SELECT transaction FROM pg_prepared_xacts')
says 'what psql prints' '4294966000 in-progress'
run 1 slru-dump status "$postgres_data" "$next" 4294965999
says 'the ends' "$((7 << 32 | ${next#*:})) unassigned" '4294965999 truncated'
notes 'run CHECKPOINT'
run 1 slru-dump status "$postgres_data" --kind multixact "$next_multixact"
says 'the next multixact' "$next_multixact unassigned"
refused 'in use by PostgreSQL' live "$postgres_data"

# every_log_is STATE
every_log_is() {
    local kind
    for kind in xact subtrans commit_ts multixact members; do
        run 0 slru-dump verify "$postgres_data" --kind "$kind" --json
        json .state "$1"
    done
}
every_log_is live
run 0 slru-dump info "$postgres_data" --json
json '[.oldest_xid, .range_from]' "[\"$first\",\"pg_control\"]"

postgres_stop immediate
every_log_is crashed

# The files may be ahead of pg_control after a crash.
cp -r "$postgres_data/pg_xact" saved
poke "$postgres_data/pg_xact/0000" 5000 '\x04'
run 1 slru-dump status "$postgres_data" 20000 20001 20002
says 'past the checkpoint' '20000 in-progress' '20001 committed' '20002 unassigned'
notes 'no verdict until the WAL is replayed'
notes '"unassigned" is no verdict'
cp saved/0000 "$postgres_data/pg_xact"

postgres_start
postgres_stop
every_log_is clean
rm "$postgres_data"/pg_xact/* "$postgres_data/pg_multixact/members/0000"
run 1 slru-dump verify "$postgres_data"
shows "xids $first to " 'in 0FFF: the file is missing' 'in 0000: the file is missing'
run 1 slru-dump verify "$postgres_data/pg_multixact"
shows 'the members are missing'

cp saved/* "$postgres_data/pg_xact"
poke "$postgres_data/global/pg_control" 70 x
run 0 slru-dump info "$postgres_data" --json
notes 'its checksum is wrong'
json '[.range_from, .epoch_known]' '["files",false]'

finish
