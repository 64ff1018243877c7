#!/usr/bin/env bash
# slru-dump as a command: typed input, bad usage, hostile names, terminals and failing output.
# shellcheck source=tests/tools/dump.sh
. "${top_srcdir:?}/tests/tools/dump.sh"

make_log log 'fill 3 200000'

# ---- Xids as people type and save them

run 0 slru-dump status log 0017 0x1b 0X1B 0:37
says 'spellings' '17 aborted' '27 aborted' '27 aborted' '37 aborted'

while IFS= read -r list; do
    printf '%b' "$list" >list
    run 0 slru-dump status log - <list
    says "reads $list" '16 committed' '17 aborted'
done <<'END'
16\n17
\xef\xbb\xbf16\r\n\r\n17\r\n
16\r17\r
\xff\xfe1\x006\x00\r\x00\n\x001\x007\x00
\xfe\xff\x001\x006\x00\n\x001\x007
"xid"\n"16"\n'17',\n
sep=;\nStuck transactions\n\nxid;\n16;\n17;\n
# saved on Monday\n\t16.0 \n\xc2\xa017\n
db=# select xmin from t limit 2;\n xmin \n------\n   16\n   17\n(2 rows)\n\nTime: 0.5 ms\n
+------+\n| xid8 |\n+------+\n|   16 |\n|   17 |\n+------+\n
┌─────┐\n│ xid │\n├─────┤\n│  16 │\n│  17 │\n└─────┘\n
Zeitmessung ist an.\n id2020 \n--------\n 16\n 17\n(2 Zeilen)\n\nZeit: 0,512 ms\n
xmin\n16\n（1 行）\nxmax\n17\n(1개 행)\n時間: 1200.512 ミリ秒 (00:01.201)\n
-[ RECORD 1 ]\nxmin | 16\n-[ RECORD 2 ]\nxmin | 17\n
Timing is on.\n+----+\n| id |\n+----+\n| 16 |\n| 17 |\n+----+\n(2 rows)\n
Report\nmade on Monday\nxid\n16\n17\n
\xff\xfea\x00\n\x00\x00\x25\x00\x25\n\x001\x006\x00\n\x00\x02\x251\x007\x00
END

while read -r reason list; do
    printf '%b' "$list" >list
    refused "$reason" status log - <list
    notes 'line 3'
done <<'END'
ambiguous 16\n\n1,234
ambiguous 16\r\n\r\n1.000
ambiguous 16\r\r16 17
rounded xid\n16\n1.2E+09
negative 16\n17\n-5
64 16\n17\n18446744073709551616
64 16\n17\n0x10000000000000000
overflows 16\n17\n1:4294967296
not 16\n17\nxid
not 16\n17\n#N/A
not 16\n17\n1\x008
not \n\nFF\n16
not \n\nl234\n16
not \n\nxid
NaN \nxid\nNaN\n900
NaN \n\nNaN\n900
gone xid\n\ngone\n900
gone xid\n\ngone\n(1 row)
gone xid\n---\ngone\n---\n900
gone | xid |\n+-----+\n| gone |\n+-----+
(900) xid\n16\n(900)
second -[ RECORD 1 ]\nxmin | 16\nxmax | 17
END
head -c 5000 /dev/zero | tr '\0' 1 >list
refused 'line 1 is longer' status log - <list
refused 'cannot read standard input' status log - <.

# Long enough to be converted in blocks, one of which ends inside a character.
{
    printf '\xff\xfe'
    { yes '# 🙂🙂' | head -n 3000 && printf '16\n17\n'; } | iconv -f UTF-8 -t UTF-16LE
} >list
run 0 slru-dump status log - <list
says 'reads a long list in UTF-16' '16 committed' '17 aborted'
for broken in '\x00\xd81\x00' '\x00\xdc' '1'; do
    printf '\xff\xfe1\x006\x00\n\x001\x00%b' "$broken" >list
    refused "line 2: '1?" status log - <list
done

# ---- Usage

mkdir empty
refused 'no command'
refused "unknown command 'dump'" dump log
refused "unknown option '--jason'" info log --jason
refused 'usage: slru-dump status PATH XID...' status log
refused 'info does not take --from' info log --from 5
refused '--from needs a value' list log --from
refused '--from needs a value' list log --from=
refused '--json takes no value' list log --json=yes
refused "unknown option '-xy'" list log -xy
refused 'negative' status log -16
refused "'--json'" status -- log --json
refused 'given twice' list log --to 5 --to=6
refused '--from is after --to' list log --from 9 --to 5
refused "'done' is not one of" list log --state aborted,done
refused 'No such file' verify absent
refused 'holds no log' verify empty
refused 'neither a directory nor a regular file' verify /dev/null
refused 'inside the log' map log --svg log/control
run 0 slru-dump --version
shows 'slru-dump (libslru) '

# The help, the manual and the completion agree.
run 0 slru-dump --help
manual=$(sed 's/\\-/-/g' "$top_srcdir/tools/dump/slru-dump.1")
while read -r word; do
    check "the manual has $word" grep -Eq "^\.BI? $word( |\$)" <<<"$manual"
done < <(sed -n '/^Commands:/,/^Examples:/s/^  \([a-z-]*\) .*/\1/p' <<<"$stdout")

# shellcheck source=tools/dump/completion/slru-dump
. "$top_srcdir/tools/dump/completion/slru-dump"
completes() {
    COMP_WORDS=(slru-dump "${@:2}")
    COMP_CWORD=$(($# - 1))
    _slru_dump slru-dump "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    check "completes '${*:2}'" equal "${COMPREPLY[*]}" "$1"
}
completes 'list live' li
completes --svg map log --s
completes --state list log --s
completes subtrans info --kind s

# ---- Output that fails

for command in list 'list --json' info 'status 5' 'map --svg -'; do
    read -ra words <<<"$command"
    run 2 bash -c 'exec "$@" >/dev/full' - slru-dump "${words[0]}" log "${words[@]:1}"
    notes 'cannot write the output: No space left'
done
refused 'No space left' map log --svg /dev/full
run 0 bash -c "trap '' PIPE; slru-dump list log | head -n 1"
check 'a closed pipe is quiet' equal "$stdout$stderr" $'1-2\tin-progress'

# ---- Terminals

on_terminal() {
    TERM=xterm SHELL=/bin/sh script -qec "$1" /dev/null </dev/null
}
run 0 on_terminal 'slru-dump status log 16'
shows $'\e[32mcommitted'
run 0 on_terminal 'NO_COLOR=1 slru-dump status log 16'
says 'NO_COLOR' $'16 committed\r'

# A reader that keeps the listing waiting makes it long work.
run 0 on_terminal 'slru-dump list log | { read -r line; sleep 1; cat >/dev/null; }'
shows 'listing ' '% [#'
check 'the bar is erased' equal "${stdout: -4}" $'\r\e[K'

# ---- Names from outside

hostile=$'a\e[2J"<b>&\n\xff\xe2\x80\xae\\'
cp -r log "$hostile"
touch "$hostile/$hostile"
for command in info verify map 'verify --json' 'map --svg -' 'page 99' live; do
    read -ra words <<<"$command"
    slru-dump "${words[0]}" "$hostile" "${words[@]:1}" >output 2>&1
    check "$command prints only plain text" equal "$(tr -d '\n -~' <output)" ''
done
run 0 slru-dump verify "$hostile" --json
json '.ignored[0].file' 'a\x1B[2J"<b>&\x0A\xFF\xE2\x80\xAE'\\
run 0 slru-dump map "$hostile" --svg -
shows '&#34;&#60;b&#62;&#38;'
cp -r log $'caf\xc3\xa9\t'
run 0 slru-dump info $'caf\xc3\xa9\t' --json
json '.path | explode' '[99,97,102,233,9]'

# ---- Without permission to write, or to read

unprivileged=()
[ "$(id -u)" != 0 ] || unprivileged=(setpriv --reuid=65534 --regid=65534 --clear-groups)
cp "$top_builddir/slru-dump" .
chmod -R a=rX log slru-dump
for command in info verify map page 'status 5'; do
    read -ra words <<<"$command"
    run 0 "${unprivileged[@]}" ./slru-dump "${words[0]}" log "${words[@]:1}"
done
chmod 0 "$(segment log 0)"
run 2 "${unprivileged[@]}" ./slru-dump verify log
notes 'which is not damage'

finish
