slru_sources += \
	lib/clog/batch.c \
	lib/clog/clog.c \
	lib/clog/clog.h \
	lib/clog/commit.c \
	lib/clog/digest.c \
	lib/clog/digest.h \
	lib/clog/doubt.c \
	lib/clog/doubt.h \
	lib/clog/lookup.c \
	lib/clog/recovery.c \
	lib/clog/reserve.c \
	lib/clog/scan.c \
	lib/clog/window.c
