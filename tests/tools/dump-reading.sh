#!/usr/bin/env bash
# slru-dump on sound logs: each command in both formats, lone segments, wrapping, and other kinds.
# shellcheck source=tests/tools/dump.sh
. "${top_srcdir:?}/tests/tools/dump.sh"

make_log native 'fill 3 1200000' 'truncate 40000'
make_log 'pg_xact postgres' 'fill 3 1200000'
awk 'BEGIN { for (i = 0; i < 100000; i++) print 40000 + i * 104729 % 1160001 }' >xids
filled <xids >wanted
check 'there are xids to ask for' equal "$(sort -u wanted | wc -l)" 100000

for log in native pg_xact; do
    check "$log: status gives every xid's word in the order asked" \
        cmp wanted <(slru-dump status "$log" - <xids)
    check "$log: and so does its JSON" cmp wanted \
        <(slru-dump status "$log" - --json <xids | jq -r '.xids[] | [.xid, .status] | @tsv')
    run 0 slru-dump verify "$log"
    shows 'ok: no damage'
    run 0 slru-dump list "$log" --from 1048566 --to 1048580
    says "$log: runs join across a segment's end" '1048566 committed' '1048567 aborted' \
        '1048568-1048576 committed' '1048577 aborted' '1048578-1048580 committed'
    run 0 slru-dump list "$log" --from 1198000 --state in-progress,sub-committed
    says "$log: --state selects" '1198999 in-progress' '1199999 in-progress' \
        '1200001-1212415 in-progress'
    run 0 slru-dump list "$log" --from 50008 --to 50016 --json
    json '.runs' '[{"first":"50008","last":"50016","count":"9","status":"committed"}]'
    run 0 slru-dump map "$log" --from 100003 --to 1100002 --json
    json '[.columns[].counts] | [map(.aborted | tonumber), map(.["in-progress"] | tonumber)] | map(add)' \
        '[100000,1000]'
    run 0 slru-dump page "$log" --xid 1048577
    shows 'page 32: xids 1048576 to 1081343' '0 59 55 95 55 55 59 55 95 1048576 cAcccccc cccAcccc'
done

run 1 slru-dump status native 0 39999 40000 1212415 1212416 18446744073709551615
says 'the ends of the range' '0 unassigned' '39999 truncated' '40000 committed' \
    '1212415 in-progress' '1212416 unassigned' '18446744073709551615 unassigned'
run 0 slru-dump status pg_xact 1 2
says "PostgreSQL's bootstrap and frozen xids" '1 committed' '2 committed'
run 0 slru-dump status native 1050567 --explain
says 'the offset steps over a checksum' \
    '1050567 aborted file 0000000000000001.slru, page 32, offset 513, bits 6-7 = 10'
run 0 slru-dump status pg_xact 1050567 --explain --json
json '.xids[0] | [.xid, .status, .file, .offset, .shift]' '["1050567","aborted","0001","497",6]'

run 0 slru-dump info native
shows 'format native' 'state clean' 'xids 40000 to 1212415' 'in 2 segments' 'aborted 116,000'
run 0 slru-dump info native --json
json '[.format, .kind, .oldest_xid, .next_xid, .bytes]' '["native","xact","40000","1212416","322048"]'
json '.counts | map(.)' '["13575","1042841","116000","0","0"]'
run 0 slru-dump page native 33 --json
json '[.offset, (.stored | length), (.sectors | unique)]' '["8704",17408,["valid"]]'

# Every pair of bits, at every alignment that the fast count has.
mkdir mixed
yes $'\xe4\xff\x55\xaa\x1b\xd7' | tr -d '\n' | head -c 16384 >mixed/0000
run 0 slru-dump info mixed --oldest-xid 25 --next-xid 65519 --json
json '.counts | map(.)' '["5457","21832","16374","21831","0"]'
run 0 slru-dump status mixed 24 25 26 27
says 'the lowest xid has the lowest bits' '24 in-progress' '25 committed' '26 aborted' \
    '27 sub-committed'

# ---- Lone segments

cp "$(segment native 1)" 'some copy'
cp pg_xact/0001 0001.bak
for lone in 'some copy' 0001.bak pg_xact/0001 "$(segment native 1)"; do
    run 1 slru-dump status "$lone" 1048575 1048576 1048577
    says "$lone knows its place" '1048575 truncated' '1048576 committed' '1048577 aborted'
    run 0 slru-dump verify "$lone"
done
cp pg_xact/0001 nameless
refused 'is not a segment' info nameless
refused 'not in this segment' page 0001.bak 3

# ---- Wrapping and 64 bits

make_log 'wrapped postgres 4294900000' 'fill 4294900000 4294967295' 'fill 4294967299 4295000000'
run 0 slru-dump list wrapped --from 4294967288 --to 12
says 'a wrapped log reads in order, without the reserved xids' '4294967288-4294967295 committed' \
    '3-10 committed' '11 aborted' '12 committed'
run 0 slru-dump status wrapped 4294967287 11 4294967307 9:11
says 'without an epoch, any will do' '4294967287 aborted' '11 aborted' '4294967307 aborted' \
    '38654705675 aborted'
run 1 slru-dump status wrapped --next-xid 5:30000 11 5:11 4:11 6:11 4294967287 30000
says 'with one, only that' '11 aborted' '21474836491 aborted' '17179869195 truncated' \
    '25769803787 unassigned' '4294967287 aborted' '30000 unassigned'
refused 'cannot run from' info pg_xact --oldest-xid 5000 --next-xid 4000

make_log 'high 9007199254740993' 'fill 9007199254740993 9007199254741100'
run 0 slru-dump status high 9007199254740997 --json
json '.xids' '[{"xid":"9007199254740997","status":"aborted"}]'
run 0 slru-dump verify high

# ---- Other kinds

for format in '' postgres; do
    make_log "pg_subtrans$format subtrans $format" 'parent 70001 70000' 'parent 70002 70000'
    run 0 slru-dump status "pg_subtrans$format" 70000 70001
    says 'parents' '70000 0' '70001 70000'
    run 0 slru-dump list "pg_subtrans$format" --state recorded --json
    json '.runs | map([.first, .last, .parent])' '[["70001","70002","70000"]]'
    run 0 slru-dump verify "pg_subtrans$format"
done
run 0 slru-dump diff pg_subtrans pg_subtranspostgres
cp -r pg_subtranspostgres renamed
run 0 slru-dump status renamed --kind subtrans 70002
says '--kind stands in for the name' '70002 70000'
mv renamed subtrans
run 0 slru-dump status subtrans 70002
says 'and so does the name of the kind' '70002 70000'
cp -r pg_xact membership
touch membership/offsets membership/pg_clog
run 0 slru-dump status membership 17
says 'a name that only begins like one tells nothing, nor does a stray file' '17 aborted'
make_log 'stale postgres' 'fill 3 10'
for log in native pg_xact; do
    cp -r stale "$log/pg_xact"
    run 0 slru-dump status "$log" 50007
    says "$log: a copy that has landed inside it is not the log" '50007 aborted'
done
refused 'not what --kind says' info native --kind subtrans

make_log 'plain pages' 'greet 2 512'
run 0 slru-dump list plain
says 'plain pages' '0-1 none' '2 recorded'
run 0 slru-dump page plain 2
shows '17936 68 65 6c 6c 6f 00' 'hello...'

# This time has the same bytes in either order.
mkdir pg_commit_ts
erase pg_commit_ts/28028 0 8192
erase pg_commit_ts/0000 0 8192
poke pg_commit_ts/28028 2550 '\x00\x01\x00\x00\x00\x00\x01\x00'
poke pg_commit_ts/0000 30 '\x00\x01\x00\x00\x00\x00\x01\x00'
run 0 slru-dump list pg_commit_ts --from 4294967294 --to 4
says 'a lap of commit times ends in a part of a page' '4294967294 none' \
    '4294967295 2008-12-01T19:29:36.710912Z' '3 2008-12-01T19:29:36.710912Z' '4 none'

# A server with pages of 32 KiB.
mkdir large
erase large/0010 0 884736
poke large/0010 $((851968 + 1793)) '\x02'
run 0 slru-dump status large 70523908 --page-size 32768 --explain
says 'another page size' '70523908 aborted file 0010, page 538, offset 853761, bits 0-1 = 10'
run 1 slru-dump status large 70523908
notes 'longer than 32 pages'
refused 'power of two' info large --page-size 5000

finish
