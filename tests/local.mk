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
	tests/support/container.c tests/support/container.h \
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

functional_programs = tests/api/api tests/concurrent/concurrent tests/unit/unit \
	tests/writer/writer tests/system/namespaces tests/system/users
check_PROGRAMS += $(functional_programs) tests/postgres/filter
TESTS += $(functional_programs) tests/postgres/agreement.sh

tests_api_api_SOURCES = \
	tests/api/advice.c \
	tests/api/embedding.c \
	tests/api/misuse.c \
	tests/api/model.c \
	tests/api/opening.c \
	tests/api/pages.c \
	tests/api/postgres.c \
	tests/api/readers.c \
	tests/api/recovery.c \
	tests/api/refusals.c \
	tests/api/replacement.c \
	tests/api/sharing.c \
	tests/api/sizing.c \
	tests/api/statistics.c \
	tests/api/statuses.c \
	tests/api/subtrans.c \
	tests/api/summary.c \
	tests/api/tests.c \
	tests/api/tests.h \
	tests/api/trees.c \
	tests/api/truncation.c \
	tests/api/wal.c \
	tests/api/workload.c \
	tests/api/workload.h
tests_api_api_CPPFLAGS = $(TEST_CPPFLAGS)
tests_api_api_LDADD = $(TEST_LIBS) libslru.la -lm

tests_concurrent_concurrent_SOURCES = \
	tests/concurrent/crew.c \
	tests/concurrent/crew.h \
	tests/concurrent/races.c \
	tests/concurrent/stalls.c \
	tests/concurrent/stress.c \
	tests/concurrent/tests.c \
	tests/concurrent/tests.h
tests_concurrent_concurrent_CPPFLAGS = $(TEST_CPPFLAGS)
tests_concurrent_concurrent_LDADD = $(TEST_LIBS) libslru.la

tests_unit_unit_SOURCES = \
	tests/unit/directory.c \
	tests/unit/entries.c \
	tests/unit/errors.c \
	tests/unit/exhaustion.c \
	tests/unit/fast_paths.c \
	tests/unit/locks.c \
	tests/unit/names.c \
	tests/unit/native.c \
	tests/unit/tests.c \
	tests/unit/tests.h \
	tests/unit/wrappers.c \
	tests/unit/wrappers.h
tests_unit_unit_CPPFLAGS = $(TEST_CPPFLAGS)
tests_unit_unit_LDADD = $(TEST_LIBS) libslru-internal.la
tests_unit_unit_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc \
	-Wl,--wrap=aligned_alloc,--wrap=strdup,--wrap=pthread_mutex_unlock

tests_writer_writer_SOURCES = \
	tests/writer/running.c \
	tests/writer/steps.c \
	tests/writer/tests.c \
	tests/writer/tests.h \
	tests/writer/wait.c
tests_writer_writer_CPPFLAGS = $(TEST_CPPFLAGS)
tests_writer_writer_LDADD = $(TEST_LIBS) libslru-internal.la

tests_system_namespaces_CPPFLAGS = $(TEST_CPPFLAGS)
tests_system_namespaces_LDADD = $(TEST_LIBS) libslru.la
tests_system_users_CPPFLAGS = $(TEST_CPPFLAGS)
tests_system_users_LDADD = $(TEST_LIBS) libslru.la

tests_postgres_filter_LDADD = libslru.la
EXTRA_DIST += tests/postgres/agreement.sh tests/postgres/workload.sql

# These two build only what they run: for ThreadSanitizer, and for each back end of the wait set.
check-threads: tests/concurrent/concurrent$(EXEEXT) check-wait
	CK_EXCLUDE_TAGS=processes tests/concurrent/concurrent$(EXEEXT)

check-wait: tests/writer/writer$(EXEEXT)
	tests/writer/writer$(EXEEXT)

soak-functional: tests/api/api$(EXEEXT) tests/concurrent/concurrent$(EXEEXT)
	CK_RUN_CASE=the_log_agrees_with_an_array SLRU_TEST_ROUNDS=100 tests/api/api$(EXEEXT)
	for round in $$(seq 30); do tests/concurrent/concurrent$(EXEEXT) || exit; done

SOAK_TARGETS += soak-functional
