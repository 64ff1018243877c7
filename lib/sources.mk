# The library's layers, lowest first. Each uses only those before it.

slru_sources = \
	lib/os/base.h \
	lib/os/clock.c \
	lib/os/clock.h \
	lib/os/directory.c \
	lib/os/directory.h \
	lib/os/doorbell.c \
	lib/os/doorbell.h \
	lib/os/error.c \
	lib/os/error.h \
	lib/os/host.c \
	lib/os/host.h \
	lib/os/io_posix.c \
	lib/os/lock.c \
	lib/os/lock.h \
	lib/os/presence.c \
	lib/os/presence.h \
	lib/os/shared.c \
	lib/os/shared.h \
	lib/os/wait.c \
	lib/os/wait.h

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

slru_sources += \
	lib/cache/bank.c \
	lib/cache/bank.h \
	lib/cache/checkpoint.c \
	lib/cache/checkpoint.h \
	lib/cache/client.c \
	lib/cache/client.h \
	lib/cache/kind.h \
	lib/cache/plan.c \
	lib/cache/plan.h \
	lib/cache/range.c \
	lib/cache/range.h \
	lib/cache/read.c \
	lib/cache/read.h \
	lib/cache/record.c \
	lib/cache/record.h \
	lib/cache/region.c \
	lib/cache/region.h \
	lib/cache/replace.c \
	lib/cache/replace.h \
	lib/cache/ring.c \
	lib/cache/ring.h \
	lib/cache/sample.c \
	lib/cache/sample.h \
	lib/cache/search.h \
	lib/cache/slice.c \
	lib/cache/slice.h \
	lib/cache/slot.h \
	lib/cache/summary.c \
	lib/cache/summary.h \
	lib/cache/txn_room.h \
	lib/cache/writeback.c \
	lib/cache/writeback.h

slru_sources += \
	lib/handle/backup.c \
	lib/handle/close.c \
	lib/handle/open.c \
	lib/handle/open.h \
	lib/handle/process.c \
	lib/handle/process.h \
	lib/handle/stale.c \
	lib/handle/stale.h \
	lib/handle/writer.c

slru_sources += \
	lib/clog/batch.c \
	lib/clog/clog.c \
	lib/clog/clog.h \
	lib/clog/commit.c \
	lib/clog/digest.c \
	lib/clog/digest.h \
	lib/clog/doubt.c \
	lib/clog/doubt.h \
	lib/clog/lookup.c \
	lib/clog/recovery.c \
	lib/clog/reserve.c \
	lib/clog/scan.c \
	lib/clog/window.c

slru_sources += \
	lib/txn/horizon.c \
	lib/txn/lease.c \
	lib/txn/no_wal.c \
	lib/txn/open.c \
	lib/txn/snapshot.c \
	lib/txn/transaction.c \
	lib/txn/txn.h

slru_sources += \
	lib/subtrans/digest.c \
	lib/subtrans/digest.h \
	lib/subtrans/subtrans.c

slru_sources += \
	lib/pages/pages.c

slru_sources += \
	lib/kinds/kinds.c

slru_sources += \
	lib/stats/advice.c \
	lib/stats/report.c \
	lib/stats/stats.c
