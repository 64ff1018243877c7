pkgincludedir = $(includedir)/slru
pkginclude_HEADERS = include/slru/slru.h include/slru/clog.h include/slru/subtrans.h \
	include/slru/txn.h
pkgconfig_DATA = lib/slru.pc
cmakedir = $(libdir)/cmake/slru
cmake_DATA = lib/slruConfig.cmake lib/slruConfigVersion.cmake

include lib/sources.mk

if WAIT_EPOLL
wait_source = lib/os/wait_epoll.c
endif
if WAIT_KQUEUE
wait_source = lib/os/wait_kqueue.c
endif
if WAIT_POLL
wait_source = lib/os/wait_poll.c
endif

lib_LTLIBRARIES = libslru.la
libslru_la_SOURCES = $(slru_sources) $(wait_source)
libslru_la_CPPFLAGS = $(INTERNAL_CPPFLAGS) $(XXHASH_CFLAGS) $(KQUEUE_CFLAGS)
libslru_la_CFLAGS = $(AM_CFLAGS) $(LIBRARY_CFLAGS)
libslru_la_LIBADD = $(XXHASH_LIBS) $(KQUEUE_LIBS)
# current:revision:age changes only at a release. For a change of code alone, add one to the
# revision. For an addition, add one to current and age, and zero the revision.
libslru_la_LDFLAGS = -version-info 3:0:2 $(LIBRARY_LDFLAGS)
if HAVE_VERSION_SCRIPT
libslru_la_LDFLAGS += -Wl,--version-script=$(srcdir)/lib/libslru.map
endif
EXTRA_libslru_la_DEPENDENCIES = lib/libslru.map
EXTRA_DIST += lib/libslru.map

# The same objects with their internal functions in reach, for the tools and the tests. libslru.la
# is not made from this one, because libslru.a would then get the objects meant for libslru.so.
noinst_LTLIBRARIES += libslru-internal.la
libslru_internal_la_SOURCES =
libslru_internal_la_DEPENDENCIES = $(libslru_la_OBJECTS)
libslru_internal_la_LIBADD = $(libslru_la_OBJECTS) $(libslru_la_LIBADD)

# The same with pause points and assertions, for tests that force races.
check_LTLIBRARIES += libslru-pausable.la
libslru_pausable_la_SOURCES = $(libslru_la_SOURCES)
libslru_pausable_la_CPPFLAGS = $(libslru_la_CPPFLAGS) -DSLRU_PAUSE_POINTS -DSLRU_ASSERTIONS=1
libslru_pausable_la_LIBTOOLFLAGS = --tag=disable-static
libslru_pausable_la_LIBADD = $(libslru_la_LIBADD)

EXTRA_DIST += lib/amalgamate.awk lib/amalgamate.sh

amalgamation:
	$(AM_V_GEN)$(SHELL) $(srcdir)/lib/amalgamate.sh $@

.PHONY: amalgamation
