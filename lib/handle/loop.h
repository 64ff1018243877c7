/* The background writer as a blocking call, and as a thread that makes that call. */
#ifndef SLRU_HANDLE_LOOP_H
#define SLRU_HANDLE_LOOP_H

#include "cache/handle.h"

/* Under the process lock, in a forked child: forgets the parent's thread, which the child lacks. */
void slru_writer_thread_after_fork(slru_log *log);

#endif
