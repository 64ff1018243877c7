/* Opening and closing a process's handle on a log. */
#ifndef SLRU_HANDLE_LOG_H
#define SLRU_HANDLE_LOG_H

#include "cache/handle.h"

int slru_log_open(const slru_config *config, slru_kind kind, const slru_hooks *hooks,
                  slru_log **log, slru_error *error);

#endif
