/*
 * Keeping the pages of some xids in the cache, so that their commit needs no I/O.
 *
 * Every bank keeps one slot that is neither pinned nor reserved (I14). Any other page can pass
 * through that slot, so nobody ever waits for a reservation to end, and a reservation that does not
 * fit is refused at once.
 */
#include "clog/reserve.h"

#include <inttypes.h>

#include "cache/read.h"
#include "cache/record.h"
#include "cache/reservation.h"
#include "clog/lookup.h"
#include "os/error.h"

/*
 * A reserved page counts against this even while it is pinned. The log may grow before the
 * reservation ends, and then a newer page needs the pinned page's share of the bank.
 */
static uint64_t reservable_slots(const slru_parts *parts, const slru_bank *bank)
{
    const uint64_t pinned = slru_divide_up(parts->layout.pinned_pages, parts->layout.banks);

    return (uint64_t)(bank->end - bank->first) - pinned - 1;
}

/* Under the bank lock. */
static bool may_reserve(const slru_parts *parts, const slru_bank *bank, const slru_slot *wanted)
{
    uint64_t reserved = 0;

    if (slru_slot_is_reserved(parts, wanted))
        return true;
    for (const slru_slot *slot = bank->first; slot < bank->end; slot++)
        reserved += slru_slot_is_reserved(parts, slot);
    return reserved < reservable_slots(parts, bank);
}

/* Returns 1, 0 if the bank has no slot left to reserve, or an error. */
static int try_reserve_page(slru_client *client, const slru_bank *bank, uint64_t xid)
{
    slru_slot *slot;
    const int result = slru_cache_lock_page(client, bank, xid, slru_clog_page(xid), &slot);

    if (result < 0)
        return result;

    const bool granted = may_reserve(&client->parts, bank, slot);

    if (granted)
        slru_slot_reserve(&client->parts, client->record, slot);
    slru_bank_unlock(bank);
    return granted;
}

static int reserve_page(slru_client *client, uint64_t xid)
{
    const slru_parts *parts = &client->parts;
    const slru_bank bank = slru_bank_of(parts, slru_clog_page(xid));
    int result = try_reserve_page(client, &bank, xid);

    /* Some of the reservations in the way may be those of dead clients. */
    if (result == 0) {
        slru_reap_all(client);
        result = try_reserve_page(client, &bank, xid);
    }
    if (result != 0)
        return result < 0 ? result : 0;
    return slru_fail(&client->error, SLRU_ELIMIT,
                     "cannot reserve the page of xid %" PRIu64 " in %s: all clients together can "
                     "reserve %" PRIu64 " pages of its bank; reserve fewer, try again when others "
                     "have committed, or configure more buffers or fewer banks",
                     xid, client->log->store.directory.label, reservable_slots(parts, &bank));
}

static bool starts_run(const slru_reservation *reservation, size_t index)
{
    return index == 0 ||
           slru_clog_page(reservation->xids[index]) != slru_clog_page(reservation->xids[index - 1]);
}

static void release_reservation(slru_client *client)
{
    const slru_parts *parts = &client->parts;
    slru_reservation *reservation = &client->reservation;

    for (size_t i = 0; i < reservation->count; i++) {
        if (!starts_run(reservation, i))
            continue;

        const uint64_t page = slru_clog_page(reservation->xids[i]);
        const slru_bank bank = slru_bank_of(parts, page);
        const slru_slot *slot = slru_bank_find(parts, &bank, page);

        /* A page that is listed twice was released at its first mention, and may be gone by now. */
        if (slot != NULL)
            slru_slot_unreserve(parts, client->record, slot);
    }
    *reservation = (slru_reservation){.xids = reservation->xids, .room = reservation->room};
    slru_record_set_duty(client->record, SLRU_RESERVING, false);
}

static bool is_among_reserved(const slru_reservation *reservation, uint64_t xid)
{
    for (size_t i = 0; i < reservation->count; i++) {
        if (reservation->xids[i] == xid)
            return true;
    }
    return false;
}

/* A leader reserves for its whole group, so its reservation lasts until the group is empty. */
void slru_clog_spend_reservation(slru_client *client, uint64_t xid)
{
    slru_reservation *reservation = &client->reservation;

    reservation->spent = reservation->spent || is_among_reserved(reservation, xid);
    if (reservation->spent && client->group_size == 0)
        release_reservation(client);
}

static int make_room_for_xids(slru_client *client, size_t count)
{
    slru_reservation *reservation = &client->reservation;

    if (count <= reservation->room)
        return 0;

    uint64_t *xids = calloc(count, sizeof *xids);

    if (xids == NULL)
        return slru_fail(&client->error, SLRU_ENOMEM, "no memory to reserve %zu xids", count);
    free(reservation->xids);
    *reservation = (slru_reservation){.xids = xids, .room = count};
    return 0;
}

static int reserve_xid(slru_client *client, uint64_t xid)
{
    slru_reservation *reservation = &client->reservation;

    if (!slru_xid_is_stored(client, xid))
        return slru_xid_is_special(client, xid) && (uint32_t)xid == 0
                   ? slru_fail_invalid_xid(client, xid)
                   : 0;

    int result = slru_client_check_entry(client, xid, slru_clog_page(xid));

    reservation->xids[reservation->count] = xid;
    if (result == 0 && starts_run(reservation, reservation->count))
        result = reserve_page(client, xid);
    if (result == 0)
        reservation->count++;
    return result;
}

int slru_clog_reserve(slru_client *client, const uint64_t *xids, size_t count)
{
    int result = slru_client_enter(client, SLRU_KIND_CLOG, SLRU_TO_CHANGE);

    if (result < 0)
        return result;
    release_reservation(client);
    if (xids == NULL && count > 0)
        return slru_fail(&client->error, SLRU_EINVAL, "xids is NULL");
    result = make_room_for_xids(client, count);
    for (size_t i = 0; result == 0 && i < count; i++)
        result = reserve_xid(client, xids[i]);
    if (result < 0)
        release_reservation(client);
    return result;
}
