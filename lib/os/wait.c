/* What the wait set's back ends share, so that all accept and refuse the same descriptors. */
#include "os/wait.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

int slru_wait_enrol(slru_wait_set *set, const int *descriptors, uint32_t count)
{
    *set = (slru_wait_set){.queue = -1};
    if (count > SLRU_WAIT_MEMBERS_MAX)
        return -EINVAL;

    for (uint32_t i = 0; i < count; i++) {
        struct stat status;
        if (fstat(descriptors[i], &status) < 0)
            return -errno;
        /* epoll refuses these; poll would call them always ready, and kqueue only sometimes. */
        if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))
            return -EPERM;
        set->members[i] = descriptors[i];
    }
    set->count = count;
    return 0;
}

void slru_wait_close(slru_wait_set *set)
{
    if (set->queue >= 0)
        close(set->queue);
    *set = (slru_wait_set){.queue = -1};
}
