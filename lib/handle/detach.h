/* What a handle does to the files and the region as it closes. */
#ifndef SLRU_HANDLE_DETACH_H
#define SLRU_HANDLE_DETACH_H

#include "cache/handle.h"

/*
 * The last writable handle checkpoints, and the last handle of all removes the region. The caller
 * holds the gate.
 */
int slru_detach(slru_log *log);

#endif
