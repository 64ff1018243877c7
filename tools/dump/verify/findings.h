/* The report of slru-dump verify, printed as it grows. */
#ifndef TOOLS_DUMP_VERIFY_FINDINGS_H
#define TOOLS_DUMP_VERIFY_FINDINGS_H

#include "dump/entry.h"

#define FINDINGS_ADVICE_MAX 32

typedef struct finding {
    problem cause;
    const source *log; /* NULL for a part of a data directory that is no log's */
    slru_range range;  /* the entries affected; empty for a problem of a whole file, */
    uint64_t segment;  /* which is this one's */
    const char *name;  /* or else has this name */
    int system_errno;
} finding;

typedef struct findings {
    bool json;
    bool whole_cluster;  /* files outside the commit log are then named from the data directory */
    const reader *first; /* the log that JSON's "checked" and "affected" are about, or NULL */
    finding pending;     /* it may yet grow */
    unsigned causes;     /* a bit for each problem met */
    uint64_t count;
    uint64_t suspect_count; /* of those, the ones that need not be a loss */
    uint64_t entries;       /* of the first log that they affect */
    const char *advice[FINDINGS_ADVICE_MAX];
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
void findings_advise(findings *report, const char *advice); /* which must last until the end */
void findings_begin_ignored(findings *report);
void findings_ignore(const findings *report, const source *log, const char *name,
                     const char *reason);
tool_status findings_end(const findings *report);

#endif
