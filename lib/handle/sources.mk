slru_sources += \
	lib/handle/backup.c \
	lib/handle/close.c \
	lib/handle/open.c \
	lib/handle/open.h \
	lib/handle/process.c \
	lib/handle/process.h \
	lib/handle/stale.c \
	lib/handle/stale.h \
	lib/handle/writer.c
