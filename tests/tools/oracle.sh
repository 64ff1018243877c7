#!/usr/bin/env bash
# The tools against a real server, in every topology: see oracle/oracle.py.
# SLRU_TEST_SEED repeats a run; SLRU_ORACLE_WORLDS and SLRU_ORACLE_ROUNDS (in each) lengthen it.

# shellcheck source=tests/support/tap.sh
. "${top_srcdir:?}/tests/support/tap.sh"

seed=${SLRU_TEST_SEED:-$RANDOM}
echo "# SLRU_TEST_SEED=$seed"

python3 -B "$top_srcdir/tests/tools/oracle/oracle.py" "${top_builddir:?}" \
    "${SLRU_POSTGRES_BIN:-/usr/lib/postgresql/15/bin}" "$scratch/worlds" --seed "$seed" \
    --worlds "${SLRU_ORACLE_WORLDS:-5}" --rounds "${SLRU_ORACLE_ROUNDS:-10}" 2>&1 | note
check 'no round is wrong, or refused without cause' equal "${PIPESTATUS[0]}" 0
finish
