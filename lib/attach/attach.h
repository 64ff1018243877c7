/* Which region a log's processes share. The caller holds the gate. */
#ifndef SLRU_ATTACH_ATTACH_H
#define SLRU_ATTACH_ATTACH_H

#include "region/handle.h"

/* Joins the live region, or builds one, and announces this handle. */
int slru_attach(slru_log *log, const slru_layout *layout, slru_error *error);

/* Announces a forked child, if the region that it inherited is still the log's. */
int slru_reattach(slru_log *log, slru_error *error);

/* If this is the last handle that can write, checkpoints; if it is the last, removes the region. */
int slru_detach(slru_log *log);

/* Retires and removes the region that no writable handle uses any longer, if there is one. */
int slru_discard_leftover(const slru_directory *directory, slru_error *error);

/* Fails with SLRU_EBUSY and the complaint if another handle has the log open in that role. */
int slru_check_absent(const slru_presence *presence, slru_role role, const char *complaint,
                      slru_error *error);

#endif
