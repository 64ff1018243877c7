# PostgreSQL on libslru. The adapter is compiled by the server's makefiles, not by these.
EXTRA_DIST += \
	tests/postgres/adapted.sh \
	tests/postgres/common.sh \
	tests/postgres/redo.sh \
	tests/postgres/suites.sh \
	tests/postgres/transfer.sql \
	tests/postgres/turns.sh \
	tools/postgres/adapter.h \
	tools/postgres/bench/server.sh \
	tools/postgres/build.sh \
	tools/postgres/commit_log.c \
	tools/postgres/files.c \
	tools/postgres/gaps.c \
	tools/postgres/logs.c \
	tools/postgres/parents.c \
	tools/postgres/server.mk \
	tools/postgres/statistics.c \
	tools/postgres/writer.c \
	tools/postgres/xids.c

EXTRA_PROGRAMS += tools/postgres/bench/scatter
tools_postgres_bench_scatter_LDADD = libslru.la
CLEANFILES += tools/postgres/bench/scatter$(EXEEXT)

# POSTGRES_SOURCE   the server's source tree; the default is Debian's source package
# POSTGRES_WORK     where the build is kept, by default in $TMPDIR; remove it if the source changes
# POSTGRES_SUITES   for check-postgres: some of regress, isolation, recovery and t/NAME.pl
# SERVER_PARTS      for bench-server, which needs perf: tpcb, scan or parents; see bench/server.sh
#
# These two are options for the server's configure, such as --enable-cassert.
POSTGRES_CHECK_OPTIONS = CFLAGS=-Og
POSTGRES_BENCH_OPTIONS = CFLAGS=-O2

build_postgres = bash $(srcdir)/tools/postgres/build.sh .
postgres_environment = export top_srcdir='$(abs_top_srcdir)' top_builddir='$(abs_top_builddir)'

postgres-servers: libslru.la
	$(build_postgres) $(POSTGRES_CHECK_OPTIONS)

check-postgres: libslru.la slru-dump$(EXEEXT)
	$(postgres_environment) && work=$$($(build_postgres) $(POSTGRES_CHECK_OPTIONS)) && \
	  bash $(srcdir)/tests/postgres/adapted.sh "$$work" && \
	  bash $(srcdir)/tests/postgres/redo.sh "$$work" && \
	  bash $(srcdir)/tests/postgres/turns.sh "$$work" && \
	  bash $(srcdir)/tests/postgres/suites.sh "$$work" $(POSTGRES_SUITES)

bench-server: libslru.la tools/postgres/bench/scatter$(EXEEXT)
	$(postgres_environment) && work=$$($(build_postgres) $(POSTGRES_BENCH_OPTIONS)) && \
	  bash $(srcdir)/tools/postgres/bench/server.sh "$$work" '$(BENCH_RESULTS)' $(SERVER_PARTS)
