noinst_PROGRAMS += slru-demo
slru_demo_SOURCES = \
	tools/demo/bank.c tools/demo/bank.h \
	tools/demo/checkpoint.c \
	tools/demo/engine.c tools/demo/engine.h \
	tools/demo/main.c \
	tools/demo/server.c \
	tools/demo/system.c tools/demo/system.h \
	tools/demo/table.c \
	tools/demo/transaction.c \
	tools/demo/wal.c tools/demo/wal.h
slru_demo_LDADD = libslru.la

EXTRA_DIST += tools/demo/show.sh

demo: slru-demo$(EXEEXT) slru-dump$(EXEEXT)
	@$(SHELL) $(top_srcdir)/tools/demo/show.sh ./slru-demo$(EXEEXT) ./slru-dump$(EXEEXT)
