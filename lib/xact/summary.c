/* Keeping the summary of committed groups. */
#include "xact/summary.h"

#include "cache/bank.h"

enum {
    PLACE_WORDS = SLRU_PAGE_GROUPS / 64
};

_Static_assert(sizeof(slru_summary_place) == SLRU_SUMMARY_PAGE_BYTES, "the region sizes it so");

bool slru_summary_has_room(const slru_parts *parts, uint64_t page)
{
    return parts->summary_pages != 0 &&
           atomic_load(&slru_summary_place_of(parts, page)->tag) <= slru_summary_tag(page);
}

/* A death leaves the tag odd, so readers pass it by and the next writer starts over. */
void slru_summary_add(const slru_parts *parts, uint64_t page, const uint64_t *words)
{
    SLRU_ASSERT(SLRU_BANK_IS_MINE(slru_bank_of(parts, page))); /* (I11) */
    if (!slru_summary_has_room(parts, page))
        return;

    slru_summary_place *place = slru_summary_place_of(parts, page);
    const uint64_t tag = slru_summary_tag(page);

    if (atomic_load(&place->tag) != tag)
        atomic_store(&place->tag, tag - 1);
    for (uint32_t i = 0; i < PLACE_WORDS; i++) {
        uint64_t bits = 0;

        for (uint32_t bit = 0; bit < 64; bit++, words += 2)
            bits |= (uint64_t)slru_group_is_committed(words) << bit;
        atomic_store_explicit(&place->groups[i], bits, memory_order_release);
        SLRU_PAUSE("summary.word-written");
    }
    atomic_store(&place->tag, tag);
}

int slru_summary_forget_from(slru_client *client, uint64_t xid)
{
    const slru_parts *parts = &client->parts;
    const uint64_t first_tag = slru_summary_tag(xid / SLRU_CLOG_XIDS_PER_PAGE);

    for (uint32_t index = 0; index < parts->layout.banks; index++) {
        const slru_bank bank = slru_bank_at(parts, index);

        if (slru_bank_lock(client, &bank) < 0)
            return SLRU_EBUSY;
        for (uint64_t at = index; at < parts->summary_pages; at += parts->layout.banks) {
            slru_summary_place *place = slru_summary_place_of(parts, at);

            for (uint32_t i = 0; i < PLACE_WORDS && atomic_load(&place->tag) >= first_tag; i++)
                atomic_store(&place->groups[i], 0);
        }
        slru_bank_unlock(&bank);
    }
    return 0;
}
