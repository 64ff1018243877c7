/*
 * The batch call's way through the newest pages on x86-64: eight xids at a time, and no check
 * for each xid but that of its range.
 *
 * A window is a client's note that one of those pages was in a certain slot at a certain sequence.
 * Statuses are read through it on trust. Only after a run of xids does the client check that each
 * window which it used still shows the same page and sequence (I3), and if not, it discards the
 * run.
 *
 * NEON cannot gather, so other processors have no windows and take one xid at a time.
 */
#ifndef SLRU_CLOG_WINDOW_H
#define SLRU_CLOG_WINDOW_H

#include "cache/search.h"
#include "clog/xid.h"

#define SLRU_WINDOW_XIDS 8u /* that are taken at a time */

/*
 * Answers and counts xids from the first on, for as long as windows show eight in a row, and
 * returns how many that was. It may be called only if slru_vectors_work().
 */
size_t slru_windows_answer(slru_client *client, const uint64_t *xids, int8_t *statuses,
                           size_t count);

#endif
