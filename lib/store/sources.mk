slru_sources += \
	lib/store/control.c \
	lib/store/journal.c \
	lib/store/journal.h \
	lib/store/ledger.h \
	lib/store/listing.c \
	lib/store/listing.h \
	lib/store/native.c \
	lib/store/native.h \
	lib/store/postgres.c \
	lib/store/receipts.c \
	lib/store/segment.c \
	lib/store/server.c \
	lib/store/server.h \
	lib/store/startup.c \
	lib/store/storage.c \
	lib/store/storage.h \
	lib/store/store.c \
	lib/store/store.h \
	lib/store/sync.c \
	lib/store/temporary.c
