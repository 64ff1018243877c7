slru_sources += \
	lib/txn/horizon.c \
	lib/txn/lease.c \
	lib/txn/no_wal.c \
	lib/txn/open.c \
	lib/txn/snapshot.c \
	lib/txn/transaction.c \
	lib/txn/txn.h
