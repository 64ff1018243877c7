/*
 * A log's live range, which comes from its control file, from options or from what the files hold;
 * and how entries, pages and typed xids are numbered to fit it.
 *
 * In PostgreSQL's format every lap of 2^32 entries starts on a new segment. Where a page's entries
 * do not divide 2^32, the lap's last page is partly used and the rest of its segment is skipped.
 */
#include <inttypes.h>

#include "cli/report.h"
#include "cluster/catalog.h"
#include "format/status.h"
#include "source/internal.h"

/* ---- Numbers ------------------------------------------------------------------------------ */

static uint64_t lap_pages(const source *log)
{
    return log->geometry.wrap_segments * SLRU_SEGMENT_PAGES;
}

uint64_t source_page_of(const source *log, uint64_t entry)
{
    if (source_is_native(log))
        return entry / log->geometry.page_entries;
    return entry / XID_LAP * lap_pages(log) + (uint32_t)entry / log->geometry.page_entries;
}

uint64_t source_first_entry(const source *log, uint64_t page)
{
    const uint64_t entries = log->geometry.page_entries;

    if (source_is_native(log))
        return slru_min(page, log->geometry.last_entry / entries + 1) * entries;

    const uint64_t lap = page / lap_pages(log);
    return lap < XID_LAP ? lap * XID_LAP + slru_min(page % lap_pages(log) * entries, XID_LAP)
                         : UINT64_MAX;
}

uint64_t source_page_end(const source *log, uint64_t entry)
{
    return entry == 0 ? 0 : source_page_of(log, entry - 1) + 1;
}

uint64_t source_resolve(const source *log, typed_xid xid)
{
    const slru_range *range = &log->range;
    const uint32_t low = (uint32_t)xid.value;

    if (source_is_native(log) || (xid.has_epoch && log->epoch_known))
        return xid.value;
    if (range->next <= XID_LAP)
        return low;

    const uint32_t past_oldest = low - (uint32_t)range->oldest;
    const uint64_t before_oldest = XID_LAP - past_oldest;
    const uint64_t later = range->oldest + past_oldest;

    if (later < range->next || before_oldest > range->oldest || later - range->next < before_oldest)
        return later;
    return range->oldest - before_oldest;
}

uint64_t source_shown(const source *log, uint64_t entry)
{
    return log->epoch_known ? entry : (uint32_t)entry;
}

/* Renumbers the listing of a log that wraps to match its range, and forgets what was read. */
static void renumber(source *log)
{
    const uint64_t wrap = log->geometry.wrap_segments;
    const uint64_t first = source_page_of(log, log->range.oldest) / SLRU_SEGMENT_PAGES;
    const uint64_t last = source_page_of(log, log->range.next) / SLRU_SEGMENT_PAGES;
    const uint64_t spare = wrap - slru_min(wrap, last - first + 1);

    /* Leftovers go to whichever end of the range is nearer. */
    directory_rebase(log, first - slru_min(first, spare / 2));
    log->buffer.end_page = log->buffer.first_page;
    log->buffer.page.data = NULL;
}

void source_align(source *one, source *other)
{
    const bool move_one =
        !one->epoch_known && (other->epoch_known || one->range.next < other->range.next);
    source *moved = move_one ? one : other;
    const source *fixed = move_one ? other : one;

    if (moved->epoch_known)
        return;
    moved->epoch_known = fixed->epoch_known;
    if (fixed->range.next <= moved->range.next)
        return;

    const uint64_t distance = fixed->range.next - moved->range.next;
    const uint64_t laps = slru_min(distance / XID_LAP + (distance % XID_LAP >= XID_LAP / 2),
                                   (UINT64_MAX - moved->range.next) / XID_LAP);
    moved->range.oldest += laps * XID_LAP;
    moved->range.next += laps * XID_LAP;
    moved->durable_end += laps * lap_pages(moved);
    renumber(moved);
}

const char *source_file_name(const source *log, uint64_t page, char name[SLRU_NAME_BYTES])
{
    slru_geometry_name(&log->geometry, page / SLRU_SEGMENT_PAGES, name);
    return source_is_lone(log) ? log->place.lone_name : name;
}

void source_adopt_range(source *log, slru_range range)
{
    log->range = range;
    log->durable_end = source_page_end(log, range.next);
    renumber(log);
}

/* ---- Where the files end ------------------------------------------------------------------ */

uint64_t source_file_end(const source *log, uint64_t segment)
{
    const int64_t bytes = source_segment_bytes(log, segment);
    const uint64_t pages = bytes < 0
                               ? SLRU_SEGMENT_PAGES
                               : slru_divide_up((uint64_t)bytes, log->geometry.stored_page_bytes);

    return segment * SLRU_SEGMENT_PAGES + slru_min(pages, SLRU_SEGMENT_PAGES);
}

/* A file is made for a page that is to go in it, so one that is empty has lost at least that. */
static uint64_t files_end(const source *log)
{
    const uint64_t last = log->listing.segments[log->listing.count - 1];
    const uint64_t pages_min = log->state == SOURCE_LIVE ? 0 : 1;

    return slru_max(source_file_end(log, last), last * SLRU_SEGMENT_PAGES + pages_min);
}

/* ---- The native format -------------------------------------------------------------------- */

/* A file that cannot be read is taken to be written, so that it shows as damage. */
static uint64_t written_end(const source *log)
{
    if (log->written_end != UINT64_MAX)
        return log->written_end;
    return log->listing.count > 0 ? slru_max(log->durable_end, files_end(log)) : log->durable_end;
}

/* The pages before a log's first are holes. A file of nothing but zeroes is taken for damage. */
static uint64_t first_written_page(source *log)
{
    const uint64_t first = log->listing.segments[0] * SLRU_SEGMENT_PAGES;
    const uint64_t end = source_file_end(log, log->listing.segments[0]);

    for (uint64_t number = first; number < end; number++) {
        const source_page *page = source_read_page(log, number, end);

        if (!all_zero(page->stored, page->stored_bytes))
            return number;
    }
    return first;
}

static bool native_without_control(source *log, const given_range *given)
{
    slru_range *range = &log->range;

    range->oldest = source_first_entry(log, first_written_page(log));
    range->oldest = slru_max(range->oldest, log->geometry.first_entry);
    range->next = slru_max(source_first_entry(log, files_end(log)), range->oldest);
    if (given->oldest.value != 0)
        range->oldest = given->oldest.value;
    if (given->next.value != 0)
        range->next = given->next.value;
    if (given->oldest.value != 0 || given->next.value != 0)
        log->origin = RANGE_FROM_OPTIONS;
    log->durable_end = log->control.temporary ? 0 : source_page_end(log, range->next);
    if (range->oldest > range->next)
        return report_failure("the oldest xid, %" PRIu64 ", is after the next, %" PRIu64,
                              range->oldest, range->next);
    return true;
}

bool range_of_native(source *log, const given_range *given)
{
    log->epoch_known = true;
    if (!log->has_control)
        return native_without_control(log, given);
    log->origin = RANGE_FROM_CONTROL;
    log->durable_end = log->control.durable_end;

    const uint64_t end = log->control.clean ? log->durable_end : written_end(log);
    log->range.oldest = log->control.horizon;
    log->range.next = slru_max(source_first_entry(log, end), log->range.oldest);
    return true;
}

/* ---- PostgreSQL's format ------------------------------------------------------------------ */

static bool infer_from_files(source *log, slru_range *range)
{
    *range = (slru_range){0};
    if (log->listing.count == 0)
        return true;
    if (!directory_infer_range(log, range))
        return false;

    /* The library counts whole pages, but the last of a lap may be only partly used. */
    const uint64_t first_page = range->oldest / log->geometry.page_entries;

    range->oldest = slru_max(source_first_entry(log, first_page), log->geometry.first_entry);
    range->next = slru_max(source_first_entry(log, files_end(log)), range->oldest);
    return true;
}

/* What pg_control says of this kind of log. */
static given_range recorded_range(const source *log)
{
    const cluster_control *cluster = &log->cluster;
    const typed_xid next_xid = {cluster->next_xid, true};

    switch (log->kind) {
    case KIND_XACT:
        return (given_range){.oldest = {cluster->oldest_xid, false}, .next = next_xid};
    case KIND_COMMIT_TS:
        return (given_range){.oldest = {cluster->oldest_commit_ts_xid, false}, .next = next_xid};
    case KIND_MULTIXACT:
        return (given_range){.oldest = {cluster->oldest_multixact, false},
                             .next = {slru_max(cluster->next_multixact, 1), false}};
    case KIND_MEMBERS:
        return (given_range){.next = {slru_max(cluster->next_member, 1), false}};
    default:
        return (given_range){.next = next_xid};
    }
}

/* Where the file of pg_control's oldest entry is gone, the databases say whether that is a loss. */
static uint64_t oldest_needed(const source *log, given_range recorded)
{
    const uint32_t oldest = (uint32_t)recorded.oldest.value;
    const uint32_t next = (uint32_t)recorded.next.value;
    const long_text name =
        source_stored_name(log, source_page_of(log, oldest) / SLRU_SEGMENT_PAGES);
    frozen_limits limits;

    if (oldest == 0 || source_is_lone(log) ||
        path_type(path_join(log->place.directory, name.text).text) != 0 ||
        !frozen_load(log->place.cluster, &log->cluster, &limits))
        return oldest;

    const uint32_t frozen = log->kind == KIND_MULTIXACT ? limits.multixact : limits.xid;
    return frozen != 0 && next - frozen < next - oldest ? frozen : oldest;
}

/* Puts both ends in one numbering, taking the epoch from whichever has one. */
static slru_range join_ends(typed_xid oldest, typed_xid next)
{
    const uint32_t length = (uint32_t)(next.value - oldest.value);

    if (oldest.has_epoch && next.has_epoch)
        return (slru_range){oldest.value, next.value};
    if (next.has_epoch)
        return (slru_range){next.value - length, next.value};

    const uint64_t start = oldest.has_epoch ? oldest.value : (uint32_t)oldest.value;
    return (slru_range){start, start + length};
}

/* The end of the last entry on a page that is not zero, or 0 if there is none. */
static uint64_t used_end(const source *log, const source_page *page)
{
    const kind_facts *facts = kind_facts_of(log->kind);
    uint32_t bytes = log->page_bytes;

    while (bytes > 0 && page->data[bytes - 1] == 0)
        bytes--;
    if (bytes == 0)
        return 0;

    uint64_t entries = slru_divide_up(bytes, facts->group_bytes) * facts->group_entries;
    while (log->kind == KIND_XACT && slru_status_in_page(page->data, entries - 1) == 0)
        entries--;
    return slru_min(page->first + entries, page->end);
}

uint64_t source_used_end(source *log, uint64_t lowest_page, uint64_t segment)
{
    for (size_t i = log->listing.count; i-- > 0;) {
        const uint64_t listed = log->listing.segments[i];
        const uint64_t lowest = slru_max(lowest_page, listed * SLRU_SEGMENT_PAGES);

        if (listed > segment || lowest >= (listed + 1) * SLRU_SEGMENT_PAGES)
            continue;
        for (uint64_t end = source_file_end(log, listed); end > lowest; end--) {
            const uint64_t used = used_end(log, source_read_page(log, end - 1, end));

            if (used != 0)
                return used;
        }
    }
    return 0;
}

/* Moves the end of the range past all that is recorded in the unbroken run of files from there. */
static void extend_over_files(source *log)
{
    const uint64_t lowest = source_page_of(log, log->range.next);
    uint64_t segment = lowest / SLRU_SEGMENT_PAGES;

    for (size_t i = 0; i < log->listing.count; i++) {
        if (log->listing.segments[i] == segment + 1)
            segment++;
    }
    log->range.next = slru_max(log->range.next, source_used_end(log, lowest, segment));
}

/* A backup whose pg_control is too new ends where its files do. */
static void cut_back_to_files(source *log)
{
    const uint64_t last = source_page_of(log, log->range.next) / SLRU_SEGMENT_PAGES;
    const uint64_t used = source_used_end(log, source_page_of(log, log->range.oldest), last);

    log->range.next = slru_max(log->range.oldest, slru_min(log->range.next, used));
}

uint64_t source_checkpointed_end(const source *log)
{
    const slru_range range = log->range;

    if (log->origin != RANGE_FROM_CLUSTER || source_is_lone(log))
        return range.next;
    return slru_min(range.next,
                    range.oldest + (uint32_t)(recorded_range(log).next.value - range.oldest));
}

/* An unused multixact entry is zero, so the files tell the end more closely than by the page. */
static void trim_to_files(source *log)
{
    const uint64_t last = source_page_of(log, log->range.next - 1);
    const source_page *page = source_read_page(log, last, last + 1);

    if (page->fault == FAULT_NONE)
        log->range.next = slru_max(slru_max(used_end(log, page), page->first), log->range.oldest);
}

static bool range_is_possible(const source *log)
{
    const uint64_t longest = log->kind == KIND_MEMBERS ? XID_LAP : XID_LAP / 2 + XID_LAP / 4;

    return log->range.oldest <= log->range.next && log->range.next <= SLRU_XID_MAX - XID_LAP &&
           log->range.next - log->range.oldest <= longest;
}

/* Settles a range of which at least one end is known. The files give the other. */
static bool settle_ends(source *log, const given_range *given, slru_range inferred)
{
    given_range ends = log->has_cluster ? recorded_range(log) : (given_range){0};

    if (given->oldest.value != 0)
        ends.oldest = given->oldest;
    else
        ends.oldest.value = oldest_needed(log, ends);
    if (given->next.value != 0 && !given->next.has_epoch && ends.next.has_epoch)
        ends.next.value += (uint64_t)(int64_t)(int32_t)(given->next.value - ends.next.value);
    else if (given->next.value != 0)
        ends.next = given->next;
    if (ends.oldest.value == 0)
        ends.oldest.value = log->listing.count > 0 ? inferred.oldest : ends.next.value;
    if (ends.next.value == 0)
        ends.next.value = log->listing.count > 0 ? inferred.next : ends.oldest.value;
    log->epoch_known = ends.oldest.has_epoch || ends.next.has_epoch;
    log->range = join_ends(ends.oldest, ends.next);
    if (range_is_possible(log))
        return true;
    if (log->origin == RANGE_FROM_CLUSTER && ends.next.value <= SLRU_XID_MAX - XID_LAP) {
        log->range = (slru_range){ends.next.value, ends.next.value}; /* the files are all newer */
        return true;
    }
    return report_failure("%s cannot run from %" PRIu64 " to %" PRIu64 "; check --oldest-xid and "
                          "--next-xid",
                          log->place.directory, ends.oldest.value, ends.next.value);
}

bool range_of_postgres(source *log, const given_range *given)
{
    const bool oldest_known =
        given->oldest.value != 0 || (log->has_cluster && recorded_range(log).oldest.value != 0);
    const bool next_known = given->next.value != 0 || log->has_cluster;

    if (given->oldest.value != 0 || given->next.value != 0)
        log->origin = RANGE_FROM_OPTIONS;
    else if (log->has_cluster)
        log->origin = RANGE_FROM_CLUSTER;
    if (!(oldest_known && next_known) && !infer_from_files(log, &log->range))
        return false;
    if (log->origin != RANGE_FROM_FILES && !settle_ends(log, given, log->range))
        return false;
    renumber(log);
    if (log->has_cluster && log->cluster.ahead_of_logs && given->next.value == 0)
        cut_back_to_files(log);

    /* PostgreSQL never syncs pg_subtrans, and starts it afresh after a crash. */
    const bool disposable = log->kind == KIND_SUBTRANS && log->state == SOURCE_CRASHED;
    log->durable_end = disposable ? 0 : source_page_end(log, log->range.next);
    if (log->has_cluster && !log->cluster.shut_down && given->next.value == 0)
        extend_over_files(log);
    if (log->kind == KIND_MULTIXACT && !next_known && log->range.oldest < log->range.next)
        trim_to_files(log);
    return true;
}
