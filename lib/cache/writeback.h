/* Writing dirty pages to their files. They are durable only after the next checkpoint. */
#ifndef SLRU_CACHE_WRITEBACK_H
#define SLRU_CACHE_WRITEBACK_H

#include "cache/bank.h"

/* Who is writing. Only a checkpoint waits for another's write of the same slot. */
typedef enum slru_cause {
    SLRU_FOR_ROOM = SLRU_COUNTER(foreground_writes),
    SLRU_FOR_WRITER = SLRU_COUNTER(background_writes),
    SLRU_FOR_CHECKPOINT = SLRU_COUNTER(checkpoint_writes)
} slru_cause;

/* Not a failure: someone else is writing the slot. */
#define SLRU_WRITE_IN_FLIGHT 1

/* Writes the slot if it is dirty. The caller holds no bank lock and no slot. */
int slru_write_slot(slru_client *client, const slru_bank *bank, slru_slot *slot, slru_cause cause);

/* Saves a protected page in the journal if the slot has it dirty, and leaves it dirty. */
int slru_save_slot(slru_client *client, slru_slot *slot, uint64_t page);

/* Cleans a slot of the bank, or waits a little for others to. The caller then looks again. */
int slru_make_room(slru_client *client, const slru_bank *bank, slru_deadline *deadline);

/* Asks the background writer, if there is one, for a sweep. */
void slru_wake_writer(const slru_parts *parts);

/* The same if the bank of `page` is running out of clean slots. */
void slru_wake_writer_for(const slru_parts *parts, uint64_t page);

/*
 * Ends a hold after a change: marks the slot, and perhaps wakes the writer. It is also for a client
 * that finds its change already made, since whoever made it may not have marked the slot yet (I4).
 */
void slru_slot_finish_change(const slru_client *client, slru_slot *slot);

#endif
