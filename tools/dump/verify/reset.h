/* Values for pg_resetwal that reuse no xid, multixact or member that the files know of. */
#ifndef TOOLS_DUMP_VERIFY_RESET_H
#define TOOLS_DUMP_VERIFY_RESET_H

#include "dump/reader.h"
#include "dump/verify/audit.h"

/*
 * Whether a directory of a cluster has any. Without pg_control, a log that has none has no range.
 */
bool has_segments(const char *data_directory, const char *name);

/* Advice with the whole command. `options` may give a page size, and `rows` may be blank. */
long_text reset_advice(const char *data_directory, const char *xact_name,
                       const cluster_control *control, source_options options, const audit *rows);

#endif
