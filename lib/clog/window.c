/* Opening windows on the newest pages, and checking them afterwards: see window.h. */
#include "clog/window.h"

#include <string.h>

#include "clog/gather.h"

#ifdef SLRU_SEARCH_AVX2

static slru_window_pass begin_pass(const slru_parts *parts)
{
    const slru_ledger *ledger = &parts->region->ledger;
    const uint64_t end_page = slru_max(atomic_load(&ledger->end_page), 1);
    const uint64_t last = end_page * SLRU_CLOG_XIDS_PER_PAGE - 1;
    const uint64_t first_page = end_page - slru_min(end_page, SLRU_WINDOWS);
    const uint64_t first_of_lap = (last & ~(uint64_t)UINT32_MAX) + 3;

    return (slru_window_pass){
        .first = slru_max(slru_max(first_page * SLRU_CLOG_XIDS_PER_PAGE, first_of_lap),
                          atomic_load(&ledger->horizon)),
        .last = last};
}

/* The fence pairs with the one in slru_bank_install. */
static bool windows_held(slru_client *client, const slru_window_pass *pass)
{
    slru_windows *windows = &client->reader.windows;
    const uint64_t newest = slru_clog_page(pass->last);

    atomic_thread_fence(memory_order_acquire);
    for (uint32_t used = pass->used; used != 0; used &= used - 1) {
        const uint32_t at = (uint32_t)__builtin_ctz(used);
        slru_slot *slot = slru_slot_at(&client->parts, windows->slots[at]);

        if (atomic_load(&slot->page) != newest - (newest - at) % SLRU_WINDOWS ||
            atomic_load(&slot->sequence) != windows->sequences[at]) {
            memset(windows->slots, 0, sizeof windows->slots);
            return false;
        }
        slru_slot_touch(slot);
    }
    return true;
}

/* Opens the missing windows of eight xids. Returns false if a page is not in its hinted slot. */
SLRU_SLOW_PATH bool open_windows(slru_client *client, const uint64_t *xids)
{
    slru_windows *windows = &client->reader.windows;

    for (size_t i = 0; i < SLRU_WINDOW_XIDS; i++) {
        const uint64_t page = slru_clog_page(xids[i]);
        const slru_slot *slot = slru_slot_hinted(&client->parts, page);

        if (windows->slots[page % SLRU_WINDOWS] != 0)
            continue;
        windows->sequences[page % SLRU_WINDOWS] = atomic_load(&slot->sequence);
        if (atomic_load(&slot->page) != page)
            return false;
        windows->slots[page % SLRU_WINDOWS] = slru_slot_offset(&client->parts, slot);
    }
    return true;
}

size_t slru_windows_answer(slru_client *client, const uint64_t *xids, int8_t *statuses,
                           size_t count)
{
    slru_window_pass pass = begin_pass(&client->parts);
    size_t at = 0;

    if (count < SLRU_WINDOW_XIDS || xids[0] < pass.first || xids[0] > pass.last)
        return 0;
    do {
        if (slru_wide_vectors_work())
            at += slru_gather_by_sixteen(client, &pass, xids + at, statuses + at, count - at);
        at += slru_gather_by_eight(client, &pass, xids + at, statuses + at, count - at);
    } while (pass.lacks_window && open_windows(client, xids + at));
    if (!windows_held(client, &pass))
        return 0;
    SLRU_COUNT(client, hits, at);
    return at;
}

#else

size_t slru_windows_answer(slru_client *client, const uint64_t *xids, int8_t *statuses,
                           size_t count)
{
    (void)client;
    (void)xids;
    (void)statuses;
    (void)count;
    return 0;
}

#endif
