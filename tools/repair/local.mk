# All of it, main too, is a library, which a test links again with system calls that fail.
noinst_LTLIBRARIES += tools/repair/librepair.la
tools_repair_librepair_la_CPPFLAGS = $(TOOLS_CPPFLAGS)
tools_repair_librepair_la_LIBTOOLFLAGS = --tag=disable-shared
tools_repair_librepair_la_SOURCES = \
	tools/repair/choice.c tools/repair/choice.h \
	tools/repair/control.c \
	tools/repair/convert.c \
	tools/repair/copy.c tools/repair/copy.h \
	tools/repair/entries.c tools/repair/entries.h \
	tools/repair/evidence.c tools/repair/evidence.h \
	tools/repair/files.c tools/repair/files.h \
	tools/repair/findings.c tools/repair/findings.h \
	tools/repair/lineage.c tools/repair/lineage.h \
	tools/repair/main.c \
	tools/repair/orphans.c \
	tools/repair/plan.c tools/repair/plan.h \
	tools/repair/repair.h \
	tools/repair/restore.c \
	tools/repair/statuses.c tools/repair/statuses.h \
	tools/repair/target.c tools/repair/target.h \
	tools/repair/undo.c \
	tools/repair/undo_record.c tools/repair/undo_record.h \
	tools/repair/vacuumed.c tools/repair/vacuumed.h

bin_PROGRAMS += slru-repair
slru_repair_SOURCES =
slru_repair_LDADD = tools/repair/librepair.la tools/source/libsource.la

dist_man_MANS += tools/repair/slru-repair.1
dist_bashcompletion_DATA += tools/repair/completion/slru-repair

EXTRA_DIST += tools/repair/bench.sh
bench-restore: slru-dump$(EXEEXT) slru-repair$(EXEEXT)
	top_srcdir=$(abs_top_srcdir) $(top_srcdir)/tools/repair/bench.sh .
