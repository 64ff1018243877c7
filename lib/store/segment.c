/* A log's segment files, in any format, and reporting their damage as a range of entries. */
#include "store/storage.h"

#include <inttypes.h>
#include <string.h>

/* Recovery of a log with a journal checks and syncs this many of its newest segments. */
enum {
    RECENT_SEGMENTS = 4
};

/* ---- Opening ------------------------------------------------------------------------------ */

int slru_segment_open(slru_store *store, slru_file *file, uint64_t segment, slru_io_mode mode,
                      slru_error *error)
{
    slru_error failure;
    int result = slru_file_open(file, &store->directory,
                                SLRU_SEGMENT_NAME(&store->geometry, segment), mode, &failure);

    if (result == SLRU_ENOTFOUND) {
        result = slru_segment_fail(store, SLRU_FAULT_MISSING, segment * SLRU_SEGMENT_PAGES, 0,
                                   SLRU_PAGE_BYTES, 0, &failure);
        failure.system_errno = ENOENT;
    }
    return slru_pass_on(result, &failure, error);
}

static uint64_t first_stored_page(const slru_store *store)
{
    return slru_max(slru_store_horizon_page(store), atomic_load(&store->ledger->blank_end));
}

/* Whether the segment must already exist, because it has a live page before `end_page`. */
static bool is_due(const slru_store *store, uint64_t segment, uint64_t end_page)
{
    return segment >= atomic_load(&store->ledger->blank_end) / SLRU_SEGMENT_PAGES &&
           slru_max(segment * SLRU_SEGMENT_PAGES, first_stored_page(store)) < end_page;
}

/*
 * The oldest live segment that can have writes which are neither synced nor in the journal. With a
 * journal, then, no checkpoint or recovery takes longer the more history there is.
 */
static uint64_t first_suspect(const slru_store *store)
{
    const slru_ledger *ledger = store->ledger;
    const uint64_t end = slru_divide_up(atomic_load(&ledger->durable_end), SLRU_SEGMENT_PAGES);

    return slru_max(first_stored_page(store) / SLRU_SEGMENT_PAGES,
                    ledger->has_journal ? end - slru_min(end, RECENT_SEGMENTS) : 0);
}

int slru_store_check_segments(slru_store *store, uint64_t end_page, uint64_t *checked,
                              slru_error *error)
{
    const uint64_t due_end = slru_min(atomic_load(&store->ledger->durable_end), end_page);
    int result = 0;

    *checked = 0;
    for (uint64_t segment = slru_max(first_suspect(store), store->ledger->first_whole_segment);
         result == 0 && is_due(store, segment, due_end); segment++, ++*checked)
        result = slru_segment_check_length(store, segment, due_end, error);
    return result;
}

int slru_segment_check_length(slru_store *store, uint64_t segment, uint64_t end_page,
                              slru_error *error)
{
    const uint64_t first_page = segment * SLRU_SEGMENT_PAGES;
    const uint64_t page_bytes = store->geometry.stored_page_bytes;
    slru_file file;
    const int result = slru_segment_open(store, &file, segment, SLRU_IO_READ, error);
    const int64_t length = result < 0 ? result : slru_file_length(&file, error);

    (void)slru_file_finish(&file, 0, NULL);
    if (length < 0)
        return (int)length;

    const uint64_t pages = (uint64_t)length / page_bytes;

    if (pages >= slru_min(end_page - first_page, SLRU_SEGMENT_PAGES))
        return 0;
    return slru_segment_fail(store, SLRU_FAULT_CUT_IN_PAGE, first_page + pages, 0, SLRU_PAGE_BYTES,
                             pages * page_bytes, error);
}

/* ---- Reading ------------------------------------------------------------------------------ */

int slru_store_read(slru_store *store, uint64_t page, uint32_t offset, void *buffer, uint32_t bytes,
                    bool kept_open, slru_error *error)
{
    const slru_ledger *ledger = store->ledger;

    SLRU_ASSERT(slru_thread_may_wait());
    if (page < atomic_load(&ledger->blank_end)) {
        memset(buffer, 0, bytes);
        return 0;
    }

    const slru_wanted wanted = {.page = page, .offset = offset, .bytes = bytes, .buffer = buffer};
    const uint64_t segment = page / SLRU_SEGMENT_PAGES;
    slru_open_file own = {.file.number = -1};
    slru_open_file *place =
        kept_open ? slru_store_borrow(store, segment, atomic_load(&ledger->erasures), &own) : &own;
    int result = place->file.number < 0
                     ? slru_segment_open(store, &place->file, segment, SLRU_IO_READ, error)
                     : 0;

    if (result == SLRU_ECORRUPT && page >= ledger->first_new_page) {
        memset(buffer, 0, bytes);
        result = 0;
    } else if (result == 0) {
        result = store->format->read(store, place, &wanted, error);
    }
    slru_store_give_back(place, result == 0 && place != &own);
    return result;
}

/*
 * Some files are kept open, since opening one costs more than reading a sector: cold lookups that
 * opened the segment each time had 0.4 of the throughput. A file has one place among them, which a
 * thread borrows while it reads. Nobody waits: a thread that finds it taken opens the file for
 * itself. The acquire pairs with the release in slru_store_give_back.
 */
static bool try_borrow(slru_open_file *place)
{
    return !atomic_exchange_explicit(&place->borrowed, true, memory_order_acquire);
}

slru_open_file *slru_store_borrow(slru_store *store, uint64_t number, uint64_t epoch,
                                  slru_open_file *own)
{
    slru_open_file *place = &store->open_files[number % store->open_file_count];

    if (!try_borrow(place)) {
        *own = (slru_open_file){.file.number = -1};
        return own;
    }
    if (place->number != number || place->epoch != epoch)
        (void)slru_file_finish(&place->file, 0, NULL);
    if (place->file.number < 0)
        place->length = 0;
    place->number = number;
    place->epoch = epoch;
    return place;
}

/* Failing to close a file that was only read loses nothing. */
void slru_store_give_back(slru_open_file *place, bool stays_open)
{
    if (!stays_open)
        (void)slru_file_finish(&place->file, 0, NULL);
    atomic_store_explicit(&place->borrowed, false, memory_order_release);
}

bool slru_store_shed_files(slru_store *store)
{
    bool shed = false;

    for (uint32_t i = 0; i < store->open_file_count; i++) {
        if (try_borrow(&store->open_files[i])) {
            shed = shed || store->open_files[i].file.number >= 0;
            slru_store_give_back(&store->open_files[i], false);
        }
    }
    return shed;
}

/* ---- Writing ------------------------------------------------------------------------------ */

int slru_segment_write(slru_store *store, uint64_t page, uint64_t generation, const void *data,
                       slru_error *error)
{
    uint8_t stored[SLRU_IMAGE_BYTES];

    store->format->encode(&store->ledger->identity, page, generation, data, stored);

    const int result = slru_segment_put(store, NULL, page, stored, error);

    if (result == 0)
        slru_segments_add(store->ledger->written, page / SLRU_SEGMENT_PAGES);
    return result;
}

int slru_segment_open_to_write(slru_store *store, slru_file *file, uint64_t page, slru_error *error)
{
    const uint64_t segment = page / SLRU_SEGMENT_PAGES;

    /*
     * A segment with durable pages is never created here. If its file has been lost, a new one
     * would hide the loss, since in PostgreSQL's format its holes would read as xids in progress.
     */
    const bool due = is_due(store, segment, atomic_load(&store->ledger->durable_end));

    slru_raise(&store->ledger->files_end, segment + 1);
    return slru_segment_open(store, file, segment, due ? SLRU_IO_WRITE : SLRU_IO_CREATE, error);
}

int slru_segment_put(slru_store *store, slru_file *file, uint64_t page, const void *stored,
                     slru_error *error)
{
    slru_file own;
    int result = file == NULL ? slru_segment_open_to_write(store, file = &own, page, error) : 0;

    SLRU_ASSERT(slru_thread_may_wait());
    if (result < 0)
        return result;
    SLRU_PAUSE("write.opened");
    result = slru_file_write(file, stored, store->geometry.stored_page_bytes,
                             slru_geometry_offset(&store->geometry, page), error);
    result = slru_file_finish(file, result, error);
    SLRU_PAUSE("write.written");
    return result;
}

/* ---- Syncing ------------------------------------------------------------------------------ */

/*
 * A bit enters `owed` before it leaves `written`, and leaves `owed` only when every segment with
 * that bit has been synced. So if we die part-way, the next checkpoint misses nothing.
 */
int slru_segments_sync(slru_store *store, uint64_t end_page, uint64_t synced, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    int result = 0;

    for (uint32_t i = 0; i < SLRU_SEGMENT_SET_WORDS; i++) {
        const uint64_t written = atomic_load(&ledger->written[i]);

        atomic_fetch_or(&ledger->owed[i], written);
        atomic_fetch_and(&ledger->written[i], ~written);
    }

    const uint64_t end = slru_divide_up(atomic_load(&ledger->end_page), SLRU_SEGMENT_PAGES);

    for (uint64_t segment = first_suspect(store); result == 0 && segment < end; segment++) {
        if (!slru_segments_have(ledger->owed, segment))
            continue;
        if (segment == synced) { /* a later page of it may have been written since */
            slru_segments_add(ledger->written, segment);
            continue;
        }
        SLRU_PAUSE("checkpoint.owed");

        /* If it is not due, all its pages may be newer than this checkpoint, and only cached. */
        result = slru_segment_sync(store, segment, SLRU_IF_ALL_IS_WELL,
                                   !is_due(store, segment, end_page), error);
    }

    if (result == 0)
        result = slru_store_check_syncs(store, error);
    for (uint32_t i = 0; result == 0 && i < SLRU_SEGMENT_SET_WORDS; i++)
        atomic_store(&ledger->owed[i], 0);
    return result;
}

int slru_segment_sync(slru_store *store, uint64_t segment, slru_sync_manner manner,
                      bool may_be_absent, slru_error *error)
{
    slru_error failure;
    slru_file file;
    int result = slru_segment_open(store, &file, segment, SLRU_IO_WRITE, &failure);

    if (result == SLRU_ECORRUPT && (may_be_absent || segment < store->ledger->first_whole_segment))
        return 0;
    if (result < 0)
        return slru_pass_on(result, &failure, error);
    result = slru_sync_file(store, &file, manner, error);
    if (result == SLRU_EIO && atomic_load(&store->ledger->sync.state) == SLRU_SYNC_FAILED)
        slru_segments_add(store->ledger->failed, segment);
    return result;
}

/* ---- Removing ----------------------------------------------------------------------------- */

int slru_segments_remove(slru_store *store, uint64_t first, uint64_t end, slru_error *error)
{
    slru_listing listing;
    int result = slru_listing_take(&listing, &store->directory, &store->geometry, error);

    if (result < 0)
        return result;
    slru_listing_rebase(&listing, &store->geometry, atomic_load(&store->ledger->kept_segment));
    for (size_t i = 0; result == 0 && i < listing.count; i++) {
        if (listing.segments[i] < first || listing.segments[i] >= end)
            continue;
        SLRU_PAUSE("truncate.removing");
        result = slru_directory_remove(
            &store->directory, SLRU_SEGMENT_NAME(&store->geometry, listing.segments[i]), error);
    }
    (void)slru_store_shed_files(store);
    if (result == 0 && store->format->tidy != NULL)
        result = store->format->tidy(store, &listing, error);
    slru_listing_free(&listing);
    return result < 0 ? result : slru_sync_directory(store, error);
}

int slru_segment_shorten(slru_store *store, uint64_t end_page, slru_error *error)
{
    const uint64_t segment = end_page / SLRU_SEGMENT_PAGES;
    const uint64_t bytes = slru_geometry_offset(&store->geometry, end_page);
    slru_file file;
    int result = slru_file_open(&file, &store->directory,
                                SLRU_SEGMENT_NAME(&store->geometry, segment), SLRU_IO_WRITE, error);

    if (result < 0)
        return result == SLRU_ENOTFOUND ? 0 : result;

    const int64_t length = slru_file_length(&file, error);

    slru_segments_add(store->ledger->written, segment);
    if (length < 0)
        result = (int)length;
    else if ((uint64_t)length > bytes)
        result = slru_file_resize(&file, bytes, error);
    return slru_file_finish(&file, result, error);
}

/* ---- Damage ------------------------------------------------------------------------------- */

uint32_t slru_segment_truncated_bytes(const slru_store *store, uint64_t page)
{
    const uint64_t entries = store->geometry.page_entries;
    const uint64_t horizon = atomic_load(&store->ledger->horizon);

    return page == horizon / entries ? (uint32_t)(horizon % entries * SLRU_PAGE_BYTES / entries)
                                     : 0;
}

int slru_segment_fail(const slru_store *store, slru_fault fault, uint64_t page, uint32_t from,
                      uint32_t to, uint64_t file_offset, slru_error *error)
{
    static const char *const predicates[] = {
        [SLRU_FAULT_CHECKSUM] = "fails its checksum",
        [SLRU_FAULT_OUTDATED] = "is outdated (an old copy, or a lost write)",
        [SLRU_FAULT_UNREADABLE] = "has an unreadable sector",
        [SLRU_FAULT_DROPPED] = "has lost a write that the kernel had accepted",
        [SLRU_FAULT_MISSING] = "is missing",
        [SLRU_FAULT_CUT_SHORT] = "is cut short",
        [SLRU_FAULT_CUT_IN_PAGE] = "is cut short in the page"};
    const bool is_io = fault == SLRU_FAULT_UNREADABLE || fault == SLRU_FAULT_DROPPED;
    const slru_code code = is_io ? SLRU_EIO : SLRU_ECORRUPT;
    const uint64_t entries = store->geometry.page_entries;
    char name[SLRU_NAME_BYTES];

    if (error == NULL)
        return code;

    const uint64_t segment_end = (page / SLRU_SEGMENT_PAGES + 1) * SLRU_SEGMENT_PAGES;
    const uint64_t log_end = slru_max(atomic_load(&store->ledger->end_page), page + 1);
    const uint64_t end = fault >= SLRU_FAULT_MISSING
                             ? slru_min(segment_end, log_end) * entries
                             : page * entries + slru_divide_up(to * entries, SLRU_PAGE_BYTES);
    const uint64_t first = slru_min(slru_max(page * entries + from * entries / SLRU_PAGE_BYTES,
                                             atomic_load(&store->ledger->horizon)),
                                    end - 1);

    slru_geometry_name(&store->geometry, page / SLRU_SEGMENT_PAGES, name);
    slru_error_set(error, code, 0,
                   "%s/%s %s at offset %" PRIu64 ": %ss %" PRIu64 " to %" PRIu64
                   " cannot be read; %s",
                   store->directory.label, name, predicates[fault], file_offset,
                   store->geometry.entry_noun, first, end - 1,
                   fault == SLRU_FAULT_DROPPED ? SLRU_ADVICE_TO_RECOVER
                                               : "restore the file, or see slru-dump verify");
    slru_error_locate(error, name, file_offset);
    error->system_errno = is_io ? EIO : 0;
    error->first = first;
    error->last = end - 1;
    return code;
}
