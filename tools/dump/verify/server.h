/* What a PostgreSQL server needs of these files, besides their live entries. */
#ifndef TOOLS_DUMP_VERIFY_SERVER_H
#define TOOLS_DUMP_VERIFY_SERVER_H

#include "dump/verify/findings.h"

/* What keeps the server from using a directory, named from the data directory, if anything does. */
problem server_directory_problem(const char *data_directory, const char *name);

/* The same for a segment that exists. The log has a cluster. */
problem server_segment_problem(const source *log, uint64_t segment);

/* The same for the one segment of pg_subtrans that matters: the server starts by clearing it. */
problem server_parents_problem(const char *data_directory, const cluster_control *control,
                               short_text *name);

/* Checks the segments of a cluster's log, the page that the server reads first, and what follows.
 */
void server_check_log(findings *report, reader *input);

#endif
