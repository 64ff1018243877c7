slru_sources += \
	lib/store/bounds.c \
	lib/store/bounds.h \
	lib/store/bytes.h \
	lib/store/control.c \
	lib/store/control.h \
	lib/store/disposable.c \
	lib/store/disposable.h \
	lib/store/durable.c \
	lib/store/durable.h \
	lib/store/geometry.c \
	lib/store/geometry.h \
	lib/store/ledger.c \
	lib/store/ledger.h \
	lib/store/listing.c \
	lib/store/listing.h \
	lib/store/open_files.c \
	lib/store/open_files.h \
	lib/store/postgres.c \
	lib/store/postgres.h \
	lib/store/removal.c \
	lib/store/removal.h \
	lib/store/sector.c \
	lib/store/sector.h \
	lib/store/startup.c \
	lib/store/startup.h \
	lib/store/store.c \
	lib/store/store.h
