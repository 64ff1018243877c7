/* Looking up part of a page, wherever it is. It never writes a file or waits for a clean buffer. */
#ifndef SLRU_CACHE_READ_H
#define SLRU_CACHE_READ_H

#include "cache/slice.h"

/* What a read does if the page is not in memory. */
typedef enum slru_on_miss {
    SLRU_READ_AS_EARNED, /* its sectors, or the whole page if that has earned a place in memory */
    SLRU_READ_SECTORS,
    SLRU_READ_AND_CACHE,  /* the whole page, which is offered a place */
    SLRU_READ_IN_PASSING, /* the whole page, which displaces nothing and does not count as used */
    SLRU_READ_NOTHING     /* returns SLRU_EUNCACHED, and leaves the message to the caller */
} slru_on_miss;

typedef struct slru_read {
    uint64_t entry; /* what the caller is after, for the range check and for is_final */
    slru_slice slice;
    void *buffer;
    slru_on_miss on_miss;

    /* Whether the buffer shows a value that can never change, so that any copy will do. Or NULL. */
    bool (*is_final)(const struct slru_read *read);

    uint64_t lsn; /* a result: the highest LSN of the slice's group, or 0 if the page is uncached */
} slru_read;

/* The caller has checked the entry with slru_client_check_entry. Counts as one lookup. */
int slru_cache_read(slru_client *client, slru_read *read);

#endif
