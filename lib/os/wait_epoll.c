/* The wait set on Linux's epoll. */
#include "os/wait.h"

#include <errno.h>
#include <sys/epoll.h>

int slru_wait_open(slru_wait_set *set, const int *descriptors, uint32_t count)
{
    int result = slru_wait_enrol(set, descriptors, count);
    if (result < 0)
        return result;

    set->queue = epoll_create1(EPOLL_CLOEXEC);
    if (set->queue < 0)
        return -errno;

    for (uint32_t i = 0; i < count; i++) {
        struct epoll_event event = {.events = EPOLLIN | EPOLLRDHUP, .data.u32 = i};
        if (epoll_ctl(set->queue, EPOLL_CTL_ADD, descriptors[i], &event) < 0) {
            result = -errno;
            slru_wait_close(set);
            return result;
        }
    }
    return 0;
}

int slru_wait(const slru_wait_set *set, int timeout_ms)
{
    struct epoll_event events[SLRU_WAIT_MEMBERS_MAX];
    int count = epoll_wait(set->queue, events, SLRU_WAIT_MEMBERS_MAX, timeout_ms);
    if (count < 0)
        return errno == EINTR ? 0 : -errno;

    int ready = 0;
    for (int i = 0; i < count; i++)
        ready |= 1 << events[i].data.u32;
    return ready;
}
