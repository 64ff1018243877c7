/* Looking up part of a page, wherever it is. It never writes a file or waits for a clean buffer. */
#ifndef SLRU_CACHE_READ_H
#define SLRU_CACHE_READ_H

#include "cache/slice.h"

typedef struct slru_read {
    uint64_t entry; /* what the caller is after, for the range check and for is_final */
    slru_slice slice;
    void *buffer;

    /* Whether the buffer shows a value that can never change, so that any copy will do. Or NULL. */
    bool (*is_final)(const struct slru_read *read);

    /* Results. */
    uint64_t lsn;
    bool cold; /* only this part of the page was read from the file */
} slru_read;

/* The caller has checked the entry with slru_client_check_entry. Counts as one lookup. */
int slru_cache_read(slru_client *client, slru_read *read);

/* Shows an uncached page to the page_stored hook, if that can be done without waiting. */
void slru_cache_show_page(slru_client *client, uint64_t page);

/* Fails with SLRU_EIO if a failed sync may have left the file with an older version of the page. */
int slru_cache_check_not_lost(const slru_client *client, uint64_t page, slru_error *error);

#endif
