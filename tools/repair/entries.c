/* Restoring the logs whose entries are written once. */
#include "repair/entries.h"

#include <inttypes.h>
#include <string.h>

#include "cli/array.h"
#include "cli/progress.h"
#include "cluster/multixact.h"
#include "cluster/prepared.h"

#define ENTRY_BYTES_MAX 10u

/* Half a lap of multixacts cannot fit in this much WAL. */
#define SAME_LAP_BYTES (UINT64_C(64) << 30)

/* A crash leaves a hole where a multixact had its numbers and no record yet, but not this many. */
#define HOLES_PLAUSIBLE_MAX 64u

/* In a multixact's record. A member is its xid and its mode, a word each. */
enum {
    RECORD_ID_AT = 0,
    RECORD_OFFSET_AT = 4,
    RECORD_COUNT_AT = 8,
    RECORD_MEMBERS_AT = 12,
    RECORD_MEMBER_BYTES = 8
};

static bool cluster_has_log(const char *cluster, log_kind kind)
{
    return cluster[0] != '\0' &&
           path_type(path_join(cluster, kind_facts_of(kind)->directory).text) == S_IFDIR;
}

/* ---- Multixacts in the WAL ---------------------------------------------------------------- */

/* Recovery makes the newer ones itself, and an older one's numbers may be in use again. */
static bool is_live_multixact(const cluster_past *past, const wal_record *record)
{
    const cluster_control *cluster = &past->log->cluster;

    return record->kind == WAL_MULTIXACT && record->lsn <= past->last_lsn &&
           record->lsn + SAME_LAP_BYTES >= cluster->checkpoint_lsn &&
           word_at(record->data, RECORD_ID_AT) - cluster->oldest_multixact <
               cluster->next_multixact - cluster->oldest_multixact;
}

static stored_member member_of(const wal_record *record, size_t index)
{
    const size_t at = RECORD_MEMBERS_AT + index * RECORD_MEMBER_BYTES;

    return (stored_member){word_at(record->data, at), word_at(record->data, at + 4)};
}

static void hear_multixact(entry_repair *repair, const wal_record *record)
{
    const logged_multixact found = {.id = word_at(record->data, RECORD_ID_AT),
                                    .offset = word_at(record->data, RECORD_OFFSET_AT),
                                    .count = word_at(record->data, RECORD_COUNT_AT),
                                    .first_member = repair->member_count};

    ARRAY_APPEND(repair->logged, repair->logged_count, found);
    for (size_t i = 0; i < found.count; i++)
        ARRAY_APPEND(repair->members, repair->member_count, member_of(record, i));
}

typedef struct multixact_listener {
    entry_repair *repair;
    uint64_t since; /* these are of the stretch in hand */
    bool has_first;
    cluster_control first; /* the earliest checkpoint whose redo point it has */
} multixact_listener;

static void hear_record(void *state, const wal_record *record, uint64_t since)
{
    multixact_listener *listener = state;
    entry_repair *repair = listener->repair;

    listener->has_first &= since == listener->since;
    listener->since = since;
    if (is_live_multixact(repair->past, record))
        hear_multixact(repair, record);
    if (record->kind != WAL_CHECKPOINT)
        return;
    if (!listener->has_first)
        listener->has_first =
            cluster_checkpoint_decode(record->data, record->bytes, &listener->first) &&
            listener->first.redo_lsn >= since &&
            listener->first.redo_lsn + SAME_LAP_BYTES >= repair->past->log->cluster.checkpoint_lsn;
    if (listener->has_first && past_is_checkpoint(repair->past, record)) {
        repair->has_complete_from = true;
        repair->complete_from = listener->first;
    }
}

/* A record may have been heard twice. */
static int compare_logged(const void *left, const void *right)
{
    const logged_multixact *one = left;
    const logged_multixact *other = right;
    const int32_t order = (int32_t)(one->id - other->id);

    return (order > 0) - (order < 0);
}

/* They may be many, so they are kept only once some prove to be lost or wrong. */
static void read_logged(entry_repair *repair)
{
    size_t kept = 0;

    if (repair->has_read_wal || repair->past == NULL)
        return;
    repair->has_read_wal = true;
    past_read(repair->past, hear_record,
              &(multixact_listener){.repair = repair, .first = repair->past->log->cluster});
    if (repair->logged_count > 0)
        qsort(repair->logged, repair->logged_count, sizeof *repair->logged, compare_logged);
    for (size_t i = 0; i < repair->logged_count; i++) {
        if (kept == 0 || repair->logged[kept - 1].id != repair->logged[i].id)
            repair->logged[kept++] = repair->logged[i];
    }
    repair->logged_count = kept;
}

typedef struct multixact_check {
    const cluster_past *past;
    source offsets;
    source members;
    bool differs;
} multixact_check;

static void check_record(void *state, const wal_record *record, uint64_t since)
{
    multixact_check *check = state;

    (void)since;
    if (check->differs || !is_live_multixact(check->past, record))
        return;

    const typed_xid id = {.value = word_at(record->data, RECORD_ID_AT)};
    const uint32_t offset = word_at(record->data, RECORD_OFFSET_AT);
    check->differs =
        multixact_start(&check->offsets, source_resolve(&check->offsets, id)) != offset;
    for (uint32_t i = 0; i < word_at(record->data, RECORD_COUNT_AT); i++) {
        stored_member stored;

        check->differs |= !multixact_member_at(&check->members, offset + i, &stored) ||
                          stored.xid != member_of(record, i).xid ||
                          stored.mode != member_of(record, i).mode;
    }
}

static bool open_log(source *log, const char *cluster, log_kind kind)
{
    return cluster_has_log(cluster, kind) &&
           source_open(log, cluster, &(source_options){.kind = kind_facts_of(kind)->name});
}

/* Entries that read well may still be false, which only the WAL can show. */
static void check_logged(entry_repair *repair)
{
    const source *log = repair->past->log;
    multixact_check check = {.past = repair->past};

    if (log->cluster.oldest_multixact == log->cluster.next_multixact ||
        !open_log(&check.offsets, log->place.cluster, KIND_MULTIXACT))
        return;
    if (open_log(&check.members, log->place.cluster, KIND_MEMBERS)) {
        past_read(repair->past, check_record, &check);
        source_close(&check.members);
    }
    source_close(&check.offsets);
    if (check.differs)
        read_logged(repair);
}

static uint32_t first_entry_of(const logged_multixact *multixact, log_kind kind)
{
    return kind == KIND_MULTIXACT ? multixact->id : multixact->offset;
}

/* The last that begins at or before an id or a member's offset, which rise together; or NULL. */
static const logged_multixact *find_logged(entry_repair *repair, log_kind kind, uint32_t entry)
{
    size_t low = 0;

    read_logged(repair);
    for (size_t high = repair->logged_count; low < high;) {
        const uint32_t base = first_entry_of(&repair->logged[0], kind);
        const size_t middle = low + (high - low) / 2;

        if (first_entry_of(&repair->logged[middle], kind) - base <= entry - base)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? &repair->logged[low - 1] : NULL;
}

/* A record also tells where the next multixact begins. Returns 0 if none does. */
static uint32_t logged_offset(entry_repair *repair, uint32_t id)
{
    const logged_multixact *found = find_logged(repair, KIND_MULTIXACT, id);

    if (found == NULL || id == 0)
        return 0;
    if (found->id == id)
        return found->offset;
    return id == slru_max((uint32_t)(found->id + 1), 1)
               ? (uint32_t)slru_max((uint32_t)(found->offset + found->count), 1)
               : 0;
}

static const stored_member *logged_member(entry_repair *repair, uint32_t offset)
{
    const logged_multixact *found = find_logged(repair, KIND_MEMBERS, offset);

    return found != NULL && offset - found->offset < found->count
               ? &repair->members[found->first_member + (offset - found->offset)]
               : NULL;
}

bool entries_find_updater(entry_repair *repair, uint32_t multixact, uint32_t *xid)
{
    const logged_multixact *found = find_logged(repair, KIND_MULTIXACT, multixact);

    *xid = 0;
    if (found == NULL || found->id != multixact)
        return repair->copied != NULL && (int32_t)(multixact - repair->copied_end) < 0 &&
               updaters_find(repair->copied, multixact, xid);
    for (size_t i = 0; i < found->count; i++) {
        if (repair->members[found->first_member + i].mode >= MEMBER_NO_KEY_UPDATE)
            *xid = repair->members[found->first_member + i].xid;
    }
    return true;
}

/* ---- One page ----------------------------------------------------------------------------- */

typedef struct entry_merge {
    entry_repair *repair;
    source *log;
    log_copy *copy;         /* may be NULL */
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

/* Sets `value` to an entry's bytes, in the order of locate_entry, if the WAL has it. */
static bool logged_value(const entry_merge *merge, uint64_t entry, uint8_t value[ENTRY_BYTES_MAX])
{
    if ((uint32_t)entry == 0 && merge->we_have_page)
        return false;
    if (merge->log->kind == KIND_MULTIXACT) {
        const uint32_t offset = logged_offset(merge->repair, (uint32_t)entry);

        memcpy(value, &offset, sizeof offset);
        return offset != 0;
    }

    const stored_member *member =
        merge->log->kind == KIND_MEMBERS ? logged_member(merge->repair, (uint32_t)entry) : NULL;
    if (member != NULL) {
        memcpy(value, &member->xid, sizeof member->xid);
        value[sizeof member->xid] = (uint8_t)member->mode;
    }
    return member != NULL;
}

/* Whether the sources' having nothing for an entry means that there never was anything. */
static bool absence_is_final(const entry_merge *merge, uint64_t entry, bool copied)
{
    const entry_repair *repair = merge->repair;

    /* It aborted; or else its time is unknown, which the server can say. */
    if (merge->log->kind == KIND_COMMIT_TS)
        return copied;
    return (uint32_t)entry == 0 ||
           (repair->has_complete_from && entry >= settled_end(merge->log, &repair->complete_from));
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
    if (!is_due || (we_have && !merge->repair->has_read_wal) ||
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

static bool store_page(entry_merge *merge, uint64_t number)
{
    file_change *file = &merge->file;
    const size_t offset = (size_t)slru_geometry_offset(&merge->log->geometry, number);

    if (!merge->loaded) {
        merge->loaded = file_load(source_directory(merge->log), file->name, &file->before);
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

    const bool complete =
        !merge->behind_gap && holes <= (merge->we_have_page ? HOLES_PLAUSIBLE_MAX : 0);
    for (size_t i = 0; i < count; i++) {
        const plan_action action = merge->actions[i];

        if (action == ACTION_CONFLICT && (complete || !force))
            plan_entry(&target->plan, merge->log, force ? ACTION_OVERRULE : action, first + i);
        else if (action != ACTION_NONE && (action == ACTION_RESTORE || !complete))
            plan_entry(&target->plan, merge->log, complete ? action : ACTION_LEAVE_LOST, first + i);
    }
    return complete;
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
    merge->they_have_page = merge->copy != NULL && copy_has_page(merge->copy, number) &&
                            load_page(&merge->copy->log, number, merge->theirs);
    if (!complete_page(merge, first, count)) {
        merge->behind_gap |= !in_file;
        return true;
    }
    if (merge->we_have_page && memchr(merge->actions, ACTION_RESTORE, count) == NULL)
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

    if (!open_log(&offsets, cluster, KIND_MULTIXACT))
        return 0;

    const uint32_t start = multixact_start(&offsets, source_resolve(&offsets, oldest));
    source_close(&offsets);
    return start;
}

/* pg_control does not say where the members begin, and their files cannot if the first is lost. */
static void find_oldest_member(const entry_merge *merge)
{
    source *log = merge->log;
    const bool any = log->cluster.oldest_multixact != log->cluster.next_multixact;
    uint32_t start = any && merge->repair->has_read_wal
                         ? logged_offset(merge->repair, log->cluster.oldest_multixact)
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
    const uint64_t end_page = source_page_end(log, log->range.next);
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

    const bool going = (log->kind != KIND_COMMIT_TS || prepared_load(&merge->prepared, log)) &&
                       merge_segments(merge);
    free(merge->prepared.xids);
    free(merge);
    return going;
}

/* ---- All that go together ----------------------------------------------------------------- */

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
        check_logged(repair);
    if (log->kind != KIND_XACT && !merge_log(repair, log, repair->copy))
        return false;
    if (log->has_cluster && log->kind == KIND_MULTIXACT)
        return merge_fellow(repair, KIND_MEMBERS);
    if (!log->has_cluster || !is_whole)
        return true;
    return merge_fellow(repair, KIND_MULTIXACT) && merge_fellow(repair, KIND_MEMBERS) &&
           (log->cluster.oldest_commit_ts_xid == 0 || merge_fellow(repair, KIND_COMMIT_TS));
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
    free(repair->logged);
    free(repair->members);
}
