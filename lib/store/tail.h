/*
 * What a native log's files hold beyond what its control file says: after a crash, the pages past
 * the durable end, which are its tail, and the images in its journal.
 */
#ifndef SLRU_STORE_TAIL_H
#define SLRU_STORE_TAIL_H

#include "store/control.h"
#include "store/journal.h"

typedef struct slru_tail {
    uint64_t durable_end; /* the control file's, or the journal's if that is later */
    uint64_t
        end_page; /* one past the last page with a valid sector, and at least the durable end */
    uint64_t files_end;  /* no later segment has a file */
    uint64_t checkpoint; /* the highest number in the control file and the journal */
    uint64_t generation; /* the highest in the same two */
    bool has_journal;
} slru_tail;

/*
 * Changes nothing, and takes a time that does not depend on the length of the log's history. Fills
 * in a zeroed `journal` as well, with the images that a crash left unless `is_live` is set.
 *
 * Fails with SLRU_EIO or SLRU_ENOMEM, or with SLRU_ECORRUPT if the control file says that the log
 * was closed and other files have been written since, so that it must be an old copy.
 */
int slru_tail_find(const slru_directory *directory, const slru_control *control, bool is_live,
                   slru_tail *tail, slru_journal *journal, slru_error *error);

/* The widest gap that a cache of so many buffers can leave, for the control file. */
uint32_t slru_tail_widest_gap(uint32_t buffers);

#endif
