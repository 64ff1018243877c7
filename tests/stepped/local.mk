# Processes that are killed between any two instructions, on the library as it is shipped.
check_PROGRAMS += tests/stepped/stepped
TESTS += tests/stepped/stepped
tests_stepped_stepped_SOURCES = \
	tests/stepped/model.c tests/stepped/model.h \
	tests/stepped/scenarios.c tests/stepped/scenarios.h \
	tests/stepped/sweep.c \
	tests/stepped/tracee.c tests/stepped/tracee.h
tests_stepped_stepped_CPPFLAGS = $(TEST_CPPFLAGS)
tests_stepped_stepped_LDADD = $(TEST_LIBS) libslru.la $(DL_LIBS)

SOAK_TARGETS += soak-stepped
soak-stepped: tests/stepped/stepped$(EXEEXT)
	SLRU_EVERY_INSTRUCTION=1 CK_TIMEOUT_MULTIPLIER=30 tests/stepped/stepped$(EXEEXT)
