/* The first process in: readying the files for writing. It is alone inside the gate. */
#ifndef SLRU_STORE_ACTIVATE_H
#define SLRU_STORE_ACTIVATE_H

#include "store/startup.h"

/*
 * Creates the log, upgrades it or mends what a crash has left, and marks it not clean. By now
 * store->ledger is the region's copy of the origin's. A cut at any point leaves a log that opens.
 */
int slru_store_activate(slru_store *store, const slru_origin *origin, slru_error *error);

#endif
