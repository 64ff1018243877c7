/* The background writer: writer.c takes its steps, and writer_loop.c runs them in a loop. */
#ifndef SLRU_CACHE_WRITER_H
#define SLRU_CACHE_WRITER_H

#include "cache/log.h"

/* Under the process lock, in a forked child: closes what the parent's writer had open. */
void slru_writer_after_fork(slru_log *log);

/* The same for its thread, which the child lacks. */
void slru_writer_thread_after_fork(slru_log *log);

#endif
