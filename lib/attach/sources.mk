slru_sources += \
	lib/attach/attach.c \
	lib/attach/attach.h \
	lib/attach/exclude.c \
	lib/attach/exclude.h \
	lib/attach/join.c \
	lib/attach/join.h
