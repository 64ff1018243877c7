# shellcheck shell=bash disable=SC2034
# What the tests of the package share. They get CC, CFLAGS and LDFLAGS from make.
# shellcheck source=tests/support/tap.sh
. "${top_srcdir:?}/tests/support/tap.sh"

read -ra cc <<<"${CC:-cc} ${CFLAGS-} ${LDFLAGS-}"
strict=(-Wall -Wextra -Wpedantic -Werror)

# extract_example PAGE NAME: prints that block of a page of the manual.
extract_example() {
    "$top_srcdir/tests/package/example.sh" "$top_srcdir/$1" "$2"
}

# run_example NAME: runs $scratch/NAME in a working directory of its own.
run_example() {
    mkdir -p "$scratch/$1.run" && (cd "$scratch/$1.run" && "../$1")
}

# public_functions: prints the names that the public headers declare, in order.
public_functions() {
    sed -n 's/^SLRU_API [^(]*\b\(slru_[a-z_]*\)(.*/\1/p' "$top_srcdir"/include/slru/*.h | sort
}

# prints_nothing COMMAND...: for commands that list what is wrong.
prints_nothing() {
    local output
    output=$("$@") && equal "$output" ''
}
