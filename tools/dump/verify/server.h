/* What a PostgreSQL server needs of these files, besides their live entries. */
#ifndef TOOLS_DUMP_VERIFY_SERVER_H
#define TOOLS_DUMP_VERIFY_SERVER_H

#include "dump/verify/findings.h"

/* What keeps the server from using a directory, named from the data directory, if anything does. */
problem server_directory_problem(const char *data_directory, const char *name);

/* The same for a segment that exists. The log has a cluster. */
problem server_segment_problem(const source *log, uint64_t segment);

/* Checks directories, owners and modes. `control` is blank if there is no pg_control. */
void server_check_layout(findings *report, const char *data_directory, const char *xact_name,
                         const cluster_control *control);

/* Checks that the server may read and write a file, if it exists. */
void server_check_file(findings *report, const char *data_directory, const char *name);

/*
 * Checks the segments of a cluster's log, the page that the server reads first, and what follows.
 */
void server_check_log(findings *report, reader *input, bool reads_next_offset);

#endif
