/* Collecting multixacts from their records, and finding them by id or by member. */
#include "cluster/past_multixacts.h"

#include "cli/array.h"

/* Half a lap of multixacts cannot fit in this much WAL. */
#define SAME_LAP_BYTES (UINT64_C(64) << 30)

/* In a multixact's record. A member is its xid and its mode, a word each. */
enum {
    RECORD_ID_AT = 0,
    RECORD_OFFSET_AT = 4,
    RECORD_COUNT_AT = 8,
    RECORD_MEMBERS_AT = 12,
    RECORD_MEMBER_BYTES = 8
};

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

static void hear_multixact(past_multixacts *logged, const wal_record *record)
{
    const logged_multixact found = {.id = word_at(record->data, RECORD_ID_AT),
                                    .offset = word_at(record->data, RECORD_OFFSET_AT),
                                    .count = word_at(record->data, RECORD_COUNT_AT),
                                    .first_member = logged->member_count};

    ARRAY_APPEND(logged->items, logged->count, found);
    for (size_t i = 0; i < found.count; i++)
        ARRAY_APPEND(logged->members, logged->member_count, member_of(record, i));
}

typedef struct multixact_listener {
    past_multixacts *logged;
    uint64_t since; /* these are of the stretch in hand */
    bool has_first;
    cluster_control first; /* the earliest checkpoint whose redo point it has */
} multixact_listener;

static void hear_record(void *state, const wal_record *record, uint64_t since)
{
    multixact_listener *listener = state;
    past_multixacts *logged = listener->logged;

    listener->has_first &= since == listener->since;
    listener->since = since;
    if (is_live_multixact(logged->past, record))
        hear_multixact(logged, record);
    if (record->kind != WAL_CHECKPOINT)
        return;
    if (!listener->has_first)
        listener->has_first =
            cluster_checkpoint_decode(record->data, record->bytes, &listener->first) &&
            listener->first.redo_lsn >= since &&
            listener->first.redo_lsn + SAME_LAP_BYTES >= logged->past->log->cluster.checkpoint_lsn;
    if (listener->has_first && past_is_checkpoint(logged->past, record)) {
        logged->has_complete_from = true;
        logged->complete_from = listener->first;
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
static void read_logged(past_multixacts *logged)
{
    size_t kept = 0;

    if (logged->is_read || logged->past == NULL)
        return;
    logged->is_read = true;
    past_read(logged->past, hear_record,
              &(multixact_listener){.logged = logged, .first = logged->past->log->cluster});
    if (logged->count > 0)
        qsort(logged->items, logged->count, sizeof *logged->items, compare_logged);
    for (size_t i = 0; i < logged->count; i++) {
        if (kept == 0 || logged->items[kept - 1].id != logged->items[i].id)
            logged->items[kept++] = logged->items[i];
    }
    logged->count = kept;
}

void past_multixacts_hear(past_multixacts *logged, const wal_record *record)
{
    source *offsets = &logged->files.offsets;

    logged->has_heard = true;
    if (logged->differs || !is_live_multixact(logged->past, record) ||
        !multixact_files_open(&logged->files, logged->past->log->place.cluster))
        return;

    const typed_xid id = {.value = word_at(record->data, RECORD_ID_AT)};
    const uint32_t offset = word_at(record->data, RECORD_OFFSET_AT);
    logged->differs = multixact_start(offsets, source_resolve(offsets, id)) != offset;
    for (uint32_t i = 0; i < word_at(record->data, RECORD_COUNT_AT); i++) {
        stored_member stored;

        logged->differs |= !multixact_member_at(&logged->files.members, offset + i, &stored) ||
                           stored.xid != member_of(record, i).xid ||
                           stored.mode != member_of(record, i).mode;
    }
}

static void check_record(void *state, const wal_record *record, uint64_t since)
{
    (void)since;
    past_multixacts_hear(state, record);
}

void past_multixacts_check(past_multixacts *logged)
{
    const cluster_control *cluster = &logged->past->log->cluster;

    if (!logged->has_heard && cluster->oldest_multixact != cluster->next_multixact)
        past_read(logged->past, check_record, logged);
    if (logged->differs)
        read_logged(logged);
}

static uint32_t first_entry_of(const logged_multixact *multixact, log_kind kind)
{
    return kind == KIND_MULTIXACT ? multixact->id : multixact->offset;
}

/* The last that begins at or before an id or a member's offset, which rise together; or NULL. */
static const logged_multixact *find_logged(past_multixacts *logged, log_kind kind, uint32_t entry)
{
    size_t low = 0;

    read_logged(logged);
    for (size_t high = logged->count; low < high;) {
        const uint32_t base = first_entry_of(&logged->items[0], kind);
        const size_t middle = low + (high - low) / 2;

        if (first_entry_of(&logged->items[middle], kind) - base <= entry - base)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? &logged->items[low - 1] : NULL;
}

/* A record also tells where the next multixact begins. */
uint32_t past_multixact_start(past_multixacts *logged, uint32_t id)
{
    const logged_multixact *found = find_logged(logged, KIND_MULTIXACT, id);

    if (found == NULL || id == 0)
        return 0;
    if (found->id == id)
        return found->offset;
    return id == slru_max((uint32_t)(found->id + 1), 1)
               ? (uint32_t)slru_max((uint32_t)(found->offset + found->count), 1)
               : 0;
}

const stored_member *past_multixact_member(past_multixacts *logged, uint32_t offset)
{
    const logged_multixact *found = find_logged(logged, KIND_MEMBERS, offset);

    return found != NULL && offset - found->offset < found->count
               ? &logged->members[found->first_member + (offset - found->offset)]
               : NULL;
}

bool past_multixact_updater(past_multixacts *logged, uint32_t id, uint32_t *xid)
{
    const logged_multixact *found = find_logged(logged, KIND_MULTIXACT, id);

    *xid = 0;
    if (found == NULL || found->id != id)
        return false;
    for (size_t i = 0; i < found->count; i++) {
        if (logged->members[found->first_member + i].mode >= MEMBER_NO_KEY_UPDATE)
            *xid = logged->members[found->first_member + i].xid;
    }
    return true;
}

void past_multixacts_free(past_multixacts *logged)
{
    multixact_files_close(&logged->files);
    free(logged->items);
    free(logged->members);
}
