/*
 * Keeping pthread_cancel out of the library.
 *
 * Many system calls are cancellation points. A thread that was cancelled in one would leave behind
 * whatever it held: a descriptor, the gate, or a sync whose outcome nobody knows. So cancellation
 * is put off around them, and takes effect at the caller's next cancellation point.
 */
#ifndef SLRU_OS_CANCEL_H
#define SLRU_OS_CANCEL_H

#include <pthread.h>

/* Returns the state to give to slru_cancel_restore. */
static inline int slru_cancel_defer(void)
{
    int state;

    (void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void slru_cancel_restore(int state)
{
    (void)pthread_setcancelstate(state, &state);
}

#endif
