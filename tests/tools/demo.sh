#!/usr/bin/env bash
# A short run of the demo, whose own checks are then confirmed from outside with slru-dump.
# shellcheck source=tests/support/tap.sh
. "${top_srcdir:?}/tests/support/tap.sh"

demo=${top_builddir:?}/slru-demo
dump=$top_builddir/slru-dump

# Enough xids that new pages alone turn the cache over before the crash, whatever the lookups do.
run 0 "$demo" "$scratch/bank" 1000000
check "says nothing on standard error" equal "$stderr" ""
check "settles three commits in doubt" equal "$(grep -c ' in doubt: ' <<<"$stdout")" 3
check "turns the commit log's cache over" grep -Eq 'turned over +[1-9]' <<<"$stdout"
check "keeps a synchronous commit" contains "$stdout" "is still committed"
check "recovers the money" contains "$stdout" "still add up to 20000000"
check "reaches its end" contains "$stdout" "every check passed"

run 0 "$dump" verify "$scratch/bank/xact"
run 1 "$dump" status "$scratch/bank/xact" 2
check "has truncated its first xid" equal "$stdout" $'2\ttruncated'

before=$(cksum "$scratch/bank/table")
run 1 "$demo" "$scratch/bank"
check "leaves an existing directory alone" equal "$(cksum "$scratch/bank/table")" "$before"
run 2 "$demo" "$scratch/other" 12
run 2 "$demo"

finish
