/*
 * Reservations: keeping the pages of some xids in the cache, so that their commit needs no I/O.
 *
 * Every bank keeps one slot that is neither pinned nor reserved (I14). Any other page can pass
 * through that slot, so nobody ever waits for a reservation to end, and a reservation that does not
 * fit is refused at once.
 *
 * A slot is reserved while it is *marked* and some client's record has its bit. The bits make a
 * death harmless, and the marks enforce the limit, since a bank may have only so many. A mark
 * outlasts its reservations. So on a page that was reserved before, as the newest nearly always
 * was, a client writes only to its own record. A record has a fixed number of bits, which the slots
 * of a large cache share; that can only keep a mark for longer than it is needed.
 *
 * An eviction, or a client that needs a mark, takes away one whose bit nobody has. It might look at
 * A's record just before A sets the bit, and clear the mark just after A has seen it. So it first
 * turns the mark into a question, then looks at the records, and clears the mark only if the
 * question is still there. A sets its bit and then reads the mark, and answers any question by
 * marking the slot anew.
 */

#include "cache/record.h"
#include "cache/writeback.h"
#include "clog/doubt.h"

/* The low bits of a mark. The rest counts its changes, so that no swap can be out of date. */
typedef enum mark_state {
    UNMARKED,
    WANTED, /* a client is checking that the bank has room. It counts, but reserves nothing */
    MARKED,
    QUESTIONED,
    MARK_STATES
} mark_state;

enum {
    /* The marks that any bank may have, and that are therefore not worth questioning. */
    MARKS_ASSUMED = 2,

    /* A result, besides 0 and the errors: the bank has no slot left to reserve. */
    BANK_IS_FULL = 1
};

static int make_room_for_xids(slru_client *client, size_t count);
static int reserve_xids(slru_client *client, const uint64_t *xids, size_t count, size_t *done);
static int reserve_page(slru_client *client, uint64_t xid);
static bool take_mark(const slru_client *client, const slru_slot *slot, uint64_t page);
static bool bank_has_room(const slru_parts *parts, const slru_slot *wanted, uint64_t page);
static uint64_t reservable_slots(const slru_parts *parts, uint64_t page);
static bool some_record_has(const slru_parts *parts, const slru_slot *slot);
static void end_reservation(slru_client *client);

static _Atomic uint64_t *mark_of(const slru_parts *parts, const slru_slot *slot)
{
    _Atomic uint64_t *marks =
        (void *)((char *)parts->own + slru_announcements_bytes(&parts->layout));

    return &marks[slot - parts->slots];
}

/* Gives the mark a new state if it still is *seen. Either way, *seen becomes what it is now. */
static bool change_mark(_Atomic uint64_t *mark, uint64_t *seen, mark_state state)
{
    const uint64_t changed = (*seen / MARK_STATES + 1) * MARK_STATES + state;

    if (!atomic_compare_exchange_strong(mark, seen, changed))
        return false;
    *seen = changed;
    return true;
}

static size_t word_for(const slru_parts *parts, const slru_slot *slot)
{
    return (size_t)(slot - parts->slots) / 64 % SLRU_RESERVED_WORDS;
}

static uint64_t bit_for(const slru_parts *parts, const slru_slot *slot)
{
    return UINT64_C(1) << (size_t)(slot - parts->slots) % 64;
}

/* ---- Reserving ------------------------------------------------------------------------------- */

int slru_reserve(slru_client *client, const uint64_t *xids, size_t count)
{
    end_reservation(client);
    if (xids == NULL && count > 0)
        return slru_fail(&client->error, SLRU_EINVAL, "xids is NULL");

    const slru_parts *parts = &client->parts;
    size_t done = 0;
    int result = make_room_for_xids(client, count);

    if (result == 0)
        result = reserve_xids(client, xids, count, &done);

    /* The marks in the way may be kept by dead clients, or by our own bits for other slots. */
    if (result == BANK_IS_FULL) {
        slru_reap_all(client);
        for (uint32_t i = 0; i < parts->layout.buffers; i++)
            (void)slru_slot_is_reserved(parts, &parts->slots[i]);
        result = reserve_xids(client, xids, count, &done);
    }
    if (result != BANK_IS_FULL)
        return result;
    return slru_fail(&client->error, SLRU_ELIMIT,
                     "cannot reserve the page of xid %" PRIu64 " in %s: all clients together can "
                     "reserve %" PRIu64 " pages of its bank; reserve fewer, try again when others "
                     "have committed, or configure more buffers or fewer banks",
                     xids[done], client->log->store.directory.label,
                     reservable_slots(parts, slru_clog_page(xids[done])));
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

/* All or nothing. After a failure, xids[*done] is the one that failed. */
static int reserve_xids(slru_client *client, const uint64_t *xids, size_t count, size_t *done)
{
    slru_reservation *reservation = &client->reservation;
    uint64_t latest_page = SLRU_NO_PAGE;

    for (*done = 0; *done < count; ++*done) {
        const uint64_t xid = xids[*done];
        const bool is_stored = slru_xid_is_stored(client, xid);
        int result;

        if (!is_stored)
            result = slru_check_unstored(client, xid, SLRU_COMMITTED);
        else if (slru_clog_page(xid) == latest_page)
            result = slru_client_check_entry(client, xid, latest_page);
        else
            result = reserve_page(client, xid);
        if (result != 0) {
            end_reservation(client);
            return result;
        }
        if (is_stored) {
            reservation->xids[reservation->count++] = xid;
            latest_page = slru_clog_page(xid);
        }
    }
    return 0;
}

/*
 * An eviction may have found the slot unreserved a moment ago. It cannot seal a dirty slot, and no
 * write can clean one while it has the bank lock, so we make the slot dirty, as the commit would.
 * If it has sealed the slot already, it gives up because of our hold. But we wait for that, since
 * the commit would otherwise have to.
 */
static int reserve_page(slru_client *client, uint64_t xid)
{
    slru_slot *slot;
    const int result = slru_hold_xid(client, xid, &slot);

    if (result < 0)
        return result;

    const bool granted = take_mark(client, slot, slru_clog_page(xid));
    uint32_t flags = atomic_load(&slot->flags);

    SLRU_PAUSE("reserve.marked");
    if (granted && !(flags & SLRU_CHANGED))
        flags = atomic_fetch_or(&slot->flags, SLRU_CHANGED);
    slru_slot_let_go(client);
    if (SLRU_LIKELY(!granted || flags == SLRU_CHANGED))
        return granted ? 0 : BANK_IS_FULL;

    const slru_bank bank = slru_bank_of(&client->parts, slru_clog_page(xid));

    slru_wake_writer_for(&client->parts, slru_clog_page(xid));
    if (flags & SLRU_SEALED) {
        if (slru_bank_lock(client, &bank) < 0)
            return SLRU_EBUSY;
        slru_bank_unlock(&bank);
    }
    return 0;
}

/*
 * Two clients may want a bank's last mark for different slots. Each shows its wish before it counts
 * the others, so one of them counts the other's wish, or takes it away and so makes its swap fail.
 */
static bool take_mark(const slru_client *client, const slru_slot *slot, uint64_t page)
{
    const slru_parts *parts = &client->parts;
    _Atomic uint64_t *mark = mark_of(parts, slot);

    slru_record_set_duty(client->record, SLRU_RESERVING, true);
    atomic_fetch_or(&client->record->reserved[word_for(parts, slot)], bit_for(parts, slot));
    for (uint64_t seen = atomic_load(mark); seen % MARK_STATES != MARKED;) {
        if (seen % MARK_STATES == WANTED && !bank_has_room(parts, slot, page))
            return false;
        SLRU_PAUSE("reserve.marking");
        (void)change_mark(mark, &seen, seen % MARK_STATES == UNMARKED ? WANTED : MARKED);
    }
    return true;
}

/*
 * slru_advise must know how many slots of a bank have been reserved at once. So before the bank
 * gets more marks than that number, and not only at its limit, the ones that it has are questioned.
 */
static bool bank_has_room(const slru_parts *parts, const slru_slot *wanted, uint64_t page)
{
    const slru_bank bank = slru_bank_of(parts, page);
    _Atomic uint64_t *most_reserved = &parts->region->tallies.most_reserved;
    const uint64_t limit = reservable_slots(parts, page);
    uint64_t marks = 1;

    for (const slru_slot *slot = bank.first; slot < bank.end; slot++)
        marks += slot != wanted && atomic_load(mark_of(parts, slot)) % MARK_STATES != UNMARKED;
    if (marks > slru_min(limit, slru_max(atomic_load(most_reserved), MARKS_ASSUMED))) {
        marks = 1;
        for (const slru_slot *slot = bank.first; slot < bank.end; slot++)
            marks += slot != wanted && slru_slot_is_reserved(parts, slot);
    }
    if (marks <= limit)
        slru_raise(most_reserved, marks);
    return marks <= limit;
}

/*
 * A reserved page counts against this even while it is pinned. The log may grow before the
 * reservation ends, and then a newer page needs the pinned page's share of the bank.
 */
static uint64_t reservable_slots(const slru_parts *parts, uint64_t page)
{
    const slru_bank bank = slru_bank_of(parts, page);
    const uint64_t pinned = slru_divide_up(parts->layout.pinned_pages, parts->layout.banks);

    return (uint64_t)(bank.end - bank.first) - pinned - 1;
}

/* ---- Taking marks away ----------------------------------------------------------------------- */

/* It says no only once the slot is unmarked. The first look spares a needed mark the question. */
bool slru_slot_is_reserved(const slru_parts *parts, const slru_slot *slot)
{
    _Atomic uint64_t *mark = mark_of(parts, slot);
    uint64_t seen = atomic_load(mark);

    while (seen % MARK_STATES != UNMARKED) {
        if (seen % MARK_STATES != WANTED && some_record_has(parts, slot))
            return true;
        SLRU_PAUSE("reserve.questioning");
        (void)change_mark(mark, &seen, seen % MARK_STATES == MARKED ? QUESTIONED : UNMARKED);
    }
    return false;
}

static bool some_record_has(const slru_parts *parts, const slru_slot *slot)
{
    for (const slru_record *record = NULL; (record = slru_record_next(parts, record)) != NULL;) {
        if (atomic_load(&record->reserved[word_for(parts, slot)]) & bit_for(parts, slot))
            return true;
    }
    return false;
}

/* ---- Ending ---------------------------------------------------------------------------------- */

/* A leader reserves for its whole group, so its reservation lasts until the group is empty. */
void slru_spend_reservation(slru_client *client, uint64_t xid)
{
    slru_reservation *reservation = &client->reservation;

    for (size_t i = 0; !reservation->spent && i < reservation->count; i++)
        reservation->spent = reservation->xids[i] == xid;
    if (reservation->spent && client->group_size == 0)
        end_reservation(client);
}

static void end_reservation(slru_client *client)
{
    client->reservation.count = 0;
    client->reservation.spent = false;
    slru_unreserve_record(client->record);
}

/* The releases pair with the loads of an eviction, which must see what the client has changed. */
void slru_unreserve_record(slru_record *record)
{
    if (!(record->duties & SLRU_RESERVING))
        return;
    for (size_t i = 0; i < SLRU_RESERVED_WORDS; i++)
        atomic_store_explicit(&record->reserved[i], 0, memory_order_release);
    SLRU_PAUSE("reserve.cleared");
    slru_record_set_duty(record, SLRU_RESERVING, false);
}
