/* The first process in, which holds the gate. */
#ifndef SLRU_STORE_STARTUP_H
#define SLRU_STORE_STARTUP_H

#include "store/postgres.h"
#include "store/store.h"

/* What the first process found, before it has changed anything. */
typedef struct slru_origin {
    slru_ledger ledger;
    bool is_new;
    bool was_clean;
    bool has_journal;
} slru_origin;

/* Changes nothing. Leaves store->ledger pointing into `origin`. */
int slru_store_examine(slru_store *store, const slru_config *config, slru_origin *origin,
                       slru_error *error);

/*
 * Gives a log that awaits its range the bounds that opening with `range` would have, except that a
 * new log gets no pages. The caller may be any process, and holds the maintenance lock.
 */
int slru_store_take_range(slru_store *store, slru_range range, slru_error *error);

#endif
