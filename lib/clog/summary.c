/*
 * Deciding which pages enter the summary, and which leave it.
 *
 * All changes are made under the summary's lock. Nobody waits for that lock except recovery:
 * whoever finds it taken leaves the summary as it is, and a later miss adds the page.
 */
#include "clog/summary.h"

#include "cache/bank.h"
#include "cache/read.h"
#include "clog/demand.h"
#include "clog/ring.h"

enum {
    /* The first miss reads one sector, since the page may never be wanted again. */
    MISSES_TO_ENTER = 2,

    /* Once the summary is full, this keeps its upkeep to a small part of the misses' cost. */
    MISSES_PER_CONTEST = 16
};

/* Whether the page may have its index entry: a page's own digest is replaced only if partial. */
static bool may_take_entry(const slru_client *client, uint64_t page)
{
    const uint64_t occupant = slru_ring_occupant(&client->parts, page);

    if (occupant == 0)
        return true;
    if (slru_header_page(occupant) == page)
        return (occupant & SLRU_DIGEST_PARTIAL) != 0;
    return slru_demand_outranks(client, page, slru_header_page(occupant));
}

/* A digest's size is unknown until it is made, so the previous one's serves as a guess. */
static uint32_t likely_size(const slru_parts *parts)
{
    return atomic_load_explicit(&parts->region->summary.latest_size, memory_order_relaxed);
}

static bool is_uncontested(const slru_parts *parts, uint64_t page)
{
    return slru_ring_occupant(parts, page) == 0 && slru_ring_has_room(parts, likely_size(parts));
}

/* Under the lock: tries to clear the way for a digest of the page. */
static bool contest(const slru_client *client, uint64_t page)
{
    const slru_parts *parts = &client->parts;
    const uint32_t size = (uint32_t)slru_min(likely_size(parts), slru_ring_capacity(parts));

    if (is_uncontested(parts, page))
        return true;

    const bool won = may_take_entry(client, page) && slru_ring_make_room(client, page, size);

    slru_demand_age(parts);
    return won;
}

/* Fails also if the page may not enter: see slru_summary_bar. */
static bool try_lock_for(const slru_parts *parts, uint64_t page)
{
    slru_summary_state *state = &parts->region->summary;

    if (slru_lock_try(&state->lock) == SLRU_REFUSED)
        return false;
    if (state->barred_from == 0 || page + 1 < state->barred_from)
        return true;
    slru_lock_release(&state->lock);
    return false;
}

bool slru_summary_wants(slru_client *client, uint64_t page)
{
    const slru_parts *parts = &client->parts;

    if (parts->layout.summary_bytes == 0 || slru_demand_note_miss(client, page) < MISSES_TO_ENTER)
        return false;
    if (!is_uncontested(parts, page) && ++client->reader.unmet_misses % MISSES_PER_CONTEST != 0)
        return false;
    if (!try_lock_for(parts, page))
        return false;

    const bool wanted = contest(client, page);

    slru_lock_release(&parts->region->summary.lock);
    return wanted;
}

static void encode_and_add(const slru_client *client, uint64_t page, const uint64_t *words)
{
    const slru_parts *parts = &client->parts;
    slru_digest digest;

    slru_digest_encode(&digest, page, words);
    atomic_store_explicit(&parts->region->summary.latest_size, digest.size, memory_order_relaxed);

    const bool added = !slru_ring_has_digest(parts, page, &digest) &&
                       slru_ring_make_room(client, page, digest.size);

    if (added) {
        slru_ring_vacate(parts, page);
        slru_ring_append(parts, &digest);
    }
    slru_demand_settle(parts, page, added);
}

/* The bank lock keeps a truncation or the end of recovery from overtaking the range check. */
static bool try_lock_to_add(const slru_client *client, uint64_t page)
{
    const slru_parts *parts = &client->parts;

    SLRU_ASSERT(SLRU_BANK_IS_MINE(slru_bank_of(parts, page)));
    return parts->layout.summary_bytes != 0 &&
           page >= slru_store_horizon_page(&client->log->store) &&
           page < atomic_load(&parts->region->ledger.end_page) && try_lock_for(parts, page);
}

void slru_summary_add(slru_client *client, uint64_t page, const uint64_t *words)
{
    if (!try_lock_to_add(client, page))
        return;
    if (contest(client, page))
        encode_and_add(client, page, words);
    slru_lock_release(&client->parts.region->summary.lock);
}

bool slru_summary_has_spare_room(const slru_parts *parts, uint64_t page)
{
    const uint64_t occupant = slru_ring_occupant(parts, page);

    return (occupant == 0 || slru_header_page(occupant) == page) &&
           (slru_ring_has_room(parts, SLRU_DIGEST_WORDS_MAX) ||
            (slru_ring_is_worth_collecting(parts) &&
             slru_ring_capacity(parts) >= SLRU_DIGEST_WORDS_MAX));
}

/*
 * Only the eviction proves that the slot is clean, and so that its statuses have their WAL flushed.
 * It therefore comes before the digest, and the room is made sure of before both. Nobody can change
 * the words of an empty slot, so they need not be read atomically.
 */
void slru_summary_take_over(slru_client *client, slru_slot *slot, uint64_t page)
{
    const slru_parts *parts = &client->parts;

    if (!try_lock_to_add(client, page))
        return;
    if (slru_summary_has_spare_room(parts, page) &&
        slru_ring_make_room(client, page, SLRU_DIGEST_WORDS_MAX) && slru_bank_evict(parts, slot)) {
        SLRU_COUNT(client, evictions, 1);
        encode_and_add(client, page, (const void *)slot->words);
    }
    slru_lock_release(&parts->region->summary.lock);
}

uint64_t slru_summary_header(const slru_parts *parts, uint64_t page)
{
    const slru_sighting seen = slru_summary_sight(parts, page);

    return slru_sighting_is_of(&seen, page) && slru_sighting_holds(parts, &seen) ? seen.header : 0;
}

bool slru_summary_read_page(const slru_parts *parts, uint64_t page, bool whole, uint64_t *words)
{
    const slru_sighting seen = slru_summary_sight(parts, page);
    const uint32_t size = slru_header_size(seen.header);
    slru_digest digest;

    if (!slru_sighting_is_of(&seen, page) || (whole && (seen.header & SLRU_DIGEST_PARTIAL) != 0))
        return false;
    slru_ring_copy_out(parts, seen.at, size, &digest);
    if (!slru_sighting_holds(parts, &seen))
        return false;
    slru_digest_decode(&digest, words);
    return true;
}

/* This is only for advice, so it does not matter if the slot changes while it is being copied. */
uint32_t slru_summary_bytes_for(const slru_parts *parts, uint64_t page)
{
    const slru_bank bank = slru_bank_of(parts, page);
    const slru_slot *slot = slru_bank_find(parts, &bank, page);
    uint64_t words[SLRU_PAGE_WORDS];
    slru_digest digest;

    if (slot == NULL)
        return slru_header_size(slru_summary_header(parts, page)) * (uint32_t)sizeof(uint64_t);
    for (uint32_t i = 0; i < SLRU_PAGE_WORDS; i++)
        words[i] = atomic_load_explicit(&slot->words[i], memory_order_relaxed);
    slru_digest_encode(&digest, page, words);
    return digest.size * (uint32_t)sizeof(uint64_t);
}

void slru_summary_drop_truncated(const slru_client *client)
{
    const slru_parts *parts = &client->parts;

    if (slru_lock_try(&parts->region->summary.lock) == SLRU_REFUSED)
        return;
    slru_ring_vacate_outside(parts, slru_store_horizon_page(&client->log->store), SLRU_NO_PAGE);
    slru_lock_release(&parts->region->summary.lock);
}

static int forget_from(slru_client *client, uint64_t xid, bool bar)
{
    const slru_parts *parts = &client->parts;
    slru_summary_state *state = &parts->region->summary;
    const uint64_t page = xid / SLRU_CLOG_XIDS_PER_PAGE;

    if (slru_lock_take(&state->lock, client->log->config.timeout_ms) == SLRU_REFUSED)
        return slru_client_fail_busy(client, "the summary's lock");
    if (!bar || state->barred_from == 0 || page < state->barred_from)
        state->barred_from = bar ? page + 1 : 0;
    slru_ring_vacate_outside(parts, 0, page);
    slru_lock_release(&state->lock);
    slru_kept_void_all(parts);
    return 0;
}

int slru_summary_bar(slru_client *client, uint64_t xid)
{
    return forget_from(client, xid, true);
}

int slru_summary_forget_from(slru_client *client, uint64_t xid)
{
    return forget_from(client, xid, false);
}
