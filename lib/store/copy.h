/* Writing a copy of a log into an empty directory, a segment at a time. */
#ifndef SLRU_STORE_COPY_H
#define SLRU_STORE_COPY_H

#include "os/presence.h"
#include "store/store.h"

typedef struct slru_copy {
    const slru_store *source;
    slru_directory directory;
    slru_presence presence; /* holds that directory's gate */
    slru_control control;   /* the range to copy, in any format */
    uint64_t first_page;
    uint64_t next_page; /* the one to add next */
    uint32_t pending;   /* how many pages before that one are in `segment`, and not yet written */
    uint8_t *segment;
} slru_copy;

/*
 * Makes the directory if it is absent. Fails with SLRU_EINVAL if it is not empty, or with
 * SLRU_EBUSY, SLRU_ENOTFOUND, SLRU_ENOMEM or SLRU_EIO, and then needs no ending.
 */
int slru_copy_begin(slru_copy *copy, const slru_store *source, const char *path, slru_error *error);

/* Takes the log's durable range as the one to copy. The caller keeps truncation away. */
void slru_copy_set_range(slru_copy *copy);

/* Whether the engine has allowed the next page's segment to be missing or short, in a copy too. */
bool slru_copy_may_skip(const slru_copy *copy);

/* Adds the next page or, if `data` is NULL, leaves out the rest of its segment. */
int slru_copy_add(slru_copy *copy, const void *data, slru_error *error);

/* If `result` is 0, makes the copy a durable log, and otherwise removes it. Returns the outcome. */
int slru_copy_end(slru_copy *copy, int result, slru_error *error);

#endif
