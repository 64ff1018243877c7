/*
 * Where the tools that make backups keep the data directory:
 *
 *     tar            any archive, compressed or not
 *     pg_basebackup  base.tar and pg_wal.tar, beside backup_manifest
 *     Barman         data/ beside backup.info, plain or as pg_basebackup's; in a cloud, data.tar
 *     pgBackRest     pg_data/ beside backup.manifest, which may refer to earlier backups' files
 *     WAL-G          tar_partitions/, where a delta leaves unchanged files to its base
 *
 * What is not a plain directory is read once, held to its manifest, and mounted (see path.h).
 */
#ifndef TOOLS_SOURCE_BACKUP_H
#define TOOLS_SOURCE_BACKUP_H

#include "source/path.h"

/* Mounts the backup that `path` names or leads into, if there is one. Reports a failure. */
bool backup_mount_along(const char *path);

/* If `directory` is one backup's, changes it to the data directory there. Reports a failure. */
bool backup_enter(char directory[PATH_MAX]);

/* Of the backups and data directories a few levels down, the last by name; or "". */
long_text backup_find_below(const char *directory);

/* ---- Its manifest (manifest.c) ------------------------------------------------------------- */

/*
 * A backup's own list of its files and their checksums: backup_manifest of pg_basebackup and
 * Barman, or backup.manifest of pgBackRest. Every function that returns a bool reports a failure.
 */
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

/* Whether a name within a data directory is that of a log's file, or of one that describes them. */
bool manifest_covers(const char *name);

/* Whether those files of a data directory are exactly as listed. */
bool manifest_prove(const manifest *list, const char *data_directory);

/*
 * The same for any data directory that is to serve as a copy, with the manifest in it or beside it.
 * It passes if there is none, or only one that is left from before a server ran there; so does "".
 */
bool manifest_check(const char *data_directory);

#endif
