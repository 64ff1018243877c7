#!/usr/bin/env bash
# slru-dump on damaged and crashed logs, and comparing logs.
# shellcheck source=tests/tools/dump.sh
. "${top_srcdir:?}/tests/tools/dump.sh"

findings='.findings | map([.problem, .first, .last] | join(" "))[]'

make_log native 'fill 3 3200000'
make_log 'postgres postgres' 'fill 3 3200000'

# copy LOG: makes a fresh copy of it, named broken.
copy() {
    rm -rf broken
    cp -r "$1" broken
}

# ---- The native format

copy native
poke "$(segment broken 0)" $((8704 + 2 * 512 + 7)) '\xff'
erase "$(segment broken 0)" $((3 * 8704 + 16 * 512)) 1024
rm "$(segment broken 1)"
truncate -s $((31 * 8704 + 600)) "$(segment broken 2)"
touch broken/notes.txt
before=$(fingerprint broken)
run 1 slru-dump verify broken --json
json "$findings" "$(printf '%s\n' 'checksum 36736 38719' 'checksum 130048 133055' \
    'missing-file 1048576 2097151' 'short-file 3114944 3145727')"
json '[.ok, .ignored[].file]' '[false,"notes.txt"]'
run 1 slru-dump verify broken
shows 'xids 36736 to 38719 (1,984) in 0000000000000000.slru at offset 9728' \
    'ignored notes.txt' '4 findings' 'slru-repair merge'
run 1 slru-dump status broken 36735 36736 38719 38720 1500000 3114943 3114944 3145728
says 'only the damaged sectors are lost' '36735 committed' '36736 damaged' '38719 damaged' \
    '38720 committed' '1500000 damaged' '3114943 committed' '3114944 damaged' '3145728 committed'
run 1 slru-dump info broken --json
json .counts.damaged $((1984 + 3008 + 1048576 + 30784))
run 1 slru-dump list broken --state damaged --to 2000000
says 'list' '36736-38719 damaged' '130048-133055 damaged' '1048576-2000000 damaged'
run 1 slru-dump page broken 1
shows 'sector 1: valid' 'sector 2: damaged'
run 1 slru-dump map broken --to 799999
check 'the map marks both places' equal "$(tail -n 3 <<<"$stdout" | head -n 1 | tr -d ' ')" '|##'
run 1 slru-dump map broken --svg map.svg
check 'the picture has the damage' contains "$(<map.svg)" 'damaged:</tspan> 1,084,352'
run 1 slru-dump diff broken native --to 40000
shows $'36736-38719\tdamaged\tdamaged\tvarious'
check 'none of that changed the log' equal "$(fingerprint broken)" "$before"

copy native
cp "$(segment native 1)" "$(segment broken 2)"
make_log stranger 'fill 3 40000'
dd if="$(segment stranger 0)" of="$(segment broken 0)" bs=8704 count=1 conv=notrunc status=none
run 1 slru-dump verify broken --json
json "$findings" $'checksum 1 32767\nchecksum 2097152 3145727'

copy native
rm "$(segment broken 1)"
mkfifo "$(segment broken 1)"
run 1 timeout 60 slru-dump verify broken --json
json "$findings" 'unreadable 1048576 2097151'

for harm in 'rm broken/control' 'poke broken/control 33 x' 'truncate -s 0 broken/control'; do
    copy native
    $harm
    run 1 slru-dump verify broken
    shows '1 finding.' 'slru-repair rebuild-control'
    run 1 slru-dump status broken 17 4000000
    says 'the segments answer, but cannot say where the log ended' '17 aborted' '4000000 damaged'
done

# ---- A crash

engine_start crashed
engine_do 'fill 3 99000' checkpoint 'fill 99001 100000' checkpoint 'fill 100001 600000'
engine_stop crash
erase "$(segment crashed 0)" $((5 * 8704 + 512)) 512
run 0 slru-dump verify crashed
notes 'no verdict until the WAL is replayed'
run 0 slru-dump status crashed 17 163847 165827
says 'past the checkpoint, a bad sector is unwritten' '17 aborted' '163847 aborted' \
    '165827 in-progress'
notes 'no verdict until the WAL is replayed'
run 0 slru-dump info crashed
shows 'state crashed'
erase "$(segment crashed 0)" $((3 * 8704)) 512
run 0 slru-dump verify crashed # the second checkpoint overwrote that page, through the journal
run 0 slru-dump status crashed 98307
says 'a torn page is read from the journal' '98307 aborted'
erase "$(segment crashed 0)" $((2 * 8704)) 512
run 1 slru-dump verify crashed --json
json "$findings" 'checksum 65536 67519'

# ---- PostgreSQL's format

copy postgres
erase broken/0000 $((2 * 8192)) $((2 * 8192))
echo >>broken/0000
rm broken/0001
truncate -s $((30 * 8192 + 100)) broken/0002
touch broken/00002 broken/000a broken/0001.bak
run 1 slru-dump verify broken --json
json "$findings" "$(printf '%s\n' 'zero-page 65536 131071' 'missing-file 1048576 2097151' \
    'short-file 3080192 3145727' 'oversized-file  ')"
json '[.ignored[].file]' '["00002","0001.bak","000a"]'
run 1 slru-dump status broken 70000 3080191 3080192
says 'a part of a page is no page' '70000 in-progress' '3080191 committed' '3080192 damaged'
notes 'page of zeroes'
for command in info list map 'diff postgres'; do
    read -ra words <<<"$command"
    run 1 slru-dump "${words[@]}" broken
    notes 'broken has xid 65536 on a page of zeroes'
done

copy postgres
truncate -s 0 broken/0003
for path in broken broken/0003; do
    run 1 slru-dump verify "$path" --json
    json "$findings" 'short-file 3145728 3178495'
done
touch 0000000000000003.slru
run 1 slru-dump verify 0000000000000003.slru --json
json "$findings" 'short-file 3145728 3178495'

copy postgres
rm broken/0000 broken/0003
run 0 slru-dump verify broken
notes 'a loss at either end'
run 1 slru-dump verify broken --oldest-xid 700 --next-xid 3200001 --json
json "$findings" $'missing-file 700 1048575\nmissing-file 3145728 3200000'
run 0 slru-dump verify postgres --oldest-xid 1048576
shows 'ignored 0000: outside the live range'

mkdir pg_subtrans
erase pg_subtrans/0000 0 8192
poke_words pg_subtrans/0000 400 99 101 500
run 1 slru-dump status pg_subtrans 100 101 102
says 'a parent must be older' '100 99' '101 damaged' '102 damaged'
run 1 slru-dump verify pg_subtrans --json
json "$findings" 'bad-parent 101 102'

# Multixact 11 never got its offset, and 13 has a member with an impossible mode.
mkdir -p pg_multixact/offsets pg_multixact/members
erase pg_multixact/offsets/0000 0 8192
erase pg_multixact/members/0000 0 8192
poke_words pg_multixact/offsets/0000 36 1 3 0 5 7 8
poke_words pg_multixact/members/0000 0 0x00010000 0 700 701 702 0x09050203 703 704 705 706
run 1 slru-dump status pg_multixact 9 10 11 12 13
says 'it goes on past a multixact without an end' '9 700:keysh,701:sh' '10 end-unknown' \
    '11 damaged' '12 704:fornokeyupd,705:upd' '13 damaged'
notes 'multixact 10: the end is unknown'
run 1 slru-dump verify pg_multixact --oldest-xid 9 --next-xid 14 --json
json "$findings" $'end-unknown 10 10\nno-offset 11 11\nbad-members 13 13'

# ---- Comparing

run 0 slru-dump diff native postgres
says 'the formats agree' 'compared xids 3 to 3211263: 3,211,261 the same'
make_log replica 'fill 3 50000' 'commit 999'
make_log 'primary postgres' 'fill 3 100000'
run 1 slru-dump diff replica primary --to 50998
shows $'999\tb-behind\tcommitted\tin-progress' $'50001-50998\ta-behind\tin-progress\tvarious' \
    'That is lag'
make_log 'primary postgres' 'abort 999'
run 1 slru-dump diff replica primary --json
json '.differences[0] | [.first, .verdict, .a.status, .b.status]' \
    '["999","contradiction","committed","aborted"]'
json '.counts | [.contradiction, .["a-behind"], .["b-behind"]]' '["1","49950","0"]'

make_log 'epoch 21474900000' 'fill 21474900000 21475000000'
make_log 'no-epoch postgres 21474900000' 'fill 21474900000 21475000000' 'abort 21474900999'
run 1 slru-dump diff no-epoch epoch
shows $'21474900999\tb-behind\taborted\tin-progress' 'the same, 1 where B is behind'
refused 'cannot compare' diff native pg_subtrans

finish
