/* One progress bar on standard error, shown only on a terminal and only once work proves long. */
#ifndef TOOLS_CLI_PROGRESS_H
#define TOOLS_CLI_PROGRESS_H

#include <stdint.h>

/* `label` must last until progress_end. */
void progress_begin(const char *label, uint64_t total);

/* Cheap enough to call for every page. Does nothing outside begin and end. */
void progress_update(uint64_t done);

/* Erases the bar for now. Call it before printing to standard output; messages do so themselves. */
void progress_hide(void);

void progress_end(void);

/* Seconds on the monotonic clock. */
double clock_seconds(void);

#endif
