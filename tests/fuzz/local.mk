# The libFuzzer targets need clang (or FUZZ_CC) whatever CC is, so a script builds them.
EXTRA_DIST += tests/fuzz/run.sh tests/fuzz/words.dict tests/fuzz/fuzz.h tests/fuzz/cluster.c \
	tests/fuzz/control.c tests/fuzz/names.c tests/fuzz/sector.c tests/fuzz/xid.c \
	tests/fuzz/heap.c tests/fuzz/timeline.c tests/fuzz/twophase.c
EXTRA_DIST += tests/fuzz/archive.c tests/fuzz/limits.c tests/fuzz/list.c tests/fuzz/message.c tests/fuzz/wal.c

check-fuzz: config.h
	$(top_srcdir)/tests/fuzz/run.sh $(top_srcdir) 2

soak-fuzz: config.h
	$(top_srcdir)/tests/fuzz/run.sh $(top_srcdir) 120

SOAK_TARGETS += soak-fuzz
