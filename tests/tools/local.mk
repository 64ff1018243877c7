check_PROGRAMS += tests/tools/engine
tests_tools_engine_LDADD = libslru-internal.la

check_PROGRAMS += tests/tools/source
TESTS += tests/tools/source
tests_tools_source_CPPFLAGS = $(TEST_CPPFLAGS) -I$(top_srcdir)/tools
tests_tools_source_LDADD = $(TEST_LIBS) tools/common/libcommon.la

dump_tests = \
	tests/tools/dump-damage.sh \
	tests/tools/dump-live.sh \
	tests/tools/dump-manners.sh \
	tests/tools/dump-postgres.sh \
	tests/tools/dump-reading.sh
TESTS += $(dump_tests)
EXTRA_DIST += $(dump_tests) tests/tools/dump.sh

include tests/tools/repair.mk
