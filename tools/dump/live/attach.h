/* Attaching to the cache of a running engine. */
#ifndef TOOLS_DUMP_LIVE_ATTACH_H
#define TOOLS_DUMP_LIVE_ATTACH_H

#include "dump/dump.h"
#include "source/source.h"

/*
 * Opens a read-only handle on a log whose has_writer is set; on any other, opening would make a
 * cache. Close it before printing or sleeping: a tool that is killed while it holds the last handle
 * leaves the region behind.
 */
int attach(const source *log, slru_log **handle, slru_error *error);

/*
 * A directory in PostgreSQL's format does not know its epoch, its range, or which pages are only in
 * the cache so far and would look lost. Takes all that from the engine, if there is one in reach.
 */
void attach_for_range(source *log);

/* Attaches to the command's directory. Reports a failure, such as that no engine is running. */
bool attach_to_engine(const invocation *call, slru_log **handle);

#endif
