/*
 * Looking up one status. A lookup waits for no lock, though it reads a file again if a write gets
 * in its way. Unless the xid is below the horizon, it asks:
 *
 *   1. the slot that the page's hint names
 *   2. the client's kept page, of any age, and so only for a final status
 *   3. the client's spare hint, for a cached page whose hint another page has taken
 *   4. the page's digest in the summary
 *   5. the rest of the page's bank, a kept page that is still current, and the file (cache/read.c)
 *
 * The page can move between any two steps, so each step proves its own answer, and none concludes
 * anything from the failure of another. Say that xid 100 is in progress on an old page. We find no
 * slot, and are descheduled. Its transaction loads the page, which drops the digest, and commits.
 * If we had read the index before that drop, we answer "in progress", which was true during our
 * call. If not, we find no digest, and step 5 finds the slot. And if the page has been written and
 * evicted since, its new digest says "committed". No outdated one can be found (cache/ring.h).
 *
 * So the order is only a matter of speed. A client's lookups tend to end in the same place, and one
 * whose last two sampled lookups ended in the summary asks there first, if the processor has the
 * SIMD instructions that make a digest as quick to search as a slot.
 *
 * Each step ends in a jump to the next, with the same arguments, so that the quick ones need no
 * stack frame. `lsn` may be NULL; if not, *lsn starts as 0, which is right for any answer but a
 * slot's, since a page leaves its slot only once its WAL is flushed.
 */
#include "clog/clog.h"

#include "cache/sample.h"
#include "cache/summary.h"
#include "clog/digest.h"

/* A client whose samples are at most this many xids apart is taken to be reading in order. */
#define IN_ORDER_XIDS (4 * SLRU_LOOKUPS_PER_SAMPLE)

typedef int lookup_step(slru_client *client, uint64_t xid, uint64_t *lsn, slru_on_miss on_miss);

SLRU_FAST_PATH lookup_step get_status, look_up, look_up_ordinary, ask_slot;
SLRU_SLOW_PATH lookup_step look_up_unusual, ask_kept_page, ask_spare_hint, ask_summary, ask_cache;
SLRU_SLOW_PATH lookup_step ask_slot_after_all, look_up_and_sample;
SLRU_VECTOR_CODE SLRU_SLOW_PATH lookup_step ask_summary_first;

int slru_clog_get(slru_client *client, uint64_t xid)
{
    return get_status(client, xid, NULL, SLRU_READ_AS_EARNED);
}

SLRU_SLOW_PATH int fail_no_lsn(slru_client *client)
{
    return slru_fail(client != NULL ? &client->error : NULL, SLRU_EINVAL, "lsn is NULL");
}

int slru_clog_get_lsn(slru_client *client, uint64_t xid, uint64_t *lsn)
{
    if (SLRU_UNLIKELY(lsn == NULL))
        return fail_no_lsn(client);
    return get_status(client, xid, lsn, SLRU_READ_AS_EARNED);
}

int slru_clog_try_get(slru_client *client, uint64_t xid, uint64_t *lsn)
{
    const int result = get_status(client, xid, lsn, SLRU_READ_NOTHING);

    if (SLRU_LIKELY(result != SLRU_EUNCACHED))
        return result;
    return slru_fail(&client->error, SLRU_EUNCACHED,
                     "the status of xid %" PRIu64 " is not in memory; call slru_clog_load", xid);
}

int slru_clog_load(slru_client *client, uint64_t xid)
{
    return get_status(client, xid, NULL, SLRU_READ_AND_CACHE);
}

int slru_clog_look_up(slru_client *client, uint64_t xid)
{
    return look_up(client, xid, NULL, SLRU_READ_AS_EARNED);
}

int slru_clog_look_up_with(slru_client *client, uint64_t xid, slru_on_miss on_miss)
{
    return look_up(client, xid, NULL, on_miss);
}

int slru_fail_invalid_xid(slru_client *client, uint64_t xid)
{
    return slru_fail(&client->error, SLRU_EINVAL, "xid %" PRIu64 " is never assigned", xid);
}

SLRU_FAST_PATH int get_status(slru_client *client, uint64_t xid, uint64_t *lsn,
                              slru_on_miss on_miss)
{
    if (lsn != NULL)
        *lsn = 0;
    if (slru_sample_is_due(client, SLRU_KIND_CLOG))
        return look_up_and_sample(client, xid, lsn, on_miss);
    return look_up(client, xid, lsn, on_miss);
}

SLRU_FAST_PATH int look_up(slru_client *client, uint64_t xid, uint64_t *lsn, slru_on_miss on_miss)
{
    if (!slru_xid_is_ordinary(&client->parts, xid))
        return look_up_unusual(client, xid, lsn, on_miss);
    return look_up_ordinary(client, xid, lsn, on_miss);
}

/* An xid below the horizon, or one of the first three of a lap. */
SLRU_SLOW_PATH int look_up_unusual(slru_client *client, uint64_t xid, uint64_t *lsn,
                                   slru_on_miss on_miss)
{
    if (slru_xid_is_special(client, xid))
        return (uint32_t)xid == 0 ? slru_fail_invalid_xid(client, xid) : SLRU_COMMITTED;

    const int result = slru_client_check_entry(client, xid, slru_clog_page(xid));

    return result < 0 ? result : look_up_ordinary(client, xid, lsn, on_miss);
}

SLRU_FAST_PATH int look_up_ordinary(slru_client *client, uint64_t xid, uint64_t *lsn,
                                    slru_on_miss on_miss)
{
    if (SLRU_UNLIKELY(client->reader.asks_summary_first))
        return ask_summary_first(client, xid, lsn, on_miss);
    return ask_slot(client, xid, lsn, on_miss);
}

/* ---- The five steps ---- */

/* Relaxed: an older value of flushed_lsn only makes the engine flush what is already flushed. */
SLRU_FAST_PATH uint64_t lsn_if_unflushed(const slru_parts *parts, uint64_t lsn)
{
    return lsn > atomic_load_explicit(&parts->region->flushed_lsn, memory_order_relaxed) ? lsn : 0;
}

/* Returns false unless the slot has the xid's page. */
SLRU_FAST_PATH bool peek_status(slru_client *client, slru_slot *slot, uint64_t xid, uint64_t *lsn,
                                int *status)
{
    uint64_t word;
    uint64_t group_lsn = 0;

    if (!slru_slot_peek_in(slot, slru_clog_page(xid), slru_clog_word(xid), &word,
                           lsn != NULL ? &group_lsn : NULL))
        return false;
    if (SLRU_UNLIKELY(group_lsn != 0))
        *lsn = lsn_if_unflushed(&client->parts, group_lsn);
    SLRU_COUNT(client, hits, 1);
    *status = (int)slru_status_in_word(le64toh(word), xid);
    return true;
}

SLRU_FAST_PATH int ask_slot(slru_client *client, uint64_t xid, uint64_t *lsn, slru_on_miss on_miss)
{
    slru_slot *slot = slru_slot_hinted(&client->parts, slru_clog_page(xid));
    int status;

    if (peek_status(client, slot, xid, lsn, &status))
        return status;
    return ask_kept_page(client, xid, lsn, on_miss);
}

_Static_assert(SLRU_COUNTER(summary_hits) == SLRU_COUNTER(hits) + 1, "ask_kept_page relies on it");

SLRU_SLOW_PATH int ask_kept_page(slru_client *client, uint64_t xid, uint64_t *lsn,
                                 slru_on_miss on_miss)
{
    if (SLRU_UNLIKELY(!slru_kept_is_of(client, slru_clog_page(xid))))
        return ask_spare_hint(client, xid, lsn, on_miss);

    const slru_status kept =
        slru_status_in_word(le64toh(client->reader.kept.words[slru_clog_word(xid)]), xid);

    if (SLRU_UNLIKELY(!slru_status_is_final(kept)))
        return ask_spare_hint(client, xid, lsn, on_miss);
    slru_count(&client->record->counters[SLRU_COUNTER(hits) + client->reader.kept.unpacked], 1);
    return (int)kept;
}

SLRU_SLOW_PATH int ask_spare_hint(slru_client *client, uint64_t xid, uint64_t *lsn,
                                  slru_on_miss on_miss)
{
    const uint32_t spare = *slru_spare_hint(&client->reader, slru_clog_page(xid));
    int status;

    if (spare != 0 && peek_status(client, slru_slot_at(&client->parts, spare), xid, lsn, &status))
        return status;
    return ask_summary(client, xid, lsn, on_miss);
}

SLRU_SLOW_PATH int ask_summary(slru_client *client, uint64_t xid, uint64_t *lsn,
                               slru_on_miss on_miss)
{
    const int status = slru_summary_status(&client->parts.summary, xid);

    if (status == SLRU_NO_ANSWER)
        return ask_cache(client, xid, lsn, on_miss);
    slru_summary_count_hit(client, xid);
    return status;
}

static slru_status status_in_read(const slru_read *read)
{
    return slru_status_in_word(le64toh(*(const uint64_t *)read->buffer), read->entry);
}

static bool shows_final_status(const slru_read *read)
{
    return slru_status_is_final(status_in_read(read));
}

SLRU_SLOW_PATH int ask_cache(slru_client *client, uint64_t xid, uint64_t *lsn, slru_on_miss on_miss)
{
    const uint64_t page = slru_clog_page(xid);
    uint64_t word = 0;
    slru_read read = {.entry = xid,
                      .slice = {page, (uint32_t)(slru_clog_word(xid) * sizeof word), sizeof word},
                      .buffer = &word,
                      .on_miss = on_miss,
                      .is_final = shows_final_status};
    int result = slru_client_check_entry(client, xid, page);

    if (result == 0)
        result = slru_cache_read(client, &read);
    if (result < 0)
        return result;
    if (lsn != NULL)
        *lsn = lsn_if_unflushed(&client->parts, read.lsn);
    return (int)status_in_read(&read);
}

/* ---- The summary first ---- */

/* The probe comes in registers. Only this step needs a stack frame, so it is kept out of line. */
SLRU_VECTOR_CODE SLRU_SLOW_PATH int ask_digest(slru_client *client, uint64_t xid, uint64_t *lsn,
                                               slru_on_miss on_miss, uint64_t tail,
                                               const _Atomic uint64_t *digest)
{
    const slru_probe probe = {tail, digest, slru_digest_word(digest, 0)};
    const int status = slru_probed_status(&client->parts.summary, &probe, xid, SLRU_VECTOR_SEARCH);

    if (SLRU_UNLIKELY(status == SLRU_NO_ANSWER))
        return ask_slot_after_all(client, xid, lsn, on_miss);
    slru_summary_count_hit(client, xid);
    return status;
}

/*
 * Whoever waits for a long transaction asks for its xid again and again. Through ask_digest, that
 * takes a quarter longer.
 */
SLRU_VECTOR_CODE SLRU_SLOW_PATH int ask_three_lists(slru_client *client, uint64_t xid,
                                                    uint64_t *lsn, slru_on_miss on_miss,
                                                    uint64_t tail, const _Atomic uint64_t *digest)
{
    const slru_probe probe = {tail, digest, slru_digest_word(digest, 0)};
    const int status =
        slru_three_lists_status(digest, slru_header_size(probe.header),
                                (uint32_t)(xid % SLRU_CLOG_XIDS_PER_PAGE), SLRU_VECTOR_SEARCH);

    if (SLRU_UNLIKELY(status == SLRU_NO_ANSWER ||
                      !slru_probe_is_valid(&client->parts.summary, &probe)))
        return ask_digest(client, xid, lsn, on_miss, tail, digest);
    slru_summary_count_hit(client, xid);
    return status;
}

SLRU_VECTOR_CODE SLRU_SLOW_PATH int ask_summary_first(slru_client *client, uint64_t xid,
                                                      uint64_t *lsn, slru_on_miss on_miss)
{
    const slru_summary *summary = &client->parts.summary;
    const slru_probe probe = slru_ring_probe(summary, slru_clog_page(xid));

    if (!slru_probe_shows_commit(summary, &probe, xid, SLRU_VECTOR_SEARCH))
        return slru_header_is(probe.header, xid, SLRU_AS_THREE_SETS)
                   ? ask_three_lists(client, xid, lsn, on_miss, probe.tail, probe.digest)
                   : ask_digest(client, xid, lsn, on_miss, probe.tail, probe.digest);
    slru_summary_count_hit(client, xid);
    return SLRU_COMMITTED;
}

SLRU_SLOW_PATH int ask_slot_after_all(slru_client *client, uint64_t xid, uint64_t *lsn,
                                      slru_on_miss on_miss)
{
    return ask_slot(client, xid, lsn, on_miss);
}

/* ---- The upkeep that falls to one lookup in a thousand, so that the others need do none ---- */

static void record_sample(slru_client *client, uint64_t xid)
{
    /* The hits on an unpacked page do not note their xids, and would be credited to another. */
    if (client->reader.kept.unpacked && slru_kept_is_of(client, slru_clog_page(xid)))
        client->reader.last_summary_xid = xid;
    slru_sample_take(client, slru_clog_page(xid));
}

/*
 * A page with an unfinished xid keeps its slot, which that xid's commit will need. Relaxed: if the
 * slot changes meanwhile, we only choose less well.
 */
static bool needs_its_slot(const _Atomic uint64_t *words)
{
    for (uint32_t i = 0; i < SLRU_PAGE_WORDS; i++) {
        if (slru_unfinished_in_word(atomic_load_explicit(&words[i], memory_order_relaxed)) != 0)
            return true;
    }
    return false;
}

/*
 * Searching a digest takes up to three times as long as reading a page, so a client that is about
 * to ask for thousands of its xids unpacks it into the kept page.
 *
 * The copy outlives the digest. Only its final statuses are used, so only an erasure can spoil it,
 * and the count of those is read first. Recovery lowers the log's end, counts, and only then drops
 * digests, so one past the end may be erased already.
 */
static void unpack_digest(slru_client *client, uint64_t page)
{
    const slru_ledger *ledger = &client->parts.region->ledger;
    const uint64_t erasures = atomic_load(&ledger->erasures);
    slru_kept_page *kept = &client->reader.kept;

    if (!slru_kept_is_of(client, page)) {
        if (page >= atomic_load(&ledger->end_page) ||
            !slru_statuses_unpack(&client->parts.summary, page, kept->words))
            return;
        kept->tag = page + 1;
        kept->erasures = erasures;
        kept->watched = false;
        kept->unpacked = true;
    }
    client->reader.asks_summary_first = false;
}

static void sample_lookup(slru_client *client, uint64_t xid, slru_status status,
                          slru_on_miss on_miss)
{
    slru_reader *reader = &client->reader;
    const bool in_order = xid > reader->sampled_xid && xid - reader->sampled_xid <= IN_ORDER_XIDS;
    const bool from_summary = xid == reader->last_summary_xid;

    reader->sampled_xid = xid;
    if (from_summary == reader->sampled_from_summary)
        reader->asks_summary_first = from_summary && slru_vectors_work();
    reader->sampled_from_summary = from_summary;
    record_sample(client, xid);

    /* slru_clog_try_get may make no system call, and relies on the page that was loaded for it. */
    if (on_miss == SLRU_READ_NOTHING)
        return;
    if (!from_summary)
        slru_summary_hand_over(client, slru_clog_page(xid), needs_its_slot);
    else if (in_order && slru_status_is_final(status))
        unpack_digest(client, slru_clog_page(xid));
}

/* A client that may not be used comes here as well: see struct slru_client. */
SLRU_SLOW_PATH int look_up_and_sample(slru_client *client, uint64_t xid, uint64_t *lsn,
                                      slru_on_miss on_miss)
{
    int result = slru_client_enter(client, SLRU_KIND_CLOG, SLRU_TO_READ);

    if (result == 0)
        result = look_up(client, xid, lsn, on_miss);
    if (result >= 0 && !slru_xid_is_special(client, xid))
        sample_lookup(client, xid, (slru_status)result, on_miss);
    return result;
}

void slru_clog_sample_in_batch(slru_client *client, uint64_t xid)
{
    if (slru_xid_is_special(client, xid))
        return;
    record_sample(client, xid);
    slru_summary_hand_over(client, slru_clog_page(xid), needs_its_slot);
}
