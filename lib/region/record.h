/* Clients' records: taking one, giving it back, and tidying up after a client that died. */
#ifndef SLRU_REGION_RECORD_H
#define SLRU_REGION_RECORD_H

#include "region/client.h"

/* Whether the calling thread has fewer than SLRU_CLIENTS_PER_THREAD_MAX clients. */
bool slru_thread_may_add_client(void);

/* Takes one of records [first, end) for the calling thread. Fails with SLRU_ELIMIT or SLRU_EBUSY.
 */
int slru_client_init(slru_client *client, slru_log *log, uint32_t first, uint32_t end);
void slru_client_release(slru_client *client);

/*
 * Both make the log's clients unusable, under the process lock. The first returns whether another
 * thread still holds a record.
 */
bool slru_clients_cut_loose(slru_log *log);
void slru_clients_after_fork(slru_log *log);

/*
 * Takes the lock of a record that is free or whose client is gone, and tidies up after that client.
 * Returns false if it could not.
 */
bool slru_record_claim(slru_client *client, slru_record *record);

/* Frees the record if its client is gone. */
void slru_reap(slru_client *client, slru_record *record);
void slru_reap_all(slru_client *client);

/* Whether some client is changing the slot. */
bool slru_slot_is_held(const slru_parts *parts, const slru_slot *slot);

/* Marks every slot that some client is changing as changed, as it may be already (I4). */
void slru_mark_held_slots(const slru_parts *parts);

#endif
