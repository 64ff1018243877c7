/* Opening a native log. startup.c has the steps. */
#ifndef SLRU_STORE_STARTUP_H
#define SLRU_STORE_STARTUP_H

#include "store/store.h"

/* The native storage's `examine` and `start`. */
int slru_native_examine(slru_store *store, const slru_config *config, slru_origin *origin,
                        slru_error *error);
int slru_native_start(slru_store *store, const slru_origin *origin, slru_error *error);

/* How far a log's files go, which after a crash is further than its control file says. */
typedef struct slru_extent {
    uint64_t durable_end; /* the control file's, or the journal's if that is later */
    uint64_t end_page;    /* past the last page with a valid sector, and at least the above */
    uint64_t files_end;   /* no later segment has a file */
    uint64_t checkpoint;  /* the highest number in the control file and the journal */
    uint64_t generation;  /* the highest in the same two */
    bool found_journal;
    bool lacks_commits; /* it crashed with no WAL, and the journal is gone or cut short */
} slru_extent;

/*
 * Changes nothing, and takes a time that does not depend on the length of the log's history. Fills
 * in a zeroed `journal` as well, with the images that a crash left unless `is_live` is set.
 *
 * Fails with SLRU_EIO or SLRU_ENOMEM, or with SLRU_ECORRUPT if the control file says that the log
 * was closed and other files have been written since, so that it must be an old copy.
 */
int slru_extent_find(const slru_directory *directory, const slru_control *control, bool is_live,
                     slru_extent *extent, slru_journal *journal, slru_error *error);

#endif
