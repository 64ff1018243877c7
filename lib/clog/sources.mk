slru_sources += \
	lib/clog/batch.c \
	lib/clog/clog.c \
	lib/clog/clog.h \
	lib/clog/commit.c \
	lib/clog/commit.h \
	lib/clog/digest.c \
	lib/clog/digest.h \
	lib/clog/doubt.c \
	lib/clog/doubt.h \
	lib/clog/lookup.c \
	lib/clog/lookup.h \
	lib/clog/recovery.c \
	lib/clog/reserve.c \
	lib/clog/reserve.h \
	lib/clog/scan.c \
	lib/clog/tree.c \
	lib/clog/window.c \
	lib/clog/window.h \
	lib/clog/xid.h
