/* Reading a source's pages, and telling damage from what was merely never written. */
#include <errno.h>
#include <string.h>
#include <time.h>

#include "cli/report.h"
#include "source/internal.h"

/* Small enough that a page is still in the processor's cache when its turn comes. */
#define READ_AHEAD_PAGES 16u

/* A torn read heals at once. Past this many pauses, more would only slow the report. */
#define REREAD_ATTEMPTS 4u
#define REREAD_PAUSES_MAX 256u
#define REREAD_PAUSE_NS 5000000L

bool all_zero(const uint8_t *data, size_t bytes)
{
    return bytes == 0 || (data[0] == 0 && memcmp(data, data + 1, bytes - 1) == 0);
}

void source_note_denial(source *log, int system_errno)
{
    if (system_errno == EACCES || system_errno == EPERM)
        log->denied = true;
}

bool source_was_permitted(const source *log)
{
    return !log->denied || report_failure("permission to read files of %s is denied, which is not "
                                          "damage: run this as their owner",
                                          log->place.directory);
}

/* Fills the buffer with `pages` pages of one segment, or with as much of them as there is. */
static void fetch(source *log, uint64_t first, uint64_t pages)
{
    source_buffer *buffer = &log->buffer;

    if (source_is_native(log))
        native_fetch_receipts(log, first, pages);

    const int64_t result = directory_read_pages(log, first, pages);
    buffer->first_page = first;
    buffer->end_page = first + pages;
    buffer->stored_bytes = result < 0 ? 0 : (size_t)result;
    buffer->system_errno = result < 0 ? (int)-result : 0;
    if (result < 0)
        buffer->fault = result == -ENOENT ? FAULT_MISSING : FAULT_UNREADABLE;
    else
        buffer->fault = FAULT_SHORT;
    source_note_denial(log, buffer->system_errno);
}

/* Fills in the page's contents from the buffer. Returns the mask of what cannot be used. */
static uint32_t decode(source *log, source_page *page)
{
    source_buffer *buffer = &log->buffer;
    const size_t whole = log->geometry.stored_page_bytes;
    const size_t start = (size_t)(page->number - buffer->first_page) * whole;

    page->stored = buffer->stored + start;
    page->stored_bytes =
        start < buffer->stored_bytes ? (size_t)slru_min(buffer->stored_bytes - start, whole) : 0;
    page->fault = page->stored_bytes < whole ? buffer->fault : FAULT_CHECKSUM;
    page->system_errno = buffer->system_errno;
    page->data = buffer->decoded;
    if (source_is_native(log))
        return native_decode(log, page);
    if (page->stored_bytes == whole) {
        page->data = page->stored;
        return 0;
    }
    memset(buffer->decoded, 0, whole);
    return SLRU_ALL_SECTORS;
}

static uint32_t reread(source *log, source_page *page, uint32_t invalid)
{
    const struct timespec pause = {.tv_nsec = REREAD_PAUSE_NS};

    for (unsigned attempt = 0; attempt < REREAD_ATTEMPTS && invalid != 0; attempt++) {
        if (attempt > 0 && log->buffer.rereads < REREAD_PAUSES_MAX) {
            log->buffer.rereads++;
            nanosleep(&pause, NULL);
        }
        fetch(log, page->number, 1);
        invalid = decode(log, page);
    }
    return invalid;
}

/* The index of the first segment in the listing that is not before `segment`. */
static size_t listing_position(const source_listing *listing, uint64_t segment)
{
    size_t low = 0;

    for (size_t high = listing->count; low < high;) {
        const size_t middle = low + (high - low) / 2;

        if (listing->segments[middle] < segment)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Whether a live log has removed a missing segment on purpose since the source was opened. */
static bool was_truncated(const source *log, uint64_t segment)
{
    const source_listing *listing = &log->listing;
    const size_t position = listing_position(listing, segment);

    if (!source_is_native(log))
        return position < listing->count && listing->segments[position] == segment;
    return native_is_truncated(log, segment);
}

const source_page *source_read_page(source *log, uint64_t number, uint64_t ahead_end)
{
    source_buffer *buffer = &log->buffer;
    source_page *page = &buffer->page;

    if (page->data != NULL && page->number == number)
        return page;
    if (number < buffer->first_page || number >= buffer->end_page) {
        const uint64_t wanted = ahead_end > number ? ahead_end - number : 1;

        fetch(log, number, slru_min(wanted, READ_AHEAD_PAGES - number % READ_AHEAD_PAGES));
        if (buffer->fault == FAULT_UNREADABLE)
            fetch(log, number, 1); /* a bad block must not condemn its neighbours */
    }
    *page = (source_page){.number = number,
                          .first = source_first_entry(log, number),
                          .end = source_first_entry(log, number + 1)};

    uint32_t invalid = decode(log, page);
    if (invalid != 0 && log->state == SOURCE_LIVE &&
        (page->fault == FAULT_CHECKSUM || page->fault == FAULT_OUTDATED) &&
        (number < log->durable_end || !all_zero(page->stored, page->stored_bytes)))
        invalid = reread(log, page, invalid);
    if (number >= log->durable_end && page->fault != FAULT_UNREADABLE)
        page->unwritten = invalid;
    else
        page->damaged = invalid;
    if (page->fault == FAULT_MISSING && log->state == SOURCE_LIVE &&
        was_truncated(log, number / SLRU_SEGMENT_PAGES))
        page->fault = FAULT_TRUNCATED;
    else if (page->damaged == 0)
        page->fault = FAULT_NONE;
    return page;
}

/* Narrows a piece to the sectors, from its first entry on, that are all sound or all damaged. */
static void cut_at_sectors(const source *log, source_piece *piece)
{
    const source_page *page = piece->page;
    const kind_facts *facts = kind_facts_of(log->kind);
    const uint32_t sector_entries =
        SLRU_SECTOR_PAYLOAD_BYTES / facts->group_bytes * facts->group_entries;

    if (sector_entries == 0)
        return; /* the entry is the whole page */

    uint32_t sector = (uint32_t)(piece->first - page->first) / sector_entries;
    const uint32_t damaged = page->damaged >> sector & 1;

    while (sector < SLRU_PAGE_SECTORS && (page->damaged >> sector & 1) == damaged)
        sector++;
    piece->end = slru_min(piece->end, page->first + (uint64_t)sector * sector_entries);
    if (damaged == 0)
        piece->fault = FAULT_NONE;
}

/* The page at which a run of missing files ends, however long it is. */
static uint64_t gap_end(const source *log, uint64_t page)
{
    const size_t position = listing_position(&log->listing, page / SLRU_SEGMENT_PAGES + 1);

    if (position == log->listing.count)
        return log->durable_end;
    return slru_min(log->listing.segments[position] * SLRU_SEGMENT_PAGES, log->durable_end);
}

source_piece source_read(source *log, uint64_t entry, uint64_t end)
{
    const source_page *page = &log->buffer.page;

    if (page->data == NULL || entry < page->first || entry >= page->end)
        page = source_read_page(log, source_page_of(log, entry), source_page_end(log, end));

    source_piece piece = {entry, slru_min(end, page->end), page->fault, page};
    if (page->fault == FAULT_MISSING)
        piece.end = slru_min(end, source_first_entry(log, gap_end(log, page->number)));
    else if (page->damaged != 0 && page->damaged != SLRU_ALL_SECTORS)
        cut_at_sectors(log, &piece);
    return piece;
}

bool source_page_is_zeroed(const source *log, const source_page *page)
{
    if (source_is_native(log) || (log->kind != KIND_XACT && log->kind != KIND_MEMBERS) ||
        page->fault != FAULT_NONE || page->number >= log->durable_end ||
        !all_zero(page->data, log->page_bytes))
        return false;
    if (page->number + 1 < log->durable_end)
        return true;
    return log->origin != RANGE_FROM_FILES && !log->has_writer &&
           log->range.next - slru_max(page->first, log->range.oldest) >
               SOURCE_UNFINISHED_PLAUSIBLE_MAX;
}
