/* Syncs, and what a failed one means. */
#include "store/sync.h"

#include <inttypes.h>
#include <string.h>

#include "os/error.h"
#include "store/failure.h"
#include "store/receipts.h"

int slru_store_lock(const slru_store *store, slru_lock *lock, slru_grant *grant, slru_error *error)
{
    *grant = slru_lock_take(lock, store->timeout_ms);
    if (*grant != SLRU_REFUSED)
        return 0;
    return slru_fail(error, SLRU_EBUSY,
                     "waited %" PRIu32 " ms for another write or sync in %s; a process may be "
                     "stopped; try again",
                     store->timeout_ms, store->directory.label);
}

/* Under the sync lock. A sync that is on record as running has lost its process. */
static void note_abandoned_sync(slru_sync_record *record)
{
    uint32_t running = SLRU_SYNC_RUNNING;

    (void)atomic_compare_exchange_strong(&record->state, &running, SLRU_SYNC_ABANDONED);
}

static int report_past_failure(const slru_store *store, slru_error *error)
{
    const slru_sync_record *record = &store->ledger->sync;
    const uint32_t state = atomic_load(&record->state);

    if (state == SLRU_SYNC_IDLE || state == SLRU_SYNC_RUNNING)
        return 0;
    slru_error_set(error, SLRU_EIO, record->failed_errno, "%s %s/%s",
                   state == SLRU_SYNC_FAILED ? "an earlier attempt failed to sync"
                                             : "a process died while syncing",
                   store->directory.label, record->name);
    slru_error_append(error,
                      "; close the log everywhere, open it with SLRU_RECOVER and replay WAL");
    slru_error_locate(error, record->name, 0);
    return SLRU_EIO;
}

int slru_store_check_syncs(const slru_store *store, slru_error *error)
{
    slru_ledger *ledger = store->ledger;

    if (atomic_load(&ledger->sync.state) == SLRU_SYNC_RUNNING &&
        slru_lock_try(&ledger->sync_lock) != SLRU_REFUSED) {
        note_abandoned_sync(&ledger->sync);
        slru_lock_release(&ledger->sync_lock);
    }
    return report_past_failure(store, error);
}

/*
 * A process that is killed inside a sync could take the only report of an error with it, though
 * that is very unlikely. Checkpoints assume the worst (I10). Lookups distrust a file only after a
 * sync is known to have failed, since a kill must not stop the other processes from reading.
 */
bool slru_store_may_have_lost(const slru_store *store, uint64_t page)
{
    return atomic_load(&store->ledger->sync.state) == SLRU_SYNC_FAILED &&
           (atomic_load(&store->ledger->owed[slru_segment_word(page / SLRU_SEGMENT_PAGES)]) &
            slru_segment_bit(page / SLRU_SEGMENT_PAGES)) != 0;
}

int slru_store_begin_syncs(const slru_store *store, slru_error *error)
{
    slru_grant grant;

    if (slru_store_lock(store, &store->ledger->sync_lock, &grant, error) < 0)
        return SLRU_EBUSY;
    note_abandoned_sync(&store->ledger->sync);

    const int result = report_past_failure(store, error);

    return result < 0 ? slru_store_end_syncs(store, result) : 0;
}

int slru_store_end_syncs(const slru_store *store, int result)
{
    slru_lock_release(&store->ledger->sync_lock);
    return result;
}

int slru_store_sync_directory(const slru_store *store, slru_error *error)
{
    const int result = slru_store_begin_syncs(store, error);

    return result < 0 ? result
                      : slru_store_end_syncs(store, slru_directory_sync(&store->directory, error));
}

/*
 * Records that a sync off the record has failed, so that later syncs fail too (I10). If the wait
 * for the lock times out, nothing is recorded. The caller still gets the failure, and so neither
 * relies on the journal's new images nor gives up the old ones.
 */
static void record_failure(const slru_store *store, const slru_file *file, int system_errno)
{
    slru_sync_record *record = &store->ledger->sync;
    slru_grant grant;

    if (slru_store_lock(store, &store->ledger->sync_lock, &grant, NULL) < 0)
        return;
    if (atomic_load(&record->state) != SLRU_SYNC_FAILED) {
        memcpy(record->name, file->name, sizeof record->name);
        record->failed_errno = system_errno;
        atomic_store(&record->state, SLRU_SYNC_FAILED);
    }
    slru_lock_release(&store->ledger->sync_lock);
}

static int sync_off_record(const slru_store *store, const slru_file *file, slru_error *error)
{
    slru_directory unrecorded = store->directory;
    slru_file same = *file;
    slru_error failure;

    SLRU_ASSERT(slru_lock_is_mine(&store->ledger->journal_lock));
    unrecorded.sync_record = NULL;
    same.directory = &unrecorded;

    const int result = slru_file_sync(&same, &failure);

    if (result < 0)
        record_failure(store, file, failure.system_errno);
    return slru_pass_on(result, &failure, error);
}

int slru_store_sync_file(const slru_store *store, slru_file *file, slru_sync_manner manner,
                         slru_error *error)
{
    int result = manner == SLRU_OFF_RECORD ? sync_off_record(store, file, error)
                                           : slru_store_begin_syncs(store, error);

    if (result == 0 && manner == SLRU_ON_RECORD)
        result = slru_store_end_syncs(store, slru_file_sync(file, error));
    return slru_file_finish(file, result, error);
}

int slru_store_sync_receipts(const slru_store *store, uint64_t page, slru_sync_manner manner,
                             slru_error *error)
{
    char name[SLRU_NAME_BYTES];
    slru_error failure;
    slru_file file;

    slru_receipts_name(page, name);

    const int result = slru_file_open(&file, &store->directory, name, SLRU_IO_WRITE, &failure);

    if (result < 0)
        return result == SLRU_ENOTFOUND ? 0 : slru_pass_on(result, &failure, error);
    return slru_store_sync_file(store, &file, manner, error);
}
