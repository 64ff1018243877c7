slru_sources += \
	lib/log/advice.c \
	lib/log/backup.c \
	lib/log/fork.c \
	lib/log/fork.h \
	lib/log/log.c \
	lib/log/log.h \
	lib/log/pages.c \
	lib/log/stats.c
