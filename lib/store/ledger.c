/* Recording which segments need a sync. */
#include "store/ledger.h"

#include "format/geometry.h"

void slru_ledger_note_written(slru_ledger *ledger, uint64_t segment)
{
    atomic_fetch_or(&ledger->written[slru_segment_word(segment)], slru_segment_bit(segment));
}

/* A bit enters `owed` before it leaves `written`, so looking in this order cannot miss it. */
bool slru_ledger_needs_sync(const slru_ledger *ledger, uint64_t segment)
{
    const uint64_t written = atomic_load(&ledger->written[slru_segment_word(segment)]);
    const uint64_t owed = atomic_load(&ledger->owed[slru_segment_word(segment)]);

    return ((written | owed) & slru_segment_bit(segment)) != 0;
}

uint64_t slru_ledger_first_suspect_segment(const slru_ledger *ledger)
{
    const uint64_t end = slru_divide_up(atomic_load(&ledger->durable_end), SLRU_SEGMENT_PAGES);

    return ledger->journaled ? end - slru_min(end, SLRU_RECENT_SEGMENTS) : 0;
}

void slru_ledger_note_all_written(slru_ledger *ledger)
{
    for (uint32_t i = 0; i < SLRU_SEGMENT_SET_WORDS; i++)
        atomic_store(&ledger->written[i], UINT64_MAX);
}
