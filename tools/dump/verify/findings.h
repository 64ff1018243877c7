/* The report of slru-dump verify, printed as it grows, and the verdict that ends it. */
#ifndef TOOLS_DUMP_VERIFY_FINDINGS_H
#define TOOLS_DUMP_VERIFY_FINDINGS_H

#include "cluster/stakes.h"
#include "dump/entry.h"

typedef struct finding {
    problem cause;
    const source *log;  /* NULL for a part of a data directory that is no log's */
    slru_range range;   /* the entries affected; empty for a problem of a whole file, */
    uint64_t segment;   /* which is this one's */
    const char *name;   /* or else has this name */
    const char *detail; /* may be NULL */
    const char *advice; /* NULL for the problem's own */
    int system_errno;
} finding;

typedef struct findings {
    bool json;
    bool whole_cluster;  /* files outside the commit log are then named from the data directory */
    bool startable;      /* it is unpacked, so the verdict says whether a server may start on it */
    bool is_packed;      /* then the verdict is never yes */
    const reader *first; /* the log that JSON's "checked" and "affected" are about, or NULL */

    /* Every row was read, so zeroes and a crash's gaps matter only where rows say so. */
    bool knows_rows;
    bool knows_wal;         /* all of it, and so of every truncation */
    const stakes *at_stake; /* or NULL */
    uint64_t guessed;       /* xids whose status a repair was told */
    long_text proviso;      /* the WAL that a yes depends on, if any */

    finding pending; /* it may yet grow */
    uint64_t causes; /* a bit for each problem met */
    uint64_t count;
    uint64_t suspect_count; /* of those, the ones that need not be a loss */
    slru_range *affected;   /* in the first log */
    size_t affected_count;
    long_text reason; /* the first of the gravest findings */
    char **advice;    /* that for `reason` comes first */
    size_t advice_count;
    json_t *logs; /* those checked so far */
} findings;

/*
 * The calls come in this order, with any number of those between the first and
 * findings_begin_ignored, and of findings_ignore. `heading` has the first members of the JSON.
 */
void findings_begin(findings *report, json_t *heading);
void findings_begin_log(findings *report, const reader *input);
void findings_add(findings *report, finding found);
void findings_begin_ignored(findings *report);
void findings_ignore(const findings *report, const source *log, const char *name,
                     const char *reason);
tool_status findings_end(findings *report);

/* In place of all those, after a failure has been reported. */
void findings_give_up(const findings *report);

bool findings_have(findings *report, problem cause);

/* Whether a finding is about some of these entries of the first log. */
bool findings_touch(findings *report, slru_range range);

/* Makes this the only advice. */
void findings_overrule(findings *report, const char *advice);

#endif
