# shellcheck shell=bash
# Logs written by version 1.0.0 open in this build, as do the ones that it writes.
# shellcheck source=tests/support/tap.sh
. "${top_srcdir:?}/tests/support/tap.sh"

specimen=${top_builddir:?}/tests/package/specimen

cp -R "$top_srcdir/tests/package/format-1" "$scratch/old"
chmod -R u+w "$scratch/old"
check "logs in format 1 read as they were written" "$specimen" read "$scratch/old"

mkdir "$scratch/new"
check "this build writes the same logs" "$specimen" write "$scratch/new"
check "and reads them" "$specimen" read "$scratch/new"
finish
