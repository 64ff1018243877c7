/* What a directory holds, going by the names in it. */
#ifndef SLRU_STORE_LISTING_H
#define SLRU_STORE_LISTING_H

#include "format/geometry.h"
#include "os/directory.h"

typedef struct slru_listing {
    uint64_t *segments; /* ascending, so oldest first */
    size_t count;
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

/* The name of the control file that is there, or NULL. */
const char *slru_listing_control_name(const slru_listing *listing);

/* Whether a native log keeps a file of that name besides its control file and its segments. */
bool slru_is_side_file(const char *name);

void slru_listing_free(slru_listing *listing);

#endif
