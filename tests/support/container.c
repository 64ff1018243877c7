/* New mount and PID namespaces. */
#include "support/container.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

static bool map_own_id(const char *path, unsigned id)
{
    FILE *map = fopen(path, "w");
    if (!map)
        return false;
    const bool written = fprintf(map, "%u %u 1\n", id, id) > 0;
    return fclose(map) == 0 && written;
}

bool enter_mount_namespace(void)
{
    const uid_t user = geteuid();
    const gid_t group = getegid();
    if (unshare(CLONE_NEWNS | (user == 0 ? 0 : CLONE_NEWUSER)) != 0)
        return false;
    if (user != 0) {
        const int setgroups = open("/proc/self/setgroups", O_WRONLY);
        if (write(setgroups, "deny", 4) != 4 || close(setgroups) != 0 ||
            !map_own_id("/proc/self/uid_map", user) || !map_own_id("/proc/self/gid_map", group))
            return false;
    }
    return mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

bool enter_namespaces(void)
{
    return enter_mount_namespace() && unshare(CLONE_NEWPID) == 0;
}

bool may_use_namespaces(void)
{
    const pid_t child = fork();
    if (child == 0)
        _exit(enter_namespaces() ? EXIT_SUCCESS : EXIT_FAILURE);
    int status;
    return waitpid(child, &status, 0) == child && status == 0;
}
