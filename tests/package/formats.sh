# shellcheck shell=bash
# Logs of every released format open in this build, as do the ones that it writes. In format 2, the
# crashed log has a torn page that only its journal can mend.
# shellcheck source=tests/support/tap.sh
. "${top_srcdir:?}/tests/support/tap.sh"

specimen=${top_builddir:?}/tests/package/specimen

for format in 1 2; do
    cp -R "$top_srcdir/tests/package/format-$format" "$scratch/$format"
    chmod -R u+w "$scratch/$format"
    check "logs in format $format read as they were written" "$specimen" read "$scratch/$format"
done

mkdir "$scratch/new"
check "this build writes the same logs" "$specimen" write "$scratch/new"
check "and reads them" "$specimen" read "$scratch/new"
finish
