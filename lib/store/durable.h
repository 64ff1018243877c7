/*
 * The store's part of a checkpoint, and the control file. The caller holds the maintenance lock, or
 * is alone inside the gate. Each step can be repeated after a failure or a death.
 */
#ifndef SLRU_STORE_DURABLE_H
#define SLRU_STORE_DURABLE_H

#include "store/sync.h"

/* A checkpoint saves this many pages in the journal at most, and then writes them. */
#define SLRU_SAVES_PER_ROUND (SLRU_JOURNAL_FRAMES / 2)

/* What the cache tells the store about a checkpoint. */
typedef struct slru_checkpoint_plan {
    uint64_t end_page;    /* it vouches for the live pages before this one */
    uint32_t saved_pages; /* how many of them it has saved in the journal */

    /* Opening takes no new number, or an old copy of the directory would pass for a current one. */
    bool is_opening;
} slru_checkpoint_plan;

/*
 * Guards the pages before `end_page`: from now on, every write of one goes through the journal, if
 * the log has one (I15).
 */
void slru_store_guard(slru_store *store, uint64_t end_page);

/* Before a round of saves: retires the journal unless it has room for that many. */
int slru_store_begin_saves(slru_store *store, uint32_t count, slru_error *error);

/* After a round: makes durable every image in the journal, whoever added it. */
int slru_store_end_saves(slru_store *store, const slru_checkpoint_plan *plan, bool is_last_round,
                         slru_error *error);

/* Once every page of the plan is in its segment: syncs what has been written, and records that. */
int slru_store_make_durable(slru_store *store, const slru_checkpoint_plan *plan, slru_error *error);

/* Durably records whether the log is closed. Closing comes after a checkpoint. */
int slru_store_set_clean(slru_store *store, bool clean, slru_error *error);

/* Makes a higher horizon durable, and only then known to the other processes. */
int slru_store_raise_horizon(slru_store *store, uint64_t horizon, slru_error *error);

/* The same for the lease of xids, which may also stay as it is. */
int slru_store_raise_lease(slru_store *store, uint64_t lease, slru_error *error);

#endif
