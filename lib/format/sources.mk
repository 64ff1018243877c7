slru_sources += \
	lib/format/bytes.h \
	lib/format/control.c \
	lib/format/control.h \
	lib/format/frame.c \
	lib/format/frame.h \
	lib/format/geometry.c \
	lib/format/geometry.h \
	lib/format/parent.h \
	lib/format/receipt.c \
	lib/format/receipt.h \
	lib/format/sector.c \
	lib/format/sector.h \
	lib/format/status.h
