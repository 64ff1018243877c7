/* Working out where a log begins and ends, if it has no control file to say so. */
#ifndef SLRU_STORE_BOUNDS_H
#define SLRU_STORE_BOUNDS_H

#include "store/postgres.h"
#include "store/store.h"

/* Values for the ledger's fields of the same names. */
typedef struct slru_bounds {
    uint64_t horizon;
    uint64_t durable_end;
    uint64_t end_page;
    uint64_t kept_segment;
    uint64_t first_whole_segment;
} slru_bounds;

/* The range of a log that has no files yet. An end that is zero defaults to the other. */
slru_range slru_range_of_new_log(const slru_geometry *geometry, slru_range given);

/* A log that begins at `oldest` and has no pages, even if that is in the middle of one. */
slru_bounds slru_bounds_empty(const slru_geometry *geometry, uint64_t oldest);

/*
 * Whether a directory in PostgreSQL's format is a log that has no files yet, rather than one to
 * give to slru_bounds_of_postgres. `flags` are those of slru_config, here and below.
 */
bool slru_postgres_is_new(const slru_geometry *geometry, const slru_listing *listing,
                          slru_range given, uint32_t flags);

/*
 * The bounds of a directory in PostgreSQL's format, from its files and from the ends of `given`
 * that are not zero. Renumbers the listing, and changes nothing else. Fails with SLRU_ECORRUPT if
 * the newest page is absent, and with SLRU_EINVAL or SLRU_EIO.
 */
int slru_bounds_of_postgres(slru_store *store, slru_listing *listing, slru_range given,
                            uint32_t flags, slru_bounds *bounds, slru_error *error);

/* Stores the bounds in the ledger of a log that has no pages. */
void slru_bounds_publish(slru_ledger *ledger, const slru_bounds *bounds);

#endif
