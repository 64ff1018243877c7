/* How a handle passes the gate, and how it opens and closes clients. */
#ifndef SLRU_HANDLE_JOIN_H
#define SLRU_HANDLE_JOIN_H

#include "cache/client.h"

/*
 * Enters the gate and attaches the handle. Without a layout, it reattaches a handle that was
 * inherited over fork. The caller has deferred cancellation.
 */
int slru_pass_gate(slru_log *log, const slru_layout *layout, slru_error *error);

/* Opens a client on one of records [first, end). slru_client_close frees it. */
int slru_client_create(slru_log *log, uint32_t first, uint32_t end, slru_client **client,
                       slru_error *error);

#endif
