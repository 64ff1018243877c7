slru_sources += \
	lib/writer/loop.c \
	lib/writer/loop.h \
	lib/writer/writer.c \
	lib/writer/writer.h
