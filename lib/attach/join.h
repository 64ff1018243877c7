/* How a process joins a log, and a thread opens a client of it. */
#ifndef SLRU_ATTACH_JOIN_H
#define SLRU_ATTACH_JOIN_H

#include "region/client.h"

/* Attaches inside the gate or, without a layout, reattaches. */
int slru_pass_gate(slru_log *log, const slru_layout *layout, slru_error *error);

/* Allocates a client that the log knows of, on one of records [first, end). */
int slru_client_create(slru_log *log, uint32_t first, uint32_t end, slru_client **client,
                       slru_error *error);

#endif
