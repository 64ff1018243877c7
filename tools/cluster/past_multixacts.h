/*
 * A cluster's live multixacts as its WAL has them, one record for each. They are read when the
 * first is asked for, so a cluster that has lost none does not pay for them in memory.
 */
#ifndef TOOLS_CLUSTER_PAST_MULTIXACTS_H
#define TOOLS_CLUSTER_PAST_MULTIXACTS_H

#include "cluster/multixact.h"
#include "cluster/past.h"

typedef struct logged_multixact {
    uint32_t id;
    uint32_t offset;
    uint32_t count;
    size_t first_member; /* an index into `members` */
} logged_multixact;

typedef struct past_multixacts {
    cluster_past *past; /* the caller sets this; NULL for no WAL */

    /* Of holding the files against the records. */
    bool has_heard;
    multixact_files files;
    bool differs;

    bool is_read;
    logged_multixact *items; /* oldest first */
    size_t count;
    stored_member *members;
    size_t member_count;
    bool has_complete_from;
    cluster_control complete_from; /* the WAL has every multixact made after this checkpoint */
} past_multixacts;

/*
 * Whoever reads the whole WAL anyway may pass every record on, and so spare the next its reading.
 */
void past_multixacts_hear(past_multixacts *logged, const wal_record *record);

/* Holds the files against the WAL, and reads the multixacts in if any differs. */
void past_multixacts_check(past_multixacts *logged);
void past_multixacts_free(past_multixacts *logged);

/* The offset of a multixact's first member, or 0. */
uint32_t past_multixact_start(past_multixacts *logged, uint32_t id);

/* NULL if no record has the member at that offset. */
const stored_member *past_multixact_member(past_multixacts *logged, uint32_t offset);

/* Sets `xid`, to 0 if no member updated. Returns false if the WAL lacks the multixact. */
bool past_multixact_updater(past_multixacts *logged, uint32_t id, uint32_t *xid);

#endif
