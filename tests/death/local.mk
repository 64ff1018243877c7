# Killed and stopped processes, on the build of the library that has pause points.
check_LTLIBRARIES += tests/death/libdeath.la
tests_death_libdeath_la_SOURCES = \
	tests/death/marked.c tests/death/marked.h \
	tests/death/scenario.c tests/death/scenario.h \
	tests/death/stage.c tests/death/stage.h \
	tests/death/subject.c tests/death/subject.h \
	tests/death/victim.c tests/death/victim.h
tests_death_libdeath_la_CPPFLAGS = $(TEST_CPPFLAGS)
tests_death_libdeath_la_LIBTOOLFLAGS = --tag=disable-static

death_libs = tests/death/libdeath.la $(TEST_LIBS) libslru-pausable.la
death_tests = \
	tests/death/doubts \
	tests/death/erasure \
	tests/death/file_races \
	tests/death/groups \
	tests/death/journal \
	tests/death/points \
	tests/death/races \
	tests/death/reaping \
	tests/death/reservations \
	tests/death/rivals \
	tests/death/storm \
	tests/death/swaps \
	tests/death/sweep \
	tests/death/syncs \
	tests/death/waits
check_PROGRAMS += $(death_tests)
TESTS += $(death_tests)

tests_death_syncs_CPPFLAGS = $(TEST_CPPFLAGS)
tests_death_syncs_LDADD = $(death_libs)

tests_death_journal_CPPFLAGS = $(TEST_CPPFLAGS)
tests_death_journal_LDADD = $(death_libs)

tests_death_doubts_CPPFLAGS = $(TEST_CPPFLAGS)
tests_death_doubts_LDADD = $(death_libs)
tests_death_erasure_CPPFLAGS = $(TEST_CPPFLAGS)
tests_death_erasure_LDADD = $(death_libs)
tests_death_file_races_CPPFLAGS = $(TEST_CPPFLAGS)
tests_death_file_races_LDADD = $(death_libs)
tests_death_groups_CPPFLAGS = $(TEST_CPPFLAGS)
tests_death_groups_LDADD = $(death_libs)
tests_death_points_CPPFLAGS = $(TEST_CPPFLAGS)
tests_death_points_LDADD = $(death_libs)
tests_death_races_CPPFLAGS = $(TEST_CPPFLAGS)
tests_death_races_LDADD = $(death_libs)
tests_death_reaping_CPPFLAGS = $(TEST_CPPFLAGS)
tests_death_reaping_LDADD = $(death_libs)
tests_death_reservations_CPPFLAGS = $(TEST_CPPFLAGS)
tests_death_reservations_LDADD = $(death_libs)
tests_death_rivals_CPPFLAGS = $(TEST_CPPFLAGS)
tests_death_rivals_LDADD = $(death_libs)
tests_death_storm_CPPFLAGS = $(TEST_CPPFLAGS)
tests_death_storm_LDADD = $(death_libs)
tests_death_swaps_CPPFLAGS = $(TEST_CPPFLAGS)
tests_death_swaps_LDADD = $(death_libs)
tests_death_sweep_CPPFLAGS = $(TEST_CPPFLAGS)
tests_death_sweep_LDADD = $(death_libs)
tests_death_waits_CPPFLAGS = $(TEST_CPPFLAGS)
tests_death_waits_LDADD = $(death_libs)
EXTRA_tests_death_points_DEPENDENCIES = libslru.la

SOAK_TARGETS += soak-storm
soak-storm: tests/death/storm$(EXEEXT)
	SLRU_STORM_FACTOR=50 tests/death/storm$(EXEEXT)

EXTRA_DIST += tests/model/cache.pml tests/model/check.sh tests/model/doubt.pml \
	tests/model/reserve.pml
check-model:
	CC='$(CC)' $(srcdir)/tests/model/check.sh
