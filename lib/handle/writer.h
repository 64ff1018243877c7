/* The background writer's step. */
#ifndef SLRU_HANDLE_WRITER_H
#define SLRU_HANDLE_WRITER_H

#include "cache/handle.h"

/* Whether the calling thread is inside that handle's log hook. */
bool slru_writer_is_reporting(const slru_log *log);

/* Under the process lock, in a forked child: closes what the parent's writer had open. */
void slru_writer_after_fork(slru_log *log);

#endif
