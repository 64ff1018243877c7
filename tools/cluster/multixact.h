/*
 * PostgreSQL's multixacts, from two sources of KIND_MULTIXACT and KIND_MEMBERS. Each has the offset
 * of its first member and no count: it ends where the next one begins.
 */
#ifndef TOOLS_CLUSTER_MULTIXACT_H
#define TOOLS_CLUSTER_MULTIXACT_H

#include "source/source.h"

#define MEMBERS_MAX (UINT32_C(1) << 20) /* more is taken for a damaged offset */

typedef enum member_mode {
    MEMBER_KEY_SHARE,
    MEMBER_SHARE,
    MEMBER_NO_KEY_UPDATE_LOCK,
    MEMBER_UPDATE_LOCK,
    MEMBER_NO_KEY_UPDATE, /* these two changed the row, and the others only locked it */
    MEMBER_UPDATE,
    MEMBER_MODES
} member_mode;

typedef struct stored_member {
    uint32_t xid;  /* 0 in an unused slot, which only offset 0 may be within a multixact */
    uint32_t mode; /* a member_mode, unless the page is damaged */
} stored_member;

/* Opens one of a data directory's logs. Returns false, quietly, if it has no such directory. */
bool cluster_log_open(source *log, const char *cluster, log_kind kind);

/* A cluster's two logs, which are opened when first needed. It starts as zeroes. */
typedef struct multixact_files {
    bool is_tried;
    bool is_open;
    source offsets;
    source members;
} multixact_files;

bool multixact_files_open(multixact_files *files, const char *cluster);
void multixact_files_close(multixact_files *files);

/* Whether one multixact can have the members between two offsets, of which 0 is unknown. */
static inline bool multixact_may_span(uint32_t start, uint32_t end)
{
    return start == 0 || end == 0 || end - start - 1 < MEMBERS_MAX;
}

/* The stored offset of a multixact's first member, or 0 if that is not set or cannot be read. */
uint32_t multixact_start(source *offsets, uint64_t id);

/* The offset past its last member, or 0 likewise. */
uint32_t multixact_end(source *offsets, uint64_t id);

/*
 * A crash can leave a few multixacts that had their numbers and no record yet. They have no
 * members, and no offset unless a newer server stored it with the multixact before. No row names
 * them. If `id` is in such a gap, returns the gap's ids. Otherwise the range is empty: a longer run
 * is a loss, and so is one that lacks a whole multixact on either side or ends with a page.
 */
slru_range multixact_crash_gap(source *offsets, source *members, uint64_t id);

/* Returns false if the member's page cannot be read. */
bool multixact_member_at(source *members, uint32_t offset, stored_member *member);

stored_member multixact_member_in_page(const source_page *page, uint64_t offset);

/* ---- Which member updated a row. That member has no hint bit of its own. ----------------- */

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
