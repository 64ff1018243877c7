/* A log's segment files: opening and writing them, and reporting damage as a range of entries. */
#include "store/segment.h"

#include <inttypes.h>

#include "os/error.h"
#include "os/pause.h"
#include "store/failure.h"

/* Where something is wrong: from a byte of one page up to a byte of the same or a later one. */
typedef struct damage {
    const char *predicate;
    uint64_t file_offset;
    uint64_t page;
    uint32_t from_byte;
    uint64_t to_byte; /* counted from the start of `page` */
} damage;

static int fail_damaged(const slru_store *store, const damage *found, slru_error *error)
{
    const slru_geometry *geometry = &store->geometry;
    const uint64_t entries = geometry->page_entries;
    const uint64_t base = found->page * entries;
    const uint64_t last = base + slru_divide_up(found->to_byte * entries, SLRU_PAGE_BYTES) - 1;
    uint64_t first = base + found->from_byte * entries / SLRU_PAGE_BYTES;
    char name[SLRU_NAME_BYTES];

    if (error == NULL)
        return SLRU_ECORRUPT;
    first = slru_min(slru_max(first, atomic_load(&store->ledger->horizon)), last);
    slru_geometry_name(geometry, found->page / SLRU_SEGMENT_PAGES, name);
    slru_error_set(error, SLRU_ECORRUPT, 0,
                   "%s/%s %s at offset %" PRIu64 ": %ss %" PRIu64 " to %" PRIu64
                   " cannot be read; restore the file, or see slru-dump verify",
                   store->directory.label, name, found->predicate, found->file_offset,
                   geometry->entry_noun, first, last);
    slru_error_locate(error, name, found->file_offset);
    error->first = first;
    error->last = last;
    return SLRU_ECORRUPT;
}

int slru_store_fail_absent(const slru_store *store, const char *predicate, uint64_t page,
                           uint32_t from_byte, uint64_t file_offset, slru_error *error)
{
    const uint64_t segment_end = (page / SLRU_SEGMENT_PAGES + 1) * SLRU_SEGMENT_PAGES;
    const uint64_t log_end = slru_max(atomic_load(&store->ledger->end_page), page + 1);
    const damage found = {.predicate = predicate,
                          .file_offset = file_offset,
                          .page = page,
                          .from_byte = from_byte,
                          .to_byte = (slru_min(segment_end, log_end) - page) * SLRU_PAGE_BYTES};

    return fail_damaged(store, &found, error);
}

int slru_store_open_segment(slru_store *store, slru_file *file, uint64_t segment, slru_io_mode mode,
                            slru_error *error)
{
    char name[SLRU_NAME_BYTES];
    slru_error failure;

    slru_geometry_name(&store->geometry, segment, name);

    int result = slru_file_open(file, &store->directory, name, mode, &failure);

    if (result == SLRU_ENOTFOUND) {
        result = slru_store_fail_absent(store, "is missing", segment * SLRU_SEGMENT_PAGES, 0, 0,
                                        &failure);
        failure.system_errno = ENOENT;
    }
    return slru_pass_on(result, &failure, error);
}

int slru_store_fail_sectors(const slru_store *store, uint64_t page, uint32_t bad,
                            slru_sector_fault fault, slru_error *error)
{
    const uint32_t first = (uint32_t)__builtin_ctz(bad);
    const uint32_t end = 32 - (uint32_t)__builtin_clz(bad);
    const damage found = {
        .predicate = fault == SLRU_SECTORS_OUTDATED ? "is outdated (an old copy, or a lost write)"
                                                    : "fails its checksum",
        .file_offset = slru_geometry_offset(&store->geometry, page) + first * SLRU_SECTOR_BYTES,
        .page = page,
        .from_byte = first * SLRU_SECTOR_PAYLOAD_BYTES,
        .to_byte = slru_min(end * SLRU_SECTOR_PAYLOAD_BYTES, SLRU_PAGE_BYTES)};

    return fault == SLRU_SECTORS_CUT_OFF
               ? slru_store_fail_absent(store, "is cut short", page, found.from_byte,
                                        found.file_offset, error)
               : fail_damaged(store, &found, error);
}

bool slru_store_segment_is_due(const slru_store *store, uint64_t segment, uint64_t end_page)
{
    return slru_max(segment * SLRU_SEGMENT_PAGES, slru_store_horizon_page(store)) < end_page;
}

int slru_store_open_to_write(slru_store *store, slru_file *file, uint64_t page, slru_error *error)
{
    const uint64_t segment = page / SLRU_SEGMENT_PAGES;

    /*
     * A segment with durable pages is never created here. If its file has been lost, a new one
     * would hide the loss, since in PostgreSQL's format its holes would read as xids in progress.
     */
    const bool due =
        slru_store_segment_is_due(store, segment, atomic_load(&store->ledger->durable_end));

    slru_raise(&store->ledger->files_end, segment + 1);
    return slru_store_open_segment(store, file, segment, due ? SLRU_IO_WRITE : SLRU_IO_CREATE,
                                   error);
}

int slru_store_put_page(slru_store *store, slru_file *file, uint64_t page, const void *stored,
                        slru_error *error)
{
    SLRU_ASSERT(slru_thread_may_wait());
    SLRU_PAUSE("write.opened");

    int result = slru_file_write(file, stored, store->geometry.stored_page_bytes,
                                 slru_geometry_offset(&store->geometry, page), error);

    result = slru_file_finish(file, result, error);
    SLRU_PAUSE("write.written");
    if (result == 0)
        slru_ledger_note_written(store->ledger, page / SLRU_SEGMENT_PAGES);
    return result;
}

int slru_store_check_length(slru_store *store, uint64_t segment, uint64_t end_page,
                            slru_error *error)
{
    const uint64_t first_page = segment * SLRU_SEGMENT_PAGES;
    const uint64_t page_bytes = store->geometry.stored_page_bytes;
    slru_file file;
    const int result = slru_store_open_segment(store, &file, segment, SLRU_IO_READ, error);
    const int64_t length = result < 0 ? result : slru_file_length(&file, error);

    (void)slru_file_finish(&file, 0, NULL);
    if (length < 0)
        return (int)length;

    const uint64_t pages = (uint64_t)length / page_bytes;

    if (pages >= slru_min(end_page - first_page, SLRU_SEGMENT_PAGES))
        return 0;
    return slru_store_fail_absent(store, "is cut short in the page", first_page + pages, 0,
                                  pages * page_bytes, error);
}
