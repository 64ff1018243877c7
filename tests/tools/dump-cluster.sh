#!/usr/bin/env bash
# slru-dump verify and diagnose on a real cluster, in situations that DBAs report.
# shellcheck disable=SC2119

# shellcheck source=tests/tools/cluster.sh
. "${top_srcdir:?}/tests/tools/cluster.sh"

# finds VERDICT FINDINGS [PATH]: each finding is PROBLEM:FILE.
finds() {
    run "$([ "$1" = ok ] && echo 0 || echo 1)" slru-dump verify "${3:-$postgres_data}" --json
    json '[.verdict, (.findings[] | .problem + ":" + .file)] | join(" ")' "$1${2:+ $2}"
}

# diagnoses STATUS 'KIND ID_IS ID PROBLEM' MESSAGE
diagnoses() {
    run "$1" slru-dump diagnose "$postgres_data" --json < <(printf '%b' "$3")
    json '[.kind, .id_is, .id, .problem] | map(. // "-") | join(" ")' "$2"
}

cluster_create
cluster_save
truth=$(ask_server)

# ---- Losses

cluster_restore
rm "$postgres_data/pg_multixact/offsets/0001"
finds damaged 'end-unknown:pg_multixact/offsets/0000 missing-file:pg_multixact/offsets/0001'
check 'the server agrees' equal "$(ask_server)" refused
run 1 slru-dump diagnose "$postgres_data" <server.log
shows "multixact $next_multixact, which is not an xid" 'the file is missing' 'slru-repair restore'

cluster_restore
rm -r "$postgres_data"/pg_{subtrans,multixact/members/0000}
finds damaged "missing-directory:pg_subtrans bad-members:pg_multixact/offsets/0000 \
missing-file:pg_multixact/members/0000"
diagnoses 1 'members multixact 64001 missing-file' 'ERROR:  could not access status of transaction 64001
DETAIL:  Could not open file "pg_multixact/members/0000": No such file or directory.'
diagnoses 1 'subtrans - - missing-directory' 'could not open file "pg_subtrans/0010"'

cluster_restore
erase "$postgres_data/pg_xact/0000" $((63 * 4096)) 4096
finds suspect zero-block:0000
yes 'a page of plain text' | head -c 8192 | dd of="$postgres_data/pg_xact/0000" bs=8192 seek=31 status=none
finds suspect implausible:0000

cluster_restore
yes 'text past the end' | head -c 8192 | tee -a "$postgres_data/pg_xact/0001" \
    >>"$postgres_data/pg_multixact/offsets/0001"
finds suspect implausible:0001 # the server clears the offsets, and the live ones are whole

cluster_restore
rm "$postgres_data/pg_xact/0000"
finds damaged missing-file:0000
diagnoses 1 'xact xid 1040000 missing-file' \
    '2026-01-31 09:30:00 UTC [77] FEHLER:  konnte auf den Status von Transaktion 1040000 nicht zugreifen\r
2026-01-31 09:30:00 UTC [77] DETAIL:  Konnte Datei »pg_xact/0000« nicht öffnen.\r\n'
diagnoses 1 'xact xid 1040000 missing-file' \
    '오류:  1040000 트랜잭션의 상태를 액세스할 수 없음 상세정보:  "pg_xact/0000" 파일을 열 수 없음'
diagnoses 1 'xact xid 900 truncated' 'could not access status of transaction 900 (pg_xact/0000)'
diagnoses 1 'xact xid 400328315 unassigned' \
    'could not access status of transaction 400328315\nCould not open file "pg_xact/017D"'
diagnoses 0 'xact - - none' \
    'could not access status of transaction 0\nCould not write to file "pg_xact/0001" at offset 0'
diagnoses 1 'multixact multixact 99999 unassigned' 'MultiXactId 99999 has not been created yet'
refused 'needs its DETAIL line' diagnose "$postgres_data" could not access status of transaction 5
refused 'not a PostgreSQL data directory' diagnose "$postgres_data/pg_xact" pg_xact/0000

# ---- pg_control is lost, and pg_resetwal guesses. The advised values bring everything back.

cluster_restore
: >"$postgres_data/global/pg_control"
run 1 slru-dump verify "$postgres_data"
shows 'global/pg_control: the control file is missing or damaged' 'pg_resetwal -f -x'
postgres_tool pg_resetwal -f "$postgres_data" >/dev/null 2>&1 || die 'pg_resetwal failed'
run 1 slru-dump verify "$postgres_data"
shows 'in use past the counter' 'Do not start the server' "-m $next_multixact,64000 -O "
read -ra options < <(sed -n 's/^ *pg_resetwal \(.*\) DATA$/\1/p' <<<"$stdout")
postgres_tool pg_resetwal "${options[@]}" -o 100000 -c "$first_xid,$next_xid" --wal-segsize=1 \
    "$postgres_data" >/dev/null
check 'they reuse no xid' test "$(counter NextXID)" -ge "$next_xid"
check 'and the server gives its former answers' equal "$(ask_server)" "$truth"

# ---- Backups. A checkpoint runs after the logs are copied, and before pg_control is.

cluster_restore
postgres_start
mkdir backup
{
    echo "SELECT pg_backup_start('test', true) \\g /dev/null"
    echo "\\! cp -a '$postgres_data/.' backup && rm backup/postmaster.pid backup/pg_subtrans/*"
    echo "DO \$\$ BEGIN FOR i IN 1..30000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END \$\$;"
    echo "CHECKPOINT;"
    echo "\\! cp -a '$postgres_data/global/pg_control' backup/global"
    echo "SELECT labelfile FROM pg_backup_stop(false) \\g backup/backup_label"
} | postgres_sql || die 'the backup failed'
finds ok '' backup
json .state backup
mv backup/pg_xact/0001 .
finds damaged missing-file:0001 backup
mv 0001 backup/pg_xact
rm backup/pg_wal/0*
finds ok '' backup
notes 'a loss of the newest files would not show'
find backup/{global,pg_xact,pg_multixact,pg_commit_ts,PG_VERSION,backup_label} -type f -exec gzip -1 {} +
find backup -type d -empty -delete
finds suspect 'unchecked:the tables and the WAL' backup

env -u PGHOSTADDR -u PGSERVICE "$postgres_bin/pg_basebackup" -h "$postgres_home" -p 5432 -U test \
    -D tarred -F tar --compress=gzip:1 -c fast --no-sync || die 'pg_basebackup failed'
finds suspect 'unchecked:the tables and the WAL' tarred
json '.logs | keys' '["commit_ts","multixact","xact"]'
run 0 slru-dump status tarred/base.tar.gz/pg_multixact 64001
says 'a multixact in a tar' "64001 $(postgres_sql -c \
    "SELECT string_agg(xid || ':' || mode, ',') FROM pg_get_multixact_members('64001')")"

# ---- psql's styles

for style in border={0,1,2} 'border=2 -P linestyle=unicode -P unicode_border_linestyle=double' \
    'linestyle=old-ascii' format={unaligned,csv,wrapped} 'expanded -P border='{0,1,2} \
    'expanded -P linestyle=unicode'; do
    # shellcheck disable=SC2086 # several words
    run 0 slru-dump status "$postgres_data" - < <(postgres_sql -P format=aligned -P tuples_only=off \
        -P $style -c '\timing on' -c "SELECT $first_xid + generate_series(0, 1) AS id")
    says "psql with $style" "$first_xid committed" "$((first_xid + 1)) committed"
done

# ---- A truncation, then a crash: pg_control's oldest xid lags even after a clean stop.

postgres_stop
postgres_start
freeze_all
check 'the first segment is gone' test ! -e "$postgres_data/pg_xact/0000"
postgres_sql -c 'SET synchronous_commit = on' -c 'INSERT INTO marks VALUES (0)'
postgres_stop immediate
finds ok
run 1 slru-dump verify "$postgres_data/pg_xact" --json
json .verdict suspect
postgres_start
postgres_stop
check 'pg_control lags' equal "$(counter oldestXID)" "$first_xid"
finds ok

# ---- A standby

touch "$postgres_data/standby.signal"
postgres_start
postgres_stop
finds ok
json .state standby
notes 'a standby that was shut down in order'

finish
