/* Which clients have reserved which slots. */
#include "cache/reservation.h"

#include "os/pause.h"

static _Atomic uint64_t *reservers_of(const slru_parts *parts, const slru_slot *slot)
{
    return &parts->reservers[(size_t)(slot - parts->slots) * slru_reserver_words(&parts->layout)];
}

bool slru_slot_is_reserved(const slru_parts *parts, const slru_slot *slot)
{
    if (parts->reservers == NULL)
        return false;

    const _Atomic uint64_t *words = reservers_of(parts, slot);
    const uint64_t used = atomic_load(&parts->region->records_used);

    for (uint64_t i = 0; i * 64 < used; i++) {
        if (atomic_load(&words[i]) != 0)
            return true;
    }
    return false;
}

void slru_slot_reserve(const slru_parts *parts, slru_record *record, const slru_slot *slot)
{
    const size_t index = (size_t)(record - parts->records);

    slru_record_set_duty(record, SLRU_RESERVING, true);
    atomic_fetch_or(&reservers_of(parts, slot)[index / 64], UINT64_C(1) << index % 64);
    SLRU_PAUSE("reserve.marked");
}

void slru_slot_unreserve(const slru_parts *parts, const slru_record *record, const slru_slot *slot)
{
    const size_t index = (size_t)(record - parts->records);
    const uint64_t bit = UINT64_C(1) << index % 64;
    _Atomic uint64_t *word = &reservers_of(parts, slot)[index / 64];

    if ((atomic_load(word) & bit) != 0) {
        atomic_fetch_and(word, ~bit);
        SLRU_PAUSE("reserve.cleared");
    }
}

void slru_record_unreserve(const slru_parts *parts, slru_record *record)
{
    if ((record->duties & SLRU_RESERVING) == 0)
        return;
    for (uint32_t i = 0; i < parts->layout.buffers; i++)
        slru_slot_unreserve(parts, record, &parts->slots[i]);
    slru_record_set_duty(record, SLRU_RESERVING, false);
}
