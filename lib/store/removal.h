/* Removing pages from the files. The caller holds the maintenance lock. */
#ifndef SLRU_STORE_REMOVAL_H
#define SLRU_STORE_REMOVAL_H

#include "store/store.h"

/* Removes the files of segments [first, end), the oldest first, and syncs the directory. */
int slru_store_remove_segments(slru_store *store, uint64_t first, uint64_t end, slru_error *error);

/* Removes the segments that are wholly below the horizon. No write to them may be in flight. */
int slru_store_remove_dead(slru_store *store, slru_error *error);

/* Cuts the files off at the ledger's end_page, past which nobody is writing any longer. */
int slru_store_erase_past_end(slru_store *store, slru_error *error);

#endif
