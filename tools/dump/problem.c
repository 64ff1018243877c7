/* The names of problems, and the advice for each. */
#include "dump/problem.h"

static const struct {
    const char *name;
    const char *description;
} problems[PROBLEM_COUNT] = {
    [PROBLEM_NONE] = {"none", "nothing is wrong"},
    [PROBLEM_CONTROL] = {"control-file", "the control file is missing or damaged"},
    [PROBLEM_MISSING] = {"missing-file", "the file is missing"},
    [PROBLEM_SHORT] = {"short-file", "the file is too short"},
    [PROBLEM_CHECKSUM] = {"checksum", "the checksum is wrong"},
    [PROBLEM_UNREADABLE] = {"unreadable", "the file cannot be read"},
    [PROBLEM_OVERSIZED] = {"oversized-file", "the file is oversized, longer than 32 pages"},
    [PROBLEM_ZERO_PAGE] = {"zero-page", "the page is all zeroes"},
    [PROBLEM_BAD_PARENT] = {"bad-parent", "the parent is not older than its child"},
    [PROBLEM_BAD_VALUE] = {"bad-value", "the value is impossible"},
    [PROBLEM_NO_OFFSET] = {"no-offset", "the offset of the members is not set"},
    [PROBLEM_END_UNKNOWN] = {"end-unknown", "the end is unknown, as the next offset is not set"},
    [PROBLEM_BAD_MEMBERS] = {"bad-members", "the members are missing or invalid"},
};

problem problem_of_fault(source_fault fault)
{
    switch (fault) {
    case FAULT_MISSING:
        return PROBLEM_MISSING;
    case FAULT_SHORT:
        return PROBLEM_SHORT;
    case FAULT_CHECKSUM:
        return PROBLEM_CHECKSUM;
    case FAULT_UNREADABLE:
        return PROBLEM_UNREADABLE;
    default:
        return PROBLEM_NONE;
    }
}

const char *problem_name(problem cause)
{
    return problems[cause].name;
}

const char *problem_description(problem cause)
{
    return problems[cause].description;
}

static const char *advice_on_loss(const source *log)
{
    if (log->kind == KIND_XACT)
        return "Stop the engine, then restore the lost xids from a backup or a replica:\n"
               "    slru-repair merge PATH --from COPY\n"
               "For what no copy has, you must choose a status: add --fill STATUS or, with no\n"
               "copy at all, run slru-repair fill PATH STATUS";
    if (log->kind == KIND_SUBTRANS)
        return "Parents matter only while their transactions run. Restart the engine: PostgreSQL,\n"
               "and a temporary log, start afresh. Otherwise restore the files from a copy.";
    return "Stop the engine, restore the files from a backup or a replica, and verify again.";
}

const char *problem_advice(problem cause, const source *log)
{
    switch (cause) {
    case PROBLEM_CONTROL:
        return "Make a new control file from the segments: slru-repair rebuild-control PATH";
    case PROBLEM_UNREADABLE:
        return "Check the files' permissions, and the kernel's log for errors of the device.";
    case PROBLEM_OVERSIZED:
        return source_is_native(log) || log->has_cluster
                   ? "Nothing reads past a file's 32nd page, but find out what wrote there."
                   : "If the server was built with larger pages, run this again with --page-size.";
    case PROBLEM_ZERO_PAGE:
        return "A page of zeroes has most likely been lost, and the server takes its transactions\n"
               "for aborted. (pg_resetwal leaves such pages too.) Compare it with a backup or a\n"
               "replica: slru-dump diff PATH COPY, then slru-repair merge PATH --from COPY";
    case PROBLEM_NO_OFFSET:
    case PROBLEM_END_UNKNOWN:
        return "A crash can leave a multixact without an offset, and so the one before it without\n"
               "an end. That does harm only to rows that name them. For many in a row, restore\n"
               "pg_multixact from a backup or a replica.";
    default:
        return advice_on_loss(log);
    }
}
