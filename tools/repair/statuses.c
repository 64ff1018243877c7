/* A commit log's pages with one status to a byte: reading them, and making new files of them. */
#include "repair/statuses.h"

#include <stdlib.h>
#include <string.h>

#include "cli/report.h"
#include "format/status.h"

const source_page *statuses_read(source *log, uint64_t page)
{
    return source_read_page(log, page, (page / SLRU_SEGMENT_PAGES + 1) * SLRU_SEGMENT_PAGES);
}

static bool is_wiped(const source *log, const source_page *page, zero_page_rule rule)
{
    return rule == ZERO_PAGE_IS_LOST && page->damaged == 0 && source_page_is_zeroed(log, page);
}

bool statuses_are_sound(const source *log, const source_page *page, zero_page_rule rule)
{
    return page->damaged == 0 && !is_wiped(log, page, rule);
}

void statuses_unpack(const source *log, const source_page *page, zero_page_rule rule,
                     uint8_t statuses[PAGE_XIDS])
{
    const bool native = source_is_native(log);

    /* What is left of a PostgreSQL page that was cut short is as good as it ever was. */
    const uint8_t *data = native ? page->data : page->stored;
    size_t present = native ? PAGE_XIDS : page->stored_bytes * XIDS_PER_BYTE;

    if (is_wiped(log, page, rule))
        present = 0;
    for (size_t i = 0; i < present; i++)
        statuses[i] = (uint8_t)slru_status_in_page(data, i);
    memset(statuses + present, page->unwritten != 0 ? SLRU_IN_PROGRESS : STATUS_LOST,
           PAGE_XIDS - present);
    for (uint32_t sector = 0; native && sector < SLRU_PAGE_SECTORS; sector++) {
        const uint32_t first = sector * SECTOR_XIDS;

        const bool outdated = (page->outdated >> sector & 1) != 0;

        /* A final status is right however old its sector is. */
        for (uint32_t i = first;
             (page->damaged >> sector & 1) != 0 && i < slru_min(first + SECTOR_XIDS, PAGE_XIDS);
             i++) {
            if (!outdated || !slru_status_is_final((slru_status)statuses[i]))
                statuses[i] = STATUS_LOST;
        }
    }
}

/* The reverse, with STATUS_LOST as zero. */
static void pack(const uint8_t statuses[PAGE_XIDS], uint8_t data[SLRU_PAGE_BYTES])
{
    memset(data, 0, SLRU_PAGE_BYTES);
    for (uint32_t i = 0; i < PAGE_XIDS; i++) {
        if (statuses[i] != STATUS_LOST)
            data[i / XIDS_PER_BYTE] |=
                (uint8_t)(statuses[i] << slru_status_shift(i % XIDS_PER_BYTE));
    }
}

bool xid_is_live(const source *log, uint64_t xid)
{
    return xid >= log->range.oldest && xid < log->range.next &&
           (source_is_native(log) || !slru_xid_is_reserved(xid));
}

assigned_end statuses_assigned(source *log, const char *next_xid)
{
    const slru_range range = log->range;
    uint8_t statuses[PAGE_XIDS];
    typed_xid given;

    if (!source_is_native(log) && (log->has_cluster || next_xid != NULL))
        return (assigned_end){range.next, true};
    if (next_xid != NULL && xid_parse(next_xid, strlen(next_xid), &given) == NULL)
        return (assigned_end){given.value, true};
    if (range.oldest == range.next)
        return (assigned_end){range.next, false};

    /* A page is added when its first xid is assigned, and an xid with a status was assigned too. */
    const source_page *last = statuses_read(log, source_page_of(log, range.next - 1));
    uint32_t used = PAGE_XIDS;

    statuses_unpack(log, last, ZERO_PAGE_IS_UNFINISHED, statuses);
    while (used > 0 &&
           (statuses[used - 1] == SLRU_IN_PROGRESS || statuses[used - 1] == STATUS_LOST))
        used--;
    return (assigned_end){last->first + used, false};
}

/* ---- Rewriting ---------------------------------------------------------------------------- */

typedef struct log_rewrite {
    repair_target *target;
    const page_editor *editor;
    page_edit page;
    guess_set guesses; /* as they will be afterwards */

    /* Of the segment in hand. */
    file_change file;
    bool loaded;
    bool matters;    /* a live page of it has changed */
    bool behind_gap; /* a live page of this PostgreSQL file is missing, and stays so */
} log_rewrite;

static bool page_is_live(const source *log, uint64_t number)
{
    return number >= source_page_of(log, log->range.oldest) &&
           number < source_page_end(log, log->range.next);
}

/* Takes back the repair of [first, end), unless it is complete. Returns whether it is. */
static bool keep_if_complete(log_rewrite *rewrite, uint32_t first, uint32_t end)
{
    const source *log = &rewrite->target->log;
    page_edit *page = &rewrite->page;
    bool complete = !rewrite->behind_gap;

    for (uint32_t i = first; i < end && complete; i++)
        complete = page->after[i] != STATUS_LOST || !xid_is_live(log, page->first + i);
    for (uint32_t i = first; i < end && !complete; i++) {
        if (page->action[i] != ACTION_NONE && page->action[i] != ACTION_CONFLICT)
            page->action[i] = ACTION_LEAVE_LOST;
        page->after[i] = page->before[i];
        page->guessed[i] = guesses_have(rewrite->editor->guesses, page->first + i);
    }
    return complete;
}

/* Returns the mask of the sectors that stay as they are because they stay damaged. */
static uint32_t drop_incomplete(log_rewrite *rewrite)
{
    uint32_t kept = 0;

    if (!source_is_native(&rewrite->target->log))
        return keep_if_complete(rewrite, 0, PAGE_XIDS) ? 0 : SLRU_ALL_SECTORS;
    for (uint32_t sector = 0; sector < SLRU_PAGE_SECTORS; sector++) {
        const uint32_t first = sector * SECTOR_XIDS;

        if (!keep_if_complete(rewrite, first, (uint32_t)slru_min(first + SECTOR_XIDS, PAGE_XIDS)))
            kept |= UINT32_C(1) << sector;
    }
    return kept;
}

static bool load_segment(log_rewrite *rewrite)
{
    file_change *file = &rewrite->file;

    if (rewrite->loaded)
        return true;
    rewrite->loaded = file_load(&rewrite->target->directory, file->name, &file->before);
    file->after = file->before;
    return rewrite->loaded;
}

static void store_page(log_rewrite *rewrite, uint64_t generation, uint32_t kept_sectors)
{
    const source *log = &rewrite->target->log;
    const size_t offset = (size_t)slru_geometry_offset(&log->geometry, rewrite->page.number);
    file_image *file = &rewrite->file.after;
    uint8_t data[SLRU_PAGE_BYTES];
    uint8_t image[SLRU_IMAGE_BYTES];

    file->exists = true;
    file->length = (size_t)slru_max(file->length, offset + log->geometry.stored_page_bytes);
    pack(rewrite->page.after, data);
    if (!source_is_native(log)) {
        memcpy(file->bytes + offset, data, sizeof data);
        return;
    }
    slru_image_encode(&log->control.identity, rewrite->page.number, generation, data, image);
    for (size_t sector = 0; sector < SLRU_PAGE_SECTORS; sector++) {
        const size_t at = sector * SLRU_SECTOR_BYTES;

        if ((kept_sectors >> sector & 1) == 0)
            memcpy(file->bytes + offset + at, image + at, SLRU_SECTOR_BYTES);
    }
}

static void add_to_plan(log_rewrite *rewrite)
{
    repair_target *target = rewrite->target;
    page_edit *page = &rewrite->page;

    for (uint32_t i = 0; i < PAGE_XIDS; i++) {
        if (page->action[i] != ACTION_NONE && xid_is_live(&target->log, page->first + i))
            plan_xid(&target->plan, (plan_action)page->action[i], page->first + i, page->before[i],
                     page->after[i]);
        if (page->guessed[i])
            guesses_add(&rewrite->guesses, page->first + i,
                        page->after[i] <= SLRU_ABORTED ? page->after[i] : SLRU_IN_PROGRESS);
    }
}

/* Lets the command edit the page, and stores it. Clears *missing if it is then in the file. */
static bool edit_page(log_rewrite *rewrite, const source_page *stored, bool *missing)
{
    const source *log = &rewrite->target->log;
    const bool live = page_is_live(log, stored->number);
    const uint64_t generation = source_generation_for(log, stored);
    page_edit *page = &rewrite->page;

    page->number = stored->number;
    page->first = stored->first;
    page->wiped = is_wiped(log, stored, ZERO_PAGE_IS_LOST);
    statuses_unpack(log, stored, ZERO_PAGE_IS_LOST, page->before);
    memcpy(page->after, page->before, sizeof page->after);
    memset(page->action, ACTION_NONE, sizeof page->action);
    memset(page->guessed, 0, sizeof page->guessed);
    if (!rewrite->editor->edit(rewrite->editor->state, page))
        return false;

    const uint32_t kept_sectors = drop_incomplete(rewrite);
    add_to_plan(rewrite);

    /* A damaged sector without live xids has nothing to lose, and is mended with its page. */
    if (memcmp(page->before, page->after, sizeof page->after) == 0 &&
        !(live && (stored->damaged & ~kept_sectors) != 0))
        return true;
    if (!load_segment(rewrite))
        return false;
    store_page(rewrite, generation, kept_sectors);
    rewrite->matters |= live;
    *missing = false;
    return true;
}

static bool rewrite_page(log_rewrite *rewrite, uint64_t number)
{
    const page_editor *editor = rewrite->editor;
    source *log = &rewrite->target->log;
    const source_page *stored = statuses_read(log, number);
    bool missing = !source_is_native(log) && stored->damaged != 0 && page_is_live(log, number);

    /* Whatever the read failed on, loading the file fails on too, and says why. */
    if (stored->fault == FAULT_UNREADABLE && !load_segment(rewrite))
        return false;
    if (editor->wants(editor->state, stored, statuses_are_sound(log, stored, ZERO_PAGE_IS_LOST)) &&
        !edit_page(rewrite, stored, &missing))
        return false;
    rewrite->behind_gap |= missing;
    return true;
}

static bool rewrite_segment(log_rewrite *rewrite, uint64_t segment)
{
    const source *log = &rewrite->target->log;
    const uint64_t first = segment * SLRU_SEGMENT_PAGES;
    const uint64_t end =
        slru_min(first + SLRU_SEGMENT_PAGES, source_page_end(log, log->range.next));
    file_change *file = &rewrite->file;

    rewrite->loaded = rewrite->matters = rewrite->behind_gap = false;
    slru_geometry_name(&log->geometry, segment, file->name);
    for (uint64_t number = first; number < end; number++) {
        if (!rewrite_page(rewrite, number))
            return false;
    }
    return !rewrite->matters || file_image_equal(&file->before, &file->after) ||
           target_change(rewrite->target, file);
}

static bool rewrite_guesses(log_rewrite *rewrite)
{
    file_change *file = &rewrite->file;

    memset(file, 0, sizeof *file);
    strcpy(file->name, GUESSES_NAME);
    file->after.exists = rewrite->guesses.count > 0;
    if (file->after.exists)
        file->after.length = guesses_format(&rewrite->guesses, &rewrite->target->log,
                                            (char *)file->after.bytes, sizeof file->after.bytes);
    return file_load(&rewrite->target->directory, file->name, &file->before) &&
           (file_image_equal(&file->before, &file->after) || target_change(rewrite->target, file));
}

bool statuses_rewrite(repair_target *target, const page_editor *editor)
{
    const source *log = &target->log;
    const slru_range range = log->range;
    const uint64_t first = source_page_of(log, range.oldest) / SLRU_SEGMENT_PAGES;
    const uint64_t end = range.oldest < range.next
                             ? slru_divide_up(source_page_end(log, range.next), SLRU_SEGMENT_PAGES)
                             : first;
    log_rewrite *rewrite = allocated(calloc(1, sizeof *rewrite));
    bool going = true;

    rewrite->target = target;
    rewrite->editor = editor;
    progress_begin("planning", end - first);
    for (uint64_t segment = first; going && segment < end; segment++) {
        progress_update(segment - first);
        going = rewrite_segment(rewrite, segment) && !output_failed();
    }
    progress_end();
    plan_flush(&target->plan);
    going = going && rewrite_guesses(rewrite);
    free(rewrite->guesses.runs);
    free(rewrite);
    return going;
}
