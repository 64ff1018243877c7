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
    PROBLEM_UNREADABLE,
    PROBLEM_OVERSIZED,
    PROBLEM_ZERO_PAGE,
    PROBLEM_BAD_PARENT,
    PROBLEM_BAD_VALUE,
    PROBLEM_NO_OFFSET,
    PROBLEM_END_UNKNOWN,
    PROBLEM_BAD_MEMBERS,
    PROBLEM_COUNT
} problem;

problem problem_of_fault(source_fault fault);

const char *problem_name(problem cause);        /* "missing-file" */
const char *problem_description(problem cause); /* "the file is missing" */

/* What to do next, in lines. Several problems may share one text, at one address. */
const char *problem_advice(problem cause, const source *log);

#endif
