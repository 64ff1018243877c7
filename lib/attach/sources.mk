slru_sources += \
	lib/attach/attach.c \
	lib/attach/attach.h \
	lib/attach/detach.c \
	lib/attach/detach.h \
	lib/attach/exclude.c \
	lib/attach/exclude.h \
	lib/attach/join.c \
	lib/attach/join.h \
	lib/attach/orphans.c \
	lib/attach/orphans.h \
	lib/attach/retire.c \
	lib/attach/retire.h
