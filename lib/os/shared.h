/*
 * The POSIX shared memory object that belongs to a directory.
 *
 * It is named after the directory's device, inode and owner, and only those who may change the
 * directory's files may make or use it. Callers hold the directory's gate.
 */
#ifndef SLRU_OS_SHARED_H
#define SLRU_OS_SHARED_H

#include "os/directory.h"

typedef struct slru_mapping {
    void *base; /* NULL when unmapped */
    size_t bytes;
} slru_mapping;

/*
 * Makes the object, zeroed and with all its memory reserved. Fails with SLRU_ENOMEM or
 * SLRU_EREGION, leaving nothing behind.
 */
int slru_shared_create(slru_mapping *mapping, const slru_directory *directory, uint64_t bytes,
                       slru_error *error);

/*
 * Maps the object. One that is absent, or empty because its maker died, leaves the mapping NULL.
 * Fails with SLRU_ENOMEM, or with SLRU_EREGION if it is out of reach or was made by a stranger.
 */
int slru_shared_map(slru_mapping *mapping, const slru_directory *directory, slru_error *error);

void slru_shared_unmap(slru_mapping *mapping);
void slru_shared_remove(const slru_directory *directory);

#endif
