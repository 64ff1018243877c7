/* The report of slru-dump verify, printed as it grows. */
#ifndef TOOLS_DUMP_FINDINGS_H
#define TOOLS_DUMP_FINDINGS_H

#include "dump/entry.h"

typedef struct finding {
    problem cause;
    const source *log;
    slru_range range; /* the entries affected; empty for a problem of a whole file, */
    uint64_t segment; /* which is this one's, unless it is the control file */
    int system_errno;
} finding;

typedef struct findings {
    const reader *input;
    bool json;
    finding pending; /* it may yet grow */
    unsigned causes; /* a bit for each problem met */
    uint64_t count;
    uint64_t entries; /* that they affect */
} findings;

/* The calls come in this order, with any number of the second and the fourth. */
findings findings_begin(const reader *input, bool json);
void findings_add(findings *report, finding found);
void findings_begin_ignored(findings *report);
void findings_ignore(const findings *report, const source *log, const char *name,
                     const char *reason);
tool_status findings_end(const findings *report);

#endif
