/* Attaching to the cache of a running engine, through the library's public interface. */
#ifndef TOOLS_DUMP_ATTACH_H
#define TOOLS_DUMP_ATTACH_H

#include "common/source.h"
#include "dump/dump.h"

/*
 * Opens a read-only handle on a log whose has_writer is set; on any other, opening would make a
 * cache. Close it before printing or sleeping: a tool that is killed while it holds the last handle
 * leaves the region behind.
 */
int attach(const source *log, slru_log **handle, slru_error *error);

/* The same for the command's directory. Reports a failure, such as that no engine is running. */
bool attach_to_engine(const invocation *call, slru_log **handle);

#endif
