/*
 * A new directory that appears whole or not at all: it is filled under a name of its own
 * and then renamed. Every function that can fail reports it.
 */
#ifndef TOOLS_REPAIR_STAGING_H
#define TOOLS_REPAIR_STAGING_H

#include "os/presence.h"
#include "repair/files.h"

#define STAGING_SUFFIX ".slru-repair-partial"

typedef struct staging {
    const slru_directory *origin; /* whose owner and modes it takes */
    char destination[PATH_MAX];
    char path[PATH_MAX + sizeof STAGING_SUFFIX];
    slru_directory directory;
    slru_presence presence;
} staging;

/* Checks that `destination` is absent or empty, and not inside `origin`. Creates nothing. */
bool staging_init(staging *stage, const slru_directory *origin, const char *destination);

/* Makes the directory, or clears out what a killed run left in it. */
bool staging_open(staging *stage);

/* Adds a file, with the owner and mode of the origin's file `model`. */
bool staging_store(const staging *stage, const char *name, const file_image *image,
                   const char *model);

/* After staging_open has succeeded: puts the directory in place if `complete`, else removes it. */
bool staging_finish(staging *stage, bool complete);

#endif
