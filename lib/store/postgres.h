/* What the tools share with PostgreSQL's storage. */
#ifndef SLRU_STORE_POSTGRES_H
#define SLRU_STORE_POSTGRES_H

#include "store/listing.h"

/*
 * Infers whichever ends of `range` are zero from the files of a listing that is not empty, and
 * renumbers the listing to match. The inferred end is that of the newest file's last page, even a
 * partial one. Pages of zeroes at the start of the oldest file are taken as never written, and left
 * out of the range, except in segment 0, where a new cluster begins. Works for any page size. Fails
 * with SLRU_EIO.
 */
int slru_postgres_infer_range(const slru_directory *directory, const slru_geometry *geometry,
                              slru_listing *listing, slru_range *range, slru_error *error);

#endif
