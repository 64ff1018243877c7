/* Closing a log. */
#ifndef SLRU_HANDLE_CLOSE_H
#define SLRU_HANDLE_CLOSE_H

#include "cache/client.h"

/* Frees a handle that has no clients, and leaves its region and files as they are. */
void slru_log_free(slru_log *log);

#endif
