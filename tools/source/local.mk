# How slru-dump and slru-repair read logs. A tool that links it compiles with $(TOOLS_CPPFLAGS), and
# gets the command line's library with it.
TOOLS_CPPFLAGS = $(CLI_CPPFLAGS) -I$(top_srcdir)/lib $(ARCHIVE_CFLAGS)

noinst_LTLIBRARIES += tools/source/libsource.la
tools_source_libsource_la_CPPFLAGS = $(TOOLS_CPPFLAGS)
tools_source_libsource_la_LIBADD = tools/cluster/libcluster.la tools/cli/libcli.la \
	libslru-internal.la $(ARCHIVE_LIBS)
tools_source_libsource_la_LIBTOOLFLAGS = --tag=disable-shared
tools_source_libsource_la_SOURCES = \
	tools/source/backup.c \
	tools/source/backup.h \
	tools/source/directory.c \
	tools/source/guesses.c \
	tools/source/guesses.h \
	tools/source/internal.h \
	tools/source/kind.c \
	tools/source/kind.h \
	tools/source/location.c \
	tools/source/manifest.c \
	tools/source/native.c \
	tools/source/packed.c \
	tools/source/packed.h \
	tools/source/path.c \
	tools/source/path.h \
	tools/source/range.c \
	tools/source/reading.c \
	tools/source/source.c \
	tools/source/source.h \
	tools/source/tree.c \
	tools/source/tree.h \
	tools/source/users.c \
	tools/source/users.h
