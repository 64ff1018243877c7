#!/usr/bin/env bash
# Backups as pg_basebackup, pgBackRest, Barman and WAL-G leave them: each either gives back the lost
# commit log exactly, or is refused with the cause.
# shellcheck disable=SC2119

# shellcheck source=tests/tools/dump.sh
. "${top_srcdir:?}/tests/tools/dump.sh"
# shellcheck source=tests/support/postgres.sh
. "$top_srcdir/tests/support/postgres.sh"

for program in pgbackrest barman; do
    command -v "$program" >/dev/null || die "$program is not installed"
done

# lose: makes `broken` the cluster without its commit log.
lose() {
    rm -rf broken/pg_xact/* broken/pg_xact.undo broken.undo
}

# serves COPY
serves() {
    lose
    run 0 slru-repair merge broken --from "$1" --apply
    check "$1 gives every status" equal "$(slru-dump status broken - <xids 2>&1)" "$truth"
}

# is_refused COPY CAUSE
is_refused() {
    lose
    run 2 slru-repair merge broken --from "$1" --apply
    notes "$2"
    check 'and nothing is written' test ! -e broken/pg_xact/0000
}

# spoil FILE: turns some of the workload's aborts into commits.
spoil() {
    poke "$1" $((first_xid / 4 + 1)) '\x55\x55\x55\x55'
}

# variant ORIGINAL: a copy of it in `variant`.
variant() {
    rm -rf variant
    cp -a "$1" variant
}

as_owner() {
    (cd / && "${postgres_user[@]}" "$@") >>"$postgres_home/log" 2>&1 || postgres_die "$1 failed"
}

backrest() {
    as_owner pgbackrest --config="$postgres_home/pgbackrest.conf" --stanza=main "$@"
}

barman_do() {
    as_owner barman -c "$postgres_home/barman.conf" "$@"
}

base_backup() {
    as_owner "$postgres_bin/pg_basebackup" -h "$postgres_home" -p 5432 -U test --checkpoint=fast \
        --no-sync -D "$postgres_home/$1" "${@:2}"
}

# ---- One cluster, backed up in every way

postgres_create
home=$postgres_home
mkdir -p "$home"/{repo,secret,lock} "$home"/barman/{plain,packed}/incoming
cat >"$home/pgbackrest.conf" <<END
[global]
repo1-path=$home/repo
lock-path=$home/lock
log-level-file=off
start-fast=y
archive-check=n
compress-type=lz4
[main]
pg1-path=$postgres_data
pg1-socket-path=$home
pg1-port=5432
pg1-user=test
END
cat >"$home/barman.conf" <<END
[barman]
barman_user = $("${postgres_user[@]}" id -nu)
barman_home = $home/barman
log_file = $home/barman.log
path_prefix = $postgres_bin
backup_method = postgres
immediate_checkpoint = true
archiver = on
[plain]
conninfo = host=$home port=5432 user=test dbname=postgres
[packed]
conninfo = host=$home port=5432 user=test dbname=postgres
backup_compression = gzip
backup_compression_level = 1
END
printf '%s\n' 'archive_mode = on' "archive_command = 'true'" >>"$postgres_data/postgresql.conf"
postgres_start
# Only the workload's WAL segment is archived, so initdb's rows get their hints beforehand.
postgres_sql -c VACUUM -c 'SELECT pg_switch_wal()' >/dev/null
first_xid=$(postgres_sql -c 'CREATE TABLE ledger (n int)' -c 'SELECT pg_current_xact_id()')
postgres_sql -c 'DO $$ BEGIN FOR i IN 1..400 LOOP INSERT INTO ledger VALUES (i);
    IF i % 3 = 0 THEN ROLLBACK; ELSE COMMIT; END IF; END LOOP; END $$' || die 'the workload failed'
seq "$first_xid" $((first_xid + 400)) >xids

segment=$(postgres_sql -c 'SELECT pg_walfile_name(pg_switch_wal())')
mkdir archive
gzip -1 <"$postgres_data/pg_wal/$segment" >"archive/$segment.gz"

base_backup plain --manifest-checksums=SHA256
base_backup tarred --format=tar
base_backup zipped --format=tar --compress=1 --manifest-force-encode
backrest stanza-create
backrest backup --type=full
backrest backup --type=incr
backrest backup --type=full --repo1-bundle
sed -i 's/^start-fast/repo1-cipher-type=aes-256-cbc\nrepo1-cipher-pass=word\n&/; s/repo$/secret/' \
    "$home/pgbackrest.conf"
backrest stanza-create
backrest backup --type=full --repo1-bundle

# Barman makes no backup before it has archived some WAL.
for server in plain packed; do
    cp -p "$home"/plain/pg_wal/0* "$home/barman/$server/incoming"
    barman_do archive-wal "$server"
    barman_do backup "$server"
done
postgres_sql -c 'SELECT pg_switch_wal()' -c CHECKPOINT >/dev/null
postgres_stop
truth=$(slru-dump status "$postgres_data" - <xids 2>&1)
cp -a "$postgres_data" broken

# ---- Neither its own WAL nor its rows know the outcomes, and archived WAL must pass its checksum

lose
run 1 slru-repair restore broken --apply
run 0 slru-repair restore broken --wal archive
erase "archive/$segment.gz" $(($(stat -c %s "archive/$segment.gz") - 8)) 4
run 1 slru-repair restore broken --wal archive
notes "$segment.gz"
notes "it fails gzip's checks"

# ---- pg_basebackup

for copy in plain tarred zipped zipped/base.tar.gz; do
    serves "$home/$copy"
done
run 0 slru-dump status "$home/zipped" $((first_xid + 3))
says 'slru-dump reads it too' "$((first_xid + 3)) aborted"

variant "$home/plain"
spoil variant/pg_xact/0000
is_refused variant 'does not match its manifest: pg_xact/0000 has another checksum'
is_refused variant/pg_xact 'does not match its manifest'
tar -cf spoiled.tar variant
is_refused spoiled.tar 'does not match its manifest'
mv variant spoiled

variant "$home/tarred"
tar -cf variant/base.tar -C spoiled --exclude=backup_manifest .
cp spoiled/backup_manifest variant
is_refused variant 'pg_xact/0000 has another checksum'
is_refused variant/base.tar 'pg_xact/0000 has another checksum'
mv variant/base.tar{,.gpg}
head -c 4096 /dev/urandom >variant/base.tar.gpg
is_refused variant 'it is encrypted'

variant "$home/plain"
cp variant/pg_xact/000{0,1}
is_refused variant 'pg_xact/0001 is not listed'
rm variant/pg_xact/0001 variant/pg_multixact/members/0000
is_refused variant 'pg_multixact/members/0000 is missing'
cp {"$home/plain",variant}/pg_multixact/members/0000
sed -i 's/^LABEL: p/LABEL: P/' variant/backup_label
is_refused variant 'backup_label has another checksum'
sed -i '4s/"Size": /&1/' variant/backup_manifest
is_refused variant 'backup_manifest is damaged'

# A cluster that was restored from a backup keeps its manifest, which then says nothing.
variant "$postgres_data"
cp "$home/plain/backup_manifest" variant
serves variant

# ---- pgBackRest

mapfile -t labels < <(find "$home/repo/backup/main" -maxdepth 1 -name '2*' -printf '%f\n' | sort)
full=${labels[0]} incremental=${labels[1]} bundled=${labels[2]}
serves "$home/repo/backup/main/$full"
serves "$home/repo/backup/main/$incremental"
serves "$home/repo/backup/main/$incremental/pg_data"
is_refused "$home/repo/backup/main/$bundled" 'is a bundled backup'
is_refused "$home/secret/backup/main/latest" 'is encrypted'
is_refused "$home/repo" "such as $home/repo/backup/main/latest"

variant "$home/repo/backup/main"
lz4 -qf spoiled/pg_xact/0000 "variant/$full/pg_data/pg_xact/0000.lz4"
is_refused "variant/$full" 'pg_xact/0000 has another checksum'
sed -i 's/^db-id=1/db-id=2/' "variant/$full/backup.manifest"
is_refused "variant/$full" 'backup.manifest is damaged'
rm "variant/$full/backup.manifest"
is_refused "variant/$full" 'has not finished'
rm -r "variant/$full"
is_refused "variant/$incremental" "its base, $full, is not beside it"

# ---- Barman

for server in plain packed; do
    serves "$home/barman/$server"/base/*
done
is_refused "$home/barman/plain" "such as $(echo "$home"/barman/plain/base/*)"
variant "$home"/barman/plain/base/*
spoil variant/data/pg_xact/0000
is_refused variant 'pg_xact/0000 has another checksum'
sed -i 's/^status=.*/status=FAILED/' variant/backup.info
is_refused variant 'Barman has not finished'

# ---- WAL-G, which Debian does not have: its layout, made by hand

# wal_g_backup NAME FILE...: a backup with those files, besides the two that have parts of their own.
wal_g_backup() {
    local parts=wal-g/basebackups_005/$1/tar_partitions
    local pack=(tar -cP -C "$home/plain" --transform 's,^,/,' -I lz4 -f)
    mkdir -p "$parts"
    "${pack[@]}" "$parts/part_001.tar.lz4" "${@:2}"
    "${pack[@]}" "$parts/backup_label.tar.lz4" backup_label
    "${pack[@]}" "$parts/pg_control.tar.lz4" global/pg_control
    local from=
    [[ $1 != *_D_* ]] || from="\"DeltaFrom\": \"base_${1#*_D_}\", "
    echo "{$from\"SystemIdentifier\": 17000000000000000000}" >"wal-g/basebackups_005/$1$sentinel"
}
sentinel=_backup_stop_sentinel.json
base=base_000000010000000000000002
delta=base_000000010000000000000004_D_${base#base_}
wal_g_backup "$base" PG_VERSION pg_xact pg_multixact pg_commit_ts
wal_g_backup "$delta" PG_VERSION pg_multixact pg_commit_ts
echo '{"Files": {"/pg_xact/0000": {"IsSkipped": true}}}' >"wal-g/basebackups_005/$delta/files_metadata.json"
serves "wal-g/basebackups_005/$base"
serves "wal-g/basebackups_005/$delta"
is_refused wal-g "such as wal-g/basebackups_005/$delta"

# A label that lay in the data directory gets into a part. The backup's own must count.
variant wal-g/basebackups_005
mkdir stray && echo 'the label of some other backup' >stray/backup_label
tar -cf "variant/$base/tar_partitions/part_002.tar" -C stray backup_label
run 0 slru-dump info "variant/$base"
check 'a stray label is passed over' equal "$(tail -n +2 <<<"$stdout")" \
    "$(slru-dump info "wal-g/basebackups_005/$base" 2>/dev/null | tail -n +2)"
echo '{"Files": {"/pg_xact/0000": {"IsIncremented": true}}}' >"variant/$delta/files_metadata.json"
is_refused "variant/$delta" 'only an increment of /pg_xact/0000'
rm "variant/$base$sentinel"
is_refused "variant/$base" 'WAL-G has not finished'

head -c 4096 /dev/urandom >"wal-g/basebackups_005/$base/tar_partitions/part_001.tar.lz4"
is_refused "wal-g/basebackups_005/$base" 'it is encrypted'
rm -r "wal-g/basebackups_005/$base"
is_refused "wal-g/basebackups_005/$delta" "its base, $base, is not beside it"

finish
