/*
 * Begun commits and doubts: what keeps a commit safe between its WAL record and its status (I8).
 *
 * An engine writes a commit record to its WAL and then sets the status. Three things could lose the
 * commit in between. A checkpoint would let redo start after the record, an abort would contradict
 * the record, and a truncation would leave the status nowhere to go. So before it writes the
 * record, a client *begins* the commit, by putting an *announcement* into a shared table. It
 * withdraws the announcement once the status is set. A *leader* begins a *group* of commits, with
 * an announcement for each.
 *
 * If the client dies, closes or fails with a commit begun, only the WAL knows whether the
 * transaction committed. The announcement then stays with no owner, and is a *doubt*, which
 * slru_clog_in_doubt lists for the engine. It is resolved by the xid's status, whoever sets that
 * and whenever, since the engine may repeat a dead client's commit before anyone has noticed the
 * death.
 *
 * Nobody is told of a death. Whoever is held up by a client, and the background writer once a
 * second, asks the kernel whether its process lives, and if not reaps its record (cache/record.c).
 * That marks the slot that it held as changed, ends its reservation, and leads to slru_doubt_record
 * here. Beyond SLRU_IN_DOUBT_MAX doubts, only recovery helps.
 *
 * In a log that has transactions, txn/horizon.c aborts one that had not begun its commit. With no
 * WAL it completes one that had, and checkpoints do not wait, since there is no record to pass.
 *
 *                  A checkpoint, or a      Another client's    The end of
 *                  truncation past it      abort of it         recovery
 *     Begun        waits                   fails               fails
 *     In doubt     fails                   resolves it         fails
 *
 * Races. Say that A begins xid 10 just as B, a deadlock detector, aborts it. B could find no
 * announcement, A announce and find the xid in progress, and B then set the status: A's record
 * would say what the log denies. So an abort is announced too, and each side first announces and
 * then looks for the other. At least one of them sees the other, and backs off. A reads the status
 * last, in case B has come and gone. A truncation likewise publishes its horizon before it looks at
 * the table, and A looks at that horizon after it has announced.
 *
 * Trees. The top of a tree turns committed before its children do, so its status does not show that
 * the commit is complete. Before it changes anything, whoever commits a tree flags every
 * announcement of the top, and it clears the flags after the last child. That includes the doubt of
 * a client that died before it could name its children. Only an abort resolves a flagged doubt.
 *
 * The table. An announcement is one word, so it comes, changes and goes in a single step. There is
 * no lock, and a death leaves nothing half done. The word goes to the first free position from the
 * xid's home on, and never moves. Each stretch of positions counts how often an announcement had to
 * pass one of them, and a search ends where that count is zero, which is nearly always at once. A
 * death can leave a count too high, which only makes some searches longer.
 */
#include "clog/doubt.h"

#include <stdio.h>

#include "cache/range.h"
#include "cache/record.h"

/* An announcement has the low bits of its xid above these. A free position is 0. */
enum {
    OWNER = (1 << 17) - 1, /* the number of the client's record, plus one */
    IN_DOUBT = OWNER,      /* in place of an owner */
    TREE = 1 << 17,        /* a committed top does not show that the commit is complete */
    MEMBER = 1 << 18,      /* it is in its owner's group */
    ABORT = 1 << 19,       /* it announces an abort, and not a commit */
    XID_SHIFT = 20
};

enum {
    STRETCH = 16 /* positions that share a count */
};

_Static_assert(SLRU_RECORD_FIRST_USER + SLRU_CLIENTS_MAX < IN_DOUBT, "every record has a number");

/* The log's end supplies an xid's high bits. This leaves the log as much again to grow by. */
#define AGE_MAX_PAGES ((UINT64_C(1) << (63 - XID_SHIFT)) / SLRU_CLOG_XIDS_PER_PAGE)

/* In the region. The announcements are followed by the counts of their stretches. */
typedef struct shared_table {
    _Atomic uint8_t suspects[SLRU_SUSPECTS];   /* first, for slru_is_suspect. No guard */
    SLRU_LINE _Atomic uint64_t coming_horizon; /* of a truncation. Guard: the range lock */
    _Atomic bool overflowed; /* a doubt was dropped for lack of room. It is never cleared */
    SLRU_LINE _Atomic uint32_t members; /* at least as many as all groups have. No guard */
    SLRU_LINE _Atomic uint64_t words[];
} shared_table;

typedef struct announcements {
    shared_table *shared;
    _Atomic uint32_t *passed;
    uint32_t size;
} announcements;

/* A search for the announcements of one xid. */
typedef struct xid_search {
    announcements table;
    uint64_t xid;
    uint32_t next;
    uint32_t left;     /* positions that may still have one */
    uint32_t position; /* this and the next are the latest find */
    uint64_t word;
} xid_search;

/* What to do about a begun commit whose client is alive. */
typedef enum for_the_living {
    PASS_THE_LIVING,
    AWAIT_THE_LIVING,
    REFUSE_THE_LIVING
} for_the_living;

/* Somebody who needs the commits of the xids before `end` out of the way. */
typedef struct commit_waiter {
    const char *name;
    uint64_t end;
    for_the_living policy;
    slru_deadline deadline;
} commit_waiter;

static int begin_member(slru_client *client, uint64_t xid);
SLRU_FAST_PATH int begin(slru_client *client, uint64_t xid, uint64_t flags, bool reads_status);
static int check_unusual_begin(slru_client *client, uint64_t xid);
static int check_truncation(slru_client *client, uint64_t xid);
SLRU_FAST_PATH int check_not_aborted(slru_client *client, uint64_t xid);
SLRU_FAST_PATH int announce(slru_client *client, uint64_t xid, uint64_t flags);
static int announce_further_on(slru_client *client, uint64_t xid, uint64_t word);
static inline void forget(slru_client *client, uint64_t word);
static void make_doubt(const slru_parts *parts, uint32_t position, uint32_t *doubts);
static bool join_doubt(const slru_parts *parts, uint64_t word);
static bool remove_if_resolved(const announcements *table, uint32_t position, uint64_t word,
                               int status);
static uint32_t count_doubts(const slru_parts *parts);
static int list_doubts(slru_client *client, uint64_t end, uint64_t *xids, size_t capacity);
static int clear_way(slru_client *client, commit_waiter waiter);
static int await_begun(slru_client *client, commit_waiter waiter);
static int await_position(slru_client *client, commit_waiter *waiter, uint32_t position);
static int fail_waiting(slru_client *client, const slru_record *record, uint64_t xid);

/* ---- The table ------------------------------------------------------------------------------- */

/* A client can have a begun commit and an abort at once, besides its share of the groups. */
static inline uint32_t size_for(const slru_layout *layout)
{
    const uint32_t most = 2 * (SLRU_RECORD_FIRST_USER + layout->max_clients) +
                          SLRU_GROUP_COMMITS_MAX + SLRU_IN_DOUBT_MAX;

    return (most / (2 * STRETCH) + 1) * 2 * STRETCH; /* what follows the counts is aligned */
}

uint64_t slru_announcements_bytes(const slru_layout *layout)
{
    const uint64_t size = size_for(layout);

    return sizeof(shared_table) + size * sizeof(uint64_t) + size / STRETCH * sizeof(uint32_t);
}

static inline announcements table_of(const slru_parts *parts)
{
    shared_table *shared = parts->own;
    const uint32_t size = size_for(&parts->layout);

    return (announcements){shared, (void *)(shared->words + size), size};
}

/* Fibonacci hashing: xids that are close together get homes far apart, on different cache lines. */
static inline uint32_t home_of(const announcements *table, uint64_t xid)
{
    const uint32_t hash = (uint32_t)xid * UINT32_C(0x9E3779B9);

    return (uint32_t)((uint64_t)hash * table->size >> 32);
}

static inline uint32_t after(const announcements *table, uint32_t position)
{
    return position + 1 < table->size ? position + 1 : 0;
}

static inline _Atomic uint32_t *passes_at(const announcements *table, uint32_t position)
{
    return &table->passed[position / STRETCH];
}

static inline uint64_t owner_number(const slru_parts *parts, const slru_record *record)
{
    return (uint64_t)(record - parts->records) + 1;
}

static inline bool is_own(const slru_client *client, uint64_t word)
{
    return (word & OWNER) == owner_number(&client->parts, client->record);
}

static inline slru_record *owner_of(const slru_parts *parts, uint64_t word)
{
    return &parts->records[(word & OWNER) - 1];
}

static inline bool is_doubt(uint64_t word)
{
    return (word & OWNER) == IN_DOUBT;
}

static inline bool is_of(uint64_t word, uint64_t xid)
{
    return word != 0 && (word ^ xid << XID_SHIFT) >> XID_SHIFT == 0;
}

/* The newest xid of the log that has the announcement's low bits. */
static uint64_t xid_in(const slru_parts *parts, uint64_t word)
{
    const uint64_t last =
        atomic_load(&parts->region->ledger.end_page) * SLRU_CLOG_XIDS_PER_PAGE - 1;

    return last - ((last - (word >> XID_SHIFT)) << XID_SHIFT >> XID_SHIFT);
}

static inline xid_search search_for(const slru_parts *parts, uint64_t xid)
{
    const announcements table = table_of(parts);

    return (xid_search){
        .table = table, .xid = xid, .next = home_of(&table, xid), .left = table.size};
}

/* It finds every announcement that is in the table throughout the search. */
SLRU_FAST_PATH bool find_next(xid_search *search)
{
    const announcements *table = &search->table;

    while (search->left > 0) {
        search->position = search->next;
        search->next = after(table, search->next);
        search->left = atomic_load(passes_at(table, search->position)) != 0 ? search->left - 1 : 0;
        search->word = atomic_load(&table->shared->words[search->position]);
        if (is_of(search->word, search->xid))
            return true;
    }
    return false;
}

/* Replaces the latest find, unless it has changed since. */
static inline bool replace_found(xid_search *search, uint64_t word)
{
    return atomic_compare_exchange_strong(&search->table.shared->words[search->position],
                                          &search->word, word);
}

/* The position of the xid in the client's group, or -1. */
SLRU_SLOW_PATH int find_member(const slru_client *client, uint64_t xid)
{
    for (xid_search search = search_for(&client->parts, xid); find_next(&search);) {
        if ((search.word & MEMBER) && is_own(client, search.word))
            return (int)search.position;
    }
    return -1;
}

/* Whether the announcement is no longer at `position`, or has become a doubt. */
static bool has_gone(const announcements *table, uint32_t position, uint64_t word)
{
    return ((atomic_load(&table->shared->words[position]) ^ word) & ~(uint64_t)TREE) != 0;
}

/* Takes back the counts of an announcement that has left `position`. */
static inline void uncount(const announcements *table, uint32_t position, uint64_t word)
{
    for (uint32_t at = home_of(table, word >> XID_SHIFT); at != position; at = after(table, at))
        atomic_fetch_sub(passes_at(table, at), 1);
}

static uint32_t count_members(const announcements *table)
{
    uint32_t count = 0;

    for (uint32_t position = 0; position < table->size; position++)
        count += (atomic_load(&table->shared->words[position]) & MEMBER) != 0;
    return count;
}

bool slru_is_announced(const slru_parts *parts, uint64_t xid)
{
    for (xid_search search = search_for(parts, xid); find_next(&search);) {
        if (!(search.word & ABORT))
            return true;
    }
    return false;
}

size_t slru_list_announced(const slru_parts *parts, uint64_t first, uint64_t end, uint64_t *xids,
                           size_t capacity)
{
    const announcements table = table_of(parts);
    size_t count = 0;

    for (uint32_t position = 0; position < table.size && count < capacity; position++) {
        const uint64_t word = atomic_load(&table.shared->words[position]);

        if (word != 0 && !(word & ABORT)) {
            xids[count] = xid_in(parts, word);
            count += xids[count] >= first && xids[count] < end;
        }
    }
    return count;
}

bool slru_is_in_doubt(slru_client *client, uint64_t xid)
{
    for (xid_search search = search_for(&client->parts, xid); find_next(&search);) {
        if (!is_doubt(search.word))
            slru_reap(client, owner_of(&client->parts, search.word));
    }
    for (xid_search search = search_for(&client->parts, xid); find_next(&search);) {
        if (is_doubt(search.word))
            return true;
    }
    return false;
}

bool slru_doubts_overflowed(const slru_parts *parts)
{
    return atomic_load(&table_of(parts).shared->overflowed);
}

/* ---- Beginning ------------------------------------------------------------------------------- */

/*
 * The engine may keep its WAL position in relaxed atomics. A checkpoint moves that position on and
 * then reads the table, while we write to the table and the engine then reads the position. Without
 * the fence at the end of a beginning, and that at the start of slru_await_commits, each could miss
 * the other's store: the record would come before the start of redo, and nobody would wait for it.
 */
int slru_begin_commit(slru_client *client, uint64_t xid)
{
    const int result = begin(client, xid, 0, true);

    atomic_thread_fence(memory_order_seq_cst);
    return result < 0 ? result : 0;
}

int slru_begin_group(slru_client *client, const uint64_t *xids, size_t count)
{
    bool added[SLRU_GROUP_COMMITS_MAX];
    size_t done = 0;
    int result = 0;

    if (xids == NULL && count > 0)
        return slru_fail(&client->error, SLRU_EINVAL, "xids is NULL");
    if (count > SLRU_GROUP_COMMITS_MAX)
        return slru_fail(&client->error, SLRU_ELIMIT, "a group has at most %u commits, not %zu",
                         SLRU_GROUP_COMMITS_MAX, count);
    for (; result >= 0 && done < count; done++) {
        result = begin_member(client, xids[done]);
        added[done] = result > 0;
    }

    /* No WAL record has been written for these yet, so they can simply be withdrawn. */
    while (result < 0 && done-- > 0) {
        if (added[done])
            slru_withdraw(client, find_member(client, xids[done]));
    }
    atomic_thread_fence(memory_order_seq_cst);
    return result < 0 ? result : 0;
}

/* Like begin, within the limit on the groups of all clients. */
static int begin_member(slru_client *client, uint64_t xid)
{
    const announcements table = table_of(&client->parts);

    /* Some of the commits in the way may be those of dead leaders. */
    if (atomic_load(&table.shared->members) >= SLRU_GROUP_COMMITS_MAX)
        slru_reap_all(client);

    const int result = begin(client, xid, MEMBER, true);

    if (result <= 0 || atomic_load(&table.shared->members) <= SLRU_GROUP_COMMITS_MAX ||
        count_members(&table) <= SLRU_GROUP_COMMITS_MAX)
        return result;
    slru_withdraw(client, find_member(client, xid));
    return slru_fail(&client->error, SLRU_ELIMIT,
                     "the groups of all clients can hold %u commits at once; begin fewer, or try "
                     "again when others have finished",
                     SLRU_GROUP_COMMITS_MAX);
}

int slru_begin_tree(slru_client *client, uint64_t top, bool has_children)
{
    const int result = begin(client, top, has_children ? TREE : 0, false);

    if (result >= 0 && has_children)
        slru_flag_tree(client, top, true);
    return result;
}

/* The client's own announcement keeps its flag until it is withdrawn, which saves a swap. */
void slru_flag_tree(const slru_client *client, uint64_t top, bool incomplete)
{
    for (xid_search search = search_for(&client->parts, top); find_next(&search);) {
        while (is_of(search.word, top) && ((search.word & TREE) != 0) != incomplete &&
               (incomplete || !is_own(client, search.word)) &&
               !replace_found(&search, search.word ^ TREE))
            continue;
    }
}

/*
 * Returns 1 if it has begun the commit, and 0 if the client has done so before, or if the commit
 * would store no status. After an error, nothing more is announced than before.
 */
SLRU_FAST_PATH int begin(slru_client *client, uint64_t xid, uint64_t flags, bool reads_status)
{
    const slru_parts *parts = &client->parts;
    const uint64_t age = atomic_load(&parts->region->ledger.end_page) - 1 - slru_clog_page(xid);
    int result = slru_xid_is_ordinary(parts, xid) && SLRU_LIKELY(age < AGE_MAX_PAGES)
                     ? 1
                     : check_unusual_begin(client, xid);

    if (result <= 0 || (SLRU_UNLIKELY(client->group_size > 0) && find_member(client, xid) >= 0))
        return result < 0 ? result : 0;

    const uint64_t begun = atomic_load_explicit(&client->record->begun, memory_order_relaxed);

    if (SLRU_UNLIKELY(begun != 0) && !(flags & MEMBER))
        return begun == xid ? 0
                            : slru_fail(&client->error, SLRU_EINVAL,
                                        "this client has begun the commit of xid %" PRIu64
                                        "; finish it first",
                                        begun);

    const int position = announce(client, xid, flags);

    if (SLRU_UNLIKELY(position < 0))
        return position;
    if (SLRU_UNLIKELY(xid < atomic_load(&table_of(parts).shared->coming_horizon)))
        result = check_truncation(client, xid);
    if (result >= 0) {
        SLRU_PAUSE("commit.begun");
        result = reads_status ? check_not_aborted(client, xid) : 0;
    }
    if (SLRU_LIKELY(result >= 0))
        return 1;
    slru_withdraw(client, position);
    return result;
}

/* Returns 1 if a commit of the xid would store a status, 0 if it would not, or an error. */
SLRU_SLOW_PATH int check_unusual_begin(slru_client *client, uint64_t xid)
{
    const uint64_t page = slru_clog_page(xid);

    if (!slru_xid_is_stored(client, xid))
        return slru_check_unstored(client, xid, SLRU_COMMITTED);

    const int result = slru_client_check_entry(client, xid, page);

    if (result == 0 && page + AGE_MAX_PAGES < atomic_load(&client->parts.region->ledger.end_page))
        return slru_fail(&client->error, SLRU_ELIMIT,
                         "xid %" PRIu64 " is over 2^43 xids old, too old to begin its commit", xid);
    return result < 0 ? result : 1;
}

/* A truncation that failed or died has left its horizon behind, but not its lock. */
SLRU_SLOW_PATH int check_truncation(slru_client *client, uint64_t xid)
{
    shared_table *shared = client->parts.own;
    const int result = slru_client_check_entry(client, xid, slru_clog_page(xid));

    if (result < 0)
        return result;
    if (slru_lock_try(&client->parts.region->ledger.range_lock) == SLRU_REFUSED)
        return slru_fail(&client->error, SLRU_EBUSY,
                         "a truncation is giving up xid %" PRIu64 ", which has yet to commit", xid);
    atomic_store(&shared->coming_horizon, 0);
    return slru_cache_unlock_range(client, 0);
}

/*
 * It also notices a truncation that has come and gone since the beginning. A cached status is read
 * directly, so that the statistics do not count a lookup for every commit.
 */
SLRU_FAST_PATH int check_not_aborted(slru_client *client, uint64_t xid)
{
    uint64_t word;
    const bool cached =
        slru_xid_is_ordinary(&client->parts, xid) &&
        slru_slot_peek(&client->parts, slru_clog_page(xid), slru_clog_word(xid), &word);
    const int status =
        cached ? (int)slru_status_in_word(le64toh(word), xid) : slru_clog_look_up(client, xid);

    return SLRU_LIKELY(status != SLRU_ABORTED) ? status
                                               : slru_fail_conflict(client, xid, SLRU_COMMITTED);
}

int slru_begin_abort(slru_client *client, uint64_t xid)
{
    return announce(client, xid, ABORT);
}

/* ---- Announcing ------------------------------------------------------------------------------ */

/*
 * Returns the position, or an error with nothing announced. The duty comes first, so that a reaper
 * knows to look for an announcement of this client's. A lone commit at its home can do without the
 * duty again, since the record's `begun` tells a reaper as much: see slru_end_plain_commit.
 */
SLRU_FAST_PATH int announce(slru_client *client, uint64_t xid, uint64_t flags)
{
    const announcements table = table_of(&client->parts);
    const uint64_t word = xid << XID_SHIFT | flags | owner_number(&client->parts, client->record);
    const uint32_t home = home_of(&table, xid);
    uint64_t nothing = 0;

    SLRU_PAUSE("announcement.coming");
    slru_record_set_duty(client->record, SLRU_ANNOUNCING, true);
    if (flags & MEMBER) {
        atomic_fetch_add(&table.shared->members, 1);
        client->group_size++;
    }

    const bool at_home = atomic_compare_exchange_strong(&table.shared->words[home], &nothing, word);
    const int position = SLRU_LIKELY(at_home) ? (int)home : announce_further_on(client, xid, word);

    if (SLRU_UNLIKELY(!at_home) && position < 0)
        return position;
    SLRU_PAUSE("announcement.made");
    if (!(flags & (MEMBER | ABORT))) {
        client->begun_announcement = &table.shared->words[position];
        atomic_store_explicit(&client->record->begun, xid, memory_order_relaxed);
        if (SLRU_LIKELY(at_home && client->group_size == 0))
            slru_record_set_duty(client->record, SLRU_ANNOUNCING, false);
    }

    /* If ours is at home and none has passed it, then it is the only announcement of its xid. */
    if (SLRU_LIKELY(at_home && atomic_load(passes_at(&table, home)) == 0))
        return position;

    const int result = slru_check_rivals(client, xid, (flags & ABORT) != 0);

    if (result < 0)
        slru_withdraw(client, position);
    return result < 0 ? result : position;
}

/* It looks for rivals beforehand too, so that the one who came first need not back off as well. */
SLRU_SLOW_PATH int announce_further_on(slru_client *client, uint64_t xid, uint64_t word)
{
    const announcements table = table_of(&client->parts);
    const int result = slru_check_rivals(client, xid, (word & ABORT) != 0);
    uint32_t position = home_of(&table, xid);

    for (uint32_t left = table.size - 1; result == 0 && left > 0; left--) {
        uint64_t nothing = 0;

        atomic_fetch_add(passes_at(&table, position), 1);
        position = after(&table, position);
        if (atomic_compare_exchange_strong(&table.shared->words[position], &nothing, word))
            return (int)position;
    }
    uncount(&table, position, word);
    forget(client, word);
    return result < 0
               ? result
               : slru_fail(&client->error, SLRU_ELIMIT, "too many commits are begun or in doubt");
}

/* A rival does not count if its client is dead, or if the xid's status is final, which decides. */
int slru_check_rivals(slru_client *client, uint64_t xid, bool aborting)
{
    for (xid_search search = search_for(&client->parts, xid); find_next(&search);) {
        const uint64_t word = search.word;

        if (((word & ABORT) != 0) == aborting || is_doubt(word) || is_own(client, word))
            continue;

        slru_record *rival = owner_of(&client->parts, word);
        const uint32_t pid = atomic_load(&rival->pid);

        slru_reap(client, rival);
        if (has_gone(&search.table, search.position, word))
            continue;

        const int status = slru_clog_look_up(client, xid);

        if (status < 0 || slru_status_is_final((slru_status)status))
            return status < 0 ? status : 0;
        return slru_fail(&client->error, SLRU_EBUSY,
                         "another client, of process %" PRIu32 ", has begun the %s of xid %" PRIu64
                         "; leave that xid to it",
                         pid, aborting ? "commit" : "abort", xid);
    }
    return 0;
}

/* ---- Ending ---------------------------------------------------------------------------------- */

/*
 * Removing doubts here only keeps the statistics current. Whoever meets one later would find it
 * resolved by its status.
 */
void slru_end_commit(slru_client *client, uint64_t xid, slru_status status)
{
    for (xid_search search = search_for(&client->parts, xid); find_next(&search);) {
        if (is_own(client, search.word))
            slru_withdraw(client, (int)search.position);
        else if (remove_if_resolved(&search.table, search.position, search.word, (int)status))
            (void)count_doubts(&client->parts);
    }
}

/* The release pairs with the load by whoever waits for this commit, and must see its status. */
void slru_withdraw(slru_client *client, int position)
{
    const announcements table = table_of(&client->parts);
    const uint64_t word = atomic_load(&table.shared->words[position]);

    SLRU_ASSERT(is_own(client, word));
    atomic_store_explicit(&table.shared->words[position], 0, memory_order_release);
    SLRU_PAUSE("announcement.withdrawn");
    uncount(&table, (uint32_t)position, word);
    forget(client, word);
}

/* Brings the client up to date, now that the table lacks this announcement of its own. */
static inline void forget(slru_client *client, uint64_t word)
{
    shared_table *shared = client->parts.own;

    if (word & MEMBER) {
        atomic_fetch_sub(&shared->members, 1);
        client->group_size--;
    } else if (!(word & ABORT)) {
        atomic_store_explicit(&client->record->begun, 0, memory_order_release);
    }
    if (client->group_size == 0 &&
        atomic_load_explicit(&client->record->begun, memory_order_relaxed) == 0)
        slru_record_set_duty(client->record, SLRU_ANNOUNCING, false);
}

/* ---- Doubts ---------------------------------------------------------------------------------- */

void slru_doubt_commit(slru_client *client, uint64_t xid)
{
    for (xid_search search = search_for(&client->parts, xid); find_next(&search);) {
        if (!is_own(client, search.word))
            continue;

        uint32_t doubts = count_doubts(&client->parts);

        make_doubt(&client->parts, search.position, &doubts);
        (void)count_doubts(&client->parts);
        forget(client, search.word);
    }
}

void slru_doubt_record(const slru_parts *parts, slru_record *record)
{
    if (atomic_load(&record->begun) == 0 && !(record->duties & SLRU_ANNOUNCING))
        return;

    const announcements table = table_of(parts);
    uint32_t doubts = count_doubts(parts);

    for (uint32_t position = 0; position < table.size; position++) {
        const uint64_t word = atomic_load(&table.shared->words[position]);

        if ((word & OWNER) != owner_number(parts, record))
            continue;
        make_doubt(parts, position, &doubts);
        if (word & MEMBER)
            atomic_fetch_sub(&table.shared->members, 1);
    }
    (void)count_doubts(parts);
    atomic_store(&record->begun, 0);
    slru_record_set_duty(record, SLRU_ANNOUNCING, false);
}

/*
 * Takes an announcement from its owner. That of an abort just goes. So does one that would exceed
 * the limit: the engine then cannot be told which commit to repeat, so checkpoints fail until
 * recovery has built a new region and replayed the WAL.
 */
static void make_doubt(const slru_parts *parts, uint32_t position, uint32_t *doubts)
{
    const announcements table = table_of(parts);
    uint64_t word = atomic_load(&table.shared->words[position]);
    uint64_t doubt;

    do {
        const bool needed = !(word & ABORT) && !join_doubt(parts, word);
        const bool fits = *doubts < SLRU_IN_DOUBT_MAX;

        if (needed && !fits)
            atomic_store(&table.shared->overflowed, true);
        doubt = needed && fits ? (word & ~(uint64_t)MEMBER) | IN_DOUBT : 0;
    } while (!atomic_compare_exchange_strong(&table.shared->words[position], &word, doubt));
    SLRU_PAUSE("doubt.made");
    if (doubt == 0)
        uncount(&table, position, word);
    *doubts += doubt != 0;
}

/* A commit that fails again and again must not fill the table, so one doubt stands for them all. */
static bool join_doubt(const slru_parts *parts, uint64_t word)
{
    for (xid_search search = search_for(parts, word >> XID_SHIFT); find_next(&search);) {
        if (is_doubt(search.word) && replace_found(&search, search.word | (word & TREE)))
            return true;
    }
    return false;
}

/* `status` was read after `word`, so the swap fails if a tree's commit has flagged it between. */
static bool remove_if_resolved(const announcements *table, uint32_t position, uint64_t word,
                               int status)
{
    const bool resolved = status == SLRU_ABORTED || (status == SLRU_COMMITTED && !(word & TREE)) ||
                          status == SLRU_ETRUNCATED;

    if (!is_doubt(word) || !resolved ||
        !atomic_compare_exchange_strong(&table->shared->words[position], &word, 0))
        return false;
    SLRU_PAUSE("doubt.removed");
    uncount(table, position, word);
    return true;
}

/*
 * Also publishes the count and the suspects. Of those who do so at once, the last checks what it
 * has stored.
 */
static uint32_t count_doubts(const slru_parts *parts)
{
    const announcements table = table_of(parts);

    for (;;) {
        uint8_t suspects[SLRU_SUSPECTS] = {0};
        uint32_t count = 0;

        for (uint32_t position = 0; position < table.size; position++) {
            const uint64_t word = atomic_load(&table.shared->words[position]);

            if (is_doubt(word)) {
                suspects[(word >> XID_SHIFT) % SLRU_SUSPECTS] = 1;
                count++;
            }
        }
        for (uint32_t i = 0; i < SLRU_SUSPECTS; i++) {
            if (slru_is_suspect(parts, i) != suspects[i])
                atomic_store(&table.shared->suspects[i], suspects[i]);
        }
        if (atomic_load(&parts->region->doubt_count) == count)
            return count;
        atomic_store(&parts->region->doubt_count, count);
    }
}

int slru_clog_in_doubt(slru_client *client, uint64_t *xids, size_t capacity)
{
    int result = slru_client_enter(client, SLRU_KIND_CLOG, SLRU_TO_READ);

    if (result == 0 && xids == NULL && capacity > 0)
        return slru_fail(&client->error, SLRU_EINVAL, "xids is NULL");
    if (result == 0)
        result = await_begun(client, (commit_waiter){.end = UINT64_MAX, .policy = PASS_THE_LIVING});
    return result < 0 ? result : list_doubts(client, UINT64_MAX, xids, capacity);
}

/*
 * Removes the resolved doubts, and lists the others before `end`. A status that cannot be read
 * leaves its commit in doubt. That is no failure of the caller's, so its error is put back.
 */
static int list_doubts(slru_client *client, uint64_t end, uint64_t *xids, size_t capacity)
{
    const announcements table = table_of(&client->parts);
    const slru_error earlier = client->error;
    size_t count = 0;

    for (uint32_t position = 0; position < table.size; position++) {
        const uint64_t word = atomic_load(&table.shared->words[position]);
        const uint64_t xid = is_doubt(word) ? xid_in(&client->parts, word) : end;

        if (xid >= end ||
            remove_if_resolved(&table, position, word, slru_clog_look_up(client, xid)) ||
            atomic_load(&table.shared->words[position]) == 0)
            continue;
        if (count < capacity)
            xids[count] = xid;
        count++;
    }
    (void)count_doubts(&client->parts);
    client->error = earlier;
    return (int)count;
}

/* ---- Waiting --------------------------------------------------------------------------------- */

int slru_await_commits(slru_client *client)
{
    atomic_thread_fence(memory_order_seq_cst);
    return clear_way(
        client,
        (commit_waiter){.name = "a checkpoint", .end = UINT64_MAX, .policy = AWAIT_THE_LIVING});
}

int slru_await_commits_before(slru_client *client, uint64_t horizon)
{
    shared_table *shared = client->parts.own;

    SLRU_PAUSE("truncate.coming");
    atomic_store(&shared->coming_horizon, horizon);

    const int result = clear_way(
        client,
        (commit_waiter){.name = "this truncation", .end = horizon, .policy = AWAIT_THE_LIVING});

    if (result < 0)
        atomic_store(&shared->coming_horizon, 0);
    return result;
}

int slru_check_no_commits(slru_client *client)
{
    return clear_way(client, (commit_waiter){.end = UINT64_MAX, .policy = REFUSE_THE_LIVING});
}

/* The doubts come in a second pass, since an announcement may join one that we have gone past. */
static int clear_way(slru_client *client, commit_waiter waiter)
{
    const shared_table *shared = client->parts.own;
    const int result = await_begun(client, waiter);
    uint64_t xid;

    if (result < 0)
        return result;
    if (atomic_load(&shared->overflowed))
        return slru_fail(&client->error, SLRU_EINDOUBT,
                         "more than %u commits were in doubt at once; close the log everywhere, "
                         "open it with SLRU_RECOVER and replay WAL",
                         SLRU_IN_DOUBT_MAX);
    if (list_doubts(client, waiter.end, &xid, 1) == 0)
        return 0;
    return slru_fail(&client->error, SLRU_EINDOUBT,
                     "the commit of xid %" PRIu64 " is in doubt; repeat or abort each commit that "
                     "slru_clog_in_doubt lists",
                     xid);
}

/* A commit begun behind our back does not matter: its WAL record comes after the start of redo. */
static int await_begun(slru_client *client, commit_waiter waiter)
{
    const announcements table = table_of(&client->parts);
    int result = 0;

    waiter.deadline.timeout_ms = client->log->config.timeout_ms;
    for (uint32_t position = 0; result == 0 && position < table.size; position++) {
        if (atomic_load(&table.shared->words[position]) != 0)
            result = await_position(client, &waiter, position);
    }
    return result;
}

/*
 * Waits until the commit announced at `position` is complete or in doubt. Its client may die at any
 * time, and then only a reaper can end the wait, so each round tries to reap it.
 */
static int await_position(slru_client *client, commit_waiter *waiter, uint32_t position)
{
    const announcements table = table_of(&client->parts);
    const uint64_t word = atomic_load(&table.shared->words[position]);
    const uint64_t xid = xid_in(&client->parts, word);

    if (word == 0 || (word & ABORT) || is_doubt(word) || xid >= waiter->end)
        return 0;
    for (slru_record *record = owner_of(&client->parts, word);;) {
        slru_reap(client, record);

        const bool alive = slru_record_is_alive(record);
        const bool is_callers = slru_record_is_callers(client, record);

        if (has_gone(&table, position, word) || (alive && waiter->policy == PASS_THE_LIVING))
            return 0;
        if (alive && waiter->policy == REFUSE_THE_LIVING)
            return slru_fail(&client->error, SLRU_EINDOUBT,
                             "process %" PRIu32 " has begun the commit of xid %" PRIu64
                             "; commit or abort it first",
                             atomic_load(&record->pid), xid);
        if (alive && is_callers)
            return slru_fail(&client->error, SLRU_EINVAL,
                             "this thread has begun the commit of xid %" PRIu64
                             ", which %s would wait for; finish it first",
                             xid, waiter->name);
        SLRU_PAUSE("checkpoint.waiting");
        if (!slru_deadline_nap(&waiter->deadline))
            return fail_waiting(client, record, xid);
    }
}

/* A movable client belongs to no thread, so the library cannot know that the caller has it. */
static int fail_waiting(slru_client *client, const slru_record *record, uint64_t xid)
{
    char awaited[80];

    if (atomic_load(&record->owner) == client->log->token)
        return slru_fail(&client->error, SLRU_EBUSY,
                         "waited %" PRIu32 " ms for the begun commit of xid %" PRIu64
                         ", which another client of this process has; if the caller is the one to "
                         "finish it, do that first",
                         client->log->config.timeout_ms, xid);
    (void)snprintf(awaited, sizeof awaited,
                   "the begun commit of xid %" PRIu64 " (process %" PRIu32 ")", xid,
                   atomic_load(&record->pid));
    return slru_client_fail_busy(client, awaited);
}
