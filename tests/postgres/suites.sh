#!/usr/bin/env bash
# PostgreSQL's own suites, on the server that tools/postgres/build.sh has linked with libslru.
#
#     suites.sh WORK [regress | isolation | recovery | t/NAME.pl]...
#
# Every server listens on a private Unix socket only. A failed suite's logs are kept in WORK/failed.

export TMPDIR=${TMPDIR:-/tmp} # the recovery suite needs more room than /dev/shm may have
# shellcheck source=tests/support/tap.sh
. "${top_srcdir:?}/tests/support/tap.sh"
# shellcheck source=tests/support/postgres.sh
. "$top_srcdir/tests/support/postgres.sh"

work=${1:?usage: suites.sh WORK [SUITE...]}
shift
[ $# != 0 ] || set -- regress isolation recovery
sources=$work/source/src/test
programs=$work/build/src/test
postgres_home=$scratch/postgres
mkdir -m 700 "$postgres_home" "$postgres_home"/{regress,isolation,recovery}
postgres_adopt

# unprivileged DIRECTORY [NAME=VALUE]... COMMAND...: with none of the caller's PG variables.
unprivileged() {
    (cd "$1" && exec "${postgres_user[@]}" env -i PATH="$work/adapted/bin:/usr/bin:/bin" LC_ALL=C \
        HOME="$postgres_home" TMPDIR="$postgres_home" "${@:2}") </dev/null
}

# run_schedule SUITE DRIVER SCHEDULE
run_schedule() {
    local output=$postgres_home/$1
    unprivileged "$output" "$programs/$1/$2" --temp-instance="$output/instance" \
        --bindir="$work/adapted/bin" --inputdir="$sources/$1" --outputdir="$output" \
        --dlpath="$programs/regress" --schedule="$sources/$1/$3"
}

# A server that is stopped as if by a crash leaves its shared regions for its next start, and only its
# directories lead to them. So each test keeps its clusters, and this removes them with the regions.
write_test_runner() {
    declare -f remove_tree
    cat <<'END'
PG_TEST_NOCLEAN=1 perl "$1"
status=$?
shopt -s nullglob
for cluster in "$TESTDATADIR/t_$(basename "$1" .pl)"_*; do
    remove_tree "$cluster"
done
exit $status
END
}

# run_recovery TEST...: the tests wait more than they compute, so twice as many run as there are cores.
run_recovery() {
    local output=$postgres_home/recovery
    write_test_runner >"$scratch/runner"
    chmod a+r "$scratch/runner"
    unprivileged "$sources/recovery" TESTDIR="$output" TESTDATADIR="$output/tmp_check" \
        TESTLOGDIR="$output/tmp_check/log" top_builddir="$work/build" enable_injection_points=no \
        share_contrib_dir="$work/adapted/share/postgresql/extension" \
        PG_REGRESS="$programs/regress/pg_regress" REGRESS_SHLIB="$programs/regress/regress.so" \
        PG_TEST_PORT_DIR="$output/ports" PERL5LIB="$sources/perl:$sources/recovery" \
        prove --jobs "${POSTGRES_JOBS:-$((2 * $(nproc)))}" --ext .pl \
        --exec "bash $scratch/runner" "$@"
}

# suite NAME COMMAND...: one result, followed by the suite's own count or by what went wrong.
suite() {
    local name=$1 status=0 started=$SECONDS
    "${@:2}" >"$scratch/output" 2>&1 || status=$?
    # prove succeeds when it finds no test.
    grep -qE 'All [1-9][0-9]* tests passed|^Result: PASS' "$scratch/output" || status=1
    check "the $name suite passes" equal "$status" 0
    if [ "$status" = 0 ]; then
        grep -E 'tests passed|^Files=|skipped:' "$scratch/output" | note
    else
        grep -vE '^ok |\.\. ok' "$scratch/output" | tail -n 60 | note
        rm -rf "${work:?}/failed/$name"
        mkdir -p "$work/failed/$name"
        find "$postgres_home/$name" \( -name '*.diffs' -o -name '*.log' -o -name 'regress_log_*' \) \
            -exec cp -t "$work/failed/$name" {} +
        echo "the logs are in $work/failed/$name" | note
    fi
    echo "$((SECONDS - started)) s" | note
}

unprivileged / postgres --version >"$scratch/output" ||
    die "the unprivileged user cannot run $work/adapted/bin/postgres"
unprivileged / mkdir "$postgres_home/recovery/tmp_check"
recovery_tests=()
for name; do
    case $name in
    regress) suite regress run_schedule regress pg_regress parallel_schedule ;;
    isolation) suite isolation run_schedule isolation pg_isolation_regress isolation_schedule ;;
    recovery) recovery_tests+=(t) ;;
    t/*.pl) recovery_tests+=("$name") ;;
    *) die "there is no suite '$name'" ;;
    esac
done
[ "${#recovery_tests[@]}" = 0 ] || suite recovery run_recovery "${recovery_tests[@]}"
finish
