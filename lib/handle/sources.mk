slru_sources += \
	lib/handle/attach.c \
	lib/handle/attach.h \
	lib/handle/backup.c \
	lib/handle/detach.c \
	lib/handle/detach.h \
	lib/handle/exclude.c \
	lib/handle/exclude.h \
	lib/handle/fork.c \
	lib/handle/fork.h \
	lib/handle/join.c \
	lib/handle/join.h \
	lib/handle/log.c \
	lib/handle/log.h \
	lib/handle/loop.c \
	lib/handle/loop.h \
	lib/handle/orphans.c \
	lib/handle/orphans.h \
	lib/handle/retire.c \
	lib/handle/retire.h \
	lib/handle/writer.c \
	lib/handle/writer.h
