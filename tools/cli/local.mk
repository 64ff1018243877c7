# What every command line needs. It sees only the library's public headers, and a tool that links it
# compiles with $(CLI_CPPFLAGS).
CLI_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/tools $(JANSSON_CFLAGS)

noinst_LTLIBRARIES += tools/cli/libcli.la
tools_cli_libcli_la_CPPFLAGS = $(CLI_CPPFLAGS)
tools_cli_libcli_la_LIBADD = $(JANSSON_LIBS)
tools_cli_libcli_la_LIBTOOLFLAGS = --tag=disable-shared
tools_cli_libcli_la_SOURCES = \
	tools/cli/array.h \
	tools/cli/command.c \
	tools/cli/command.h \
	tools/cli/emit.c \
	tools/cli/emit.h \
	tools/cli/lines.c \
	tools/cli/lines.h \
	tools/cli/report.c \
	tools/cli/report.h \
	tools/cli/text.c \
	tools/cli/text.h \
	tools/cli/xid.c \
	tools/cli/xid.h \
	tools/cli/xid_list.c
