/* Reading and writing pages in either format, and reporting damage as a range of entries. */
#include "store/store.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "os/error.h"
#include "os/pause.h"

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

/* The file lacks everything from `from_byte` of `page` to the end of its segment or of the log. */
static int fail_absent(const slru_store *store, const char *predicate, uint64_t page,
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

    if (result < 0 && (failure.system_errno == EMFILE || failure.system_errno == ENFILE) &&
        slru_open_files_shed(&store->open_files))
        result = slru_file_open(file, &store->directory, name, mode, &failure);
    if (result == SLRU_ENOTFOUND) {
        result = fail_absent(store, "is missing", segment * SLRU_SEGMENT_PAGES, 0, 0, &failure);
        failure.system_errno = ENOENT;
    }
    if (result < 0 && error != NULL)
        *error = failure;
    return result;
}

static int read_raw(const slru_store *store, const slru_file *file, uint64_t page, uint32_t offset,
                    void *buffer, uint32_t bytes, slru_error *error)
{
    const uint64_t page_at = slru_geometry_offset(&store->geometry, page);

    /* Up to the end of the page, since without checksums a cut page is the only sign of damage. */
    uint8_t rest[SLRU_PAGE_BYTES];
    const int64_t got =
        slru_file_read(file, rest, SLRU_PAGE_BYTES - offset, page_at + offset, error);

    if (got < 0)
        return (int)got;
    if (got < SLRU_PAGE_BYTES - offset)
        return fail_absent(store, "is cut short in the page", page, 0, page_at, error);
    memcpy(buffer, rest, bytes);
    return 0;
}

/* Reports from the first to the last of the `bad` sectors, or if the file is `cut` to its end. */
static int fail_sectors(const slru_store *store, uint64_t page, uint32_t bad, bool cut,
                        slru_error *error)
{
    const uint32_t first = (uint32_t)__builtin_ctz(bad);
    const uint32_t end = 32 - (uint32_t)__builtin_clz(bad);
    const damage found = {.predicate = "fails its checksum",
                          .file_offset = slru_geometry_offset(&store->geometry, page) +
                                         first * SLRU_SECTOR_BYTES,
                          .page = page,
                          .from_byte = first * SLRU_SECTOR_PAYLOAD_BYTES,
                          .to_byte = slru_min(end * SLRU_SECTOR_PAYLOAD_BYTES, SLRU_PAGE_BYTES)};

    return cut ? fail_absent(store, "is cut short", page, found.from_byte, found.file_offset, error)
               : fail_damaged(store, &found, error);
}

static int read_sectors(const slru_store *store, const slru_file *file, uint64_t page,
                        uint32_t offset, uint8_t *buffer, uint32_t bytes, slru_error *error)
{
    const uint32_t end = offset + bytes;
    const uint32_t first = offset / SLRU_SECTOR_PAYLOAD_BYTES;
    const uint32_t count = (end - 1) / SLRU_SECTOR_PAYLOAD_BYTES + 1 - first;
    const uint64_t at = slru_geometry_offset(&store->geometry, page) + first * SLRU_SECTOR_BYTES;
    uint32_t bad = 0;
    uint8_t image[SLRU_IMAGE_BYTES];
    const int64_t got = slru_file_read(file, image, count * SLRU_SECTOR_BYTES, at, error);

    if (got < 0)
        return (int)got;
    for (uint32_t i = 0; i < count; i++) {
        const uint8_t *stored = image + i * SLRU_SECTOR_BYTES;
        const uint32_t start = (first + i) * SLRU_SECTOR_PAYLOAD_BYTES;
        const uint32_t from = (uint32_t)slru_max(start, offset);
        const uint32_t to = (uint32_t)slru_min(start + SLRU_SECTOR_PAYLOAD_BYTES, end);
        const bool present = got >= (i + 1) * SLRU_SECTOR_BYTES;

        if (present && slru_sector_valid(&store->ledger->identity, page, first + i, stored))
            memcpy(buffer + (from - offset), stored + (from - start), to - from);
        else if (page >= store->ledger->unsure_page)
            memset(buffer + (from - offset), 0, to - from);
        else
            bad |= UINT32_C(1) << (first + i);
    }
    return bad == 0 ? 0 : fail_sectors(store, page, bad, got < count * SLRU_SECTOR_BYTES, error);
}

/* Leaves `file` open if it could be opened. */
static int read_through(slru_store *store, slru_file *file, uint64_t page, uint32_t offset,
                        void *buffer, uint32_t bytes, slru_error *error)
{
    int result = 0;

    if (file->handle < 0)
        result =
            slru_store_open_segment(store, file, page / SLRU_SEGMENT_PAGES, SLRU_IO_READ, error);
    if (result == SLRU_ECORRUPT && page >= store->ledger->unsure_page) {
        memset(buffer, 0, bytes);
        return 0;
    }
    if (result < 0)
        return result;
    return store->geometry.format == SLRU_FORMAT_NATIVE
               ? read_sectors(store, file, page, offset, buffer, bytes, error)
               : read_raw(store, file, page, offset, buffer, bytes, error);
}

int slru_store_read(slru_store *store, uint64_t page, uint32_t offset, void *buffer, uint32_t bytes,
                    bool kept_open, slru_error *error)
{
    slru_open_file *place =
        kept_open ? slru_open_files_borrow(&store->open_files, page / SLRU_SEGMENT_PAGES,
                                           atomic_load(&store->ledger->erasures))
                  : NULL;
    slru_file own = {.handle = -1};
    slru_file *file = place != NULL ? &place->file : &own;
    const int result = read_through(store, file, page, offset, buffer, bytes, error);

    /* Failing to close a file that was only read loses nothing. */
    if (result < 0 || place == NULL)
        (void)slru_file_finish(file, 0, NULL);
    if (place != NULL)
        slru_open_files_return(place);
    return result;
}

bool slru_store_segment_is_due(const slru_store *store, uint64_t segment, uint64_t end_page)
{
    return slru_max(segment * SLRU_SEGMENT_PAGES, slru_store_horizon_page(store)) < end_page;
}

int slru_store_write(slru_store *store, uint64_t page, const void *data, slru_error *error)
{
    const uint64_t segment = page / SLRU_SEGMENT_PAGES;

    /* Making a lost segment anew would hide the loss behind holes. */
    const bool due =
        slru_store_segment_is_due(store, segment, atomic_load(&store->ledger->durable_end));
    uint8_t image[SLRU_IMAGE_BYTES];
    slru_file file;

    if (store->geometry.format == SLRU_FORMAT_NATIVE) {
        slru_image_encode(&store->ledger->identity, page, data, image);
        data = image;
    }

    int result =
        slru_store_open_segment(store, &file, segment, due ? SLRU_IO_WRITE : SLRU_IO_CREATE, error);

    SLRU_PAUSE("write.opened");
    if (result == 0)
        result = slru_file_write(&file, data, store->geometry.stored_page_bytes,
                                 slru_geometry_offset(&store->geometry, page), error);
    result = slru_file_finish(&file, result, error);
    SLRU_PAUSE("write.written");
    if (result == 0)
        slru_ledger_note_written(store->ledger, segment);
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
    return fail_absent(store, "is cut short in the page", first_page + pages, 0, pages * page_bytes,
                       error);
}
