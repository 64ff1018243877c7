/* The background writer as a blocking call, and as a thread that makes that call. */
#ifndef SLRU_WRITER_LOOP_H
#define SLRU_WRITER_LOOP_H

#include "region/handle.h"

/* Under the process lock, in a forked child: forgets the parent's thread, which the child lacks. */
void slru_writer_thread_after_fork(slru_log *log);

#endif
