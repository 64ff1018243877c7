/* The wait set on kqueue, a BSD kernel's or libkqueue's. */
#include "os/wait.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <sys/types.h>
#include <time.h>

#include <sys/event.h>

int slru_wait_open(slru_wait_set *set, const int *descriptors, uint32_t count)
{
    int result = slru_wait_enrol(set, descriptors, count);
    if (result < 0)
        return result;

    set->queue = kqueue();
    if (set->queue < 0)
        return -errno;

    struct kevent changes[SLRU_WAIT_MEMBERS_MAX];
    for (uint32_t i = 0; i < count; i++)
        EV_SET(&changes[i], (uintptr_t)descriptors[i], EVFILT_READ, EV_ADD, 0, 0, NULL);

    if (fcntl(set->queue, F_SETFD, FD_CLOEXEC) < 0 ||
        kevent(set->queue, changes, (int)count, NULL, 0, NULL) < 0) {
        result = -errno;
        slru_wait_close(set);
    }
    return result;
}

int slru_wait(const slru_wait_set *set, int timeout_ms)
{
    const struct timespec timeout = {.tv_sec = timeout_ms / 1000,
                                     .tv_nsec = timeout_ms % 1000 * 1000000L};
    struct kevent events[SLRU_WAIT_MEMBERS_MAX];
    int count = kevent(set->queue, NULL, 0, events, SLRU_WAIT_MEMBERS_MAX,
                       timeout_ms < 0 ? NULL : &timeout);
    if (count < 0)
        return errno == EINTR ? 0 : -errno;

    int ready = 0;
    for (int i = 0; i < count; i++)
        for (uint32_t member = 0; member < set->count; member++)
            if (events[i].ident == (uintptr_t)set->members[member])
                ready |= 1 << member;
    return ready;
}
