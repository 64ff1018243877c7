# shellcheck shell=bash
# The public headers stand alone, and agree with the built libraries and the manual pages.
# shellcheck source=tests/package/common.sh
. "${top_srcdir:?}/tests/package/common.sh"

read -ra cxx <<<"${CXX:-c++}"
flags=("${strict[@]}" -I"$top_srcdir/include")
built=${top_builddir:?}/.libs

for header in "$top_srcdir"/include/slru/*.h; do
    header=slru/${header##*/}
    cat >"$scratch/alone.c" <<END
#include <$header>
#include <$header>
int main(void)
{
    slru_config config = SLRU_CONFIG_INIT;
    slru_io io = SLRU_IO_INIT;
    return (int)(config.size + io.size);
}
END
    check "$header stands alone in C99" \
        "${cc[@]}" "${flags[@]}" -std=c99 -c "$scratch/alone.c" -o "$scratch/alone.o"
    check "$header stands alone in C++11" \
        "${cxx[@]}" "${flags[@]}" -std=c++11 -fsyntax-only -x c++ "$scratch/alone.c"
done

foreign_includes() {
    awk '/^#include/ && !/<(slru\/[a-z]+|stdbool|stddef|stdint)\.h>/' "$top_srcdir"/include/slru/*.h
}
check "the headers include only stdbool.h, stddef.h and stdint.h" prints_nothing foreign_includes

# A function declared without C linkage cannot be declared again with it.
{
    echo '#include <slru/subtrans.h>'
    echo '#include <slru/txn.h>'
    public_functions | sed 's/.*/extern "C" decltype(&) &;/'
} >"$scratch/linkage.cc"
check "every function has C linkage in C++" \
    "${cxx[@]}" "${flags[@]}" -std=c++11 -fsyntax-only "$scratch/linkage.cc"

exported_functions() {
    nm --dynamic --defined-only "$built/libslru.so" |
        awk '$2 != "A" { sub(/@@SLRU_[0-9.]+$/, "", $3); print $3 }' | sort
}
intrusive_calls() {
    local prints='v?[fd]?printf|f?puts|putchar|perror|syslog|stdout|stderr'
    nm --dynamic --undefined-only "$built/libslru.so" |
        awk "\$2 ~ /^_*($prints|[eE]xit|signal|sigaction)(_chk)?(@|\$)/"
}
aborting_calls() {
    nm --dynamic --undefined-only "$built/libslru.so" | awk '$2 ~ /^(abort|__assert_fail)(@|$)/'
}
if [ -e "$built/libslru.so" ]; then
    check "libslru.so exports the public functions and nothing else" \
        diff <(public_functions) <(exported_functions)
    check "it calls nothing that prints, exits or handles a signal" prints_nothing intrusive_calls
    grep -q '^#define SLRU_ASSERTIONS' "$top_builddir/config.h" ||
        check "it has no assertion, and never aborts" prints_nothing aborting_calls
fi

# Names with two underscores are the compiler's.
unprefixed_symbols() {
    nm --extern-only --defined-only "$built/libslru.a" | awk 'NF == 3 && $3 !~ /^(slru_|__)/'
}
if [ -e "$built/libslru.a" ]; then
    check "every symbol in libslru.a begins with slru_" prints_nothing unprefixed_symbols
fi

# synopsis PAGE: its declarations as C, which compile only if they match the header's.
synopsis() {
    sed -n '/^\.SH SYNOPSIS/,/^\.fi/{/^\./!p}' "$1"
}
for template in "$top_srcdir"/lib/man/*.3.in; do
    page=$top_builddir/lib/man/$(basename "$template" .in)
    synopsis "$page" | tee -a "$scratch/synopses" >"$scratch/synopsis.c"
    check "the synopsis of ${page##*/} matches its header" \
        "${cc[@]}" "${flags[@]}" -c "$scratch/synopsis.c" -o "$scratch/synopsis.o"
done
check "every function is in one synopsis" diff <(public_functions) \
    <(sed -n 's/.*\b\(slru_[a-z_]*\)(.*/\1/p' "$scratch/synopses" | sort)

check "SLRU_VERSION is the package's version" grep -Fx \
    "#define SLRU_VERSION \"$(sed -n 's/^Version: //p' "$top_builddir/lib/slru.pc")\"" \
    "$top_srcdir/include/slru/slru.h"
finish
