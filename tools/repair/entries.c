/* Merging the logs whose entries are written once. */
#include "repair/entries.h"

#include <inttypes.h>
#include <string.h>

#include "cli/progress.h"
#include "cluster/multixact.h"
#include "cluster/prepared.h"
#include "repair/copy.h"

#define ENTRY_BYTES_MAX 10u

typedef struct entry_merge {
    repair_target *target;
    source *log;
    log_copy copy;
    prepared_xids prepared; /* a copy that has gone further may have commit times for these */
    file_change file;
    bool loaded;
    bool behind_gap; /* a live page of this file is missing, and stays so */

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

/* Whether the copy's having nothing for an entry means that there never was anything. */
static bool absence_is_final(const entry_merge *merge, uint64_t entry)
{
    const source *copy = &merge->copy.log;

    if (merge->log->kind == KIND_COMMIT_TS)
        return true; /* it aborted; or else its time is unknown, which the server can say */
    return (uint32_t)entry == 0 || (copy->has_cluster && copy->cluster.shut_down);
}

static plan_action merge_entry(entry_merge *merge, uint64_t entry, size_t index)
{
    const source *log = merge->log;
    const slru_range copied = merge->copy.log.range;
    const entry_bytes bytes = locate_entry(log->kind, index);
    const bool live = entry >= log->range.oldest && entry < log->range.next;
    const bool covered =
        merge->they_have_page && entry < slru_min(copied.next, merge->copy.trusted_end);
    const bool we_have = is_written(log->kind, merge->ours, &bytes);
    bool differs = false;

    if (entry >= log->range.next || (!live && (merge->we_have_page || !covered)))
        return ACTION_NONE;
    if (!covered || !is_written(log->kind, merge->theirs, &bytes) ||
        prepared_has(&merge->prepared, entry)) {
        if (!live || we_have || merge->we_have_page)
            return ACTION_NONE;
        return covered && absence_is_final(merge, entry) ? ACTION_RESTORE : ACTION_LEAVE_LOST;
    }
    for (size_t i = 0; i < bytes.count; i++) {
        differs |= merge->ours[bytes.at[i]] != merge->theirs[bytes.at[i]];
        merge->ours[bytes.at[i]] = merge->theirs[bytes.at[i]];
    }
    if (!live || !differs)
        return ACTION_NONE;
    return we_have && merge->we_have_page ? ACTION_CONFLICT : ACTION_RESTORE;
}

/* Returns whether the page is whole. Commit times may truly be all zero, and the others not. */
static bool load_page(source *log, uint64_t number, uint8_t data[SLRU_PAGE_BYTES])
{
    const source_page *page = statuses_read(log, number);

    memset(data, 0, SLRU_PAGE_BYTES);
    memcpy(data, page->stored, page->stored_bytes);
    return page->stored_bytes == SLRU_PAGE_BYTES &&
           (log->kind == KIND_COMMIT_TS || !all_zero(data, SLRU_PAGE_BYTES));
}

static bool store_page(entry_merge *merge, uint64_t number)
{
    file_change *file = &merge->file;
    const size_t offset = (size_t)slru_geometry_offset(&merge->log->geometry, number);

    if (!merge->loaded) {
        merge->loaded = file_load(&merge->log->directory, file->name, &file->before);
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

/* As with statuses, a page is written only when it is complete, and never beyond a gap. */
static bool merge_page(entry_merge *merge, uint64_t number, bool *matters)
{
    source *log = merge->log;
    const uint64_t first = source_first_entry(log, number);
    const size_t count = (size_t)(source_first_entry(log, number + 1) - first);
    const bool live = first + count > log->range.oldest;
    const bool in_file = statuses_read(log, number)->stored_bytes == SLRU_PAGE_BYTES;
    bool complete = !merge->behind_gap;
    bool changed = false;

    if (count == 0) /* the last segment of a lap has fewer pages */
        return true;
    merge->we_have_page = load_page(log, number, merge->ours) || number >= log->durable_end;
    merge->they_have_page =
        copy_has_page(&merge->copy, number) && load_page(&merge->copy.log, number, merge->theirs);
    if (merge->we_have_page &&
        (!merge->they_have_page || memcmp(merge->ours, merge->theirs, SLRU_PAGE_BYTES) == 0))
        return true;
    for (size_t i = 0; i < count; i++) {
        merge->actions[i] = (uint8_t)merge_entry(merge, first + i, i);
        complete &= merge->actions[i] != ACTION_LEAVE_LOST;
        changed |= merge->actions[i] == ACTION_RESTORE;
    }
    for (size_t i = 0; i < count; i++) {
        const bool dropped = !complete && merge->actions[i] == ACTION_RESTORE;

        if (merge->actions[i] != ACTION_NONE)
            plan_entry(&merge->target->plan, log, dropped ? ACTION_LEAVE_LOST : merge->actions[i],
                       first + i);
    }
    merge->behind_gap |= !complete && !in_file;
    if (!complete || (merge->we_have_page && !changed))
        return true;
    *matters |= live;
    keep_end_of_last(merge, first, count);
    return store_page(merge, number);
}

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
    if (!source_was_permitted(log) || !source_was_permitted(&merge->copy.log))
        return false;
    if (!matters || file_image_equal(&file->before, &file->after))
        return true;
    if (log != &merge->target->log) {
        const short_text path =
            text_format("%s/%s", kind_facts_of(log->kind)->directory, file->name);

        snprintf(file->name, sizeof file->name, "%.*s", SLRU_NAME_BYTES - 1, path.text);
    }
    return target_change(merge->target, file);
}

static bool cluster_has_log(const char *cluster, log_kind kind)
{
    return cluster[0] != '\0' &&
           path_type(path_join(cluster, kind_facts_of(kind)->directory).text) == S_IFDIR;
}

/* The first member of `log`'s oldest multixact, by the offsets in `cluster`; or 0. */
static uint32_t oldest_member(const source *log, const char *cluster)
{
    const source_options options = {.kind = kind_facts_of(KIND_MULTIXACT)->name};
    const typed_xid oldest = {.value = log->cluster.oldest_multixact};
    source offsets;

    if (!cluster_has_log(cluster, KIND_MULTIXACT) || !source_open(&offsets, cluster, &options))
        return 0;

    const uint32_t start = multixact_start(&offsets, source_resolve(&offsets, oldest));
    source_close(&offsets);
    return start;
}

/* pg_control does not say where the members begin, and their files cannot if the first is lost. */
static void find_oldest_member(source *log, source *copy)
{
    const bool any = log->cluster.oldest_multixact != log->cluster.next_multixact;
    uint32_t start = any ? oldest_member(log, log->place.cluster) : 0;

    if (any && start == 0 && copy->has_cluster)
        start = oldest_member(log, copy->place.cluster);

    const uint32_t length = start != 0 ? (uint32_t)log->range.next - start : 0;
    const uint64_t next = log->range.next + (length > log->range.next ? XID_LAP : 0);
    if (start != 0 || !any) {
        source_adopt_range(log, (slru_range){next - length, next});
        source_align(log, copy);
    }
}

static bool merge_pages(entry_merge *merge)
{
    source *log = merge->log;

    if (log->kind == KIND_MEMBERS && log->has_cluster && log->origin != RANGE_FROM_OPTIONS)
        find_oldest_member(log, &merge->copy.log);
    if (log->range.oldest == log->range.next)
        return true;

    const uint64_t first = source_page_of(log, log->range.oldest) / SLRU_SEGMENT_PAGES;
    const uint64_t end_page = source_page_end(log, log->range.next);
    const uint64_t end = slru_divide_up(end_page, SLRU_SEGMENT_PAGES);
    bool going = true;

    progress_begin("planning", end - first);
    for (uint64_t segment = first; going && segment < end; segment++) {
        progress_update(segment - first);
        going = merge_segment(merge, segment, end_page) && !output_failed();
    }
    progress_end();
    plan_flush(&merge->target->plan);
    return going;
}

static bool merge_log(repair_target *target, source *log, const char *copy_path)
{
    entry_merge *merge = allocated(calloc(1, sizeof *merge));
    bool going = copy_open(&merge->copy, copy_path, log, target->call, NULL);

    merge->target = target;
    merge->log = log;
    if (going) {
        going = copy_is_usable(&merge->copy, log, "use an older copy") &&
                (log->kind != KIND_COMMIT_TS || prepared_load(&merge->prepared, log)) &&
                merge_pages(merge);
        free(merge->prepared.xids);
        copy_close(&merge->copy);
    }
    free(merge);
    return going;
}

bool entries_merge(repair_target *target)
{
    return merge_log(target, &target->log, target->call->values[OPTION_FROM]);
}

static bool merge_fellow(repair_target *target, log_kind kind, const char *copy_cluster)
{
    const char *cluster = target->place.cluster;
    const source_options options = {.kind = kind_facts_of(kind)->name, .plain_only = true};
    source log;

    if (!cluster_has_log(copy_cluster, kind))
        return true;
    if (!cluster_has_log(cluster, kind)) {
        plan_warn(&target->plan, "the directory %s is missing; make an empty one, and merge again",
                  kind_facts_of(kind)->directory);
        return true;
    }
    if (!source_open(&log, cluster, &options))
        return false;

    const bool going = require_repairable(&log, kind) && merge_log(target, &log, copy_cluster);
    source_close(&log);
    return going;
}

bool entries_merge_fellows(repair_target *target)
{
    const invocation *call = target->call;
    const source *log = &target->log;
    char whole[PATH_MAX];
    cluster_control copied;
    location copy;

    if (!location_find_cluster(whole, call->operands[0]) ||
        !location_find(&copy, call->values[OPTION_FROM], NULL))
        return false;
    if (!log->has_cluster || copy.lone_name[0] != '\0' || copy.cluster[0] == '\0' ||
        !cluster_control_load(copy.cluster, &copied))
        return true;
    if (log->kind == KIND_MULTIXACT)
        return merge_fellow(target, KIND_MEMBERS, copy.cluster);
    if (log->kind != KIND_XACT || whole[0] == '\0' || has_option(call, OPTION_KIND))
        return true;
    return merge_fellow(target, KIND_MULTIXACT, copy.cluster) &&
           merge_fellow(target, KIND_MEMBERS, copy.cluster) &&
           (log->cluster.oldest_commit_ts_xid == 0 || copied.oldest_commit_ts_xid == 0 ||
            merge_fellow(target, KIND_COMMIT_TS, copy.cluster));
}

plan_outcome entries_conclude(repair_target *target)
{
    repair_plan *plan = &target->plan;

    if (plan_total(plan, ACTION_CONFLICT) > 0) {
        report_failure("the copy has other contents for the same entries, so it has another "
                       "history, or one of the two is damaged there");
        return OUTCOME_REFUSED;
    }
    if (plan->entries[KIND_MULTIXACT][ACTION_LEAVE_LOST] > 0 ||
        plan->entries[KIND_MEMBERS][ACTION_LEAVE_LOST] > 0)
        plan_warn(plan, "multixacts stay damaged: a page is written only when the copy has all of "
                        "it, so merge a newer copy");
    if (plan->entries[KIND_COMMIT_TS][ACTION_LEAVE_LOST] > 0)
        plan_warn(plan, "commit times stay damaged: merge a newer copy, or give them all up by "
                        "starting the server once with track_commit_timestamp off");
    return target_apply(target);
}
