# The summary, the calls for many xids, and what lookups cost in reads and locks.
check_PROGRAMS += tests/lookup/lookup
TESTS += tests/lookup/lookup
tests_lookup_lookup_SOURCES = \
	tests/lookup/calls.c \
	tests/lookup/cliffs.c \
	tests/lookup/digests.c \
	tests/lookup/exact.c \
	tests/lookup/handover.c \
	tests/lookup/summary.c \
	tests/lookup/tests.c \
	tests/lookup/tests.h \
	tests/unit/wrappers.c
tests_lookup_lookup_CPPFLAGS = $(TEST_CPPFLAGS)
tests_lookup_lookup_LDADD = $(TEST_LIBS) libslru-internal.la
tests_lookup_lookup_LDFLAGS = $(tests_unit_unit_LDFLAGS)

check_PROGRAMS += tests/lookup/vectors
TESTS += tests/lookup/vectors
tests_lookup_vectors_CPPFLAGS = $(TEST_CPPFLAGS)
tests_lookup_vectors_LDADD = $(tests_lookup_lookup_LDADD)
# The summary's races need the build with pause points.
check_PROGRAMS += tests/death/digests
TESTS += tests/death/digests
tests_death_digests_CPPFLAGS = $(TEST_CPPFLAGS)
tests_death_digests_LDADD = $(death_libs)

EXTRA_DIST += tests/model/summary.pml
