/*
 * Ending the recovery of a commit log.
 *
 * Redo has repeated every commit in the WAL, so whatever is still unfinished can only abort, unless
 * it is prepared. The xids from the next one up will be assigned again, and are erased. Neither can
 * be taken back, so all the checks come first. Every step can be repeated, and `recovering` is
 * cleared last.
 */
#include <string.h>

#include "cache/range.h"
#include "cache/writeback.h"
#include "clog/doubt.h"

/* The xids [first, end), less the prepared ones, which are sorted. */
typedef struct unfinished {
    uint64_t first;
    uint64_t end;
    const uint64_t *prepared;
    const uint64_t *prepared_end;
    bool rewinds; /* commits from `end` on may be erased */
} unfinished;

static int check_and_end(slru_client *client, uint64_t oldest_running, uint64_t next_xid,
                         const uint64_t *prepared, size_t count, bool rewinds);
static int end_recovery(slru_client *client, const unfinished *range);
static int check_no_commit_from(slru_client *client, uint64_t next_xid);
static int check_readable(slru_client *client, const unfinished *range);
static int abort_unfinished(slru_client *client, unfinished range);
static uint64_t fields_to_decide(const slru_client *client, unfinished *range, uint64_t xid,
                                 uint64_t word_end);
static void abort_fields(_Atomic uint64_t *word, uint64_t fields);

int slru_clog_end_recovery(slru_client *client, uint64_t oldest_running, uint64_t next_xid,
                           const uint64_t *prepared, size_t count)
{
    return check_and_end(client, oldest_running, next_xid, prepared, count, false);
}

int slru_clog_rewind(slru_client *client, uint64_t oldest_running, uint64_t next_xid,
                     const uint64_t *prepared, size_t count)
{
    return check_and_end(client, oldest_running, next_xid, prepared, count, true);
}

static int check_and_end(slru_client *client, uint64_t oldest_running, uint64_t next_xid,
                         const uint64_t *prepared, size_t count, bool rewinds)
{
    int result = slru_clog_enter(client, SLRU_CHANGE_END_RECOVERY, next_xid);

    if (result < 0)
        return slru_clog_leave(client, SLRU_CHANGE_END_RECOVERY, next_xid, result);
    if (prepared == NULL && count > 0)
        return slru_fail(&client->error, SLRU_EINVAL, "prepared is NULL");
    if (oldest_running > next_xid)
        return slru_fail(&client->error, SLRU_EINVAL,
                         "oldest_running is %" PRIu64 ", past next_xid, %" PRIu64, oldest_running,
                         next_xid);

    uint64_t *sorted = calloc((size_t)slru_max(count, 1), sizeof *sorted);

    if (sorted == NULL)
        return slru_fail(&client->error, SLRU_ENOMEM, "no memory to sort the prepared xids");
    if (count > 0)
        memcpy(sorted, prepared, count * sizeof *sorted);
    slru_sort(sorted, count);

    const unfinished range = {
        .first = slru_max(oldest_running, atomic_load(&client->parts.region->ledger.horizon)),
        .end = next_xid,
        .prepared = sorted,
        .prepared_end = sorted + count,
        .rewinds = rewinds};

    result = end_recovery(client, &range);
    free(sorted);
    return result;
}

/*
 * A commit that is begun or in doubt may be in the WAL, and may be a tree whose top has committed
 * while its children have not. Aborting what is unfinished would undo that commit, or split the
 * tree for good. So the engine must resolve such commits first.
 */
static int end_recovery(slru_client *client, const unfinished *range)
{
    int result = slru_recovery_check(client, range->end);

    if (result == 0)
        result = slru_check_no_commits(client);
    if (result == 0 && !range->rewinds)
        result = check_no_commit_from(client, range->end);
    if (result == 0)
        result = check_readable(client, range);
    if (result == 0)
        result = slru_recovery_cut(client, range->end);
    if (result == 0)
        result = abort_unfinished(client, *range);
    SLRU_PAUSE("recovery.aborted");
    if (result == 0)
        result = slru_recovery_sync(client);
    if (result == 0)
        atomic_store(&client->parts.region->recovering, false);
    return result;
}

/*
 * A commit in the log is in the WAL (I7), so redo has met its xid. One from `next_xid` on means
 * that the engine has miscounted, or that redo has stopped short. A page that cannot be read might
 * have one too.
 */
static int check_no_commit_from(slru_client *client, uint64_t next_xid)
{
    const uint64_t end =
        atomic_load(&client->parts.region->ledger.end_page) * SLRU_CLOG_XIDS_PER_PAGE;

    for (uint64_t xid = slru_max(next_xid, 1); xid < end; xid++) {
        if (slru_xid_is_special(client, xid))
            continue;

        const int found = slru_clog_find(client, xid, end, 1U << SLRU_COMMITTED, &xid);

        if (found <= 0)
            return found;
        if (!slru_xid_is_special(client, xid))
            return slru_fail(&client->error, SLRU_ECONFLICT,
                             "xid %" PRIu64 " has committed, and ending recovery with next_xid "
                             "%" PRIu64 " would erase it; pass a next_xid beyond every commit or, "
                             "to go back in time, call slru_clog_rewind",
                             xid, next_xid);
    }
    return 0;
}

/* Loads each page that is about to change, so that damage is found before anything is aborted. */
static int check_readable(slru_client *client, const unfinished *range)
{
    const uint64_t end_page = atomic_load(&client->parts.region->ledger.end_page);
    int result = 0;

    for (uint64_t xid = range->first;
         result == 0 && xid < range->end && slru_clog_page(xid) < end_page;
         xid = slru_end_within_page(xid, range->end)) {
        slru_slot *slot;

        result = slru_cache_hold(client, xid, slru_clog_page(xid), &slot);
        slru_slot_let_go(client);
    }
    return result;
}

/*
 * Marks every page of the range as changed, even if it has nothing left to abort. An earlier
 * recovery may have written the same aborts and then failed to sync them. The kernel would still
 * return them, although the disk does not have them, so they must be written again.
 */
static int abort_unfinished(slru_client *client, unfinished range)
{
    for (uint64_t xid = range.first; xid < range.end;) {
        const uint64_t page_end = slru_end_within_page(xid, range.end);
        slru_slot *slot;
        const int result = slru_cache_hold(client, xid, slru_clog_page(xid), &slot);

        if (result < 0)
            return result;
        while (xid < page_end) {
            const uint64_t word_end = (xid / SLRU_STATUSES_PER_WORD + 1) * SLRU_STATUSES_PER_WORD;

            abort_fields(&slot->words[slru_clog_word(xid)],
                         fields_to_decide(client, &range, xid, word_end));
            xid = word_end;
        }
        slru_slot_finish_change(client, slot);
    }
    return 0;
}

static uint64_t field_of(uint64_t xid)
{
    return SLRU_STATUS_MASK << slru_status_shift(xid);
}

/*
 * Returns a mask of the statuses to decide in the word of `xid`: those from `xid` on that are in
 * the range and are neither special nor prepared. Moves range->prepared past that word.
 */
static uint64_t fields_to_decide(const slru_client *client, unfinished *range, uint64_t xid,
                                 uint64_t word_end)
{
    uint64_t fields = UINT64_MAX << slru_status_shift(xid);

    if (range->end < word_end)
        fields &= ~(UINT64_MAX << slru_status_shift(range->end));
    for (uint64_t special = xid; slru_xid_is_special(client, special); special++)
        fields &= ~field_of(special);
    for (; range->prepared < range->prepared_end && *range->prepared < word_end;
         range->prepared++) {
        if (*range->prepared >= xid)
            fields &= ~field_of(*range->prepared);
    }
    return fields;
}

/* A plain store is enough, since no other client may change the log while recovery ends. */
static void abort_fields(_Atomic uint64_t *word, uint64_t fields)
{
    const uint64_t old = le64toh(atomic_load(word));
    const uint64_t low_bits = slru_unfinished_in_word(old) & fields;

    atomic_store(word, htole64((old & ~low_bits) | low_bits << 1));
}
