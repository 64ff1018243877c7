# shellcheck shell=bash disable=SC2119,SC2154
# A real cluster whose logs each have several segments, and a way to ask its server about them.
# shellcheck source=tests/tools/dump.sh
. "$top_srcdir/tests/tools/dump.sh"
# shellcheck source=tests/support/postgres.sh
. "$top_srcdir/tests/support/postgres.sh"

first_xid=$((1048576 - 32768 + 12000))

# work ROUNDS: transactions that commit or roll back, every fourth with a multixact of its own.
work() {
    postgres_sql -c "DO \$\$ BEGIN FOR i IN 1..$1 LOOP
        PERFORM pg_current_xact_id();
        IF i % 4 = 0 THEN
            PERFORM FROM locked WHERE id = i % 500 FOR KEY SHARE;
            BEGIN PERFORM FROM locked WHERE id = i % 500 FOR UPDATE; EXCEPTION WHEN others THEN END;
        END IF;
        IF i % 50 = 1 THEN INSERT INTO marks VALUES (i); END IF;
        IF i % 7 = 0 THEN ROLLBACK; ELSE COMMIT; END IF;
    END LOOP; END \$\$" || die 'the workload failed'
}

# cluster_create: leaves it shut down. Each log begins shortly before the end of a segment.
cluster_create() {
    postgres_create
    printf '%s\n' 'track_commit_timestamp = on' 'min_wal_size = 2MB' 'synchronous_commit = off' \
        >>"$postgres_data/postgresql.conf"
    postgres_start
    postgres_sql -c 'ALTER DATABASE template0 ALLOW_CONNECTIONS true' || die 'cannot alter'
    freeze_all
    postgres_stop
    erase "$postgres_data/pg_xact/0000" 0 $((32 * 8192))
    erase "$postgres_data/pg_multixact/offsets/0000" 0 $((32 * 8192))
    erase "$postgres_data/pg_multixact/members/0000" 0 $((32 * 8192))
    rm "$postgres_data"/pg_commit_ts/*
    postgres_tool pg_resetwal -x "$first_xid" -u "$first_xid" -c "$first_xid,$first_xid" \
        -m 64000,64000 -O 50000 "$postgres_data" >/dev/null || die 'pg_resetwal failed'
    postgres_start
    postgres_sql -c 'CREATE TABLE locked AS SELECT generate_series(0, 499) AS id' \
        -c 'CREATE TABLE marks (round int)' || die 'cannot make the tables'
    work 24000
    postgres_stop
}

freeze_all() {
    local database
    for database in postgres template1 template0; do
        postgres_sql -d "$database" -c 'VACUUM FREEZE' || die 'cannot freeze'
    done
}

# counter NAME: a line of pg_controldata, such as NextXID.
counter() {
    postgres_tool pg_controldata "$postgres_data" | sed -n "s/.*$1:.*[ :]//p"
}

cluster_save() {
    cp -a "$postgres_data" saved
    next_xid=$(counter NextXID)
    next_multixact=$(counter NextMultiXactId)
}

cluster_restore() {
    rm -rf "$postgres_data"
    cp -a saved "$postgres_data"
}

# ask_server: prints a digest of the rows and of all that the logs say, or "refused" if the server
# does not start, fails on the way or cannot shut down. Its messages are in server.log.
ask_server() {
    local query="SELECT 'digest ' || md5(concat(
        (SELECT sum(round) FROM marks),
        (SELECT string_agg(concat(pg_xact_status(x::text::xid8), extract(microseconds FROM
            pg_xact_commit_timestamp(x::text::xid))), '') FROM generate_series($first_xid, $next_xid - 1) AS x),
        (SELECT string_agg(m::text, '') FROM generate_series(64000, $next_multixact - 1) AS i,
            pg_get_multixact_members(i::text::xid) AS m))) AS answer, pg_current_xact_id()"
    postgres_tool postgres --single -j -c exit_on_error=on -c jit=off -D "$postgres_data" postgres \
        <<<"$query" >server.out 2>server.log && grep -o 'digest [0-9a-f]*' server.out || echo refused
}
