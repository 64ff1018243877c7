# Transactions and snapshots: the contract, and the checker.
txn_tests = tests/txn/txn tests/txn/checker
check_PROGRAMS += $(txn_tests)
TESTS += $(txn_tests)

tests_txn_txn_SOURCES = \
	tests/death/victim.c \
	tests/disk/fault.c \
	tests/disk/heap.c \
	tests/txn/ending.c \
	tests/txn/no_wal.c \
	tests/txn/races.c \
	tests/txn/recipes.c \
	tests/txn/snapshots.c \
	tests/txn/starting.c \
	tests/txn/tests.c \
	tests/txn/tests.h \
	tests/txn/watching.c
tests_txn_txn_CPPFLAGS = $(TEST_CPPFLAGS)
tests_txn_txn_LDADD = $(TEST_LIBS) libslru-pausable.la
tests_txn_txn_LDFLAGS = $(tests_disk_faults_LDFLAGS)

EXTRA_DIST += tests/model/txn.pml

tests_txn_checker_SOURCES = tests/death/victim.c tests/txn/bank.c tests/txn/bank.h \
	tests/txn/checker.c
tests_txn_checker_CPPFLAGS = $(TEST_CPPFLAGS)
tests_txn_checker_LDADD = tests/disk/libsimulator.la $(TEST_LIBS) libslru-pausable.la

SOAK_TARGETS += soak-txn
soak-txn: tests/txn/checker$(EXEEXT)
	SLRU_TEST_ROUNDS=200 tests/txn/checker$(EXEEXT)

# These need Rust, bindgen and Go, so they are not part of `make check`.
EXTRA_DIST += tests/txn/go/main.go tests/txn/languages.sh tests/txn/rust/main.rs

check-languages: libslru.la
	top_srcdir='$(abs_top_srcdir)' top_builddir='$(abs_top_builddir)' \
	  bash $(srcdir)/tests/txn/languages.sh

.PHONY: check-languages
