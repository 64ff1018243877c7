# Every test speaks TAP: the Check programs through support/main.c, the scripts through tap.sh.
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
SH_LOG_DRIVER = $(LOG_DRIVER)
SH_LOG_COMPILER = bash
AM_TESTS_ENVIRONMENT = export top_srcdir='$(abs_top_srcdir)' top_builddir='$(abs_top_builddir)';

# A test program sets its CPPFLAGS to the first, and its LDADD to the second and then whichever
# build of the library it tests.
TEST_CPPFLAGS = $(INTERNAL_CPPFLAGS) -I$(top_srcdir)/tests $(CHECK_CFLAGS)
TEST_LIBS = tests/libsupport.la

check_LTLIBRARIES += tests/libsupport.la
tests_libsupport_la_SOURCES = \
	tests/support/all.h \
	tests/support/child.c tests/support/child.h \
	tests/support/expect.c tests/support/expect.h \
	tests/support/files.c tests/support/files.h \
	tests/support/fixture.c tests/support/fixture.h \
	tests/support/history.c tests/support/history.h \
	tests/support/main.c tests/support/suite.h \
	tests/support/random.c tests/support/random.h \
	tests/support/scratch.c tests/support/scratch.h \
	tests/support/spy.c tests/support/spy.h
tests_libsupport_la_CPPFLAGS = $(TEST_CPPFLAGS)
tests_libsupport_la_LIBADD = $(CHECK_LIBS)
tests_libsupport_la_LIBTOOLFLAGS = --tag=disable-static

EXTRA_DIST += tests/support/postgres.sh tests/support/tap.sh
