/*
 * The journal: how a checkpointed page is overwritten, and mended if that write is torn. Only a
 * durable native log has one.
 *
 * No write is atomic: a power cut may leave noise in whatever was not synced. For a page that was
 * added since the last checkpoint that is no loss, as redo makes it again from nothing. But a
 * checkpointed page holds statuses whose WAL is gone. Such a page is "protected": it is overwritten
 * only while the journal has a durable image of it (I15). A write of one goes like this.
 *
 *   1. Save.       The new image, with a new generation, goes into a free frame of the journal.
 *   2. Sync.       The journal is synced, unless it has a durable image of the page already. An
 *                  older one will do, since it too has everything that was checkpointed. (Not
 *                  after a drain that stopped in step 6: see needs_sync.)
 *   3. Overwrite.  The frame is marked as started, and the image goes into the segment.
 *
 * A checkpoint saves many pages ahead, so that they share step 2. At its end, and whenever the
 * frames run out, the journal is drained:
 *
 *   4. Complete.   An overwrite that failed or lost its process is finished from its image.
 *   5. Sync.       The segments are synced.
 *   6. Receipt.    Each page's newest generation becomes its receipt (receipts.c), durably.
 *   7. Free.       The frames may be used again. The file is not touched.
 *
 * So a page is as its segment has it, with its newest whole image laid over the sectors that are
 * invalid or older, unless that image is older than the receipt. (A plain page is replaced whole.)
 * Reads do that in memory if they must, and drains in the file. After a crash, start-up enters the
 * frames that can count, by the rules in docs/formats.md, and drains them. An engine with no WAL
 * also keeps its latest commits in such frames: see slru_store_save_durably.
 *
 * For example, page 7 is checkpointed at generation 40, which is its receipt. An eviction writes
 * generation 41, and syncs the journal. Another writes 42, without a sync, and the power fails: the
 * frame of 42 is torn, and the segment has sectors of 41, of 42, and noise. Recovery finds that 41
 * is whole and newer than the receipt, replaces the noise from it, and makes 41 the receipt. The
 * page now has all that was checkpointed, and redo adds the rest. Had frame 41 been damaged as
 * well, the noise would be reported. Nothing older than 40 can pass, because every checkpoint
 * drains.
 *
 * The journal's lock is held for everything but the write of step 3 and a checkpoint's step 5, so
 * that a process which is stopped there holds up nobody else's pages. Step 3 holds the lock of an
 * "overwrite" instead, and a drain either waits for it or leaves the page's frames as they are.
 *
 * The file's header has notes for start-up to check the other files by: the checkpoint's number,
 * the durable end, and a recent receipt of each of the newest files of receipts. With no WAL, it
 * also notes the file's own length, which exposes a journal that was cut short.
 */
#include "store/native.h"

#include <string.h>

enum {
    FRAMES_MIN = 1,   /* the file always has room for so many, for a full disk */
    GROWTH_FRAMES = 8 /* a sync costs twice as much if the file has grown, so it grows by many */
};

/* A page that is being drained, with its newest started image. */
typedef struct drained_page {
    uint64_t page; /* first, for slru_compare */
    uint64_t receipt;
    uint32_t frame;
    bool unwritable; /* the disk is too full for its first write */
} drained_page;

typedef struct drain_plan {
    slru_drain_aim aim;
    uint32_t count;
    drained_page pages[SLRU_JOURNAL_FRAMES]; /* ascending */
    uint32_t busy_count;
    uint32_t busy[SLRU_OVERWRITES_MAX]; /* the frames of overwrites that are under way */
    uint64_t newest;                    /* as slru_journal_drain stores it */

    /* A checkpoint has taken step 5 ahead. That holds while the two counts stay as they were. */
    bool synced;
    uint64_t starts;
    uint64_t mishaps;
} drain_plan;

static bool needs_sync(const slru_journal *journal, uint32_t frame);
static void start_frame(slru_journal *journal, uint32_t frame);
static slru_lock *trade_lock_for_overwrite(slru_journal *journal, uint32_t frame);
static int find_saved_image(const slru_store *store, uint64_t page, const void *data,
                            uint8_t *image);
static int save_image(slru_store *store, uint64_t page, const void *data, uint8_t *image,
                      slru_error *error);
static uint32_t usable_frames(const slru_store *store);
static int sync_journal(const slru_store *store, slru_sync_manner manner, slru_error *error);
static void settle_unsynced(slru_journal *journal, slru_frame_safety safety);
static int lock_journal(const slru_store *store, slru_error *error);
static int unlock_journal(const slru_store *store, int result);
static int drain_now(slru_store *store, slru_drain_aim aim, slru_error *error);
static int sync_ahead(slru_store *store, drain_plan *plan, slru_error *error);
static int drain(slru_store *store, drain_plan *plan, slru_error *error);
static int find_overwrites(slru_store *store, drain_plan *plan, slru_error *error);
static void list_pages(const slru_store *store, drain_plan *plan);
static int complete_writes(slru_store *store, drain_plan *plan, bool all, slru_error *error);
static int write_again(slru_store *store, drained_page *item, slru_error *error);
static int write_beside_copy(slru_store *store, const slru_stored_page *stored, slru_error *error);
static int read_stored_page(slru_store *store, slru_stored_page *stored, slru_error *error);
static int sync_segments(slru_store *store, drain_plan *plan, slru_error *error);
static int issue_receipts(slru_store *store, const drain_plan *plan, slru_error *error);
static void free_frames(slru_journal *journal, const drain_plan *plan);
static void stand_in_for_receipt(const slru_store *store, slru_stored_page *stored);
static uint32_t newest_frame(const slru_journal *journal, uint64_t page, slru_frame_state at_least,
                             uint64_t *generation);
static uint64_t newest_durable_generation(const slru_journal *journal, uint64_t page);
static uint32_t first_free_frame(const slru_journal *journal);
static void enter_frame(slru_journal *journal, uint32_t frame, uint64_t page, uint64_t generation,
                        slru_frame_state state, slru_frame_safety safety);
static int read_image(const slru_store *store, uint32_t frame, uint64_t generation, uint8_t *image,
                      slru_error *error);
static int grow(const slru_store *store, uint32_t frames, slru_error *error);
static int write_frame(const slru_store *store, uint32_t frame, const uint8_t *image,
                       slru_error *error);
static int write_note(const slru_store *store, slru_note which, uint64_t number, slru_error *error);
static int must_exist(int result, slru_error *error);

/* ---- Overwriting a page: steps 1 to 3 ----------------------------------------------------- */

int slru_journal_write(slru_store *store, uint64_t page, const void *data, slru_error *error)
{
    slru_journal *journal = &store->ledger->journal;
    uint8_t image[SLRU_IMAGE_BYTES];
    slru_file file;

    if (lock_journal(store, error) < 0)
        return SLRU_EBUSY;

    int frame = find_saved_image(store, page, data, image);

    if (frame < 0)
        frame = save_image(store, page, data, image, error);

    int result = frame < 0 ? frame : 0;

    if (result == 0 && needs_sync(journal, (uint32_t)frame))
        result = sync_journal(store, SLRU_OUT_OF_TURN, error);
    if (result == 0)
        result = slru_segment_open_to_write(store, &file, page, error);
    if (result < 0)
        return unlock_journal(store, result);
    SLRU_ASSERT(newest_durable_generation(journal, page) != 0); /* (I15) */
    start_frame(journal, (uint32_t)frame);

    slru_lock *held = trade_lock_for_overwrite(journal, (uint32_t)frame);

    result = slru_segment_put(store, &file, page, image, error);
    if (result == 0)
        atomic_store(&journal->states[frame], SLRU_FRAME_APPLIED);
    slru_lock_release(held);
    return result;
}

/*
 * While a power cut could spoil the page's receipt, an older image will not do: recovery could not
 * tell it from one that was drained long ago.
 */
static bool needs_sync(const slru_journal *journal, uint32_t frame)
{
    return journal->receipts_unsynced
               ? journal->safety[frame] != SLRU_FRAME_DURABLE
               : newest_durable_generation(journal, atomic_load(&journal->pages[frame])) == 0;
}

static void start_frame(slru_journal *journal, uint32_t frame)
{
    journal->starts++;
    atomic_store(&journal->states[frame], SLRU_FRAME_STARTED);
}

/* Returns the lock that the caller now holds: still the journal's, if every overwrite is taken. */
static slru_lock *trade_lock_for_overwrite(slru_journal *journal, uint32_t frame)
{
    for (size_t i = 0; i < SLRU_OVERWRITES_MAX; i++) {
        slru_overwrite *overwrite = &journal->overwrites[i];

        if (slru_lock_try(&overwrite->lock) != SLRU_REFUSED) {
            overwrite->frame = frame;
            slru_lock_release(&journal->lock);
            return &overwrite->lock;
        }
    }
    return &journal->lock;
}

bool slru_store_write_would_sync(const slru_store *store, uint64_t page)
{
    return slru_store_is_protected(store, page) &&
           newest_frame(&store->ledger->journal, page, SLRU_FRAME_SAVED, &(uint64_t){0}) ==
               SLRU_NO_FRAME;
}

bool slru_store_write_would_wait(const slru_store *store, uint64_t page)
{
    if (!slru_store_is_protected(store, page))
        return false;

    const slru_grant grant = slru_lock_try(&store->ledger->journal.lock);

    if (grant == SLRU_REFUSED)
        return true;
    if (grant == SLRU_INHERITED) /* as in lock_journal */
        settle_unsynced(&store->ledger->journal, SLRU_FRAME_UNSAFE);
    (void)unlock_journal(store, 0);
    return false;
}

int slru_store_save(slru_store *store, uint64_t page, const void *data, slru_error *error)
{
    uint8_t image[SLRU_IMAGE_BYTES];

    if (lock_journal(store, error) < 0)
        return SLRU_EBUSY;

    const int frame = save_image(store, page, data, image, error);

    return unlock_journal(store, frame < 0 ? frame : 0);
}

/*
 * Recovery takes a damaged frame for a torn one, and no WAL has its commits. So it gets a twin, one
 * generation older. A drain between the two frees the first, which shows in that the second is no
 * further on. If that happens twice, the disk has room for only one.
 */
static int save_twice(slru_store *store, uint64_t page, const void *data, uint8_t *image,
                      slru_error *error)
{
    int frame = save_image(store, page, data, image, error);

    for (int tries = 0; frame >= 0 && tries < 2; tries++) {
        const int twin = frame;

        frame = save_image(store, page, data, image, error);
        if (frame > twin)
            break;
    }
    return frame;
}

/* Once the frame counts as started, a drain completes its write. */
int slru_store_save_durably(slru_store *store, uint64_t page, const void *data, slru_error *error)
{
    slru_journal *journal = &store->ledger->journal;
    uint8_t image[SLRU_IMAGE_BYTES];

    SLRU_ASSERT(page < atomic_load(&store->ledger->durable_end));
    if (lock_journal(store, error) < 0)
        return SLRU_EBUSY;

    const int frame = save_twice(store, page, data, image, error);
    const int result = frame < 0 ? frame : sync_journal(store, SLRU_OUT_OF_TURN, error);

    if (result == 0)
        start_frame(journal, (uint32_t)frame);

    /* Only now is the length durable. The note can wait for the next sync. */
    if (result == 0 && journal->capacity > journal->noted_frames)
        (void)write_note(store, SLRU_NOTE_FRAMES, journal->capacity, NULL);
    return unlock_journal(store, result);
}

/* Returns the frame in which the page was saved ahead with this very data, or -1. */
static int find_saved_image(const slru_store *store, uint64_t page, const void *data,
                            uint8_t *image)
{
    const slru_journal *journal = &store->ledger->journal;
    uint64_t generation;
    const uint32_t frame = newest_frame(journal, page, SLRU_FRAME_SAVED, &generation);

    if (frame == SLRU_NO_FRAME || atomic_load(&journal->states[frame]) != SLRU_FRAME_SAVED ||
        journal->safety[frame] == SLRU_FRAME_UNSAFE ||
        read_image(store, frame, generation, image, NULL) != 1)
        return -1;
    for (size_t sector = 0; sector < SLRU_PAGE_SECTORS; sector++) {
        if (memcmp(image + sector * SLRU_SECTOR_BYTES,
                   (const uint8_t *)data + sector * SLRU_SECTOR_PAYLOAD_BYTES,
                   slru_sector_payload_bytes(sector)) != 0)
            return -1;
    }
    return (int)frame;
}

/* Encodes a new image and returns its frame. A full journal or disk is drained first. */
static int save_image(slru_store *store, uint64_t page, const void *data, uint8_t *image,
                      slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    slru_journal *journal = &ledger->journal;
    const uint64_t generation = atomic_fetch_add(&ledger->generation, 1);
    slru_error failure;
    int result = slru_receipts_reserve(store, page, error);

    slru_image_encode(&ledger->identity, page, generation, data, image);
    if (result == 0 && first_free_frame(journal) >= usable_frames(store))
        result = drain_now(store, SLRU_DRAIN_FOR_ROOM, error);
    if (result == 0 && first_free_frame(journal) >= usable_frames(store))
        result = drain_now(store, SLRU_DRAIN_ALL, error);
    if (result < 0)
        return result;

    const uint32_t capacity = journal->capacity;

    result = write_frame(store, first_free_frame(journal), image, &failure);
    if (slru_is_disk_full(result, &failure) && atomic_load(&journal->used) > 0 &&
        (result = drain_now(store, SLRU_DRAIN_ALL, &failure)) == 0)
        result = write_frame(store, first_free_frame(journal), image, &failure);
    if (result < 0)
        return slru_pass_on(result, &failure, error);

    const uint32_t frame = first_free_frame(journal);

    if (journal->capacity > capacity)
        (void)grow(store, frame + GROWTH_FRAMES, NULL);
    journal->unnumbered = true;
    enter_frame(journal, frame, page, generation, SLRU_FRAME_SAVED, SLRU_FRAME_UNSYNCED);
    SLRU_PAUSE("journal.appended");
    return (int)frame;
}

/* With no WAL, the last one is left for write_beside_copy. */
static uint32_t usable_frames(const slru_store *store)
{
    return SLRU_JOURNAL_FRAMES - (store->ledger->txn_mode == SLRU_TXN_WITHOUT_WAL ? 1 : 0);
}

/* Makes durable the images that were added since the last sync. */
static int sync_journal(const slru_store *store, slru_sync_manner manner, slru_error *error)
{
    slru_file file;
    int result = slru_file_open(&file, &store->directory, SLRU_JOURNAL_NAME, SLRU_IO_WRITE, error);

    SLRU_ASSERT(slru_lock_is_mine(&store->ledger->journal.lock));
    if (result < 0)
        return must_exist(result, error);
    result = slru_sync_file(store, &file, manner, error);
    settle_unsynced(&store->ledger->journal, result == 0 ? SLRU_FRAME_DURABLE : SLRU_FRAME_UNSAFE);
    return result;
}

static void settle_unsynced(slru_journal *journal, slru_frame_safety safety)
{
    for (uint32_t frame = 0; frame < atomic_load(&journal->used); frame++) {
        if (journal->safety[frame] == SLRU_FRAME_UNSYNCED)
            journal->safety[frame] = (uint8_t)safety;
    }
}

/*
 * A holder that died may have been in a sync, and the only one to be told that the unsynced images
 * were lost. They would stay readable, and a later sync would succeed without writing them.
 */
static int lock_journal(const slru_store *store, slru_error *error)
{
    const int grant = slru_store_lock(store, &store->ledger->journal.lock, error);

    if (grant == SLRU_INHERITED)
        settle_unsynced(&store->ledger->journal, SLRU_FRAME_UNSAFE);
    return grant < 0 ? grant : 0;
}

static int unlock_journal(const slru_store *store, int result)
{
    slru_lock_release(&store->ledger->journal.lock);
    return result;
}

/* ---- Draining: steps 4 to 7 --------------------------------------------------------------- */

int slru_journal_drain(slru_store *store, slru_drain_aim aim, uint64_t *newest, slru_error *error)
{
    drain_plan plan = {.aim = aim, .newest = UINT64_MAX};
    int result = aim == SLRU_DRAIN_FOR_CHECKPOINT ? sync_ahead(store, &plan, error) : 0;

    if (result == 0)
        result = lock_journal(store, error);
    if (result == 0)
        result = unlock_journal(store, drain(store, &plan, error));
    if (newest != NULL)
        *newest = plan.newest;
    return result;
}

/* The same under the lock. It is kept out of line, since a plan takes much of the stack. */
SLRU_SLOW_PATH int drain_now(slru_store *store, slru_drain_aim aim, slru_error *error)
{
    return drain(store, &(drain_plan){.aim = aim}, error);
}

/*
 * Step 5 is the slowest, and others would wait for it if they wrote an old page meanwhile. So a
 * checkpoint takes it without the lock, and again under the lock only if someone did write one.
 */
static int sync_ahead(slru_store *store, drain_plan *plan, slru_error *error)
{
    const slru_journal *journal = &store->ledger->journal;

    if (lock_journal(store, error) < 0)
        return SLRU_EBUSY;

    int result = find_overwrites(store, plan, error);
    bool applied = true;

    plan->starts = journal->starts;
    plan->mishaps = slru_sync_mishaps(store);
    list_pages(store, plan);
    for (uint32_t i = 0; i < plan->count; i++)
        applied &= atomic_load(&journal->states[plan->pages[i].frame]) == SLRU_FRAME_APPLIED;
    if (unlock_journal(store, result) < 0 || !applied)
        return result;
    result = sync_segments(store, plan, error);
    plan->synced = result == 0;
    return result;
}

/*
 * A sync of another process may fail, or lose that process, between our writes and our own sync of
 * the same file. Ours then proves nothing, so we start over.
 */
static int drain(slru_store *store, drain_plan *plan, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    int result = find_overwrites(store, plan, error);

    SLRU_ASSERT(slru_lock_is_mine(&ledger->journal.lock));
    for (bool done = false; result == 0 && !done;) {
        const uint64_t mishaps = slru_sync_mishaps(store);
        const bool sound = atomic_load(&ledger->sync.state) == SLRU_SYNC_SOUND;
        const bool synced = plan->synced && sound && plan->starts == ledger->journal.starts &&
                            plan->mishaps == mishaps;

        list_pages(store, plan);
        result = complete_writes(store, plan, !sound, error);
        if (result == 0 && !synced)
            result = sync_segments(store, plan, error);
        SLRU_PAUSE("drain.synced");
        if (result == 0 && slru_sync_mishaps(store) == mishaps)
            result = issue_receipts(store, plan, error);
        done = slru_sync_mishaps(store) == mishaps;
    }
    if (result < 0)
        return result;
    SLRU_PAUSE("drain.receipted");
    free_frames(&ledger->journal, plan);
    return 0;
}

/* No overwrite can begin while we have the journal's lock, so one that has ended stays so. */
static int find_overwrites(slru_store *store, drain_plan *plan, slru_error *error)
{
    for (size_t i = 0; i < SLRU_OVERWRITES_MAX; i++) {
        slru_overwrite *overwrite = &store->ledger->journal.overwrites[i];

        if (plan->aim != SLRU_DRAIN_FOR_ROOM && slru_store_lock(store, &overwrite->lock, error) < 0)
            return SLRU_EBUSY;
        if (plan->aim == SLRU_DRAIN_FOR_ROOM && slru_lock_try(&overwrite->lock) == SLRU_REFUSED)
            plan->busy[plan->busy_count++] = overwrite->frame;
        else
            slru_lock_release(&overwrite->lock);
    }
    return 0;
}

/* The frame from which the page is being overwritten, or SLRU_NO_FRAME. */
static uint32_t busy_frame(const slru_journal *journal, const drain_plan *plan, uint64_t page)
{
    for (uint32_t i = 0; i < plan->busy_count; i++) {
        if (atomic_load(&journal->pages[plan->busy[i]]) == page)
            return plan->busy[i];
    }
    return SLRU_NO_FRAME;
}

static void list_pages(const slru_store *store, drain_plan *plan)
{
    const slru_journal *journal = &store->ledger->journal;

    plan->count = 0;
    for (uint32_t frame = 0; frame < atomic_load(&journal->used); frame++) {
        const uint64_t page = atomic_load(&journal->pages[frame]);
        uint64_t generation;

        if (slru_journal_find(journal, page, &generation) == frame &&
            page >= slru_store_horizon_page(store) &&
            busy_frame(journal, plan, page) == SLRU_NO_FRAME)
            plan->pages[plan->count++] =
                (drained_page){.page = page, .receipt = generation, .frame = frame};
    }
    qsort(plan->pages, plan->count, sizeof *plan->pages, slru_compare);
}

/*
 * After a sync has failed or lost its process, the kernel may show bytes that it will never write,
 * so then `all` pages are written again. That is why commits go on while checkpoints fail.
 *
 * Two failures must not keep the journal full for ever. A segment that is gone is damage whatever
 * we do, and its receipts still expose an old copy that is put in its place. A page that never had
 * room in its segment was never checkpointed, and is still dirty in the cache.
 */
static int complete_writes(slru_store *store, drain_plan *plan, bool all, slru_error *error)
{
    for (drained_page *item = plan->pages; item < plan->pages + plan->count; item++) {
        slru_error failure;

        if (!all && atomic_load(&store->ledger->journal.states[item->frame]) == SLRU_FRAME_APPLIED)
            continue;

        const int result = write_again(store, item, &failure);

        item->unwritable = slru_is_disk_full(result, &failure) &&
                           item->page >= atomic_load(&store->ledger->durable_end);

        const bool is_gone = result == SLRU_ECORRUPT && failure.system_errno == ENOENT;

        if (result < 0 && !item->unwritable && !is_gone)
            return slru_pass_on(result, &failure, error);
    }
    return 0;
}

static int write_again(slru_store *store, drained_page *item, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    slru_stored_page stored = {.page = item->page};
    int result = read_stored_page(store, &stored, error);

    if (result < 0)
        return result;

    const bool has_receipt = stored.receipt != SLRU_NO_RECEIPT;

    stand_in_for_receipt(store, &stored);

    const uint64_t receipt = slru_receipt_generation(stored.receipt);
    const uint32_t lacking =
        slru_image_lacks(&ledger->identity, item->page, stored.image, stored.bytes, item->receipt);

    /* An image that was drained before a crash is needed only if its page has been damaged. */
    if (receipt > item->receipt || (has_receipt && receipt == item->receipt && lacking == 0)) {
        item->receipt = stored.receipt;
        return 0;
    }

    /*
     * If the segment has a whole older version, the image's process may have died before the image
     * was synced, or after a sync of it had failed. The segment then has the only durable copy.
     */
    const bool is_untouched =
        lacking == SLRU_ALL_SECTORS &&
        slru_image_lacks(&ledger->identity, item->page, stored.image, stored.bytes, 0) == 0;

    result = slru_journal_mend(store, &stored, error);
    if (result == 0 && slru_image_lacks(&ledger->identity, item->page, stored.image, stored.bytes,
                                        item->receipt) != 0)
        return slru_fail_file(error, SLRU_ECORRUPT, &store->directory, SLRU_JOURNAL_NAME, 0,
                              "has lost a page that was being written; " SLRU_ADVICE_TO_RECOVER);
    if (result == 0 && is_untouched && ledger->txn_mode == SLRU_TXN_WITHOUT_WAL &&
        ledger->first_new_page != UINT64_MAX)
        return write_beside_copy(store, &stored, error);
    if (result == 0 && ledger->journal.safety[item->frame] != SLRU_FRAME_DURABLE &&
        (is_untouched || receipt == item->receipt || ledger->journal.receipts_unsynced)) {
        if (is_untouched)
            result = write_frame(store, item->frame, stored.image, error);
        if (result == 0)
            result = sync_journal(store, SLRU_OUT_OF_TURN, error);
    }
    return result < 0 ? result : slru_segment_put(store, NULL, item->page, stored.image, error);
}

/*
 * For recovery with no WAL. The image may be the only record of its commits, and writing it again
 * in its own frame would let a power cut tear it. So it is copied to a frame that is not in use,
 * which the next page can have once this one's segment is synced. If there is no room for that, a
 * sync of the image as it lies has to do.
 */
static int write_beside_copy(slru_store *store, const slru_stored_page *stored, slru_error *error)
{
    const uint32_t frame = atomic_load(&store->ledger->journal.used);
    const uint64_t segment = stored->page / SLRU_SEGMENT_PAGES;
    slru_error failure;
    int result =
        frame < SLRU_JOURNAL_FRAMES ? write_frame(store, frame, stored->image, &failure) : 0;

    if (result == 0 || slru_is_disk_full(result, &failure))
        result = sync_journal(store, SLRU_OUT_OF_TURN, &failure);
    if (result == 0)
        result = slru_segment_put(store, NULL, stored->page, stored->image, &failure);
    if (result == 0)
        result = slru_segment_sync(store, segment, SLRU_REGARDLESS, false, &failure);
    return slru_pass_on(result, &failure, error);
}

static int read_stored_page(slru_store *store, slru_stored_page *stored, slru_error *error)
{
    slru_file file;
    int64_t got = slru_segment_open_to_write(store, &file, stored->page, error);

    if (got == 0)
        got = slru_file_salvage(&file, stored->image, sizeof stored->image,
                                slru_geometry_offset(&store->geometry, stored->page),
                                &stored->unreadable, error);
    (void)slru_file_finish(&file, 0, NULL);
    stored->bytes = got < 0 ? 0 : (size_t)got;
    return got < 0 ? (int)got : slru_receipt_of(store, stored->page, &stored->receipt, error);
}

static int sync_segments(slru_store *store, drain_plan *plan, slru_error *error)
{
    int result = 0;

    for (uint32_t i = 0; result == 0 && i < plan->count; i++) {
        const uint64_t segment = plan->pages[i].page / SLRU_SEGMENT_PAGES;

        if (i > 0 && plan->pages[i - 1].page / SLRU_SEGMENT_PAGES == segment)
            continue;
        result = slru_segment_sync(store, segment, SLRU_REGARDLESS,
                                   plan->aim != SLRU_DRAIN_FOR_CHECKPOINT, error);
        plan->newest = plan->pages[i].page;
    }
    return result;
}

static int issue_receipts(slru_store *store, const drain_plan *plan, slru_error *error)
{
    slru_journal *journal = &store->ledger->journal;
    const drained_page *pages = plan->pages;
    slru_receipt receipts[SLRU_JOURNAL_FRAMES];
    slru_receipt latest = {0};
    uint32_t count = 0;

    /* An image stops counting when a receipt passes it, even if we then fail to free its frame. */
    for (uint32_t frame = 0; frame < atomic_load(&journal->used); frame++) {
        if (busy_frame(journal, plan, atomic_load(&journal->pages[frame])) == SLRU_NO_FRAME)
            journal->safety[frame] = SLRU_FRAME_UNSAFE;
    }
    for (uint32_t i = 0; i < plan->count; i++) {
        if (!pages[i].unwritable)
            receipts[count++] =
                (slru_receipt){.page = pages[i].page, .generation = pages[i].receipt};
    }
    journal->receipts_unsynced |= count > 0;

    int result = slru_receipts_write(store, receipts, count, error);

    for (uint32_t i = 0; result == 0 && i < plan->count; i++) {
        const uint64_t generation = pages[i].unwritable ? 0 : pages[i].receipt;

        if (generation >= latest.generation)
            latest = (slru_receipt){.page = pages[i].page, .generation = generation};
        if (i + 1 == plan->count || pages[i + 1].page >= slru_receipts_file_end(pages[i].page)) {
            result = slru_receipts_sync(store, latest, SLRU_REGARDLESS, error);
            latest = (slru_receipt){0};
        }
    }
    journal->receipts_unsynced &= result < 0 || plan->busy_count > 0;
    return result;
}

/*
 * A page that is being overwritten keeps that frame, its newest durable one and all that are newer.
 * A page's newest image goes last: if we died, the next drain would take an older one's generation
 * for the receipt.
 */
static void free_frames(slru_journal *journal, const drain_plan *plan)
{
    uint32_t used = atomic_load(&journal->used);

    for (uint32_t frame = 0; frame < used; frame++) {
        const uint64_t page = atomic_load(&journal->pages[frame]);
        const uint32_t busy = busy_frame(journal, plan, page);
        uint64_t kept_from;

        if (busy != SLRU_NO_FRAME)
            kept_from = slru_min(atomic_load(&journal->generations[busy]),
                                 newest_durable_generation(journal, page));
        else
            (void)slru_journal_find(journal, page, &kept_from);
        if (atomic_load(&journal->generations[frame]) < kept_from)
            atomic_store(&journal->states[frame], SLRU_FRAME_FREE);
    }
    for (uint32_t frame = 0; frame < used; frame++) {
        if (busy_frame(journal, plan, atomic_load(&journal->pages[frame])) == SLRU_NO_FRAME)
            atomic_store(&journal->states[frame], SLRU_FRAME_FREE);
    }
    while (used > 0 && atomic_load(&journal->states[used - 1]) == SLRU_FRAME_FREE)
        used--;
    atomic_store(&journal->used, used);
}

/* ---- Checkpoints, truncation, erasure and closing ----------------------------------------- */

bool slru_store_protect(slru_store *store, uint64_t end_page)
{
    if (store->ledger->has_journal)
        slru_raise(&store->ledger->protected_end, end_page);
    return store->ledger->has_journal;
}

int slru_store_begin_saves(slru_store *store, uint32_t count, slru_error *error)
{
    const bool fits = atomic_load(&store->ledger->journal.used) + count <= usable_frames(store);

    return fits ? 0 : slru_journal_drain(store, SLRU_DRAIN_FOR_ROOM, NULL, error);
}

/*
 * A checkpoint that adds pages replaces the control file, which then carries its number. One that
 * only changes old pages has all of them in the journal by now, so its number goes there too, under
 * the same sync.
 */
int slru_store_end_saves(slru_store *store, uint64_t end_page, bool is_last_round,
                         slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    slru_journal *journal = &ledger->journal;
    int result = lock_journal(store, error);

    if (result < 0)
        return result;

    const bool numbers =
        is_last_round && journal->unnumbered && end_page <= atomic_load(&ledger->durable_end);

    if (numbers) {
        journal->checkpoint = slru_journal_draw_number(store);
        result = write_note(store, SLRU_NOTE_CHECKPOINT, journal->checkpoint, error);
    }
    if (result == 0 && (numbers || memchr(journal->safety, SLRU_FRAME_UNSYNCED,
                                          atomic_load(&journal->used)) != NULL))
        result = sync_journal(store, SLRU_IF_ALL_IS_WELL, error);
    if (result == 0 && is_last_round)
        journal->unnumbered = false;
    return unlock_journal(store, result);
}

/*
 * A checkpoint that failed may have left its number in a file, and a copy taken then must not pass
 * for what the next checkpoint makes. Even and odd numbers have a note each, and the new one must
 * not go where the last good one is.
 */
uint64_t slru_journal_draw_number(slru_store *store)
{
    slru_ledger *ledger = store->ledger;
    const uint64_t last = atomic_load(&ledger->checkpoint);

    ledger->drawn_checkpoint += (ledger->drawn_checkpoint - last) % 2 + 1;
    return ledger->drawn_checkpoint;
}

/*
 * If an older control file were put back, the pages added since would pass for a crash's, in which
 * whatever is missing reads as zeroes. The notes serve only to expose that, and to rebuild a lost
 * control file, so they can wait for the journal's next sync, or even be lost.
 */
void slru_journal_note_control(slru_store *store)
{
    (void)write_note(store, SLRU_NOTE_DURABLE_END, atomic_load(&store->ledger->durable_end), NULL);
    (void)write_note(store, SLRU_NOTE_CHECKPOINT, atomic_load(&store->ledger->checkpoint), NULL);
}

/*
 * A drain that began before the horizon moved may still write to a dead segment, and so create it
 * again (I9). Taking the lock waits for that, and whoever takes it after us sees the new horizon.
 */
int slru_journal_await_drain(slru_store *store, slru_error *error)
{
    if (!store->ledger->has_journal)
        return 0;

    const int result = lock_journal(store, error);

    return result < 0 ? result : unlock_journal(store, 0);
}

/*
 * After another crash, an old image could be written over the new page of the same number. The note
 * of the durable end would also make the erased pages look lost. So the journal is drained, and the
 * lower end noted and synced, before any page goes.
 */
int slru_journal_forget_from(slru_store *store, uint64_t end_page, slru_error *error)
{
    slru_ledger *ledger = store->ledger;

    if (atomic_load(&ledger->protected_end) <= end_page)
        return 0;
    if (lock_journal(store, error) < 0)
        return SLRU_EBUSY;

    int result = drain_now(store, SLRU_DRAIN_ALL, error);

    ledger->journal.unnumbered = true;
    if (result == 0)
        result = write_note(store, SLRU_NOTE_DURABLE_END,
                            slru_min(atomic_load(&ledger->durable_end), end_page), error);
    if (result == 0)
        result = sync_journal(store, SLRU_IF_ALL_IS_WELL, error);
    if (result == 0)
        atomic_store(&ledger->protected_end, end_page);
    return unlock_journal(store, result);
}

/* The note must not outlast the frames that it speaks of. */
static int note_fewest_frames(const slru_store *store, slru_error *error)
{
    if (lock_journal(store, error) < 0)
        return SLRU_EBUSY;

    int result = write_note(store, SLRU_NOTE_FRAMES, FRAMES_MIN, error);

    if (result == 0)
        result = sync_journal(store, SLRU_IF_ALL_IS_WELL, error);
    if (result == 0)
        store->ledger->journal.noted_frames = FRAMES_MIN;
    return unlock_journal(store, result);
}

int slru_journal_secure(slru_store *store, slru_error *error)
{
    const int result = slru_journal_provide(store, error);

    return result < 0 ? result : note_fewest_frames(store, error);
}

/* Opening a clean log does not look at the frames, so none may be needed. */
int slru_journal_close(slru_store *store, slru_error *error)
{
    slru_journal *journal = &store->ledger->journal;
    slru_file file;

    if (!store->ledger->has_journal)
        return 0;

    const int result = slru_journal_drain(store, SLRU_DRAIN_ALL, NULL, error);

    if (result == 0 && journal->capacity > FRAMES_MIN &&
        (journal->noted_frames <= FRAMES_MIN || note_fewest_frames(store, NULL) == 0) &&
        slru_file_open(&file, &store->directory, SLRU_JOURNAL_NAME, SLRU_IO_WRITE, NULL) == 0) {
        journal->capacity = FRAMES_MIN;
        (void)slru_file_finish(&file, slru_file_resize(&file, slru_frame_offset(FRAMES_MIN), NULL),
                               NULL);
    }
    return result;
}

/* ---- Mending a page ----------------------------------------------------------------------- */

/*
 * An image that is older than the receipt was drained, and later versions of its page have come
 * and gone since. Mending with it would turn damage into statuses that are silently outdated.
 *
 * An entry of a plain page may cross sectors, so there a mixture of writes is replaced whole.
 */
int slru_journal_mend(const slru_store *store, slru_stored_page *stored, slru_error *error)
{
    uint8_t saved[SLRU_IMAGE_BYTES];
    uint64_t generation;
    const uint32_t frame = slru_journal_find(&store->ledger->journal, stored->page, &generation);

    if (frame == SLRU_NO_FRAME)
        return 0;
    stand_in_for_receipt(store, stored);
    if (generation < slru_receipt_generation(stored->receipt))
        return 0;
    stored->receipt = generation;

    const uint32_t unusable = slru_image_unusable(&store->ledger->identity, stored->page,
                                                  stored->image, stored->bytes, generation);
    const int found = unusable == 0 ? 0 : read_image(store, frame, generation, saved, error);

    if (found <= 0)
        return found;
    for (size_t sector = 0; sector < SLRU_PAGE_SECTORS; sector++) {
        const size_t at = sector * SLRU_SECTOR_BYTES;

        if ((unusable >> sector & 1) != 0)
            memcpy(stored->image + at, saved + at, SLRU_SECTOR_BYTES);
    }
    stored->bytes = SLRU_IMAGE_BYTES;
    return 0;
}

/*
 * If the receipt is lost, the page's other sectors show whether an image has been passed. If they
 * are lost too, only an image from the last drain of that file of receipts, or since, is trusted.
 */
static void stand_in_for_receipt(const slru_store *store, slru_stored_page *stored)
{
    if (stored->receipt == SLRU_NO_RECEIPT)
        stored->receipt =
            slru_receipt_for(&store->ledger->identity, stored->page, stored->image, stored->bytes);
    if (stored->receipt == SLRU_NO_RECEIPT)
        stored->receipt =
            slru_noted_generation(store->ledger->journal.found.receipts, stored->page);
}

/* ---- The index ---------------------------------------------------------------------------- */

uint32_t slru_journal_find(const slru_journal *journal, uint64_t page, uint64_t *generation)
{
    return newest_frame(journal, page, SLRU_FRAME_STARTED, generation);
}

static bool holds_page(const slru_journal *journal, uint32_t frame, uint64_t page,
                       slru_frame_state at_least)
{
    return atomic_load(&journal->pages[frame]) == page &&
           atomic_load(&journal->states[frame]) >= at_least;
}

/*
 * A frame may be reused between our look at its page and our look at its generation, so we look at
 * the page again. If it was reused for the same page and that write has started too, the caller
 * hears of the write and reads again (I6).
 */
static uint32_t newest_frame(const slru_journal *journal, uint64_t page, slru_frame_state at_least,
                             uint64_t *generation)
{
    const uint32_t used = atomic_load(&journal->used);
    uint32_t newest = SLRU_NO_FRAME;

    *generation = 0;
    for (uint32_t frame = 0; frame < used; frame++) {
        if (!holds_page(journal, frame, page, at_least))
            continue;

        const uint64_t found = atomic_load(&journal->generations[frame]);

        if (found > *generation && holds_page(journal, frame, page, at_least)) {
            newest = frame;
            *generation = found;
        }
    }
    return newest;
}

/* Returns 0 if the page has no durable image. */
static uint64_t newest_durable_generation(const slru_journal *journal, uint64_t page)
{
    uint64_t newest = 0;

    for (uint32_t frame = 0; frame < atomic_load(&journal->used); frame++) {
        if (journal->safety[frame] == SLRU_FRAME_DURABLE &&
            holds_page(journal, frame, page, SLRU_FRAME_SAVED))
            newest = slru_max(newest, atomic_load(&journal->generations[frame]));
    }
    return newest;
}

/* Returns SLRU_JOURNAL_FRAMES if there is none. */
static uint32_t first_free_frame(const slru_journal *journal)
{
    uint32_t frame = 0;

    while (frame < SLRU_JOURNAL_FRAMES && atomic_load(&journal->states[frame]) != SLRU_FRAME_FREE)
        frame++;
    return frame;
}

/* The state comes last, so a death before it leaves the frame free. */
static void enter_frame(slru_journal *journal, uint32_t frame, uint64_t page, uint64_t generation,
                        slru_frame_state state, slru_frame_safety safety)
{
    journal->safety[frame] = (uint8_t)safety;
    atomic_store(&journal->pages[frame], page);
    atomic_store(&journal->generations[frame], generation);
    if (frame >= atomic_load(&journal->used))
        atomic_store(&journal->used, frame + 1);
    atomic_store(&journal->states[frame], (uint8_t)state);
}

/* ---- The file ----------------------------------------------------------------------------- */

int slru_journal_examine(const slru_store *store, slru_error *error)
{
    slru_journal *journal = &store->ledger->journal;
    uint8_t header[SLRU_JOURNAL_HEADER_BYTES] = {0};
    slru_file file;
    int64_t length =
        slru_file_open(&file, &store->directory, SLRU_JOURNAL_NAME, SLRU_IO_READ, error);

    if (length == 0)
        length = slru_file_salvage(&file, header, sizeof header, 0, NULL, error);
    if (length >= 0)
        length = slru_file_length(&file, error);
    (void)slru_file_finish(&file, 0, NULL);
    if (length < 0)
        return (int)length;
    journal->existed = true;
    journal->capacity = slru_frames_in((uint64_t)length);
    journal->found = slru_notes_decode(&store->ledger->identity, header);
    journal->checkpoint = journal->found.checkpoint;
    journal->noted_frames = journal->found.frames;
    return 0;
}

/* After a sync that failed, these images may be only in the kernel's cache, so none is safe. */
int slru_journal_load(const slru_store *store, uint64_t first_generation, uint64_t durable_end,
                      slru_error *error)
{
    slru_journal *journal = &store->ledger->journal;
    slru_file file;
    int result = slru_file_open(&file, &store->directory, SLRU_JOURNAL_NAME, SLRU_IO_READ, error);

    for (uint32_t frame = 0; result == 0 && frame < journal->capacity; frame++) {
        uint8_t image[SLRU_IMAGE_BYTES] = {0};
        uint64_t generation;
        uint64_t newest;
        uint64_t page;
        const int64_t got =
            slru_file_salvage(&file, image, sizeof image, slru_frame_offset(frame), NULL, error);

        result = got < 0 ? (int)got : 0;
        if (got < 0 || !slru_frame_decode(&store->ledger->identity, image, &page, &generation))
            continue;
        slru_raise(&store->ledger->generation, generation);

        /* A second frame of one generation is a copy, from a recovery that was cut short. */
        (void)slru_journal_find(journal, page, &newest);
        if (generation >= first_generation && page < durable_end && generation != newest)
            enter_frame(journal, frame, page, generation, SLRU_FRAME_STARTED, SLRU_FRAME_UNSAFE);
    }
    (void)slru_file_finish(&file, 0, NULL);
    return result;
}

/* Returns 1 if the frame holds the image of that generation, whole, and otherwise 0 or SLRU_EIO. */
static int read_image(const slru_store *store, uint32_t frame, uint64_t generation, uint8_t *image,
                      slru_error *error)
{
    uint64_t found_page;
    uint64_t found_generation;
    slru_error failure;
    const int64_t got = slru_read_at(&store->directory, SLRU_JOURNAL_NAME, image, SLRU_IMAGE_BYTES,
                                     slru_frame_offset(frame), &failure);

    if (got == SLRU_EIO)
        return slru_pass_on(SLRU_EIO, &failure, error);
    return got == SLRU_IMAGE_BYTES &&
           slru_frame_decode(&store->ledger->identity, image, &found_page, &found_generation) &&
           found_generation == generation;
}

int slru_journal_provide(const slru_store *store, slru_error *error)
{
    const slru_journal *journal = &store->ledger->journal;
    static const uint8_t blank[SLRU_JOURNAL_HEADER_BYTES];
    const int result = journal->capacity == 0 && journal->checkpoint == 0
                           ? slru_write_at(&store->directory, SLRU_JOURNAL_NAME, SLRU_IO_CREATE,
                                           blank, sizeof blank, 0, error)
                           : 0;

    return result < 0 ? must_exist(result, error) : grow(store, FRAMES_MIN, error);
}

/* By writing zeroes, since the I/O table's way to lengthen a file may allocate nothing. */
static int grow(const slru_store *store, uint32_t frames, slru_error *error)
{
    const slru_journal *journal = &store->ledger->journal;
    static const uint8_t blank[SLRU_IMAGE_BYTES];
    int result = 0;

    while (result == 0 && journal->capacity < slru_min(frames, SLRU_JOURNAL_FRAMES))
        result = write_frame(store, journal->capacity, blank, error);
    return result;
}

static int write_frame(const slru_store *store, uint32_t frame, const uint8_t *image,
                       slru_error *error)
{
    slru_journal *journal = &store->ledger->journal;
    const int result = slru_write_at(&store->directory, SLRU_JOURNAL_NAME, SLRU_IO_WRITE, image,
                                     SLRU_IMAGE_BYTES, slru_frame_offset(frame), error);

    if (result == 0 && frame >= journal->capacity)
        journal->capacity = frame + 1;
    return must_exist(result, error);
}

static int write_note(const slru_store *store, slru_note which, uint64_t number, slru_error *error)
{
    uint8_t note[SLRU_NUMBER_BYTES];
    const uint64_t offset = slru_note_number(&store->ledger->identity, which, number, note);
    slru_journal *journal = &store->ledger->journal;

    if (which == SLRU_NOTE_FRAMES)
        journal->noted_frames = slru_max(journal->noted_frames, number);
    return must_exist(slru_write_at(&store->directory, SLRU_JOURNAL_NAME, SLRU_IO_WRITE, note,
                                    sizeof note, offset, error),
                      error);
}

/* A journal that was removed under an open log is an I/O error, and not a log that is absent. */
static int must_exist(int result, slru_error *error)
{
    if (result == SLRU_ENOTFOUND && error != NULL)
        error->code = SLRU_EIO;
    return result == SLRU_ENOTFOUND ? SLRU_EIO : result;
}
