#!/usr/bin/env bash
# slru-dump diagnose on whole logs that a real server wrote, in its three forms.
# shellcheck disable=SC2119

# shellcheck source=tests/tools/dump.sh
. "${top_srcdir:?}/tests/tools/dump.sh"
# shellcheck source=tests/support/postgres.sh
. "$top_srcdir/tests/support/postgres.sh"

# diagnoses STATUS 'FILE ID PROBLEM' [ARGUMENT...]
diagnoses() {
    run "$1" slru-dump diagnose "$postgres_data" --json "${@:3}"
    json '[.file, .id, .problem] | map(. // "-") | join(" ")' "$2"
}

postgres_create
cat >>"$postgres_data/postgresql.conf" <<END
logging_collector = on
log_destination = 'stderr,csvlog,jsonlog'
log_directory = '$postgres_home'
log_filename = 'server.log'
log_statement = all
END
postgres_start
xid=$(postgres_sql -c 'CREATE TABLE ledger (n int)' \
    -c 'INSERT INTO ledger VALUES (1) RETURNING pg_current_xact_id()')
postgres_sql >/dev/null <<END || die 'the long statement failed'
SELECT 'pg_multixact/offsets/0000', 'multixact 99999', '$(seq -s '" ,' 20000)',
    'ERROR:  uncommitted xmin 7'
END
postgres_sql -c 'SELECT nothing' 2>/dev/null
postgres_stop
next=$((xid + 1))
cp -p "$postgres_data/pg_xact/0000" sound
rm "$postgres_data/pg_xact/0000"
run 1 postgres_tool postgres -D "$postgres_data"

# ---- The error is found among a hundred kilobytes of statements, whatever they say

others=$(grep -E '\] (ERROR|FATAL):' "$postgres_home/server.log" | grep -vc 'status of transaction')
for log in "$postgres_home"/server.{log,csv,json}; do
    diagnoses 1 "pg_xact/0000 $next missing-file" <"$log"
    json '[.further, .not_understood]' "[[],\"$others\"]"
done
log=$postgres_home/server.log
gzip <"$log" >server.log.gz
sed 's/$/\r/' "$postgres_home/server.csv" | iconv -t UTF-16 >windows.csv
diagnoses 1 "pg_xact/0000 $next missing-file" "$log" server.log.gz windows.csv
json .count 3
run 1 slru-dump diagnose "$postgres_data" "$log"
shows "message line $(grep -n 'status of transaction' "$log" | cut -d: -f1)" 'slru-repair restore'

sound_file='could not read file "pg_multixact/offsets/0000"'
diagnoses 1 "pg_xact/0000 $next missing-file" < <(echo "LOG:  $sound_file" | cat - "$log")
diagnoses 1 'pg_xact/0000 - missing-file' \
    <<<'2026-01-31 09:30:00 UTC [77] DETAIL:  Could not open file "pg_xact/0000": No such file.'
diagnoses 1 'pg_xact/0000 - missing-file' \
    <<<'2026-01-31 09:30:00 UTC [77] DETAIL:  Konnte Datei »pg_xact/0000« nicht öffnen.'
diagnoses 1 "pg_xact/0000 $xid missing-file" <<END
2026-01-31 09:30:00.000 UTC,"a","b",77,"[local]",697dcb18.4d,1,"SELECT",,3/2,0,FEHLER,58P01,"konnte auf den Status von Transaktion $xid nicht zugreifen","Konnte Datei »pg_xact/0000« nicht öffnen.",,,,,"SELECT 1",,,"psql","client backend",,0
END

# ---- Once the file is back, only what was understood is cleared

cp -p sound "$postgres_data/pg_xact/0000"
diagnoses 0 "pg_xact/0000 $next none" < <(grep -A1 'status of transaction' "$log")
diagnoses 1 "pg_xact/0000 $next none" "$log"
diagnoses 1 'pg_xact - unexplained' 'could not truncate directory "pg_xact": apparent wraparound'
diagnoses 1 "- $xid unexplained" "ERROR:  found xmin $xid from before relfrozenxid 9999"
diagnoses 1 'pg_xact/0000 - read-as-zeroes' \
    "LOG:  file \"pg_xact/0000\" doesn't exist, reading as zeroes"
refused 'no all-clear' diagnose "$postgres_data" 'PANIC:  could not locate a valid checkpoint record'

# ---- A zeroed status under a row that is marked committed

alone() {
    postgres_tool postgres --single -c exit_on_error=on -c log_destination=stderr \
        -D "$postgres_data" postgres <<<"$1"
}
run 0 alone 'SELECT * FROM ledger'
erase "$postgres_data/pg_xact/0000" $((xid / 4)) 1
run 1 alone 'VACUUM FREEZE ledger'
notes 'needs to be frozen'
echo "$stderr" >frozen.log
run 1 slru-dump diagnose "$postgres_data" <frozen.log
shows "xid $xid" 'slru-repair restore DATA'
run 0 slru-repair restore "$postgres_data" --apply
run 0 alone 'VACUUM FREEZE ledger'
diagnoses 0 "- $xid none" frozen.log

finish
