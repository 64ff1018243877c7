/*
 * Looking up many statuses in one call.
 *
 * A first pass answers from slots and from the summary, and marks the other xids as pending. A
 * second takes those page by page, so that no sector is read twice. Nothing is allocated: the marks
 * are kept in the caller's array of statuses.
 */
#include <string.h>

#include "clog/clog.h"
#include "clog/digest.h"

enum {
    /* A pending xid's mark is one of these values, chosen by its page, so that memchr finds it. */
    FIRST_MARK = SLRU_SUB_COMMITTED + 1,
    MARKS = INT8_MAX + 1 - FIRST_MARK,

    /* The second pass searches the array once for each page, so a longer batch is cut up. */
    PORTION_XIDS = 1 << 18,

    /* From this many pending xids on, one read of their page is cheaper than a sector for each. */
    XIDS_WORTH_A_PAGE = 4,
    SECTOR_XIDS = SLRU_SECTOR_PAYLOAD_BYTES * 8 / SLRU_STATUS_BITS
};

/* What the first pass did. */
typedef struct pass_counts {
    size_t in_slots;
    size_t pending;
} pass_counts;

typedef struct xid_batch {
    slru_client *client;
    const uint64_t *xids;
    int8_t *statuses;
    size_t count;
} xid_batch;

static int8_t mark_for(uint64_t xid)
{
    return (int8_t)(FIRST_MARK + slru_clog_page(xid) % MARKS);
}

/*
 * Returns the xid's status, or else its mark. The windows have had their turn, so the xid is likely
 * to be old, and the summary is asked first.
 */
SLRU_FAST_PATH int8_t answer_from_memory(slru_client *client, const slru_parts *parts, uint64_t xid,
                                         pass_counts *counts, slru_search search)
{
    uint64_t word;

    if (slru_xid_is_ordinary(parts, xid)) {
        const slru_probe probe = slru_ring_probe(&parts->summary, slru_clog_page(xid));
        const int status = slru_probe_shows_commit(&parts->summary, &probe, xid, search)
                               ? SLRU_COMMITTED
                               : slru_probed_status(&parts->summary, &probe, xid, search);

        if (SLRU_LIKELY(status != SLRU_NO_ANSWER)) {
            client->reader.last_summary_xid = xid;
            return (int8_t)status;
        }
        if (slru_slot_peek(parts, slru_clog_page(xid), slru_clog_word(xid), &word)) {
            counts->in_slots++;
            return (int8_t)slru_status_in_word(le64toh(word), xid);
        }
    }
    counts->pending++;
    return mark_for(xid);
}

/* Returns how many of the xids it leaves pending, and counts the others as lookups. */
SLRU_FAST_PATH size_t answer_singly(xid_batch work, slru_search search)
{
    const slru_parts parts = work.client->parts; /* a copy can stay in registers */
    pass_counts counts = {0};

    for (size_t at = 0; at < work.count; at++)
        work.statuses[at] = answer_from_memory(work.client, &parts, work.xids[at], &counts, search);
    SLRU_COUNT(work.client, hits, counts.in_slots);
    SLRU_COUNT(work.client, summary_hits, work.count - counts.in_slots - counts.pending);
    return counts.pending;
}

SLRU_SLOW_PATH size_t answer_singly_in_plain_c(const xid_batch *work)
{
    return answer_singly(*work, SLRU_PLAIN_SEARCH);
}

SLRU_VECTOR_CODE SLRU_SLOW_PATH size_t answer_singly_with_vectors(const xid_batch *work)
{
    return answer_singly(*work, SLRU_VECTOR_SEARCH);
}

static xid_batch part_of_batch(const xid_batch *work, size_t at, size_t most)
{
    return (xid_batch){work->client, work->xids + at, work->statuses + at,
                       (size_t)slru_min(work->count - at, most)};
}

/* Returns how many xids it leaves pending. */
static size_t first_pass(const xid_batch *work)
{
    size_t pending = 0;

    /* cppcheck-suppress knownConditionTrueFalse ; it depends on the processor */
    if (!slru_vectors_work())
        return answer_singly_in_plain_c(work);
    for (size_t at = 0, stride = SLRU_WINDOW_XIDS; at < work->count;) {
        const size_t answered = slru_windows_answer(work->client, work->xids + at,
                                                    work->statuses + at, work->count - at);

        /* In a batch of old xids the windows keep failing, so we try them less and less often. */
        stride = answered > 0 ? SLRU_WINDOW_XIDS : 4 * stride;

        const xid_batch rest = part_of_batch(work, at + answered, stride);

        pending += rest.count > 0 ? answer_singly_with_vectors(&rest) : 0;
        at += answered + rest.count;
    }
    return pending;
}

/* The next pending xid after `at` that is on the same page as that one, or the batch's count. */
static size_t next_on_page(const xid_batch *work, size_t at)
{
    const uint64_t xid = work->xids[at];

    do {
        const int8_t *next = memchr(work->statuses + at + 1, mark_for(xid), work->count - at - 1);

        if (next == NULL)
            return work->count;
        at = (size_t)(next - work->statuses);
    } while (slru_clog_page(work->xids[at]) != slru_clog_page(xid));
    return at;
}

static bool is_worth_whole_page(const xid_batch *work, size_t at)
{
    uint32_t sectors = 0;

    for (uint32_t xids = 1; at < work->count; at = next_on_page(work, at), xids++) {
        const uint32_t sector = UINT32_C(1)
                                << work->xids[at] % SLRU_CLOG_XIDS_PER_PAGE / SECTOR_XIDS;

        if (xids == XIDS_WORTH_A_PAGE || (sectors & sector) != 0)
            return true;
        sectors |= sector;
    }
    return false;
}

/* The failure that the call reports: that of the xid which comes first in the caller's array. */
typedef struct first_failure {
    const int8_t *status; /* or NULL */
    slru_error error;
} first_failure;

/* Answers the pending xid at `at`, and the later ones on its page. */
static void answer_page(const xid_batch *work, size_t at, first_failure *failure)
{
    slru_on_miss on_miss =
        is_worth_whole_page(work, at) ? SLRU_READ_AND_CACHE : SLRU_READ_AS_EARNED;

    for (; at < work->count; at = next_on_page(work, at)) {
        int8_t *status = &work->statuses[at];
        const int result = slru_clog_look_up_with(work->client, work->xids[at], on_miss);

        *status = (int8_t)result;
        if (result < 0 && (failure->status == NULL || status < failure->status))
            *failure = (first_failure){status, work->client->error};
        if (result >= 0 && !slru_xid_is_special(work->client, work->xids[at]))
            on_miss = SLRU_READ_SECTORS;
    }
}

/* Samples the xids at which the countdown would have run out, had they been looked up singly. */
static void sample_batch(const xid_batch *work)
{
    int32_t *countdown = &work->client->countdown[SLRU_KIND_CLOG];
    size_t at = 0;

    for (; work->count - at > (size_t)*countdown; at++) {
        at += (size_t)*countdown;
        *countdown = 0;
        if (work->statuses[at] >= 0)
            slru_clog_sample_in_batch(work->client, work->xids[at]);
    }
    *countdown -= (int32_t)(work->count - at);
}

static void answer_portion(const xid_batch *work, first_failure *failure)
{
    const size_t pending = first_pass(work);

    for (size_t at = 0; pending > 0 && at < work->count; at++) {
        if (work->statuses[at] >= FIRST_MARK)
            answer_page(work, at, failure);
    }
    sample_batch(work);
}

int slru_clog_get_many(slru_client *client, const uint64_t *xids, size_t count, int8_t *statuses)
{
    const int refusal = slru_client_enter(client, SLRU_KIND_CLOG, SLRU_TO_READ);
    first_failure failure;

    if (count > 0 && (xids == NULL || statuses == NULL))
        return refusal < 0 ? refusal
                           : slru_fail(&client->error, SLRU_EINVAL, "xids or statuses is NULL");
    if (refusal < 0) {
        for (size_t i = 0; i < count; i++)
            statuses[i] = (int8_t)refusal;
        return refusal;
    }
    failure.status = NULL;
    for (size_t done = 0; done < count; done += PORTION_XIDS) {
        const xid_batch portion =
            part_of_batch(&(xid_batch){client, xids, statuses, count}, done, PORTION_XIDS);

        answer_portion(&portion, &failure);
    }
    if (failure.status == NULL)
        return 0;
    client->error = failure.error;
    return failure.error.code;
}
