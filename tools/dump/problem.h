/* The things that can be wrong with a log: what each is called, and what to do about it. */
#ifndef TOOLS_DUMP_PROBLEM_H
#define TOOLS_DUMP_PROBLEM_H

#include "source/source.h"

typedef enum problem {
    PROBLEM_NONE,
    PROBLEM_CONTROL,
    PROBLEM_MISSING,
    PROBLEM_SHORT,
    PROBLEM_CHECKSUM,
    PROBLEM_OUTDATED,
    PROBLEM_LOST_RECEIPTS,
    PROBLEM_UNREADABLE,
    PROBLEM_OVERSIZED,
    PROBLEM_ZERO_PAGE,
    PROBLEM_BAD_PARENT,
    PROBLEM_BAD_VALUE,
    PROBLEM_NO_OFFSET,
    PROBLEM_END_UNKNOWN,
    PROBLEM_BAD_MEMBERS,
    PROBLEM_ZERO_BLOCK,
    PROBLEM_IMPLAUSIBLE,
    PROBLEM_MAYBE_TRUNCATED,
    PROBLEM_PAST_END,
    PROBLEM_NO_DIRECTORY,
    PROBLEM_NO_ACCESS,
    PROBLEM_COMPRESSED,
    PROBLEM_OPEN_MODE,
    PROBLEM_STALE_LABEL,

    /* From holding a cluster's log against its WAL and its tables. */
    PROBLEM_NO_WAL,
    PROBLEM_WAL_ELSEWHERE,
    PROBLEM_WAL_SHORT,
    PROBLEM_LATER_TIMELINE,
    PROBLEM_WAL_RESET,
    PROBLEM_LOST_COMMIT,
    PROBLEM_UNFINISHED,
    PROBLEM_CRASH_OR_LOSS,
    PROBLEM_CONTRADICTED,
    PROBLEM_MARKED,
    PROBLEM_PREPARED,
    PROBLEM_NO_PREPARED,
    PROBLEM_BAD_PREPARED,
    PROBLEM_GUESSED,
    PROBLEM_ROW_AHEAD,
    PROBLEM_ROW_TOO_OLD,
    PROBLEM_BAD_ROW,
    PROBLEM_NO_TABLE,
    PROBLEM_INCREMENTAL,
    PROBLEM_BAD_TABLE,
    PROBLEM_UNCHECKED,
    PROBLEM_COUNT
} problem;

problem problem_of_fault(source_fault fault);

const char *problem_name(problem cause);        /* "missing-file" */
const char *problem_description(problem cause); /* "the file is missing" */

/* Whether a healthy log may have it too. */
bool problem_is_suspicion(problem cause);

/*
 * What to do next, in lines, or NULL. A command has a line of its own, which is indented. `log` is
 * NULL for a part of a data directory that is no log's.
 */
const char *problem_advice(problem cause, const source *log);

#endif
