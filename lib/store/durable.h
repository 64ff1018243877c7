/* Making pages durable. The caller holds the maintenance lock. */
#ifndef SLRU_STORE_DURABLE_H
#define SLRU_STORE_DURABLE_H

#include "store/store.h"

/* Fails with SLRU_EIO if a sync has ever failed, or its process died in it. */
int slru_store_check_syncs(const slru_store *store, slru_error *error);

/* Whether a failed sync may have lost writes to the segment of `page`. Needs no lock. */
bool slru_store_may_have_lost(const slru_store *store, uint64_t page);

/* Syncs what has been written, which includes every live page before `end_page`, and records that.
 */
int slru_store_make_durable(slru_store *store, uint64_t end_page, slru_error *error);

/* Durably records whether the log is closed. */
int slru_store_set_clean(slru_store *store, bool clean, slru_error *error);

/* Makes a higher horizon durable, and then known. */
int slru_store_raise_horizon(slru_store *store, uint64_t horizon, slru_error *error);

#endif
