#!/usr/bin/env bash
# slru-dump on segments and directories that are compressed, or in tar archives.

# shellcheck source=tests/tools/dump.sh
. "${top_srcdir:?}/tests/tools/dump.sh"

make_log 'pg_xact postgres' 'fill 3 2200000'
make_log native 'fill 3 2200000'
seq 1048000 97 1070000 >xids
filled <xids >wanted

# reads PATH: it has the statuses of the second segment, and no others are asked for.
reads() {
    check "$1 has the statuses" diff <(tail -n +8 wanted) \
        <(tail -n +8 xids | slru-dump status "$1" - 2>&1 | grep -v 'no verdict')
}

for packing in gzip:gz 'zstd --rm:zst' 'lz4 -m --rm:lz4' xz:xz bzip2:bz2; do
    read -ra pack <<<"${packing%:*}"
    suffix=${packing#*:}
    for log in pg_xact native; do
        cp -r "$log" "$log.$suffix"
        "${pack[@]}" -q "$log.$suffix"/*
        run 0 slru-dump diff "$log" "$log.$suffix"
        run 0 slru-dump verify "$log.$suffix" --json
        json .ignored '[]'
    done
    reads "pg_xact.$suffix/0001.$suffix"
    tar -c pg_xact | "${pack[0]}" -q >"log.tar.$suffix"
    reads "log.tar.$suffix"
done
run 0 slru-dump status "$(segment native.gz 0).gz" 17
says 'a native segment' '17 aborted'

mkdir -p deep/var/lib
cp -r native pg_xact.gz deep/var/lib
tar -cf both.tar -C deep .
reads both.tar/var/lib/native
reads both.tar/var/lib/pg_xact.gz/0001.gz
refused 'No such file' verify both.tar/var/absent
refused 'holds no log' verify both.tar

# The name does not decide, and the plain file wins over a compressed one.
cp -r pg_xact mixed
gzip <pg_xact/0001 >mixed/0001
reads mixed
cp pg_xact/0001 mixed
gzip <pg_xact/0000 >mixed/0001.gz
reads mixed
run 0 slru-dump verify mixed
shows 'ignored 0001.gz'
poke mixed/0001 0 '\x1f\x8b\x08\x00'
reads mixed

# damaged PART: what stands for the second segment gives no status, and a note has the reason.
damaged() {
    run 1 slru-dump status pg_xact.gz 1060000
    says 'it is no status' '1060000 damaged'
    notes "$1"
}
truncate -s -40 pg_xact.gz/0001.gz
damaged 'cannot expand pg_xact.gz/0001.gz'
cp pg_xact/0001 pg_xact.gz/0001.gz
damaged 'it is not compressed'
head -c 20M /dev/zero | gzip -1 >pg_xact.gz/0001.gz
damaged 'more than the limit of 2 MiB'
gzip </dev/null >pg_xact.gz/0001.gz
damaged 'too short'

# flips_are_caught FILE PATH: no flipped bit of the file changes what PATH says without an error.
flips_are_caught() {
    local offset byte answer bytes
    bytes=$(stat -c %s "$1")
    cp "$1" sound
    for offset in $(seq 11 $((bytes / 12)) $((bytes - 1))) $((bytes - 6)) $((bytes - 1)); do
        byte=$(od -An -tu1 -j "$offset" -N1 sound)
        cp sound "$1"
        poke "$1" "$offset" "$(printf '\\x%02x' $((byte ^ 4)))"
        answer=$(slru-dump diff mixed "$2" 2>&1)
        case $?:$answer in
        0:* | [12]:*'cannot expand'* | 2:*'cannot read the archive'*) ;;
        *) ! echo "a bit of byte $offset gives: $answer" || return ;;
        esac
    done
}
rm -r mixed
mkdir mixed flipped
seq 100000 | gzip -1 | head -c 32768 | tr '\200-\377' U >mixed/0000
for packing in gzip:gz zstd:zst lz4:lz4 xz:xz bzip2:bz2; do
    suffix=${packing#*:}
    rm -f flipped/*
    "${packing%:*}" -q <mixed/0000 >"flipped/0000.$suffix"
    check "a segment's .$suffix is verified" flips_are_caught "flipped/0000.$suffix" flipped
    tar -c -b 512 mixed | "${packing%:*}" -q >"flipped.tar.$suffix"
    check "a .tar.$suffix is verified" flips_are_caught "flipped.tar.$suffix" "flipped.tar.$suffix"
done

# The second name of a file is a hard link in a tar archive.
mkdir linked
cp -al pg_xact linked/monday
cp -al pg_xact linked/tuesday
tar -cf linked.tar -C linked monday tuesday
reads linked.tar/tuesday

head -c 10000 pg_xact/0001 >0001.gpg
refused 'neither whole pages nor compressed' status 0001.gpg 1060000
tar -c pg_xact | head -c 300000 >cut.tar
refused 'cannot read the archive cut.tar' verify cut.tar
refused 'no engine' live log.tar.gz

# A conversion has no epoch, even if the log that it came from is in the last one.
make_log 'last 18446744073709000000' 'fill 18446744073709000000 18446744073709100000'
run 0 slru-repair convert last converted --force --apply
run 0 slru-dump diff last converted
shows 'the same'

finish
