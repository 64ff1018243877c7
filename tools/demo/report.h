/* What the demo shows of the bank's progress and of the cache. */
#ifndef DEMO_REPORT_H
#define DEMO_REPORT_H

#include "server.h"

void report_heading(const char *text);
void report_progress_columns(void);
void report_progress(const bank_server *server);
void report_cache(const engine_handle *engine);

#endif
