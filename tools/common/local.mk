# What slru-dump and slru-repair share. A tool that links it compiles with $(TOOLS_CPPFLAGS).
TOOLS_CPPFLAGS = $(INTERNAL_CPPFLAGS) -I$(top_srcdir)/tools $(JANSSON_CFLAGS)

noinst_LTLIBRARIES += tools/common/libcommon.la
tools_common_libcommon_la_CPPFLAGS = $(TOOLS_CPPFLAGS)
tools_common_libcommon_la_LIBADD = libslru-internal.la $(JANSSON_LIBS)
tools_common_libcommon_la_SOURCES = \
	tools/common/cluster.c \
	tools/common/cluster.h \
	tools/common/command.c \
	tools/common/command.h \
	tools/common/emit.c \
	tools/common/emit.h \
	tools/common/extent.c \
	tools/common/extent.h \
	tools/common/kind.c \
	tools/common/kind.h \
	tools/common/location.c \
	tools/common/location.h \
	tools/common/numbering.c \
	tools/common/progress.c \
	tools/common/progress.h \
	tools/common/reading.c \
	tools/common/report.c \
	tools/common/report.h \
	tools/common/source.c \
	tools/common/source.h \
	tools/common/text.c \
	tools/common/text.h \
	tools/common/xid.c \
	tools/common/xid.h
