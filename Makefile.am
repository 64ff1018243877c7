ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include config.h -I$(top_srcdir)/include
AM_CFLAGS = -std=c11 -pthread -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes \
	-Wmissing-prototypes

# For what may see the library's own headers.
INTERNAL_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/lib

bin_PROGRAMS =
noinst_PROGRAMS =
noinst_LTLIBRARIES =
check_PROGRAMS =
check_LTLIBRARIES =
dist_man_MANS =
TESTS =
EXTRA_DIST =
CLEANFILES =
SOAK_TARGETS =

include lib/local.mk
include tools/common/local.mk
include tools/dump/local.mk
include tools/repair/local.mk
include tools/demo/local.mk
include tools/bench/local.mk
include tests/local.mk
include tests/death/local.mk
include tests/disk/local.mk
include tests/tools/local.mk

soak: $(SOAK_TARGETS)
.PHONY: soak $(SOAK_TARGETS)
