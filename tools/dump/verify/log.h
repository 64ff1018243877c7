/* Verifying one log. */
#ifndef TOOLS_DUMP_VERIFY_LOG_H
#define TOOLS_DUMP_VERIFY_LOG_H

#include "dump/verify/findings.h"

/* Checks every live page and every file, and goes on past damage. */
void verify_log(findings *report, reader *input);

/* Lists the files that are no part of the log. */
void verify_list_ignored(const findings *report, const reader *input);

#endif
