bin_PROGRAMS += slru-dump
slru_dump_CPPFLAGS = $(TOOLS_CPPFLAGS)
slru_dump_LDADD = tools/source/libsource.la
slru_dump_SOURCES = \
	tools/dump/chart.c \
	tools/dump/chart.h \
	tools/dump/diagnose.c \
	tools/dump/diff.c \
	tools/dump/dump.h \
	tools/dump/entry.c \
	tools/dump/entry.h \
	tools/dump/info.c \
	tools/dump/list.c \
	tools/dump/main.c \
	tools/dump/map.c \
	tools/dump/message.c \
	tools/dump/message.h \
	tools/dump/page.c \
	tools/dump/problem.c \
	tools/dump/problem.h \
	tools/dump/reader.c \
	tools/dump/reader.h \
	tools/dump/rows.c \
	tools/dump/server_log.c \
	tools/dump/status.c \
	tools/dump/tally.c \
	tools/dump/live/advise.c \
	tools/dump/live/json.c \
	tools/dump/live/live.c \
	tools/dump/live/prometheus.c \
	tools/dump/live/snapshot.h \
	tools/dump/live/text.c \
	tools/dump/verify/audit.c \
	tools/dump/verify/audit.h \
	tools/dump/verify/findings.c \
	tools/dump/verify/findings.h \
	tools/dump/verify/log.c \
	tools/dump/verify/log.h \
	tools/dump/verify/replay.c \
	tools/dump/verify/replay.h \
	tools/dump/verify/reset.c \
	tools/dump/verify/reset.h \
	tools/dump/verify/server.c \
	tools/dump/verify/server.h \
	tools/dump/verify/verify.c

dist_man_MANS += tools/dump/slru-dump.1
dist_bashcompletion_DATA += tools/dump/completion/slru-dump
