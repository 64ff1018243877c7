/* The wait set on POSIX poll, which keeps nothing in the kernel between waits. */
#include "os/wait.h"

#include <errno.h>
#include <poll.h>

int slru_wait_open(slru_wait_set *set, const int *descriptors, uint32_t count)
{
    return slru_wait_enrol(set, descriptors, count);
}

int slru_wait(const slru_wait_set *set, int timeout_ms)
{
    struct pollfd members[SLRU_WAIT_MEMBERS_MAX];
    for (uint32_t i = 0; i < set->count; i++)
        members[i] = (struct pollfd){.fd = set->members[i], .events = POLLIN};

    if (poll(members, set->count, timeout_ms) < 0)
        return errno == EINTR ? 0 : -errno;

    int ready = 0;
    for (uint32_t i = 0; i < set->count; i++)
        if (members[i].revents != 0)
            ready |= 1 << i;
    return ready;
}
