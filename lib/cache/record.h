/*
 * Clients' records: taking one, giving it back, and reaping the record of a client that is gone.
 *
 * A record's `owner` holds the token of the handle whose client uses it. The handle keeps a lock on
 * the directory that spells the same token, and the kernel drops that lock when the process ends or
 * calls exec. So anyone can tell whether the owner lives, and a record is tied to no thread.
 *
 * Whoever must look at all clients goes by the `taken` bits, so clients that have left cost
 * nothing. A bit is set just after its record gets an owner, and cleared just before it loses it.
 * If the process dies in between, the record is reaped by the next one that wants it.
 */
#ifndef SLRU_CACHE_RECORD_H
#define SLRU_CACHE_RECORD_H

#include "cache/client.h"

/*
 * Fills in a client and takes one of records [first, end) for it. `thread_id` is 0 for a movable
 * client. Fails with SLRU_ELIMIT or SLRU_EBUSY, and no message.
 */
int slru_client_init(slru_client *client, slru_log *log, uint32_t thread_id, uint32_t first,
                     uint32_t end);

/* Gives back the record of a client that is being closed, or whose thread has ended. */
void slru_record_release(const slru_client *client);

/* Whether the record has a client, and no reaper has yet found that client to be gone. */
bool slru_record_is_alive(const slru_record *record);

/* Whether waiting for the record's client would make the caller wait for itself. */
bool slru_record_is_callers(const slru_client *client, const slru_record *record);

/* The first taken record after `record`, or of all if that is NULL. Returns NULL after the last. */
static inline slru_record *slru_record_next(const slru_parts *parts, const slru_record *record)
{
    const uint64_t used = atomic_load(&parts->region->records_used);

    for (uint64_t i = record != NULL ? (uint64_t)(record - parts->records) + 1 : 0; i < used;
         i += 64 - i % 64) {
        const uint64_t bits = atomic_load(&parts->taken[i / 64]) >> i % 64;

        if (bits != 0)
            return &parts->records[i + (uint64_t)__builtin_ctzll(bits)];
    }
    return NULL;
}

/* Frees the record if its client is gone. It costs a system call if another handle owns it. */
void slru_reap(slru_client *client, slru_record *record);

/*
 * Does that for the taken records after `record`, at about one system call for each handle, and
 * stops after `calls` of those. Returns where to go on from, which is NULL after the last.
 */
slru_record *slru_reap_some(slru_client *client, slru_record *record, uint32_t calls);
void slru_reap_all(slru_client *client);

/* Whether some client is changing the slot. */
bool slru_slot_is_held(const slru_parts *parts, const slru_slot *slot);

/*
 * Marks every held slot as changed. Its holder may have made a change and not marked it yet, and a
 * checkpoint would otherwise pass that change by (I4).
 */
void slru_mark_held_slots(const slru_parts *parts);

/* Ends the watches on a page (read.h), before it is written and while it is cached. */
void slru_watches_end(const slru_parts *parts, uint64_t page);

#endif
