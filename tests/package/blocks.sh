# shellcheck shell=bash
# No example in the manual or the manual pages is left without a test that runs it.
# shellcheck disable=SC2016
# shellcheck source=tests/package/common.sh
. "${top_srcdir:?}/tests/package/common.sh"
cd "$top_srcdir" || die "cannot enter $top_srcdir"

# A block is marked with the name by which a test or a step of CI takes it from its page. The
# runbook's test sees for itself that it has followed every block.
untested_blocks() {
    local page line name
    awk '/^ *```/ && (inside = !inside) && FILENAME != "docs/runbook.md" { print FILENAME, FNR, name }
        { name = /^<!-- example: / ? $3 : "" }' README.md docs/*.md |
        while read -r page line name; do
            [ -n "$name" ] && grep -rqE "($page|recipe) $name( |\)|$)" tests .ci || echo "$page:$line"
        done
}
check "every block in the manual is run" prints_nothing untested_blocks

# fragments.sh and tools/examples.sh run all that is under EXAMPLES.
check "the manual pages have no code elsewhere" prints_nothing \
    awk '/^\.SH/ { section = $2 }
        /^\.(EX|nf)/ && section != "SYNOPSIS" && section != "EXAMPLES" { print FILENAME ":" FNR }' \
    lib/man/*.in tools/*/*.1
finish
