/*
 * A backup's own list of its files and their checksums: backup_manifest of pg_basebackup and
 * Barman, or backup.manifest of pgBackRest. Every function that returns a bool reports a failure.
 */
#ifndef TOOLS_SOURCE_MANIFEST_H
#define TOOLS_SOURCE_MANIFEST_H

#include <stdbool.h>

#include <jansson.h>

#include "cli/text.h"

#define MANIFEST_OF_BASE_BACKUP "backup_manifest"
#define MANIFEST_OF_PGBACKREST "backup.manifest"
#define MANIFEST_BYTES_MAX ((size_t)256 << 20)

typedef struct manifest {
    /*
     * By name within the data directory, without tables and WAL. Each has a "size", and may have an
     * "algorithm" and a "checksum". pgBackRest's also keep their other keys, such as "reference".
     */
    json_t *files;
    json_t *directories; /* pgBackRest's, by name */
    short_text suffix;   /* that pgBackRest's compression adds to every name */
} manifest;

/* Its name tells which kind it is, and its own checksum must hold. Free it even if this fails. */
bool manifest_read(manifest *list, const char *path);
void manifest_free(manifest *list);

/* Whether the logs of a data directory, and the files that describe them, are exactly as listed. */
bool manifest_prove(const manifest *list, const char *data_directory);

/*
 * The same for any data directory that is to serve as a copy, with the manifest in it or beside it.
 * It passes if there is none, or only one that is left from before a server ran there; so does "".
 */
bool manifest_check(const char *data_directory);

#endif
