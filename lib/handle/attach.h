/* Which region a handle uses. The caller holds the gate. */
#ifndef SLRU_HANDLE_ATTACH_H
#define SLRU_HANDLE_ATTACH_H

#include "cache/handle.h"

/*
 * Joins the live region, or builds one, and announces the handle. SLRU_EBUSY means that another
 * handle is in the way and that the call can be repeated.
 */
int slru_attach(slru_log *log, const slru_layout *layout, slru_error *error);

/* Announces a forked child, if it can show that the region it inherited is still the log's. */
int slru_reattach(slru_log *log, slru_error *error);

#endif
