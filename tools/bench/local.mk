bin_PROGRAMS += slru-bench
dist_man_MANS += tools/bench/slru-bench.1
dist_bashcompletion_DATA += tools/bench/completion/slru-bench

# What runs inside PostgreSQL as well, in the order in which it is joined into one text.
bench_worker_sources = \
	tools/bench/histogram.h \
	tools/bench/arena.h \
	tools/bench/worker.h \
	tools/bench/worker.c

slru_bench_SOURCES = \
	$(bench_worker_sources) \
	tools/bench/bench.h \
	tools/bench/cliffs.c \
	tools/bench/compare.c \
	tools/bench/draw.c \
	tools/bench/draw.h \
	tools/bench/dump.c \
	tools/bench/entrant.c \
	tools/bench/entrant.h \
	tools/bench/find.c \
	tools/bench/flat.c \
	tools/bench/host.c \
	tools/bench/host.h \
	tools/bench/library.c \
	tools/bench/locks.c \
	tools/bench/logs.c \
	tools/bench/logs.h \
	tools/bench/main.c \
	tools/bench/postgres.c \
	tools/bench/restart.c \
	tools/bench/stalls.c \
	tools/bench/table.c \
	tools/bench/table.h \
	tools/bench/transactions.c \
	tools/bench/watch.c \
	tools/bench/watch.h
nodist_slru_bench_SOURCES = tools/bench/module_source.c
slru_bench_CPPFLAGS = $(CLI_CPPFLAGS)
slru_bench_LDADD = tools/cli/libcli.la libslru.la $(JANSSON_LIBS) -lm

# The program carries the module's source, to compile it for whichever server it is given.
tools/bench/module_source.c: $(bench_worker_sources) tools/bench/module.c
	$(AM_V_GEN)$(MKDIR_P) tools/bench && { \
	  echo '#include "tools/bench/entrant.h"'; \
	  echo 'const char module_source[] = {'; \
	  (cd $(srcdir) && $(SED) '/^#include "/d' $(bench_worker_sources) tools/bench/module.c) | \
	    od -An -v -tu1 | $(SED) 's/[0-9][0-9]*/&,/g'; \
	  echo '0};'; \
	} >$@.new && mv $@.new $@
slru_bench_CPPFLAGS += -I$(top_srcdir)
CLEANFILES += tools/bench/module_source.c

EXTRA_DIST += \
	tools/bench/charts.gnuplot \
	tools/bench/module.c \
	tools/bench/refresh.awk \
	tools/bench/smoke.sh

if ENABLE_TESTS
TESTS += tools/bench/smoke.sh
endif

# make bench [PG_CONFIG=...] [BENCH_FLAGS=...] measures what the manual shows.
BENCH_RESULTS = bench-results
BENCH_DOCS = $(srcdir)/docs

draw_charts = cd '$(BENCH_RESULTS)' && gnuplot '$(abs_srcdir)/tools/bench/charts.gnuplot'

# One after the other, also under make -j.
bench:
	$(MAKE) $(AM_MAKEFLAGS) bench-library
	$(MAKE) $(AM_MAKEFLAGS) bench-server
	$(draw_charts)

bench-library: slru-bench$(EXEEXT)
	gnuplot --version
	./slru-bench --pg-config "$${PG_CONFIG:-pg_config}" --output '$(BENCH_RESULTS)' \
	  $(BENCH_FLAGS) published
	$(draw_charts)

# Puts the tables and charts of the latest `make bench` into the documentation.
bench-docs:
	$(draw_charts)
	$(AWK) -v results='$(BENCH_RESULTS)' -f $(srcdir)/tools/bench/refresh.awk \
	  $(srcdir)/docs/performance.md >'$(BENCH_RESULTS)/performance.new'
	cp '$(BENCH_RESULTS)'/*.svg '$(BENCH_DOCS)'
	mv '$(BENCH_RESULTS)/performance.new' '$(BENCH_DOCS)/performance.md'

# Times slru-dump against cat on logs of 2 billion xids, which take 1 GB under $TMPDIR.
bench-dump: slru-bench$(EXEEXT) slru-dump$(EXEEXT) slru-repair$(EXEEXT)
	PATH='$(abs_builddir)':$$PATH ./slru-bench --rounds 9 $(BENCH_FLAGS) dump

CLEANFILES += bench-results/*

# Times durable commits with no WAL beside LMDB's and SQLite's, in the build directory.
EXTRA_PROGRAMS += tools/bench/durable
CLEANFILES += tools/bench/durable$(EXEEXT)
tools_bench_durable_LDADD = libslru.la -llmdb -lsqlite3

bench-durable: tools/bench/durable$(EXEEXT)
	scratch=$$(mktemp -d durable.XXXXXX) && trap 'rm -rf "$$scratch"' EXIT && \
	  tools/bench/durable$(EXEEXT) "$$scratch"
