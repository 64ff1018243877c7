/*
 * Clients' records: taking one, giving it back, and reaping the record of a client that is gone.
 *
 * A record's `owner` holds the token of the handle whose client uses it. The handle keeps a lock on
 * the directory that spells the same token, and the kernel drops that lock when the process ends or
 * calls exec. So anyone can tell whether the owner lives, and a record is tied to no thread.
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

/* Gives back the record of a client that is being closed. */
void slru_record_release(const slru_client *client);

/* Leaves the record of a client whose thread has ended to the next reaper. */
void slru_record_orphan(slru_record *record);

/* Whether the record has a client, and no reaper has yet found that client to be gone. */
bool slru_record_is_alive(const slru_record *record);

/* Whether waiting for the record's client would make the caller wait for itself. */
bool slru_record_is_callers(const slru_client *client, const slru_record *record);

/* Frees the record if its client is gone. It costs a system call if another handle owns it. */
void slru_reap(slru_client *client, slru_record *record);
void slru_reap_all(slru_client *client);

/* Whether some client is changing the slot. */
bool slru_slot_is_held(const slru_parts *parts, const slru_slot *slot);

/*
 * Marks every held slot as changed. Its holder may have made a change and not marked it yet, and a
 * checkpoint would otherwise pass that change by (I4).
 */
void slru_mark_held_slots(const slru_parts *parts);

#endif
