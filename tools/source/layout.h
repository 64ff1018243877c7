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
#ifndef TOOLS_SOURCE_LAYOUT_H
#define TOOLS_SOURCE_LAYOUT_H

#include "source/path.h"

/* Mounts the backup that `path` names or leads into, if there is one. Reports a failure. */
bool layout_mount_along(const char *path);

/* If `directory` is one backup's, changes it to the data directory there. Reports a failure. */
bool layout_enter(char directory[PATH_MAX]);

/* Of the backups and data directories a few levels down, the last by name; or "". */
long_text layout_find_below(const char *directory);

#endif
