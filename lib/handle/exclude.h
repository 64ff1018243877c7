/* Keeping every process out of a log, for a tool that changes its files. */
#ifndef SLRU_HANDLE_EXCLUDE_H
#define SLRU_HANDLE_EXCLUDE_H

#include "os/presence.h"

/*
 * Fails with SLRU_EBUSY if the log is open anywhere, or its PostgreSQL server is running. Otherwise
 * discards any cache left by dead processes, and makes openers wait until `presence` is closed.
 */
int slru_exclude(slru_presence *presence, const slru_directory *directory, slru_error *error);

#endif
