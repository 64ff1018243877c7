# shellcheck shell=bash
# Follows the README with the installed library and tools. Then its program, as built by its own
# command, gets a kill -9 from outside as soon as it has said "committed".
# shellcheck source=tests/package/common.sh
. "${top_srcdir:?}/tests/package/common.sh"

cd "$scratch" || die "cannot enter $scratch"
extract_example README.md program >example.c
run 0 sh -e <(extract_example README.md first-run)
check "the program commits" contains "$stdout" "xid 1 committed; xid 1 is seen"
check "slru-dump agrees" contains "${stdout#*seen}" committed

# The program would end at once, so this holds it in its next call, with the log still open.
cc -shared -fPIC -o hold.so -x c - <<'END' || die "cannot build hold.so"
#include <stdio.h>
#include <unistd.h>
void slru_snapshot_release(void *snapshot) { (void)snapshot; fflush(stdout); pause(); }
END
remove_tree data
mkfifo output
LD_PRELOAD=$PWD/hold.so ./example >output &
read -r -t 60 line <output
kill -9 $!
wait $! 2>/dev/null
check "a kill ends the program" equal $? 137
check "which had said that it committed" equal "$line" "xid 1 committed; xid 1 is seen"
run 0 ./example
check "the next run sees that commit" contains "$stdout" "; xid 1 is seen"
check "and has a new xid" test "$(cut -d ' ' -f 2 <<<"$stdout")" -gt 1
run 0 slru-dump verify data/xact
finish
