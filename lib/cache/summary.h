/*
 * The summary: the digests of pages that have no slot. It answers old lookups from memory, in a
 * small part of the room of their pages. These calls decide which pages have a digest; ring.h says
 * how one is stored and read, and each kind of log what is in it.
 *
 * None of them waits: whoever finds the ring's lock taken leaves the summary as it is.
 */
#ifndef SLRU_CACHE_SUMMARY_H
#define SLRU_CACHE_SUMMARY_H

#include "cache/client.h"

#define SLRU_SUMMARY_BYTES_MIN 64u /* a smaller summary is turned off */
#define SLRU_SUMMARY_BYTES_MAX (UINT64_C(2) << 30)

/* This many slots fit the processor's cache, and are then quicker than the summary. */
#define SLRU_QUICK_SLOTS 32u

/* Notes that a lookup must read the page's file. Returns whether to read it all, for a digest. */
bool slru_summary_wants(slru_client *client, uint64_t page);

/* Under its bank lock: offers a page that has lost its slot or got none, as its file has it. */
void slru_summary_offer(slru_client *client, uint64_t page, const uint64_t *words);

/*
 * Handing a page over from its slot to the summary, although nobody needs the slot.
 *
 * A thousand slots take 8 MiB, so a lookup in one misses the processor's cache, while the digests
 * of the same pages may take 100 KiB. If pages kept their slots for as long as they could, more
 * buffers would make old lookups several times slower. So a large cache gives up an old, clean page
 * if the summary has room to spare. Sampled lookups do that, so the pages that are asked for most
 * go first, and those that nobody asks for cost nothing.
 *
 * The page keeps its slot if `will_change`, which may be NULL, says so of the slot's words.
 */
void slru_summary_hand_over(slru_client *client, uint64_t page,
                            bool (*will_change)(const _Atomic uint64_t *words));

/* Counts a lookup that the summary has answered. */
SLRU_FAST_PATH void slru_summary_count_hit(slru_client *client, uint64_t xid)
{
    client->reader.last_summary_xid = xid;
    SLRU_COUNT(client, summary_hits, 1);
}

/* Passes on the client's hits since it last did so, so that their pages are kept. */
void slru_summary_credit_hits(slru_client *client);

/* The size of the page's digest, a page's if it is incompressible, or 0 if it is not in memory. */
uint32_t slru_summary_bytes_for(const slru_log *log, uint64_t page);

#endif
