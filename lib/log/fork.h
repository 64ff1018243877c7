/* The logs that this process has open, and what fork does to them. */
#ifndef SLRU_LOG_FORK_H
#define SLRU_LOG_FORK_H

#include "region/handle.h"

/* Makes a log known to the fork handlers. Fails with SLRU_ENOMEM. */
int slru_process_add(slru_log *log, slru_error *error);

/* Closes the log's presence too, so that no child can inherit it unnoticed. */
void slru_process_remove(slru_log *log);

#endif
