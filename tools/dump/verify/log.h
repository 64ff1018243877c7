/* Verifying one log. */
#ifndef TOOLS_DUMP_VERIFY_LOG_H
#define TOOLS_DUMP_VERIFY_LOG_H

#include "dump/verify/findings.h"

/* Checks every live page and every file, and goes on past damage. */
void verify_log(findings *report, reader *input);

/* Looks for blocks of zeroes among the commit times of xids that have committed. */
void verify_commit_times(findings *report, reader *times, reader *statuses);

/*
 * Whether a readable range of statuses or of multixacts' offsets ends in some other file's bytes.
 */
bool verify_ends_implausibly(reader *input, slru_range range);

/* Lists the files that are no part of the log. */
void verify_list_ignored(const findings *report, const reader *input);

#endif
