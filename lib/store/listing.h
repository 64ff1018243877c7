/* What a directory holds, going by the names in it, and the range that they stand for. */
#ifndef SLRU_STORE_LISTING_H
#define SLRU_STORE_LISTING_H

#include "format/geometry.h"
#include "os/directory.h"

typedef struct slru_listing {
    uint64_t *segments; /* ascending, so oldest first */
    size_t count;
    const char *control_name;    /* of the control file that is there, or NULL */
    bool has_control;            /* of a durable native log */
    bool has_temporary;          /* of a temporary one */
    uint64_t receipt_files;      /* how many files of receipts there are */
    uint64_t first_receipt_page; /* the first page that the oldest of them covers */
    char stray[64];              /* one name that is no part of a log of this geometry, or empty */
} slru_listing;

/*
 * Lists the segments. PostgreSQL's names repeat after a lap of 2^32 xids. There the log is taken to
 * begin after the widest gap between the names, and in the first lap. Fails with SLRU_EIO or
 * SLRU_ENOMEM, and then needs no freeing.
 */
int slru_listing_take(slru_listing *listing, const slru_directory *directory,
                      const slru_geometry *geometry, slru_error *error);

/* Where names wrap, renumbers the segments into the lap that starts at segment `base`. */
void slru_listing_rebase(slru_listing *listing, const slru_geometry *geometry, uint64_t base);

/*
 * For PostgreSQL's format: infers whichever ends of `range` are zero from the files of a listing
 * that is not empty, and renumbers the listing to match. The inferred end is that of the newest
 * file's last page, even a partial one. Pages of zeroes at the start of the oldest file are taken
 * as never written, and left out of the range, except in segment 0, where a new cluster begins.
 * Works for any page size. Fails with SLRU_EIO.
 */
int slru_listing_infer_range(const slru_directory *directory, const slru_geometry *geometry,
                             slru_listing *listing, slru_range *range, slru_error *error);

/* Whether a native log keeps a file of that name besides its control file and its segments. */
bool slru_is_side_file(const char *name);

void slru_listing_free(slru_listing *listing);

#endif
