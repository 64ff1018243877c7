bin_PROGRAMS += slru-bench
dist_man_MANS += tools/bench/slru-bench.1
dist_bashcompletion_DATA += tools/bench/completion/slru-bench

# What runs inside PostgreSQL as well, in the order in which it is joined into one text.
bench_worker_sources = \
	tools/bench/histogram.h \
	tools/bench/arena.h \
	tools/bench/worker.h \
	tools/bench/workload.h \
	tools/bench/histogram.c \
	tools/bench/worker.c

slru_bench_SOURCES = \
	$(bench_worker_sources) \
	tools/bench/compare.c \
	tools/bench/draw.c \
	tools/bench/draw.h \
	tools/bench/entrant.c \
	tools/bench/entrant.h \
	tools/bench/flat.c \
	tools/bench/growth.c \
	tools/bench/host.c \
	tools/bench/host.h \
	tools/bench/library.c \
	tools/bench/logs.c \
	tools/bench/logs.h \
	tools/bench/main.c \
	tools/bench/module_source.h \
	tools/bench/options.c \
	tools/bench/options.h \
	tools/bench/postgres.c \
	tools/bench/replacement.c \
	tools/bench/scenarios.h \
	tools/bench/table.c \
	tools/bench/table.h \
	tools/bench/variants.c \
	tools/bench/watch.c \
	tools/bench/watch.h \
	tools/bench/writer.c
nodist_slru_bench_SOURCES = tools/bench/module_source.c
slru_bench_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
slru_bench_LDADD = libslru.la $(JANSSON_LIBS) -lm

# The program carries the module's source, to compile it for whichever server it is given.
tools/bench/module_source.c: $(bench_worker_sources) tools/bench/module.c
	$(AM_V_GEN)$(MKDIR_P) tools/bench && { \
	  echo '#include "tools/bench/module_source.h"'; \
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

# make bench [PG_CONFIG=...] [BENCH_FLAGS=...] measures everything, and draws the charts.
PG_CONFIG = pg_config
BENCH_RESULTS = bench-results

bench: slru-bench$(EXEEXT)
	gnuplot --version
	./slru-bench --pg-config '$(PG_CONFIG)' --output '$(BENCH_RESULTS)' $(BENCH_FLAGS) all
	cd '$(BENCH_RESULTS)' && gnuplot '$(abs_srcdir)/tools/bench/charts.gnuplot'

# Puts the tables and charts of the latest `make bench` into the documentation.
bench-docs:
	$(AWK) -v results='$(BENCH_RESULTS)' -f $(srcdir)/tools/bench/refresh.awk \
	  $(srcdir)/docs/performance.md >'$(BENCH_RESULTS)/performance.new'
	cp '$(BENCH_RESULTS)'/*.svg $(srcdir)/docs/
	mv '$(BENCH_RESULTS)/performance.new' $(srcdir)/docs/performance.md

CLEANFILES += bench-results/*
