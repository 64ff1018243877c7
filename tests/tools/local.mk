check_PROGRAMS += tests/tools/engine
tests_tools_engine_LDADD = libslru-internal.la

dump_tests = \
	tests/tools/dump-damage.sh \
	tests/tools/dump-live.sh \
	tests/tools/dump-manners.sh \
	tests/tools/dump-postgres.sh \
	tests/tools/dump-reading.sh
TESTS += $(dump_tests)
EXTRA_DIST += $(dump_tests) tests/tools/dump.sh

include tests/tools/repair.mk
