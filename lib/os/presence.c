/* Who has a log open, told by locks on its directory. */
#include "os/presence.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/error.h"

#define IDS_PER_ROLE (UINT64_C(1) << SLRU_REGION_ID_BITS)

_Static_assert(sizeof(off_t) == 8, "a region id is a position in a file");

static int fail_to_lock(const slru_presence *presence, slru_error *error)
{
    return slru_fail_errno(error, SLRU_EIO, errno, "cannot lock the directory %s",
                           presence->directory->label);
}

/* The byte of one region in `role`, or with an id of 0 the bytes of all. */
static struct flock range_of(short type, slru_role role, uint64_t region_id)
{
    return (struct flock){.l_type = type,
                          .l_whence = SEEK_SET,
                          .l_start = (off_t)((uint64_t)role * IDS_PER_ROLE + region_id),
                          .l_len = region_id != 0 ? 1 : (off_t)IDS_PER_ROLE};
}

int slru_presence_open(slru_presence *presence, const slru_directory *directory, slru_error *error)
{
    presence->directory = directory;
    presence->descriptor = openat(directory->descriptor, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return presence->descriptor >= 0 ? 0 : fail_to_lock(presence, error);
}

void slru_presence_disown(slru_presence *presence)
{
    if (presence->descriptor >= 0)
        (void)close(presence->descriptor);
    presence->descriptor = -1;
}

/* Closing alone would leave the locks to a child that was spawned and has yet to exec. */
void slru_presence_close(slru_presence *presence)
{
    if (presence->descriptor < 0)
        return;
    slru_presence_withdraw(presence);
    slru_presence_leave_gate(presence);
    slru_presence_disown(presence);
}

void slru_presence_renew(slru_presence *presence, slru_role role, uint64_t region_id)
{
    slru_presence fresh;

    if (slru_presence_open(&fresh, presence->directory, NULL) == 0 &&
        slru_presence_announce(&fresh, role, region_id, NULL) == 0) {
        slru_presence_close(presence);
        *presence = fresh;
    } else {
        slru_presence_close(&fresh); /* the child's own closing will have to do */
    }
}

int slru_presence_enter_gate(const slru_presence *presence, uint32_t timeout_ms, slru_error *error)
{
    slru_deadline deadline = {.timeout_ms = timeout_ms};

    while (flock(presence->descriptor, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK && errno != EINTR)
            return fail_to_lock(presence, error);
        if (!slru_deadline_nap(&deadline))
            return slru_fail(error, SLRU_EBUSY,
                             "another process is opening, closing or repairing %s; try again",
                             presence->directory->label);
    }
    return 0;
}

void slru_presence_leave_gate(const slru_presence *presence)
{
    (void)flock(presence->descriptor, LOCK_UN);
}

int slru_presence_announce(const slru_presence *presence, slru_role role, uint64_t region_id,
                           slru_error *error)
{
    struct flock range = range_of(F_RDLCK, role, region_id);

    if (fcntl(presence->descriptor, F_OFD_SETLK, &range) != 0)
        return fail_to_lock(presence, error);
    return 0;
}

void slru_presence_withdraw(const slru_presence *presence)
{
    struct flock everything = {.l_type = F_UNLCK, .l_whence = SEEK_SET};

    (void)fcntl(presence->descriptor, F_OFD_SETLK, &everything);
}

int slru_presence_find(const slru_presence *presence, slru_role role, uint64_t region_id,
                       uint64_t *found, slru_error *error)
{
    struct flock range = range_of(F_WRLCK, role, region_id);

    *found = 0;
    if (fcntl(presence->descriptor, F_OFD_GETLK, &range) != 0)
        return fail_to_lock(presence, error);
    if (range.l_type != F_UNLCK)
        *found = (uint64_t)range.l_start % IDS_PER_ROLE;
    return 0;
}
