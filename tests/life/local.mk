# The life cycle of handles, clients and regions.
life_tests = tests/life/life tests/life/crowds tests/life/containers tests/life/sequences tests/life/everything
check_PROGRAMS += $(life_tests)
TESTS += $(life_tests)

tests_life_life_SOURCES = \
	tests/life/closing.c \
	tests/life/flags.c \
	tests/life/stale.c \
	tests/life/tests.c \
	tests/life/tests.h
tests_life_life_CPPFLAGS = $(TEST_CPPFLAGS)
tests_life_life_LDADD = $(TEST_LIBS) libslru.la
tests_life_containers_CPPFLAGS = $(TEST_CPPFLAGS)
tests_life_containers_LDADD = $(TEST_LIBS) libslru-internal.la
tests_life_crowds_CPPFLAGS = $(TEST_CPPFLAGS)
tests_life_crowds_LDADD = $(TEST_LIBS) libslru-internal.la
tests_life_crowds_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=slru_presence_handle_lives
tests_life_sequences_CPPFLAGS = $(TEST_CPPFLAGS)
tests_life_sequences_LDADD = $(TEST_LIBS) libslru.la
tests_life_everything_CPPFLAGS = $(TEST_CPPFLAGS)
tests_life_everything_LDADD = $(TEST_LIBS) libslru.la

SOAK_TARGETS += soak-life
soak-life: tests/life/sequences$(EXEEXT) tests/life/everything$(EXEEXT)
	SLRU_TEST_ROUNDS=50 tests/life/sequences$(EXEEXT)
	SLRU_TEST_ROUNDS=50 tests/life/everything$(EXEEXT)

# The model is searched by check-model. The Go engine needs Go, so it is not part of `make check`.
EXTRA_DIST += tests/model/life.pml \
	tests/life/go/engine.go \
	tests/life/go/go.mod \
	tests/life/go/main.go \
	tests/life/go/run.sh \
	tests/life/go/wal.go

check-go: libslru.la
	$(srcdir)/tests/life/go/run.sh . 20

SOAK_TARGETS += soak-go
soak-go: libslru.la
	$(srcdir)/tests/life/go/run.sh . 100
