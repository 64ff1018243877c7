pkginclude_HEADERS = include/slru/slru.h include/slru/clog.h include/slru/subtrans.h
pkgincludedir = $(includedir)/slru

include lib/sources.mk

# The library with its internal functions visible, for the tools and the tests.
noinst_LTLIBRARIES += libslru-internal.la
libslru_internal_la_SOURCES = $(slru_sources)
libslru_internal_la_CPPFLAGS = $(INTERNAL_CPPFLAGS) $(XXHASH_CFLAGS)
libslru_internal_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
libslru_internal_la_LIBADD = $(XXHASH_LIBS)

# The same with pause points, for tests that force races.
check_LTLIBRARIES += libslru-pausable.la
libslru_pausable_la_SOURCES = $(slru_sources)
libslru_pausable_la_CPPFLAGS = $(libslru_internal_la_CPPFLAGS) -DSLRU_PAUSE_POINTS
libslru_pausable_la_LIBADD = $(XXHASH_LIBS)

lib_LTLIBRARIES = libslru.la
libslru_la_SOURCES =
libslru_la_LIBADD = libslru-internal.la
