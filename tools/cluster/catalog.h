/*
 * What pg_database, pg_class and pg_namespace say, read from their files. The commit log may be
 * damaged, so of the versions of a row the likeliest counts. A catalog that cannot be read is no
 * failure: its tables then go by their paths.
 */
#ifndef TOOLS_CLUSTER_CATALOG_H
#define TOOLS_CLUSTER_CATALOG_H

#include "cluster/status_map.h"

typedef struct catalog_entry {
    char *path; /* as pg_relation_filepath gives it, base/5/16384; a database has its directory's */
    char *name; /* shop.public.orders */
    unsigned likelihood;
    bool must_exist; /* its creation has committed, and nothing says that it was dropped */
} catalog_entry;

/* The databases, and the tables of each, by path. */
typedef struct catalog {
    catalog_entry *entries;
    size_t count;
    bool whole; /* every database's catalogs could be read */
} catalog;

void catalog_load(catalog *names, const source *log, const status_map *statuses);
void catalog_free(catalog *names);

/* NULL if the catalogs have no such table, as for a file that a crash left behind. */
const char *catalog_name(const catalog *names, const char *path);

/* "pg_tblspc/16400/PG_15_202209061": clusters of several versions may share a tablespace. */
short_text catalog_tablespace_path(const cluster_control *cluster, uint32_t tablespace);

/* Calls `visit` with each tablespace in a backup's tablespace_map, and where it will be linked. */
void catalog_list_mapped(const source *log,
                         void (*visit)(void *state, uint32_t tablespace, const char *target),
                         void *state);

/* Where the server will find a path of the data directory. */
long_text catalog_locate(const source *log, const char *path);

/*
 * No row of any database names anything older. The server truncates its logs by these values, and
 * pg_control only has a copy from the last checkpoint. If the server crashes between a truncation
 * and a checkpoint, that copy goes on naming xids whose files were removed on purpose.
 */
typedef struct frozen_limits {
    uint32_t xid;
    uint32_t multixact;
} frozen_limits;

/* Returns false, quietly, if pg_database cannot be read or makes no sense. */
bool frozen_load(const char *data_directory, const cluster_control *cluster, frozen_limits *limits);

/* The same for the contents of its file. */
bool frozen_decode(const uint8_t *table, size_t bytes, const cluster_control *cluster,
                   frozen_limits *limits);

#endif
