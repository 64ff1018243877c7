/*
 * Handing old pages over from their slots to the summary, although nobody needs the slots.
 *
 * A thousand slots take 8 MiB, so a lookup in one misses the processor's cache, while the digests
 * of the same pages may take 100 KiB. If pages kept their slots for as long as they could, more
 * buffers would make old lookups several times slower. So a large cache gives up an old page that
 * is clean, unpinned and has no unfinished xid, if the summary has room to spare.
 */
#ifndef SLRU_CLOG_HANDOVER_H
#define SLRU_CLOG_HANDOVER_H

#include "cache/client.h"

/* This many slots fit the processor's cache, and are then quicker than the summary. */
#define SLRU_QUICK_SLOTS 32u

/*
 * Hands the page over if it is one of those, and that needs no waiting. Sampled lookups call this,
 * so the pages that are asked for most go first, and those that nobody asks for cost nothing.
 */
void slru_handover_consider(slru_client *client, uint64_t page);

#endif
