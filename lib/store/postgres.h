/* What a PostgreSQL directory does not say for itself: its live range, and whether it is in use. */
#ifndef SLRU_STORE_POSTGRES_H
#define SLRU_STORE_POSTGRES_H

#include "store/listing.h"

/* Entries [oldest, next). */
typedef struct slru_range {
    uint64_t oldest;
    uint64_t next;
} slru_range;

/*
 * Infers whichever ends of `range` are zero from the files of a listing that is not empty, and
 * renumbers the listing to match. The inferred end is that of the newest file's last page, even a
 * partial one. Pages of zeroes at the start of the oldest file are taken as never written, and left
 * out of the range, except in segment 0, where a new cluster begins. Works for any page size. Fails
 * with SLRU_EIO.
 */
int slru_postgres_infer_range(const slru_directory *directory, const slru_geometry *geometry,
                              slru_listing *listing, slru_range *range, slru_error *error);

/* Fails with SLRU_EBUSY if the directory is inside the data directory of a running server. */
int slru_postgres_check_stopped(const slru_directory *directory, slru_error *error);

/* The same, but passes the server itself if `flags`, those of slru_config, has SLRU_POSTMASTER. */
int slru_postgres_check_writable(const slru_directory *directory, uint32_t flags,
                                 slru_error *error);

#endif
