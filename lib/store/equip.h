/* Giving a native log the journal and receipts that it lacks, while alone inside the gate. */
#ifndef SLRU_STORE_EQUIP_H
#define SLRU_STORE_EQUIP_H

#include "store/store.h"

/*
 * For a log of format 1, or a copy of only the control file and the segments. It reads every live
 * page once and changes none, and it syncs the segments if `is_unsynced`. The journal comes last,
 * so after a cut at any point the next opening starts over.
 */
int slru_store_equip(slru_store *store, bool is_unsynced, slru_error *error);

#endif
