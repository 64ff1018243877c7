/* Restoring the logs whose entries are written once. */
#include "repair/entries.h"

#include <inttypes.h>
#include <string.h>

#include "cli/array.h"
#include "cli/report.h"
#include "cluster/multixact.h"
#include "cluster/prepared.h"

#define ENTRY_BYTES_MAX 10u

/* ---- One page ----------------------------------------------------------------------------- */

typedef struct entry_merge {
    entry_repair *repair;
    source *log;
    open_directory directory;
    log_copy *copy;         /* may be NULL */
    prepared_xids prepared; /* a copy that has gone further may have commit times for these */
    file_change file;
    bool loaded;
    bool behind_gap; /* a live page of this file is missing, and stays so */

    /* The entries that crashes have left empty, once any is empty. */
    bool knows_gaps;
    slru_range *gaps;
    size_t gap_count;

    uint32_t last_offset; /* as the pages so far will have it */

    /* Of the page in hand. */
    uint8_t ours[SLRU_PAGE_BYTES];
    uint8_t theirs[SLRU_PAGE_BYTES];
    bool we_have_page;
    bool they_have_page;
    uint8_t actions[SLRU_PAGE_BYTES];
} entry_merge;

/* Where on its page an entry is. A member is an xid, and a byte of its group's word of modes. */
typedef struct entry_bytes {
    size_t count;
    size_t at[ENTRY_BYTES_MAX];
} entry_bytes;

static entry_bytes locate_entry(log_kind kind, size_t index)
{
    const kind_facts *facts = kind_facts_of(kind);
    const size_t group = kind_group_offset(facts, index);
    const size_t slot = index % facts->group_entries;
    const bool member = kind == KIND_MEMBERS;
    const size_t first = member ? group + (1 + slot) * sizeof(uint32_t) : group;
    entry_bytes bytes = {member ? sizeof(uint32_t) : facts->group_bytes, {0}};

    for (size_t i = 0; i < bytes.count; i++)
        bytes.at[i] = first + i;
    if (member)
        bytes.at[bytes.count++] =
            group + (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 3 - slot : slot);
    return bytes;
}

/* The mode of an unused member may be left over from before a crash. */
static bool is_written(log_kind kind, const uint8_t *page, const entry_bytes *bytes)
{
    return !all_zero(page + bytes->at[0], bytes->count - (kind == KIND_MEMBERS));
}

/* Sets `value` to an entry's bytes, in the order of locate_entry, if the WAL has it. */
static bool logged_value(const entry_merge *merge, uint64_t entry, uint8_t value[ENTRY_BYTES_MAX])
{
    if ((uint32_t)entry == 0 && merge->we_have_page)
        return false;
    if (merge->log->kind == KIND_MULTIXACT) {
        const uint32_t offset = past_multixact_start(&merge->repair->logged, (uint32_t)entry);

        memcpy(value, &offset, sizeof offset);
        return offset != 0;
    }

    const stored_member *member =
        merge->log->kind == KIND_MEMBERS
            ? past_multixact_member(&merge->repair->logged, (uint32_t)entry)
            : NULL;
    if (member != NULL) {
        memcpy(value, &member->xid, sizeof member->xid);
        value[sizeof member->xid] = (uint8_t)member->mode;
    }
    return member != NULL;
}

/* Where a gap has no offset, only the first member of the multixact before it is certain. */
static slru_range members_in_gap(const source *members, source *offsets, slru_range gap)
{
    const uint32_t stored = multixact_start(offsets, gap.oldest);
    const uint32_t first = stored != 0 ? stored : multixact_start(offsets, gap.oldest - 1) + 1;
    const uint32_t count = multixact_end(offsets, gap.next - 1) - first;
    const uint64_t oldest = source_resolve(members, (typed_xid){.value = first});

    return (slru_range){oldest, oldest + (count < MEMBERS_MAX ? count : 0)};
}

static void find_gaps(entry_merge *merge, source *offsets, source *members)
{
    const uint64_t end = source_checkpointed_end(offsets);

    for (uint64_t id = offsets->range.oldest; id < end; id++) {
        const slru_range gap = multixact_crash_gap(offsets, members, id);

        /* No multixact has the id 0. */
        if (gap.oldest == gap.next || (uint32_t)id == 0)
            continue;
        ARRAY_APPEND(merge->gaps, merge->gap_count,
                     merge->log->kind == KIND_MULTIXACT ? gap
                                                        : members_in_gap(merge->log, offsets, gap));
        id = gap.next;
    }
}

static bool is_left_by_crash(entry_merge *merge, uint64_t entry)
{
    multixact_files *files = &merge->repair->logged.files;

    if (!merge->we_have_page)
        return false;
    if (!merge->knows_gaps && multixact_files_open(files, merge->log->place.cluster))
        find_gaps(merge, &files->offsets, &files->members);
    merge->knows_gaps = true;
    for (size_t i = 0; i < merge->gap_count; i++) {
        if (entry >= merge->gaps[i].oldest && entry < merge->gaps[i].next)
            return true;
    }
    return false;
}

/* Whether the sources' having nothing for an entry means that there never was anything. */
static bool absence_is_final(entry_merge *merge, uint64_t entry, bool copied)
{
    const entry_repair *repair = merge->repair;

    /* It aborted; or else its time is unknown, which the server can say. */
    if (merge->log->kind == KIND_COMMIT_TS)
        return copied;
    return (uint32_t)entry == 0 ||
           (repair->logged.has_complete_from &&
            entry >= settled_end(merge->log, &repair->logged.complete_from)) ||
           is_left_by_crash(merge, entry);
}

static bool page_has(const uint8_t *page, const entry_bytes *bytes, const uint8_t *value)
{
    for (size_t i = 0; i < bytes->count; i++) {
        if (page[bytes->at[i]] != value[i])
            return false;
    }
    return true;
}

/* The WAL counts before the copy. ACTION_LEAVE_LOST is for any entry that stays wrongly empty. */
static plan_action merge_entry(entry_merge *merge, uint64_t entry, size_t index)
{
    const source *log = merge->log;
    const entry_bytes bytes = locate_entry(log->kind, index);
    const bool live = entry >= log->range.oldest;
    const bool we_have = is_written(log->kind, merge->ours, &bytes);
    const bool copied = merge->they_have_page &&
                        entry < slru_min(merge->copy->log.range.next, merge->copy->trusted_end);
    const bool they_have = copied && is_written(log->kind, merge->theirs, &bytes) &&
                           !prepared_has(&merge->prepared, entry);
    const bool is_due = live && entry < source_checkpointed_end(log) &&
                        !(merge->we_have_page && log->kind == KIND_COMMIT_TS);
    uint8_t value[ENTRY_BYTES_MAX];

    if (entry >= log->range.next || (!live && merge->we_have_page))
        return ACTION_NONE;
    if (!is_due || (we_have && !merge->repair->logged.is_read) ||
        !logged_value(merge, entry, value)) {
        if (!they_have)
            return we_have || !is_due || absence_is_final(merge, entry, copied) ? ACTION_NONE
                                                                                : ACTION_LEAVE_LOST;
        for (size_t i = 0; i < bytes.count; i++)
            value[i] = merge->theirs[bytes.at[i]];
    }

    const bool conflicts = (we_have && !page_has(merge->ours, &bytes, value)) ||
                           (they_have && !page_has(merge->theirs, &bytes, value));
    for (size_t i = 0; i < bytes.count; i++)
        merge->ours[bytes.at[i]] = value[i];
    if (!live || (we_have && !conflicts))
        return ACTION_NONE;
    return conflicts ? ACTION_CONFLICT : ACTION_RESTORE;
}

/* Returns whether the page is whole. Commit times may truly be all zero, and the others not. */
static bool load_page(source *log, uint64_t number, uint8_t data[SLRU_PAGE_BYTES])
{
    const source_page *page = statuses_read(log, number);
    const size_t cut_group = page->stored_bytes % kind_facts_of(log->kind)->group_bytes;

    memset(data, 0, SLRU_PAGE_BYTES);
    if (page->stored_bytes > 0)
        memcpy(data, page->stored, page->stored_bytes - cut_group);
    return page->stored_bytes == SLRU_PAGE_BYTES &&
           (log->kind == KIND_COMMIT_TS || !all_zero(data, SLRU_PAGE_BYTES));
}

/* Whether no server can have written this: offsets that do not rise, or modes that do not exist. */
static bool is_junk(const source *log, const uint8_t *page, uint64_t first, size_t count)
{
    const uint64_t end = slru_min(first + count, source_checkpointed_end(log));
    uint32_t before = 0;

    for (uint64_t entry = slru_max(first, log->range.oldest); entry < end; entry++) {
        const entry_bytes bytes = locate_entry(log->kind, (size_t)(entry - first));
        const uint32_t word = word_at(page, bytes.at[0]);

        if (log->kind == KIND_MEMBERS && word != 0 &&
            page[bytes.at[bytes.count - 1]] >= MEMBER_MODES)
            return true;
        if (log->kind == KIND_MULTIXACT && !multixact_may_span(before, word))
            return true;
        before = word;
    }
    return false;
}

static bool store_page(entry_merge *merge, uint64_t number)
{
    file_change *file = &merge->file;
    const size_t offset = (size_t)slru_geometry_offset(&merge->log->geometry, number);

    if (!merge->loaded) {
        merge->loaded = file_load(&merge->directory, file->name, &file->before);
        file->after = file->before;
    }
    file->after.exists = true;
    file->after.length = (size_t)slru_max(file->after.length, offset + SLRU_PAGE_BYTES);
    memcpy(file->after.bytes + offset, merge->ours, SLRU_PAGE_BYTES);
    return merge->loaded;
}

/* Newer servers store where the next multixact will begin, which is where the last one ends. */
static void keep_end_of_last(entry_merge *merge, uint64_t first, size_t count)
{
    const source *log = merge->log;
    const uint64_t index = log->range.next - first;
    const uint32_t end = log->cluster.next_member;

    if (log->kind == KIND_MULTIXACT && log->has_cluster && merge->they_have_page && index < count &&
        memcmp(merge->theirs + index * sizeof end, &end, sizeof end) == 0)
        memcpy(merge->ours + index * sizeof end, &end, sizeof end);
}

/* Returns how many stay lost. */
static size_t merge_entries(entry_merge *merge, uint64_t first, size_t count)
{
    size_t holes = 0;

    for (size_t i = 0; i < count; i++) {
        merge->actions[i] = (uint8_t)merge_entry(merge, first + i, i);
        holes += merge->actions[i] == ACTION_LEAVE_LOST;
    }
    return holes;
}

/* Merges the page's entries into the plan, and returns whether it is then complete. */
static bool complete_page(entry_merge *merge, uint64_t first, size_t count)
{
    repair_target *target = merge->repair->target;
    const bool force = has_option(target->call, OPTION_FORCE);
    size_t holes = merge_entries(merge, first, count);

    /* One false entry discredits the others, so the page is made anew from the sources alone. */
    if (force && memchr(merge->actions, ACTION_CONFLICT, count) != NULL) {
        memset(merge->ours, 0, sizeof merge->ours);
        merge->we_have_page = false;
        holes = merge_entries(merge, first, count);
    }

    const bool complete = !merge->behind_gap && holes == 0;
    for (size_t i = 0; i < count; i++) {
        const plan_action action = merge->actions[i];

        if (action == ACTION_CONFLICT && (complete || !force))
            plan_entry(&target->plan, merge->log, force ? ACTION_OVERRULE : action, first + i);
        else if (action != ACTION_NONE && (action == ACTION_RESTORE || !complete))
            plan_entry(&target->plan, merge->log, complete ? action : ACTION_LEAVE_LOST, first + i);
    }
    return complete;
}

/*
 * Of the offsets as they will be. is_junk sees one page of the log; against another page, a source
 * or pg_control, either side may be the false one.
 */
static void check_order(entry_merge *merge, uint64_t first, size_t count)
{
    const source *log = merge->log;
    const uint64_t end = source_checkpointed_end(log);
    repair_plan *plan = &merge->repair->target->plan;

    for (uint64_t id = slru_max(first, log->range.oldest); id < slru_min(first + count, end);
         id++) {
        const uint32_t start = word_at(merge->ours, (size_t)(id - first) * sizeof start);
        const bool is_sound = multixact_may_span(merge->last_offset, start) &&
                              (id + 1 < end || multixact_may_span(start, log->cluster.next_member));

        merge->last_offset = start;
        if (!is_sound) {
            plan_warn(plan,
                      "the offset of multixact %" PRIu32 " or of a neighbour is false, since they "
                      "leave an impossible number of members; give more --wal or a newer copy",
                      (uint32_t)id);
            plan->incomplete = true;
            merge->last_offset = 0;
            return;
        }
    }
}

/* Newer servers make a page of offsets one multixact early, and then recovery expects it. */
static bool is_expected_early(const source *log, uint64_t number)
{
    return log->kind == KIND_MULTIXACT && log->has_cluster && !log->cluster.shut_down &&
           source_first_entry(log, number) == source_checkpointed_end(log);
}

/* As with statuses, a page is written only when it is complete, and never beyond a gap. */
static bool merge_page(entry_merge *merge, uint64_t number, bool *matters)
{
    source *log = merge->log;
    const uint64_t first = source_first_entry(log, number);
    const size_t count = (size_t)(source_first_entry(log, number + 1) - first);
    const bool in_file = statuses_read(log, number)->stored_bytes == SLRU_PAGE_BYTES;

    if (count == 0) /* the last segment of a lap has fewer pages */
        return true;
    merge->we_have_page = load_page(log, number, merge->ours) || number >= log->durable_end;
    if (log->has_cluster && is_junk(log, merge->ours, first, count)) {
        memset(merge->ours, 0, sizeof merge->ours);
        merge->we_have_page = false;
    }
    merge->they_have_page = merge->copy != NULL && copy_has_page(merge->copy, number) &&
                            load_page(&merge->copy->log, number, merge->theirs);
    if (!complete_page(merge, first, count)) {
        merge->behind_gap |= !in_file;
        merge->last_offset = 0;
        return true;
    }
    if (log->kind == KIND_MULTIXACT && log->has_cluster && !log->cluster.ahead_of_logs)
        check_order(merge, first, count);
    if (!in_file && is_expected_early(log, number))
        memcpy(merge->ours, &log->cluster.next_member, sizeof log->cluster.next_member);
    else if (merge->we_have_page && memchr(merge->actions, ACTION_RESTORE, count) == NULL)
        return true;
    *matters |= first + count > log->range.oldest;
    keep_end_of_last(merge, first, count);
    return store_page(merge, number);
}

/* ---- One log ------------------------------------------------------------------------------ */

static bool merge_segment(entry_merge *merge, uint64_t segment, uint64_t end_page)
{
    const source *log = merge->log;
    const uint64_t first = segment * SLRU_SEGMENT_PAGES;
    file_change *file = &merge->file;
    bool matters = false;

    merge->loaded = merge->behind_gap = false;
    slru_geometry_name(&log->geometry, segment, file->name);
    for (uint64_t page = first; page < slru_min(first + SLRU_SEGMENT_PAGES, end_page); page++) {
        if (!merge_page(merge, page, &matters))
            return false;
    }
    if (!source_was_permitted(log) ||
        (merge->copy != NULL && !source_was_permitted(&merge->copy->log)))
        return false;
    if (!matters || file_image_equal(&file->before, &file->after))
        return true;
    if (log != &merge->repair->target->log) {
        const short_text path =
            text_format("%s/%s", kind_facts_of(log->kind)->directory, file->name);

        snprintf(file->name, sizeof file->name, "%.*s", SLRU_NAME_BYTES - 1, path.text);
    }
    return target_change(merge->repair->target, file);
}

/* The first member of `log`'s oldest multixact, by the offsets in `cluster`; or 0. */
static uint32_t oldest_member(const source *log, const char *cluster)
{
    const typed_xid oldest = {.value = log->cluster.oldest_multixact};
    source offsets;

    if (!cluster_log_open(&offsets, cluster, KIND_MULTIXACT))
        return 0;

    const uint64_t id = source_resolve(&offsets, oldest);
    const uint32_t start = multixact_start(&offsets, id);
    const uint32_t end = multixact_end(&offsets, id);

    source_close(&offsets);
    return multixact_may_span(start, end) ? start : 0;
}

/* pg_control does not say where the members begin, and their files cannot if the first is lost. */
static void find_oldest_member(const entry_merge *merge)
{
    source *log = merge->log;
    const bool any = log->cluster.oldest_multixact != log->cluster.next_multixact;
    uint32_t start =
        any && merge->repair->logged.is_read
            ? past_multixact_start(&merge->repair->logged, log->cluster.oldest_multixact)
            : 0;

    if (any && start == 0)
        start = oldest_member(log, log->place.cluster);

    if (any && start == 0 && merge->copy != NULL && merge->copy->log.has_cluster)
        start = oldest_member(log, merge->copy->log.place.cluster);

    if (any && start == 0)
        return;

    const uint32_t length = start != 0 ? (uint32_t)log->range.next - start : 0;
    const uint64_t next = log->range.next + (length > log->range.next ? XID_LAP : 0);
    source_adopt_range(log, (slru_range){next - length, next});
    if (merge->copy != NULL)
        copy_align(merge->copy, log);
}

static bool merge_segments(entry_merge *merge)
{
    source *log = merge->log;

    if (log->kind == KIND_MEMBERS && log->has_cluster && log->origin != RANGE_FROM_OPTIONS)
        find_oldest_member(merge);

    /* A starting server reads the pages of the next multixact, though none may be live. */
    if (log->range.oldest == log->range.next && (log->kind == KIND_COMMIT_TS || !log->has_cluster))
        return true;

    const uint64_t first = source_page_of(log, log->range.oldest) / SLRU_SEGMENT_PAGES;
    const uint64_t used_end = source_page_end(log, log->range.next);
    const uint64_t end_page = used_end + is_expected_early(log, used_end);
    const uint64_t end = slru_divide_up(end_page, SLRU_SEGMENT_PAGES);
    bool going = true;

    progress_begin("planning", end - first);
    for (uint64_t segment = first; going && segment < end; segment++) {
        progress_update(segment - first);
        going = merge_segment(merge, segment, end_page) && !output_failed();
    }
    progress_end();
    plan_flush(&merge->repair->target->plan);
    return going;
}

static bool merge_log(entry_repair *repair, source *log, log_copy *copy)
{
    entry_merge *merge = allocated(calloc(1, sizeof *merge));

    merge->repair = repair;
    merge->log = log;
    merge->copy = copy;

    const bool going = directory_open(&merge->directory, log->place.directory, false) &&
                       (log->kind != KIND_COMMIT_TS || prepared_load(&merge->prepared, log)) &&
                       merge_segments(merge);
    directory_close(&merge->directory);
    free(merge->prepared.xids);
    free(merge->gaps);
    free(merge);
    return going;
}

/* ---- All that go together ----------------------------------------------------------------- */

static bool cluster_has_log(const char *cluster, log_kind kind)
{
    return cluster[0] != '\0' &&
           path_type(path_join(cluster, kind_facts_of(kind)->directory).text) == S_IFDIR;
}

static bool copy_has_log(const log_copy *copy, log_kind kind)
{
    return copy != NULL && copy->log.has_cluster && !source_is_lone(&copy->log) &&
           cluster_has_log(copy->log.place.cluster, kind) &&
           (kind != KIND_COMMIT_TS || copy->log.cluster.oldest_commit_ts_xid != 0);
}

/* The rows' updaters may be in multixacts that only the copy has. */
static void keep_copied_multixacts(entry_repair *repair, const log_copy *offsets)
{
    repair->copied = allocated(malloc(sizeof *repair->copied));
    repair->copied_end =
        (uint32_t)slru_min(offsets->trusted_end, source_checkpointed_end(&offsets->log));
    updaters_init(repair->copied, &repair->copy->log);
}

static bool merge_fellow_with_copy(entry_repair *repair, source *log)
{
    log_copy copy;

    if (!copy_has_log(repair->copy, log->kind))
        return merge_log(repair, log, NULL);
    if (!copy_open_fellow(&copy, log, repair->copy))
        return false;
    if (log->kind == KIND_MULTIXACT)
        keep_copied_multixacts(repair, &copy);

    const bool going = merge_log(repair, log, &copy);
    copy_close(&copy);
    return going;
}

static bool merge_fellow(entry_repair *repair, log_kind kind)
{
    repair_target *target = repair->target;
    const source_options options = {.kind = kind_facts_of(kind)->name, .plain_only = true};
    source log;

    if (!cluster_has_log(target->place.cluster, kind)) {
        plan_warn(&target->plan,
                  "the directory %s is missing; make an empty one, and run this again",
                  kind_facts_of(kind)->directory);
        target->plan.incomplete = true;
        return true;
    }
    if (!source_open(&log, target->place.cluster, &options))
        return false;

    const bool going = require_repairable(&log, kind) && merge_fellow_with_copy(repair, &log);
    source_close(&log);
    return going;
}

bool entries_plan(entry_repair *repair)
{
    const invocation *call = repair->target->call;
    source *log = &repair->target->log;
    char whole[PATH_MAX];

    if (!location_find_cluster(whole, call->operands[0]))
        return false;

    const bool is_whole =
        log->kind == KIND_XACT && whole[0] != '\0' && !has_option(call, OPTION_KIND);
    if (log->has_cluster && (is_whole || log->kind >= KIND_MULTIXACT))
        past_multixacts_check(&repair->logged);
    if (log->kind != KIND_XACT && !merge_log(repair, log, repair->copy))
        return false;
    if (log->has_cluster && log->kind == KIND_MULTIXACT)
        return merge_fellow(repair, KIND_MEMBERS);
    if (!log->has_cluster || !is_whole)
        return true;
    return merge_fellow(repair, KIND_MULTIXACT) && merge_fellow(repair, KIND_MEMBERS) &&
           (log->cluster.oldest_commit_ts_xid == 0 || merge_fellow(repair, KIND_COMMIT_TS));
}

bool entries_find_updater(entry_repair *repair, uint32_t multixact, uint32_t *xid)
{
    return past_multixact_updater(&repair->logged, multixact, xid) ||
           (repair->copied != NULL && (int32_t)(multixact - repair->copied_end) < 0 &&
            updaters_find(repair->copied, multixact, xid));
}

void entries_warn(repair_plan *plan)
{
    if (plan->entries[KIND_MULTIXACT][ACTION_LEAVE_LOST] > 0 ||
        plan->entries[KIND_MEMBERS][ACTION_LEAVE_LOST] > 0)
        plan_warn(plan, "multixacts stay damaged: a page is written only when the WAL and the copy "
                        "together have all of it, so give more --wal or a newer copy");
    if (plan->entries[KIND_COMMIT_TS][ACTION_LEAVE_LOST] > 0)
        plan_warn(plan, "commit times stay damaged: give a newer copy, or give them all up by "
                        "starting the server once with track_commit_timestamp off");
}

void entries_free(entry_repair *repair)
{
    if (repair->copied != NULL)
        updaters_close(repair->copied);
    free(repair->copied);
    past_multixacts_free(&repair->logged);
}
