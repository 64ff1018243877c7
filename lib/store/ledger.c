/* Recording which segments need a sync. */
#include "store/ledger.h"

void slru_ledger_note_written(slru_ledger *ledger, uint64_t segment)
{
    atomic_fetch_or(&ledger->written[slru_segment_word(segment)], slru_segment_bit(segment));
}

void slru_ledger_note_all_written(slru_ledger *ledger)
{
    for (uint32_t i = 0; i < SLRU_SEGMENT_SET_WORDS; i++)
        atomic_store(&ledger->written[i], UINT64_MAX);
}
