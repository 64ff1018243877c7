/*
 * PostgreSQL's files have no checksums, and any bytes are valid statuses. But disks and file
 * systems lose whole blocks, and a block of zeroes or of some other file's data looks like no real
 * workload.
 */
#ifndef TOOLS_DUMP_VERIFY_SUSPECT_H
#define TOOLS_DUMP_VERIFY_SUSPECT_H

#include "dump/verify/findings.h"

/* Checks the blocks of a readable piece of a cluster's commit log. */
void suspect_statuses(findings *report, reader *input, const source_piece *piece);

/* Whether a readable range of statuses or of multixacts' offsets ends in some other file's bytes.
 */
bool suspect_ends_implausibly(reader *input, slru_range range);

/* Looks for blocks of zeroes among the commit times of xids that have committed. */
void suspect_commit_times(findings *report, reader *times, reader *statuses);

#endif
