slru_sources += \
	lib/region/client.c \
	lib/region/client.h \
	lib/region/doubt.c \
	lib/region/doubt.h \
	lib/region/group.c \
	lib/region/group.h \
	lib/region/handle.h \
	lib/region/plan.c \
	lib/region/plan.h \
	lib/region/process.c \
	lib/region/process.h \
	lib/region/reader.h \
	lib/region/record.c \
	lib/region/record.h \
	lib/region/region.c \
	lib/region/region.h \
	lib/region/reservation.c \
	lib/region/reservation.h \
	lib/region/roster.c \
	lib/region/roster.h \
	lib/region/sample.c \
	lib/region/sample.h \
	lib/region/summary_room.h
