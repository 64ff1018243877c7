AC_PREREQ([2.69])
AC_INIT([libslru], [1.2.0])
AC_CONFIG_SRCDIR([include/slru/slru.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AC_PROG_AWK
AC_PROG_LN_S
AC_PROG_SED
: "${AR_FLAGS=cr}"
AM_PROG_AR
LT_INIT
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

dnl SLRU_KEEP_FLAGS(VARIABLE, FLAGS): appends to VARIABLE those FLAGS that compile and link quietly.
AC_DEFUN([SLRU_KEEP_FLAGS], [
  slru_saved_CFLAGS=$CFLAGS
  for slru_flag in $2; do
    AC_MSG_CHECKING([whether $CC accepts $slru_flag])
    CFLAGS="$slru_saved_CFLAGS -Werror $slru_flag"
    AC_LINK_IFELSE([AC_LANG_SOURCE([[int main(void) { return 0; }]])],
      [AC_MSG_RESULT([yes]); $1="$$1 $slru_flag"], [AC_MSG_RESULT([no])])
  done
  CFLAGS=$slru_saved_CFLAGS
  AC_SUBST([$1])])

dnl SLRU_FEATURE(NAME, HELP, PROBE, NEED): --enable-NAME, on by default if PROBE sets found=yes.
AC_DEFUN([SLRU_FEATURE], [
  AC_ARG_ENABLE([$1], [AS_HELP_STRING([--disable-$1], [$2 (default: on if $4 is found)])])
  found=no
  AS_IF([test "x$AS_TR_SH([enable_$1])" != xno], [$3])
  AS_IF([test "x$AS_TR_SH([enable_$1])" = xyes && test $found = no],
    [AC_MSG_ERROR([--enable-$1 needs $4])])
  AC_SUBST(AS_TR_SH([enable_$1]), [$found])])

# ---- Compiler ----

SLRU_KEEP_FLAGS([WARNING_CFLAGS], [-Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes \
  -Wmissing-prototypes -Wold-style-definition -Wformat=2 -Wundef -Wvla -Wpointer-arith \
  -Wimplicit-fallthrough])

# Valgrind 3.19, which is how one counts instructions, cannot read clang's DWARF 5.
SLRU_KEEP_FLAGS([DEBUG_CFLAGS], [-fdebug-default-version=4])

AC_ARG_ENABLE([werror],
  [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [AC_SUBST([WERROR_CFLAGS], [-Werror])])

AC_ARG_ENABLE([assertions],
  [AS_HELP_STRING([--enable-assertions], [abort on a broken invariant; for testing only])])
AS_IF([test "x$enable_assertions" = xyes],
  [AC_DEFINE([SLRU_ASSERTIONS], [1], [Define to check lock contracts and invariants.])])

# A lookup takes a few nanoseconds, so calls inside the library must not go through the PLT.
SLRU_KEEP_FLAGS([LIBRARY_CFLAGS], [-fvisibility=hidden -fno-semantic-interposition -fno-plt])
SLRU_KEEP_FLAGS([LIBRARY_LDFLAGS], [-Wl,-Bsymbolic-functions])

AC_CACHE_CHECK([whether the linker takes a version script], [slru_cv_version_script], [
  echo 'PROBE { local: *; };' >conftest.map
  slru_saved_LDFLAGS=$LDFLAGS
  LDFLAGS="$LDFLAGS -Wl,--version-script=conftest.map"
  AC_LINK_IFELSE([AC_LANG_PROGRAM()], [slru_cv_version_script=yes], [slru_cv_version_script=no])
  LDFLAGS=$slru_saved_LDFLAGS
  rm -f conftest.map])
AM_CONDITIONAL([HAVE_VERSION_SCRIPT], [test $slru_cv_version_script = yes])

# Atomics that libatomic emulates with a lock link well enough, but its lock is private to a process.
AC_CACHE_CHECK([for lock-free 64-bit atomics], [slru_cv_atomics], [
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[
      #include <stdatomic.h>
      #include <stdint.h>
      _Static_assert(__atomic_always_lock_free(sizeof(uint64_t), 0), "emulated");
      _Atomic uint64_t word;]], [[return (int)atomic_fetch_add(&word, 1);]])],
    [slru_cv_atomics=yes], [slru_cv_atomics=no])])
AS_IF([test $slru_cv_atomics = no],
  [AC_MSG_ERROR([sharing memory between processes needs lock-free 64-bit C11 atomics])])

# ---- System ----

# For the tests: glibc before 2.34 keeps dlopen in a library of its own.
AC_CHECK_LIB([dl], [dlopen], [AC_SUBST([DL_LIBS], [-ldl])])
AC_SEARCH_LIBS([shm_open], [rt], [], [AC_MSG_ERROR([POSIX shared memory is required])])
AC_SEARCH_LIBS([pthread_mutex_consistent], [pthread], [],
  [AC_MSG_ERROR([robust mutexes are required])])
AC_CHECK_FUNCS([pthread_mutex_clocklock])

AC_ARG_WITH([wait],
  [AS_HELP_STRING([--with-wait=epoll|kqueue|poll],
    [the writer's wait set (default: the first of these that is found)])],
  [], [with_wait=auto])
AS_CASE([$with_wait], [auto], [candidates="epoll kqueue poll"],
  [epoll|kqueue|poll], [candidates=$with_wait],
  [AC_MSG_ERROR([--with-wait takes epoll, kqueue or poll, not '$with_wait'])])
wait_set=
for candidate in $candidates; do
  AS_CASE([$candidate],
    [epoll], [AC_CHECK_FUNC([epoll_create1], [wait_set=epoll])],
    [kqueue], [AC_CHECK_FUNC([kqueue], [wait_set=kqueue],
      [PKG_CHECK_MODULES([KQUEUE], [libkqueue],
        [wait_set=kqueue; WAIT_REQUIRES=libkqueue], [:])])],
    [poll], [AC_CHECK_FUNC([poll], [wait_set=poll])])
  test -n "$wait_set" && break
done
AS_IF([test -z "$wait_set"], [AC_MSG_ERROR([no wait set was found among: $candidates])])
AC_SUBST([WAIT_REQUIRES])
AM_CONDITIONAL([WAIT_EPOLL], [test $wait_set = epoll])
AM_CONDITIONAL([WAIT_KQUEUE], [test $wait_set = kqueue])
AM_CONDITIONAL([WAIT_POLL], [test $wait_set = poll])

# ---- Dependencies ----

PKG_CHECK_MODULES([XXHASH], [libxxhash >= 0.8.0])

SLRU_FEATURE([xxh-dispatch], [choose XXH3's vector code at run time in the shared library], [
  AC_MSG_CHECKING([for xxHash's run-time dispatch])
  slru_saved_CFLAGS=$CFLAGS slru_saved_LIBS=$LIBS
  CFLAGS="$CFLAGS $XXHASH_CFLAGS" LIBS="$XXHASH_LIBS $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <xxh_x86dispatch.h>]],
    [[return (int)XXH3_64bits_withSeed_dispatch("", 0, 0);]])], [found=yes])
  CFLAGS=$slru_saved_CFLAGS LIBS=$slru_saved_LIBS
  AC_MSG_RESULT([$found])], [xxHash's x86 dispatcher])
AS_IF([test $enable_xxh_dispatch = yes],
  [AC_DEFINE([HAVE_XXH_DISPATCH], [1], [Define if the shared libxxhash dispatches at run time.])])

SLRU_FEATURE([tools], [slru-dump, slru-repair, slru-bench and the demo],
  [PKG_CHECK_MODULES([JANSSON], [jansson >= 2.13],
    [PKG_CHECK_MODULES([ARCHIVE], [libarchive >= 3.3.3 nettle zlib], [found=yes], [:])], [:])],
  [Jansson 2.13 with libarchive, Nettle and zlib])
AM_CONDITIONAL([ENABLE_TOOLS], [test $enable_tools = yes])

SLRU_FEATURE([tests], [the test suites],
  [PKG_CHECK_MODULES([CHECK], [check], [found=yes], [:])], [Check])
AM_CONDITIONAL([ENABLE_TESTS], [test $enable_tests = yes])

AC_ARG_WITH([bashcompletiondir],
  [AS_HELP_STRING([--with-bashcompletiondir=DIR],
    [where completions go (default: DATADIR/bash-completion/completions)])],
  [], [with_bashcompletiondir='${datadir}/bash-completion/completions'])
AC_SUBST([bashcompletiondir], [$with_bashcompletiondir])

AC_CONFIG_FILES([Makefile lib/slru.pc lib/slruConfig.cmake lib/slruConfigVersion.cmake])
AC_OUTPUT

AC_MSG_NOTICE([$PACKAGE_STRING
  prefix:        $prefix
  wait set:      $wait_set
  XXH3 dispatch: $enable_xxh_dispatch
  tools:         $enable_tools
  tests:         $enable_tests])
