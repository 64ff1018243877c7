/*
 * What a failed sync means, and one whose process died.
 *
 * When the kernel cannot write a page back, it tells one sync of that file, and from then on calls
 * the data clean. A second sync would succeed although the data is lost. So syncs take turns, each
 * is on record while it runs, and no checkpoint succeeds after one has failed (I10). Writes of
 * pages go on, since the journal can write again whatever its own syncs must cover.
 *
 * A process that is killed in a sync may take the only report with it. But the kernel also notes
 * the error for the whole file system, and tells syncfs on each descriptor that is older than the
 * error, or on any descriptor if nobody has been told yet. So the next checkpoint asks for that
 * proof (slru_io.sync_file_system). If there was no error, the death is forgotten.
 *
 * The asker can be killed too. Say that A dies in a sync, and B in the proof, having been told of
 * an error. If C opened the log after that, its descriptor would be told nothing. So each process
 * keeps a descriptor that it shares with nobody, its witness, and proofs are numbered: after a lost
 * proof, only a witness from before it counts. Until such a process checkpoints or forks, the
 * checkpoints of the others fail.
 */
#include "store/storage.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int take_turn(const slru_store *store, slru_error *error);
static int sync_out_of_turn(const slru_store *store, const slru_file *file, slru_error *error);
static void notice_death(slru_sync_record *record);
static void record_mishap(slru_sync_record *record, slru_sync_state state, const char *name,
                          int system_errno);
static int report_mishap(const slru_store *store, slru_error *error);
static void seek_proof(const slru_store *store);

int slru_store_lock(const slru_store *store, slru_lock *lock, slru_error *error)
{
    const slru_grant grant = slru_lock_take(lock, store->timeout_ms);

    if (grant != SLRU_REFUSED)
        return (int)grant;
    return slru_fail(error, SLRU_EBUSY,
                     "waited %" PRIu32 " ms for another write or sync in %s; a process may be "
                     "stopped; try again",
                     store->timeout_ms, store->directory.label);
}

/* ---- Syncing ------------------------------------------------------------------------------ */

int slru_sync_file(const slru_store *store, slru_file *file, slru_sync_manner manner,
                   slru_error *error)
{
    if (manner == SLRU_OUT_OF_TURN)
        return slru_file_finish(file, sync_out_of_turn(store, file, error), error);

    int result =
        manner == SLRU_REGARDLESS ? take_turn(store, error) : slru_sync_begin(store, error);

    if (result == 0)
        result = slru_sync_end(store, slru_sync_in_turn(store, file, error));
    return slru_file_finish(file, result, error);
}

int slru_sync_directory(const slru_store *store, slru_error *error)
{
    const int result = slru_sync_begin(store, error);

    return result < 0 ? result : slru_sync_end(store, slru_sync_in_turn(store, NULL, error));
}

int slru_sync_begin(const slru_store *store, slru_error *error)
{
    if (take_turn(store, error) < 0)
        return SLRU_EBUSY;
    seek_proof(store);

    const int result = report_mishap(store, error);

    return result < 0 ? slru_sync_end(store, result) : 0;
}

int slru_sync_end(const slru_store *store, int result)
{
    slru_lock_release(&store->ledger->sync_lock);
    return result;
}

/*
 * The sync is on record before it starts, so that if this process dies inside it, the others know
 * that an error may have gone unseen (I10).
 */
int slru_sync_in_turn(const slru_store *store, const slru_file *file, slru_error *error)
{
    slru_sync_record *record = &store->ledger->sync;
    const uint64_t start_ns = slru_monotonic_ns();
    slru_error failure;

    if (store->directory.no_sync)
        return 0;
    (void)snprintf(record->name, sizeof record->name, "%s", file != NULL ? file->name : "");
    atomic_store(&record->running, true);
    SLRU_PAUSE("sync.running");

    const int result = file != NULL ? slru_file_sync(file, &failure)
                                    : slru_directory_sync(&store->directory, &failure);

    SLRU_PAUSE("sync.returned");
    if (result < 0)
        record_mishap(record, SLRU_SYNC_FAILED, record->name, failure.system_errno);
    atomic_store(&record->running, false);

    const uint64_t took_ns = slru_monotonic_ns() - start_ns;

    slru_count(&record->count, 1);
    slru_count(&record->total_ns, took_ns);
    slru_raise(&record->longest_ns, took_ns);
    return slru_pass_on(result, &failure, error);
}

static int take_turn(const slru_store *store, slru_error *error)
{
    if (slru_store_lock(store, &store->ledger->sync_lock, error) < 0)
        return SLRU_EBUSY;
    notice_death(&store->ledger->sync);
    return 0;
}

/*
 * If the wait for a turn in which to record a failure times out, nothing is recorded. The caller
 * still gets the failure, and so neither relies on the journal's new images nor gives up the old.
 */
static int sync_out_of_turn(const slru_store *store, const slru_file *file, slru_error *error)
{
    slru_error failure;
    const int result = slru_file_sync(file, &failure);

    SLRU_ASSERT(slru_lock_is_mine(&store->ledger->journal.lock));
    if (result < 0 && take_turn(store, NULL) == 0) {
        record_mishap(&store->ledger->sync, SLRU_SYNC_FAILED, file->name, failure.system_errno);
        (void)slru_sync_end(store, 0);
    }
    return slru_pass_on(result, &failure, error);
}

/* ---- Mishaps ------------------------------------------------------------------------------ */

int slru_store_check_syncs(const slru_store *store, slru_error *error)
{
    if (slru_sync_mishaps(store) == 0 ||
        atomic_load(&store->ledger->sync.state) != SLRU_SYNC_ABANDONED)
        return report_mishap(store, error);

    const int result = slru_sync_begin(store, error);

    return result < 0 ? result : slru_sync_end(store, 0);
}

/*
 * Only a sync that is known to have failed makes a file suspect, since a kill must not stop the
 * others from reading. Without receipts to go by, that is every segment that the checkpoint had
 * yet to sync. With them it is only the one that failed, less its checkpointed pages, whose latest
 * writes stay in the journal.
 */
int slru_store_check_not_lost(const slru_store *store, uint64_t page, slru_error *error)
{
    const slru_ledger *ledger = store->ledger;
    const uint64_t segment = page / SLRU_SEGMENT_PAGES;

    if (atomic_load(&ledger->sync.state) != SLRU_SYNC_FAILED)
        return 0;

    const bool has_failed = slru_segments_have(ledger->failed, segment);
    const bool is_suspect = ledger->has_journal
                                ? has_failed && page >= atomic_load(&ledger->durable_end)
                                : has_failed || slru_segments_have(ledger->owed, segment);

    return is_suspect ? report_mishap(store, error) : 0;
}

uint64_t slru_sync_mishaps(const slru_store *store)
{
    slru_ledger *ledger = store->ledger;

    if (atomic_load(&ledger->sync.running) && slru_lock_try(&ledger->sync_lock) != SLRU_REFUSED) {
        notice_death(&ledger->sync);
        slru_lock_release(&ledger->sync_lock);
    }
    return atomic_load(&ledger->sync.mishaps);
}

/* Under the sync lock, so whatever is on record as running has lost its process. */
static void notice_death(slru_sync_record *record)
{
    if (atomic_load(&record->running)) {
        record_mishap(record, SLRU_SYNC_ABANDONED, record->name, 0);
        atomic_store(&record->running, false);
    }
}

/* Counts a mishap, and takes the record to `state` unless it is that bad already. */
static void record_mishap(slru_sync_record *record, slru_sync_state state, const char *name,
                          int system_errno)
{
    if (atomic_load(&record->state) < state) {
        slru_sync_mishap *mishap = state == SLRU_SYNC_FAILED ? &record->failure : &record->death;

        memcpy(mishap->name, name, sizeof mishap->name);
        mishap->system_errno = system_errno;
        atomic_store(&record->state, state);
    }
    atomic_fetch_add(&record->mishaps, 1);
}

static int report_mishap(const slru_store *store, slru_error *error)
{
    const slru_sync_record *record = &store->ledger->sync;
    const uint32_t state = atomic_load(&record->state);

    if (state == SLRU_SYNC_SOUND)
        return 0;

    const slru_sync_mishap *mishap = state == SLRU_SYNC_FAILED ? &record->failure : &record->death;

    slru_error_set(error, SLRU_EIO, mishap->system_errno,
                   state == SLRU_SYNC_FAILED ? "an earlier attempt failed to sync %s/%s"
                                             : "a process died while syncing %s/%s, and this one "
                                               "cannot show that nothing was lost",
                   store->directory.label, mishap->name);
    slru_error_append(error, "; " SLRU_ADVICE_TO_RECOVER);
    slru_error_locate(error, mishap->name, 0);
    return SLRU_EIO;
}

/* ---- The proof ---------------------------------------------------------------------------- */

/*
 * Under the sync lock. The directory's first descriptor is asked as well as the witness: a forked
 * child shares that one, but it may be older than an error of which another program has been told.
 */
static void seek_proof(const slru_store *store)
{
    slru_sync_record *record = &store->ledger->sync;
    const uint64_t unanswered = atomic_load(&record->first_unanswered_proof);

    if (atomic_load(&record->state) != SLRU_SYNC_ABANDONED || !store->has_witness ||
        (unanswered != 0 && store->proofs_before_witness >= unanswered))
        return;

    const uint64_t number = atomic_fetch_add(&record->proofs, 1) + 1;

    if (unanswered == 0)
        atomic_store(&record->first_unanswered_proof, number);

    int failure = slru_directory_sync_file_system(&store->directory, store->witness);

    if (failure == 0)
        failure = slru_directory_sync_file_system(&store->directory, store->directory.descriptor);
    SLRU_PAUSE("sync.proving");
    if (failure == 0)
        atomic_store(&record->state, SLRU_SYNC_SOUND);
    else if (failure != ENOSYS)
        record_mishap(record, SLRU_SYNC_FAILED, record->death.name, failure);
    atomic_store(&record->first_unanswered_proof, failure == ENOSYS ? unanswered : 0);
}

/* The count is read second, so the witness is older than every proof that it leaves out. */
int slru_store_join(slru_store *store, slru_error *error)
{
    if (store->has_witness || store->directory.no_sync ||
        store->directory.io.sync_file_system == NULL)
        return 0;
    store->witness = slru_directory_reopen(&store->directory);
    if (store->witness < 0)
        return slru_fail_errno(error, SLRU_EIO, errno, "cannot open the directory %s",
                               store->directory.label);
    store->proofs_before_witness = atomic_load(&store->ledger->sync.proofs);
    store->has_witness = true;
    return 0;
}

/* The child's witness would be too young to make up for a lost proof, so the parent does. */
void slru_store_before_fork(const slru_store *store)
{
    slru_ledger *ledger = store->ledger;

    if (store->has_witness && atomic_load(&ledger->sync.first_unanswered_proof) != 0 &&
        slru_lock_try(&ledger->sync_lock) != SLRU_REFUSED) {
        notice_death(&ledger->sync);
        seek_proof(store);
        slru_lock_release(&ledger->sync_lock);
    }
}

void slru_sync_drop_witness(slru_store *store)
{
    if (store->has_witness)
        (void)close(store->witness);
    store->has_witness = false;
}
