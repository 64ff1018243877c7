/*
 * A wait set: a few descriptors, registered once and waited on many times.
 *
 * `configure` picks one back end: wait_epoll.c, wait_kqueue.c or wait_poll.c. Readiness is level
 * triggered, and nothing survives exec. Functions fail with a negative errno.
 */
#ifndef SLRU_OS_WAIT_H
#define SLRU_OS_WAIT_H

#include <stdint.h>

#define SLRU_WAIT_MEMBERS_MAX 4

typedef struct slru_wait_set {
    int queue; /* the kernel's object, or -1 if the back end has none */
    uint32_t count;
    int members[SLRU_WAIT_MEMBERS_MAX];
} slru_wait_set;

/*
 * Makes a set of `count` distinct open descriptors, at most SLRU_WAIT_MEMBERS_MAX, which stay the
 * caller's. A regular file or a directory cannot be waited on, and is -EPERM.
 */
int slru_wait_open(slru_wait_set *set, const int *descriptors, uint32_t count);
void slru_wait_close(slru_wait_set *set);

/*
 * Waits up to `timeout_ms` and returns a mask with bit i set if descriptor i is readable, hung up
 * or in error. It returns 0 after the timeout or a signal.
 */
int slru_wait(const slru_wait_set *set, int timeout_ms);

/* For the back ends: checks the descriptors and records them in a set that has no queue yet. */
int slru_wait_enrol(slru_wait_set *set, const int *descriptors, uint32_t count);

#endif
