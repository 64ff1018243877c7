/* A second opinion on a simulated disk, from the real `slru-dump verify`. */
#ifndef TESTS_DISK_VERIFY_H
#define TESTS_DISK_VERIFY_H

#include "disk/engine.h"

/*
 * Verifies a copy of the engine's disk, made at `path`; any finding fails the test. Returns false
 * if the tools are not built, or if it is a PostgreSQL directory that the tool cannot vouch for.
 */
bool verify_copy(const sim_engine *engine, const char *path, const char *when);

#endif
