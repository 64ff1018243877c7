/*
 * The memory of a region: the object in /dev/shm that belongs to a directory, or private pages.
 *
 * The object is named after the directory's device, inode and owner, and only those who may change
 * the directory's files may make or use it. Whoever maps it holds a shared flock on it, which lasts
 * exactly as long as the mapping does, in forked children too. That is how an orphan is recognised.
 *
 * Callers that make, rename or remove the object hold the directory's gate.
 */
#ifndef SLRU_OS_SHARED_H
#define SLRU_OS_SHARED_H

#include "os/directory.h"

#define SLRU_SHARED_FOLDER "/dev/shm"
#define SLRU_SHARED_PREFIX "slru-"
#define SLRU_SHARED_PATH_BYTES 128

typedef struct slru_mapping {
    void *base; /* NULL when unmapped */
    size_t bytes;
    uint64_t device; /* of the object */
    uint64_t inode;  /* of the object; 0 if there is none */
} slru_mapping;

/*
 * Makes the object, zeroed and with all its memory reserved. Fails with SLRU_ENOMEM or
 * SLRU_EREGION, leaving nothing behind.
 */
int slru_shared_create(slru_mapping *mapping, const slru_directory *directory, uint64_t bytes,
                       slru_error *error);

/* Makes zeroed memory that has no object. Fails with SLRU_ENOMEM. */
int slru_shared_create_private(slru_mapping *mapping, const slru_directory *directory,
                               uint64_t bytes, slru_error *error);

/*
 * Maps the object. One that is absent, or empty because its maker died, leaves the mapping NULL.
 * Fails with SLRU_ENOMEM, or with SLRU_EREGION if it is out of reach or was made by a stranger.
 */
int slru_shared_map(slru_mapping *mapping, const slru_directory *directory, slru_error *error);

void slru_shared_unmap(slru_mapping *mapping);

/* Stores the object's path. Returns false if the directory cannot be examined. */
bool slru_shared_path(const slru_directory *directory, char path[SLRU_SHARED_PATH_BYTES]);

/* Whether that path leads to the object that is mapped. */
bool slru_shared_is_named(const slru_mapping *mapping, const slru_directory *directory);

/*
 * Identifies the place of the directory's object, for the SLRU_ROLE_FORKED lock. Two processes get
 * the same number if they see the same /dev/shm. It is 0 if there is no /dev/shm.
 */
uint64_t slru_shared_address(const slru_directory *directory);

/* Removes the object or, unless `aside_id` is 0, the one that was set aside under that id. */
void slru_shared_remove(const slru_directory *directory, uint64_t aside_id);

/* Frees the object's name for another, and keeps it under a name that includes `region_id`. */
void slru_shared_set_aside(const slru_directory *directory, uint64_t region_id);
bool slru_shared_is_set_aside(const slru_directory *directory, uint64_t region_id);

#endif
