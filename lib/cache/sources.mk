slru_sources += \
	lib/cache/bank.c \
	lib/cache/bank.h \
	lib/cache/begun.c \
	lib/cache/begun.h \
	lib/cache/checkpoint.c \
	lib/cache/checkpoint.h \
	lib/cache/end_recovery.c \
	lib/cache/end_recovery.h \
	lib/cache/extend.c \
	lib/cache/extend.h \
	lib/cache/load.c \
	lib/cache/load.h \
	lib/cache/read.c \
	lib/cache/read.h \
	lib/cache/replace.c \
	lib/cache/replace.h \
	lib/cache/slice.c \
	lib/cache/slice.h \
	lib/cache/slot.h \
	lib/cache/truncate.c \
	lib/cache/truncate.h \
	lib/cache/watch.c \
	lib/cache/watch.h \
	lib/cache/writeback.c \
	lib/cache/writeback.h
