/* Making sure that the segments which a temporary log is about to remove are not another log's. */
#ifndef SLRU_STORE_DISPOSABLE_H
#define SLRU_STORE_DISPOSABLE_H

#include "store/listing.h"
#include "store/store.h"

/*
 * For a directory without a control file. Fails with SLRU_EFORMAT if its segments belong to another
 * kind of log than the store's, and with SLRU_EIO. Changes nothing.
 */
int slru_store_check_disposable(slru_store *store, const slru_listing *listing, slru_error *error);

#endif
