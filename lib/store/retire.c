/* Retiring the journal. */
#include "store/retire.h"

#include "os/error.h"
#include "os/pause.h"
#include "store/failure.h"
#include "store/receipts.h"
#include "store/segment.h"

/* The newest started image of a live page. */
typedef struct retiree {
    uint64_t page; /* first, for slru_compare */
    uint64_t receipt;
    uint32_t frame;
    bool unwritable; /* the disk is too full for its first write */
} retiree;

/*
 * A sync that fails, or whose process dies, may have swallowed the error for any unsynced image.
 * Those stay readable but may never reach the disk, so no later sync may count them as durable.
 * The next checkpoint retires the journal before it relies on it.
 */
static void doubt_unsynced_frames(slru_ledger *ledger)
{
    ledger->journal_doubted = true;
    ledger->first_unsynced_frame = atomic_load(&ledger->journal.used);
}

int slru_store_lock_journal(const slru_store *store, slru_error *error)
{
    slru_grant grant;
    const int result = slru_store_lock(store, &store->ledger->journal_lock, &grant, error);

    if (grant == SLRU_INHERITED)
        doubt_unsynced_frames(store->ledger);
    return result;
}

int slru_store_unlock_journal(const slru_store *store, int result)
{
    slru_lock_release(&store->ledger->journal_lock);
    return result;
}

int slru_store_sync_journal(const slru_store *store, slru_sync_manner manner, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    slru_file file;
    int result = slru_journal_open(&file, &store->directory, error);

    SLRU_ASSERT(slru_lock_is_mine(&ledger->journal_lock));
    if (result < 0)
        return result;
    result = slru_store_sync_file(store, &file, manner, error);
    if (result < 0)
        doubt_unsynced_frames(ledger);
    while (ledger->first_unsynced_frame < atomic_load(&ledger->journal.used))
        ledger->journal.durable[ledger->first_unsynced_frame++] = true;
    return result;
}

static uint32_t list_retirees(const slru_store *store, retiree *list)
{
    const slru_journal *journal = &store->ledger->journal;
    uint32_t count = 0;

    for (uint32_t frame = 0; frame < atomic_load(&journal->used); frame++) {
        const uint64_t page = atomic_load(&journal->pages[frame]);
        uint64_t generation;

        if (slru_journal_find(journal, page, &generation) == frame &&
            !slru_store_is_dead(store, page))
            list[count++] = (retiree){.page = page, .receipt = generation, .frame = frame};
    }
    if (count > 1)
        qsort(list, count, sizeof *list, slru_compare);
    return count;
}

static int read_stored_page(slru_store *store, slru_stored_page *stored, slru_error *error)
{
    slru_file file;
    int64_t got = slru_store_open_to_write(store, &file, stored->page, error);

    if (got == 0)
        got = slru_file_read(&file, stored->image, sizeof stored->image,
                             slru_geometry_offset(&store->geometry, stored->page), error);
    (void)slru_file_finish(&file, 0, NULL);
    stored->bytes = got < 0 ? 0 : (size_t)got;
    return got < 0 ? (int)got
                   : slru_receipts_read(&store->directory, &store->ledger->identity, stored->page,
                                        1, &stored->receipt, error);
}

/*
 * Whether the segment has a whole older version of the page, and no sector of this image. The
 * image's process may then have died before the image was synced, or after a sync of it had failed.
 * The segment would have the only durable copy, so the caller must sync the image before it
 * overwrites that.
 */
static bool is_untouched(const slru_store *store, const slru_stored_page *stored,
                         uint64_t generation)
{
    const slru_identity *identity = &store->ledger->identity;

    return slru_image_lacks(identity, stored->page, stored->image, stored->bytes, 0) == 0 &&
           slru_image_lacks(identity, stored->page, stored->image, stored->bytes, generation) ==
               SLRU_ALL_SECTORS;
}

/*
 * Completes the write of an image, and writes the page again even if the segment seems to have it:
 * after a failed sync, the kernel may show bytes that it will never write.
 */
static int write_again(slru_store *store, retiree *item, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    slru_stored_page stored = {.page = item->page};
    slru_file file;
    int result = read_stored_page(store, &stored, error);

    if (result < 0)
        return result;
    if (slru_receipt_generation(stored.receipt) >= item->receipt) {
        item->receipt = stored.receipt; /* an image that was retired before a crash */
        return 0;
    }

    const bool untouched = is_untouched(store, &stored, item->receipt);

    result =
        slru_journal_mend(&ledger->journal, &store->directory, &ledger->identity, &stored, error);
    if (result == 0 && slru_image_lacks(&ledger->identity, item->page, stored.image, stored.bytes,
                                        item->receipt) != 0) {
        result = slru_fail(error, SLRU_ECORRUPT,
                           "%s/%s has lost a page that was being written; close the log "
                           "everywhere, open it with SLRU_RECOVER and replay WAL",
                           store->directory.label, SLRU_JOURNAL_NAME);
        slru_error_locate(error, SLRU_JOURNAL_NAME, 0);
    }
    if (result == 0 && untouched && !ledger->journal.durable[item->frame]) {
        result = slru_journal_write(&ledger->journal, &store->directory, item->frame, stored.image,
                                    error);
        if (result == 0)
            result = slru_store_sync_journal(store, SLRU_OFF_RECORD, error);
        ledger->journal.durable[item->frame] = result == 0;
    }
    if (result == 0)
        result = slru_store_open_to_write(store, &file, item->page, error);
    return result < 0 ? result : slru_store_put_page(store, &file, item->page, stored.image, error);
}

static bool is_missing_segment(int result, const slru_error *failure)
{
    return result == SLRU_ECORRUPT && failure->system_errno == ENOENT;
}

/*
 * Two failures must not keep the journal full for ever. A segment that is gone is damage whatever
 * we do, and its receipts still expose an old copy that is put in its place. A page that never had
 * room in its segment was never vouched for, and is still dirty in the cache.
 */
static int complete_writes(slru_store *store, retiree *list, uint32_t count, bool all,
                           slru_error *error)
{
    for (retiree *item = list; item < list + count; item++) {
        slru_error failure;

        if (!all && atomic_load(&store->ledger->journal.states[item->frame]) == SLRU_FRAME_APPLIED)
            continue;

        const int result = write_again(store, item, &failure);

        item->unwritable = slru_is_disk_full(result, &failure) &&
                           item->page >= atomic_load(&store->ledger->durable_end);
        if (result < 0 && !item->unwritable && !is_missing_segment(result, &failure))
            return slru_pass_on(result, &failure, error);
    }
    return 0;
}

static bool starts_group(const retiree *list, uint32_t index, uint64_t group_pages)
{
    return index == 0 || list[index].page / group_pages != list[index - 1].page / group_pages;
}

static int sync_their_segments(slru_store *store, const retiree *list, uint32_t count,
                               slru_sync_manner manner, slru_error *error)
{
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t segment = list[i].page / SLRU_SEGMENT_PAGES;
        slru_error failure;
        slru_file file;

        if (!starts_group(list, i, SLRU_SEGMENT_PAGES) ||
            !slru_ledger_needs_sync(store->ledger, segment))
            continue;

        /* So that lookups distrust the segment if this sync fails. */
        atomic_fetch_or(&store->ledger->owed[slru_segment_word(segment)],
                        slru_segment_bit(segment));

        int result = slru_store_open_segment(store, &file, segment, SLRU_IO_WRITE, &failure);

        if (result == 0)
            result = slru_store_sync_file(store, &file, manner, &failure);
        if (result < 0 && !is_missing_segment(result, &failure))
            return slru_pass_on(result, &failure, error);
    }
    return 0;
}

static int issue_receipts(slru_store *store, const retiree *list, uint32_t count,
                          slru_sync_manner manner, slru_error *error)
{
    int result = 0;

    /* Neighbouring pages of one segment share a write. */
    for (uint32_t i = 0, run; result == 0 && i < count; i += (uint32_t)slru_max(run, 1)) {
        uint64_t receipts[SLRU_SEGMENT_PAGES];

        for (run = 0; i + run < count && !list[i + run].unwritable &&
                      list[i + run].page == list[i].page + run &&
                      (run == 0 || !starts_group(list, i + run, SLRU_SEGMENT_PAGES));
             run++)
            receipts[run] = list[i + run].receipt;
        if (run > 0)
            result = slru_receipts_write(&store->directory, &store->ledger->identity, list[i].page,
                                         run, receipts, error);
    }
    for (uint32_t i = 0; result == 0 && i < count; i++) {
        if (starts_group(list, i, SLRU_RECEIPTS_PER_FILE))
            result = slru_store_sync_receipts(store, list[i].page, manner, error);
    }
    return result;
}

/*
 * After a process has died inside a sync, no sync on record can run, but commits must go on and
 * would soon fill the journal. So every page is written again, and synced off the record: whatever
 * error the dead process took with it, it was about bytes that have been written anew since.
 */
static int retire_in_manner(slru_store *store, slru_sync_manner manner, slru_error *error)
{
    retiree list[SLRU_JOURNAL_FRAMES];
    const uint32_t count = list_retirees(store, list);
    int result = complete_writes(store, list, count, manner == SLRU_OFF_RECORD, error);

    if (result == 0)
        result = sync_their_segments(store, list, count, manner, error);
    SLRU_PAUSE("retire.synced");
    return result < 0 ? result : issue_receipts(store, list, count, manner, error);
}

int slru_store_retire(slru_store *store, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    slru_error failure;
    int result = slru_store_check_syncs(store, &failure);

    SLRU_ASSERT(slru_lock_is_mine(&ledger->journal_lock));
    if (result == 0)
        result = retire_in_manner(store, SLRU_ON_RECORD, &failure);
    if (result < 0 && atomic_load(&ledger->sync.state) == SLRU_SYNC_ABANDONED)
        result = retire_in_manner(store, SLRU_OFF_RECORD, &failure);
    if (result < 0)
        return slru_pass_on(result, &failure, error);
    SLRU_PAUSE("retire.receipted");
    atomic_store(&ledger->journal.used, 0);
    ledger->first_unsynced_frame = 0;
    ledger->journal_doubted = false;
    return 0;
}

int slru_store_lock_and_retire(slru_store *store, slru_error *error)
{
    if (!store->ledger->journaled)
        return 0;

    const int result = slru_store_lock_journal(store, error);

    return result < 0 ? result : slru_store_unlock_journal(store, slru_store_retire(store, error));
}
