ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include config.h -I$(top_srcdir)/include
AM_CFLAGS = -std=c11 -pthread $(DEBUG_CFLAGS) $(WARNING_CFLAGS) $(WERROR_CFLAGS)

# For what may see the library's own headers.
INTERNAL_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/lib

# Each area's local.mk adds to these.
bin_PROGRAMS =
noinst_PROGRAMS =
noinst_LTLIBRARIES =
check_PROGRAMS =
check_LTLIBRARIES =
EXTRA_PROGRAMS =
EXTRA_LTLIBRARIES =
dist_man_MANS =
dist_bashcompletion_DATA =
TESTS =
EXTRA_DIST = LICENSE README.md bootstrap docs
CLEANFILES =
SOAK_TARGETS =

TEST_EXTENSIONS = .sh

include lib/local.mk
include lib/man/local.mk

if ENABLE_TOOLS
include tools/cli/local.mk
include tools/source/local.mk
include tools/cluster/local.mk
include tools/dump/local.mk
include tools/repair/local.mk
include tools/demo/local.mk
include tools/bench/local.mk
include tools/postgres/local.mk
endif

# These are read even without Check, since Automake leaves a disabled part's files out of the tarball.
include tests/local.mk
include tests/death/local.mk
include tests/lookup/local.mk
include tests/disk/local.mk
include tests/life/local.mk
include tests/stepped/local.mk
include tests/txn/local.mk
include tests/traced/local.mk
if ENABLE_TOOLS
include tests/tools/local.mk
endif
include tests/package/local.mk

# The variable keeps Automake from taking this for a replacement of its own rule.
if !ENABLE_TESTS
needs_check = check-am
$(needs_check): tests-are-not-configured
tests-are-not-configured:
	@echo 'the tests are not configured: install Check and run configure again' >&2; exit 1
endif

soak: $(SOAK_TARGETS)

# Automake allows no .PHONY in a conditional part.
.PHONY: check-go bench-server check-postgres postgres-servers
.PHONY: bench bench-docs bench-dump bench-library check-fuzz check-model check-threads check-wait demo soak \
	$(SOAK_TARGETS)

AM_DISTCHECK_CONFIGURE_FLAGS = --enable-tools --enable-tests

dist-hook:
	@test $(enable_tools) = yes || { echo 'make dist needs --enable-tools' >&2; exit 1; }
	$(SHELL) $(srcdir)/lib/amalgamate.sh $(distdir)/amalgamation
