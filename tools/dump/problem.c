/* The names of problems, and the advice for each. */
#include "dump/problem.h"

static const struct {
    const char *name;
    const char *description;
    bool is_suspicion;
} problems[PROBLEM_COUNT] = {
    [PROBLEM_NONE] = {"none", "nothing is wrong", false},
    [PROBLEM_CONTROL] = {"control-file", "the control file is missing or damaged", false},
    [PROBLEM_MISSING] = {"missing-file", "the file is missing", false},
    [PROBLEM_SHORT] = {"short-file", "the file is too short", false},
    [PROBLEM_CHECKSUM] = {"checksum", "the checksum is wrong", false},
    [PROBLEM_OUTDATED] = {"outdated", "the data is outdated: an old copy, or a lost write", false},
    [PROBLEM_UNREADABLE] = {"unreadable", "the file cannot be read", false},
    [PROBLEM_OVERSIZED] = {"oversized-file", "the file is oversized, longer than 32 pages", true},
    [PROBLEM_ZERO_PAGE] = {"zero-page", "the page is all zeroes", true},
    [PROBLEM_BAD_PARENT] = {"bad-parent", "the parent is not older than its child", false},
    [PROBLEM_BAD_VALUE] = {"bad-value", "the value is impossible", false},
    [PROBLEM_NO_OFFSET] = {"no-offset", "the offset of the members is not set", true},
    [PROBLEM_END_UNKNOWN] = {"end-unknown", "the end is unknown, as the next offset is not set",
                             true},
    [PROBLEM_BAD_MEMBERS] = {"bad-members", "the members are missing or invalid", false},
    [PROBLEM_ZERO_BLOCK] = {"zero-block", "a block of the page is all zeroes", true},
    [PROBLEM_IMPLAUSIBLE] = {"implausible", "the bytes look like some other file's", true},
    [PROBLEM_MAYBE_TRUNCATED] = {"missing-file", "the file is missing, or was just truncated",
                                 true},
    [PROBLEM_PAST_END] = {"past-end", "it is in use past the counter in pg_control", false},
    [PROBLEM_NO_DIRECTORY] = {"missing-directory", "the directory is missing", false},
    [PROBLEM_NO_ACCESS] = {"no-access", "the server's user may not read and write it", false},
    [PROBLEM_COMPRESSED] = {"compressed-file", "it is compressed, so the server cannot read it",
                            false},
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
    case FAULT_OUTDATED:
        return PROBLEM_OUTDATED;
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

bool problem_is_suspicion(problem cause)
{
    return problems[cause].is_suspicion;
}

static const char *advice_on_loss(const source *log)
{
    if (log->kind == KIND_XACT && log->has_cluster)
        return "Stop the server, then find the lost outcomes in the WAL, the tables and any copy:\n"
               "    slru-repair restore DATA [--wal ARCHIVE] [--from COPY]";
    if (log->kind != KIND_SUBTRANS && log->has_cluster)
        return "Stop the server, then take multixacts and commit times from a backup or a replica\n"
               "of the whole data directory:\n"
               "    slru-repair merge DATA --from COPY";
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
        return log == NULL ? NULL
                           : "Make a new control file from the segments: slru-repair "
                             "rebuild-control PATH";
    case PROBLEM_PAST_END:
        return "Do not start the server, which would erase what lies past its counters. Run\n"
               "slru-dump verify on the data directory, for safe values to give pg_resetwal.";
    case PROBLEM_NO_DIRECTORY:
        return "Make each missing directory, as the server's user and with mode 700. Then verify\n"
               "again, to see whether anything in it is needed.";
    case PROBLEM_NO_ACCESS:
        return "Give it the owner and the permissions that the rest of the data directory has.";
    case PROBLEM_COMPRESSED:
        return "Expand each such file under its plain name, as the server's user.";
    case PROBLEM_MAYBE_TRUNCATED:
        return "VACUUM may have removed the oldest files since the last checkpoint, which only "
               "the\n"
               "WAL would show. Let the server, or a copy, recover and make a checkpoint, and "
               "then\n"
               "verify again.";
    case PROBLEM_UNREADABLE:
        return "Check the files' permissions, and the kernel's log for errors of the device.";
    case PROBLEM_OVERSIZED:
        return source_is_native(log) || log->has_cluster
                   ? "Nothing reads past a file's 32nd page, but find out what wrote there."
                   : "If the server was built with larger pages, run this again with --page-size.";
    case PROBLEM_ZERO_PAGE:
    case PROBLEM_ZERO_BLOCK:
    case PROBLEM_IMPLAUSIBLE:
        if (log->kind != KIND_XACT)
            return advice_on_loss(log);
        return "Such bytes have most likely replaced real statuses, and the server takes zeroes "
               "for\n"
               "aborts. (Zeroes are also left by pg_resetwal, by a crash among many savepoints, "
               "and\n"
               "by slru-repair restore where no row needs an outcome.) Compare them with a backup "
               "or\n"
               "a replica: slru-dump diff PATH COPY, then slru-repair merge PATH --from COPY. In "
               "a\n"
               "data directory, slru-repair restore DATA also uses the WAL and the tables.";
    case PROBLEM_NO_OFFSET:
    case PROBLEM_END_UNKNOWN:
        return "A crash can leave a multixact without an offset, and so the one before it without\n"
               "an end. That does harm only to rows that name them. For many in a row, take\n"
               "them from a backup or a replica: slru-repair merge DATA --from COPY";
    default:
        return advice_on_loss(log);
    }
}
