slru_sources += \
	lib/xact/batch.c \
	lib/xact/clog.c \
	lib/xact/commit.c \
	lib/xact/commit.h \
	lib/xact/demand.c \
	lib/xact/demand.h \
	lib/xact/digest.c \
	lib/xact/digest.h \
	lib/xact/in_doubt.c \
	lib/xact/in_doubt.h \
	lib/xact/lookup.c \
	lib/xact/lookup.h \
	lib/xact/parent.h \
	lib/xact/range.c \
	lib/xact/recovery.c \
	lib/xact/reserve.c \
	lib/xact/reserve.h \
	lib/xact/scan.c \
	lib/xact/search.h \
	lib/xact/status.h \
	lib/xact/subtrans.c \
	lib/xact/summary.c \
	lib/xact/summary.h \
	lib/xact/tree.c \
	lib/xact/window.c \
	lib/xact/window.h \
	lib/xact/xid.h
