/* Which member of a multixact updated a row. That member has no hint bit of its own. */
#ifndef TOOLS_CLUSTER_UPDATERS_H
#define TOOLS_CLUSTER_UPDATERS_H

#include "cluster/multixact.h"

#define UPDATERS_CACHED 4096u

typedef struct updaters {
    const source *log;
    multixact_files files;
    struct {
        uint32_t multixact;
        uint32_t xid;
    } cache[UPDATERS_CACHED];
} updaters;

/* `log` is the cluster's commit log. */
void updaters_init(updaters *finder, const source *log);
void updaters_close(updaters *finder);

/* Sets `xid`, to 0 if no member updated. Returns false if the members cannot be read. */
bool updaters_find(updaters *finder, uint32_t multixact, uint32_t *xid);

#endif
