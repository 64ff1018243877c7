/* Which region a handle uses. The caller holds the gate. */
#ifndef SLRU_ATTACH_ATTACH_H
#define SLRU_ATTACH_ATTACH_H

#include "region/handle.h"

/*
 * Joins the live region, or builds one, and announces the handle. SLRU_EBUSY means that another
 * handle is in the way and that the call can be repeated.
 */
int slru_attach(slru_log *log, const slru_layout *layout, slru_error *error);

/* Announces a forked child, if it can show that the region it inherited is still the log's. */
int slru_reattach(slru_log *log, slru_error *error);

#endif
