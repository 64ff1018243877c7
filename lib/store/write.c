/* Writing pages: new ones straight into their segment, and guarded ones through the journal. */
#include "store/write.h"

#include <string.h>

#include "os/pause.h"
#include "store/failure.h"
#include "store/receipts.h"
#include "store/retire.h"
#include "store/segment.h"

/* A sync costs about twice as much if the file has grown, so it grows by many frames at once. */
enum {
    JOURNAL_GROWTH_FRAMES = 8
};

/* Returns the generation. */
static uint64_t encode_anew(slru_ledger *ledger, uint64_t page, const void *data, uint8_t *image)
{
    const uint64_t generation = atomic_fetch_add(&ledger->generation, 1);

    slru_image_encode(&ledger->identity, page, generation, data, image);
    return generation;
}

static int write_stored(slru_store *store, uint64_t page, const void *stored, slru_error *error)
{
    slru_file file;
    const int result = slru_store_open_to_write(store, &file, page, error);

    return result < 0 ? result : slru_store_put_page(store, &file, page, stored, error);
}

/* If a power cut spoils the page or its receipt, redo makes the page again from nothing. */
static int write_unguarded(slru_store *store, uint64_t page, const void *data, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    uint8_t image[SLRU_IMAGE_BYTES];
    const uint64_t generation = encode_anew(ledger, page, data, image);
    const int result = write_stored(store, page, image, error);

    if (result < 0 || !ledger->journaled)
        return result;
    return slru_receipts_write(&store->directory, &ledger->identity, page, 1, &generation, error);
}

/*
 * Retiring must work on a full disk, and writes a receipt for each page. A page whose very first
 * write goes through the journal has none yet, so the room for it is taken now.
 */
static int reserve_receipt(const slru_store *store, uint64_t page, slru_error *error)
{
    const slru_identity *identity = &store->ledger->identity;
    uint64_t receipt = SLRU_NO_RECEIPT;

    if (page < atomic_load(&store->ledger->durable_end))
        return 0;

    const int result = slru_receipts_read(&store->directory, identity, page, 1, &receipt, error);

    if (result < 0 || receipt != SLRU_NO_RECEIPT)
        return result;
    return slru_receipts_write(&store->directory, identity, page, 1, &receipt, error);
}

static int write_next_frame(slru_store *store, const uint8_t *image, slru_error *error)
{
    slru_journal *journal = &store->ledger->journal;
    const uint32_t frame = atomic_load(&journal->used);
    const bool grows = frame >= journal->capacity;
    const int result = slru_journal_write(journal, &store->directory, frame, image, error);

    if (result == 0 && grows)
        (void)slru_journal_reserve(journal, &store->directory, frame + JOURNAL_GROWTH_FRAMES, NULL);
    return result;
}

/*
 * Adds an image to the journal and returns its frame. If the journal or the disk is full, the
 * journal is retired first.
 */
static int append_image(slru_store *store, uint64_t page, const void *data, uint8_t *image,
                        slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    slru_journal *journal = &ledger->journal;
    const uint64_t generation = encode_anew(ledger, page, data, image);
    slru_error failure;
    int result = reserve_receipt(store, page, &failure);

    if (result == 0 && atomic_load(&journal->used) == SLRU_JOURNAL_FRAMES)
        result = slru_store_retire(store, &failure);
    if (result < 0)
        return slru_pass_on(result, &failure, error);
    result = write_next_frame(store, image, &failure);
    if (slru_is_disk_full(result, &failure) && atomic_load(&journal->used) > 0 &&
        (result = slru_store_retire(store, &failure)) == 0)
        result = write_next_frame(store, image, &failure);
    if (result < 0)
        return slru_pass_on(result, &failure, error);

    const uint32_t frame = atomic_load(&journal->used);

    atomic_store(&journal->states[frame], SLRU_FRAME_SAVED);
    atomic_store(&journal->pages[frame], page);
    atomic_store(&journal->generations[frame], generation);
    journal->durable[frame] = false;
    ledger->journal_unnoted = true;
    atomic_store(&journal->used, frame + 1);
    SLRU_PAUSE("journal.appended");
    return (int)frame;
}

static uint32_t last_frame_of(const slru_journal *journal, uint64_t page)
{
    for (uint32_t end = atomic_load(&journal->used); end > 0; end--) {
        if (atomic_load(&journal->pages[end - 1]) == page)
            return end - 1;
    }
    return SLRU_NO_FRAME;
}

/* Returns the frame in which the page was saved ahead with this very data, or SLRU_NO_FRAME. */
static uint32_t find_saved_image(const slru_store *store, uint64_t page, const void *data,
                                 uint8_t *image)
{
    const slru_ledger *ledger = store->ledger;
    const slru_journal *journal = &ledger->journal;
    const uint32_t frame = last_frame_of(journal, page);

    if (frame == SLRU_NO_FRAME || atomic_load(&journal->states[frame]) != SLRU_FRAME_SAVED ||
        slru_journal_read(&store->directory, &ledger->identity, frame, page,
                          atomic_load(&journal->generations[frame]), image, NULL) != 1)
        return SLRU_NO_FRAME;
    for (size_t sector = 0; sector < SLRU_PAGE_SECTORS; sector++) {
        if (memcmp(image + sector * SLRU_SECTOR_BYTES,
                   (const uint8_t *)data + sector * SLRU_SECTOR_PAYLOAD_BYTES,
                   slru_sector_payload_bytes(sector)) != 0)
            return SLRU_NO_FRAME;
    }
    return frame;
}

/*
 * Any durable image will do, even an older one than the segment has. Each checkpoint syncs the
 * journal, so the newest durable image of a page has all that the last checkpoint vouched for.
 */
static bool has_durable_image(const slru_journal *journal, uint64_t page)
{
    for (uint32_t frame = 0; frame < atomic_load(&journal->used); frame++) {
        if (journal->durable[frame] && atomic_load(&journal->pages[frame]) == page)
            return true;
    }
    return false;
}

/* The journal lock is held throughout, so nobody retires an image whose write is under way. */
static int write_guarded(slru_store *store, uint64_t page, const void *data, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    slru_journal *journal = &ledger->journal;
    uint8_t image[SLRU_IMAGE_BYTES];
    uint32_t frame = find_saved_image(store, page, data, image);
    slru_file file;
    int result = 0;

    /*
     * If a sync of the journal failed or its process died, the images that were waiting for it may
     * never reach the disk, even if a later sync succeeds. Such an image is no protection, so the
     * page is saved again.
     */
    if (frame == SLRU_NO_FRAME ||
        (!journal->durable[frame] && frame < ledger->first_unsynced_frame)) {
        result = append_image(store, page, data, image, error);
        if (result < 0)
            return result;
        frame = (uint32_t)result;
    }
    result = has_durable_image(journal, page)
                 ? 0
                 : slru_store_sync_journal(store, SLRU_OFF_RECORD, error);
    if (result == 0)
        result = slru_store_open_to_write(store, &file, page, error);
    if (result < 0)
        return result;
    SLRU_ASSERT(has_durable_image(journal, page)); /* (I15) */
    atomic_store(&journal->states[frame], SLRU_FRAME_STARTED);
    result = slru_store_put_page(store, &file, page, image, error);
    if (result == 0)
        atomic_store(&journal->states[frame], SLRU_FRAME_APPLIED);
    return result;
}

int slru_store_write(slru_store *store, uint64_t page, const void *data, slru_error *error)
{
    if (store->geometry.format != SLRU_FORMAT_NATIVE)
        return write_stored(store, page, data, error);
    if (!slru_store_is_guarded(store, page))
        return write_unguarded(store, page, data, error);

    const int result = slru_store_lock_journal(store, error);

    return result < 0 ? result
                      : slru_store_unlock_journal(store, write_guarded(store, page, data, error));
}

bool slru_store_write_would_sync(const slru_store *store, uint64_t page)
{
    return slru_store_is_guarded(store, page) &&
           last_frame_of(&store->ledger->journal, page) == SLRU_NO_FRAME;
}

int slru_store_save(slru_store *store, uint64_t page, const void *data, slru_error *error)
{
    uint8_t image[SLRU_IMAGE_BYTES];

    if (slru_store_lock_journal(store, error) < 0)
        return SLRU_EBUSY;

    const int frame = append_image(store, page, data, image, error);

    return slru_store_unlock_journal(store, frame < 0 ? frame : 0);
}

/* Once the frame counts as started, retiring the journal completes its write. */
int slru_store_save_durably(slru_store *store, uint64_t page, const void *data, slru_error *error)
{
    uint8_t image[SLRU_IMAGE_BYTES];

    SLRU_ASSERT(page < atomic_load(&store->ledger->durable_end));
    if (slru_store_lock_journal(store, error) < 0)
        return SLRU_EBUSY;

    const int frame = append_image(store, page, data, image, error);
    const int result = frame < 0 ? frame : slru_store_sync_journal(store, SLRU_OFF_RECORD, error);

    if (result == 0)
        atomic_store(&store->ledger->journal.states[frame], SLRU_FRAME_STARTED);
    return slru_store_unlock_journal(store, result);
}
