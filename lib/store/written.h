/* Where a native log ends when its control file cannot say, because it was not closed cleanly. */
#ifndef SLRU_STORE_WRITTEN_H
#define SLRU_STORE_WRITTEN_H

#include "store/listing.h"
#include "store/sector.h"

/*
 * Raises `end_page` past the last page of the listed segments that has a valid sector. Whatever
 * reached the files after the last checkpoint is thus kept, for redo to complete.
 */
int slru_find_written_end(const slru_directory *directory, const slru_geometry *geometry,
                          const slru_identity *identity, const slru_listing *listing,
                          uint64_t *end_page, slru_error *error);

#endif
