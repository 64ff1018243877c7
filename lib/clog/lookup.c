/*
 * Looking up one status: in the slot that the page's hint names, in the client's kept page and
 * spare hints, in the summary, in the rest of the page's bank, and last in the file.
 *
 * A client's lookups tend to end in the same place. So one whose last two sampled lookups ended in
 * the summary takes a shortcut, and asks there before anywhere else. That is right even if the page
 * has a slot, since a digest has only final statuses, whose WAL is flushed. The shortcut needs
 * vectors.
 *
 * Each step is a function of its own that ends in a jump to the next, so that the quick steps need
 * no stack frame. The file has them from last to first, and they all begin with the same arguments.
 * `lsn` may be NULL; if not, *lsn starts as 0, which is right for any answer but a slot's.
 */
#include "clog/lookup.h"

#include <inttypes.h>

#include "cache/read.h"
#include "cache/sample.h"
#include "clog/sampled.h"
#include "clog/summary.h"
#include "os/error.h"

int slru_fail_invalid_xid(slru_client *client, uint64_t xid)
{
    return slru_fail(&client->error, SLRU_EINVAL, "xid %" PRIu64 " is never assigned", xid);
}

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

/* These three return SLRU_IN_PROGRESS if the summary has no answer. */
SLRU_FAST_PATH int search_summary(slru_client *client, uint64_t xid, slru_search search)
{
    const slru_status status = slru_summary_status(&client->parts, xid, search);

    if (status != SLRU_IN_PROGRESS)
        slru_summary_count_hit(client, xid);
    return (int)status;
}

SLRU_SLOW_PATH int search_plainly(slru_client *client, uint64_t xid)
{
    return search_summary(client, xid, SLRU_PLAIN_SEARCH);
}

SLRU_VECTOR_CODE SLRU_SLOW_PATH int search_with_vectors(slru_client *client, uint64_t xid)
{
    return search_summary(client, xid, SLRU_VECTOR_SEARCH);
}

SLRU_SLOW_PATH int ask_summary(slru_client *client, uint64_t xid, uint64_t *lsn,
                               slru_on_miss on_miss)
{
    const int status =
        slru_vectors_work() ? search_with_vectors(client, xid) : search_plainly(client, xid);

    return status != SLRU_IN_PROGRESS ? status : ask_cache(client, xid, lsn, on_miss);
}

/* For a cached page whose hint another page has taken. */
SLRU_SLOW_PATH int ask_spare_hint(slru_client *client, uint64_t xid, uint64_t *lsn,
                                  slru_on_miss on_miss)
{
    const uint32_t spare = *slru_spare_hint(&client->reader, slru_clog_page(xid));
    int status;

    if (spare != 0 && peek_status(client, slru_slot_at(&client->parts, spare), xid, lsn, &status))
        return status;
    return ask_summary(client, xid, lsn, on_miss);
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

SLRU_FAST_PATH int ask_slot(slru_client *client, uint64_t xid, uint64_t *lsn, slru_on_miss on_miss)
{
    slru_slot *slot = slru_slot_hinted(&client->parts, slru_clog_page(xid));
    int status;

    if (peek_status(client, slot, xid, lsn, &status))
        return status;
    return ask_kept_page(client, xid, lsn, on_miss);
}

/* The shortcut has no answer for this xid, so it takes the usual steps after all. */
SLRU_SLOW_PATH int take_long_way(slru_client *client, uint64_t xid, uint64_t *lsn,
                                 slru_on_miss on_miss)
{
    return ask_slot(client, xid, lsn, on_miss);
}

SLRU_SLOW_PATH int search_digest(slru_client *client, uint64_t xid, uint64_t *lsn,
                                 slru_on_miss on_miss)
{
    const int status = search_with_vectors(client, xid);

    return status != SLRU_IN_PROGRESS ? status : take_long_way(client, xid, lsn, on_miss);
}

/* The client has sighted the digest at word `at` of the ring, while the tail was `tail`. */
SLRU_VECTOR_CODE SLRU_SLOW_PATH int glance_past_lists(slru_client *client, uint64_t xid,
                                                      uint64_t *lsn, slru_on_miss on_miss,
                                                      uint64_t tail, uint32_t at)
{
    const slru_sighting seen = {tail, at, slru_digest_word(client->parts.summary.ring, at)};
    const int glance = slru_glance_past_lists(&client->parts, &seen, xid, SLRU_VECTOR_SEARCH);

    if (glance == SLRU_GLANCE_ABSENT)
        return take_long_way(client, xid, lsn, on_miss);
    if (glance == SLRU_GLANCE_UNSURE)
        return search_digest(client, xid, lsn, on_miss);
    slru_summary_count_hit(client, xid);
    return glance;
}

/* A list is the usual digest, and has a step of its own because it needs far fewer registers. */
SLRU_VECTOR_CODE SLRU_SLOW_PATH int glance_at_list(slru_client *client, uint64_t xid, uint64_t *lsn,
                                                   slru_on_miss on_miss)
{
    const slru_sighting seen = slru_summary_sight(&client->parts, slru_clog_page(xid));

    if (!slru_sighting_is_list_for(&seen, xid))
        return glance_past_lists(client, xid, lsn, on_miss, seen.tail, seen.at);
    if (!slru_list_shows_commit(&client->parts, &seen, xid, SLRU_VECTOR_SEARCH))
        return search_digest(client, xid, lsn, on_miss);
    slru_summary_count_hit(client, xid);
    return SLRU_COMMITTED;
}

SLRU_FAST_PATH int look_up_ordinary(slru_client *client, uint64_t xid, uint64_t *lsn,
                                    slru_on_miss on_miss)
{
    if (SLRU_UNLIKELY(client->reader.asks_summary_first))
        return glance_at_list(client, xid, lsn, on_miss);
    return ask_slot(client, xid, lsn, on_miss);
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

SLRU_FAST_PATH int look_up(slru_client *client, uint64_t xid, uint64_t *lsn, slru_on_miss on_miss)
{
    if (!slru_xid_is_ordinary(&client->parts, xid))
        return look_up_unusual(client, xid, lsn, on_miss);
    return look_up_ordinary(client, xid, lsn, on_miss);
}

int slru_clog_look_up(slru_client *client, uint64_t xid)
{
    return look_up(client, xid, NULL, SLRU_READ_AS_EARNED);
}

int slru_clog_look_up_with(slru_client *client, uint64_t xid, slru_on_miss on_miss)
{
    return look_up(client, xid, NULL, on_miss);
}

/* A lookup that is to be sampled, or whose client may not be used: see struct slru_client. */
SLRU_SLOW_PATH int look_up_checked(slru_client *client, uint64_t xid, uint64_t *lsn,
                                   slru_on_miss on_miss)
{
    int result = slru_client_enter(client, SLRU_KIND_CLOG, SLRU_TO_READ);

    if (result == 0)
        result = look_up(client, xid, lsn, on_miss);
    if (result >= 0)
        slru_clog_take_sample(client, xid, (slru_status)result, on_miss);
    return result;
}

SLRU_FAST_PATH int get_status(slru_client *client, uint64_t xid, uint64_t *lsn,
                              slru_on_miss on_miss)
{
    if (lsn != NULL)
        *lsn = 0;
    if (slru_sample_is_due(client, SLRU_KIND_CLOG))
        return look_up_checked(client, xid, lsn, on_miss);
    return look_up(client, xid, lsn, on_miss);
}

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
