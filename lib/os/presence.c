/* Who has a log open, told by locks on its directory. */
#include "os/presence.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/host.h"

#define NUMBERS_PER_ROLE (UINT64_C(1) << SLRU_REGION_ID_BITS)

_Static_assert(sizeof(off_t) == 8, "a role and a number make a position in a file");

static int fail_to_lock(const slru_presence *presence, slru_error *error)
{
    return slru_fail_errno(error, SLRU_EIO, errno, "cannot lock the directory %s",
                           presence->directory->label);
}

static uint64_t lock_position(slru_role role, uint64_t number)
{
    return (uint64_t)role * NUMBERS_PER_ROLE + number;
}

static struct flock lock_range(short type, uint64_t position, uint64_t bytes)
{
    return (struct flock){
        .l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)position, .l_len = (off_t)bytes};
}

static bool lock_byte(int descriptor, uint64_t position)
{
    struct flock range = lock_range(F_RDLCK, position, 1);

    return fcntl(descriptor, F_OFD_SETLK, &range) == 0;
}

static void unlock_all_bytes(int descriptor)
{
    struct flock everything = lock_range(F_UNLCK, 0, 0);

    (void)fcntl(descriptor, F_OFD_SETLK, &everything);
}

int slru_presence_open(slru_presence *presence, const slru_directory *directory, slru_error *error)
{
    *presence =
        (slru_presence){.directory = directory, .descriptor = slru_directory_reopen(directory)};
    return presence->descriptor >= 0 ? 0 : fail_to_lock(presence, error);
}

void slru_presence_disown(slru_presence *presence)
{
    if (presence->descriptor >= 0)
        (void)close(presence->descriptor);
    presence->descriptor = -1;
}

/*
 * A child that another thread has just spawned shares the description until it calls exec. If we
 * only closed the descriptor, the locks would stay with that child, so they are released first.
 */
void slru_presence_close(slru_presence *presence)
{
    if (presence->descriptor < 0)
        return;
    unlock_all_bytes(presence->descriptor);
    slru_presence_leave_gate(presence);
    slru_presence_disown(presence);
}

/*
 * The new locks are taken before the old ones go, so the handle never looks dead. If they cannot be
 * taken, the old ones stay. The only harm is that, should this process die, it looks alive until
 * the child has run and closed its copy of the descriptor.
 */
void slru_presence_renew(slru_presence *presence)
{
    slru_presence spare;
    bool complete = slru_presence_open(&spare, presence->directory, NULL) == 0;

    for (uint32_t i = 0; complete && i < presence->announced; i++)
        complete = lock_byte(spare.descriptor, presence->positions[i]);
    if (complete) {
        const int inherited = presence->descriptor;

        presence->descriptor = spare.descriptor;
        spare.descriptor = inherited;
    }
    slru_presence_close(&spare);
}

int slru_presence_enter_gate(const slru_presence *presence, uint32_t timeout_ms, slru_error *error)
{
    slru_deadline deadline = {.timeout_ms = timeout_ms};

    while (flock(presence->descriptor, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK && errno != EINTR)
            return fail_to_lock(presence, error);
        if (!slru_deadline_nap(&deadline))
            return slru_fail(
                error, SLRU_EBUSY,
                "another process or thread is opening, closing or repairing %s; try again",
                presence->directory->label);
    }
    return 0;
}

void slru_presence_leave_gate(const slru_presence *presence)
{
    (void)flock(presence->descriptor, LOCK_UN);
}

int slru_presence_new_number(uint64_t *number, slru_error *error)
{
    const int result = slru_host_random(number, sizeof *number, error);

    if (result == 0)
        *number = *number % NUMBERS_PER_ROLE | 1;
    return result;
}

int slru_presence_announce(slru_presence *presence, slru_role role, uint64_t number,
                           slru_error *error)
{
    SLRU_ASSERT(presence->announced < SLRU_ANNOUNCEMENTS_MAX);
    if (!lock_byte(presence->descriptor, lock_position(role, number)))
        return fail_to_lock(presence, error);
    presence->positions[presence->announced++] = lock_position(role, number);
    return 0;
}

/* Finds any one of the numbers in [first, end), which must not be empty. */
static int find_between(const slru_presence *presence, slru_role role, uint64_t first, uint64_t end,
                        uint64_t *found, slru_error *error)
{
    struct flock range = lock_range(F_WRLCK, lock_position(role, first), end - first);

    *found = 0;
    if (fcntl(presence->descriptor, F_OFD_GETLK, &range) != 0)
        return fail_to_lock(presence, error);
    if (range.l_type != F_UNLCK)
        *found = slru_max((uint64_t)range.l_start, lock_position(role, first)) % NUMBERS_PER_ROLE;
    return 0;
}

int slru_presence_find(const slru_presence *presence, slru_role role, uint64_t number,
                       uint64_t *found, slru_error *error)
{
    return find_between(presence, role, number, number != 0 ? number + 1 : NUMBERS_PER_ROLE, found,
                        error);
}

/*
 * The kernel reports any one lock among the bytes that we ask about, not the lowest. So we ask
 * again below each answer, until there is none.
 */
int slru_presence_next(const slru_presence *presence, slru_role role, uint64_t *number,
                       slru_error *error)
{
    const uint64_t first = *number + 1;
    uint64_t end = NUMBERS_PER_ROLE;
    int result = 0;

    *number = 0;
    while (result == 0 && first < end) {
        result = find_between(presence, role, first, end, &end, error);
        if (end != 0)
            *number = end;
    }
    return result;
}

/* This asks through the directory's own descriptor, because a fork replaces the presence's. */
bool slru_presence_handle_lives(const slru_directory *directory, uint64_t token)
{
    struct flock range = lock_range(F_WRLCK, lock_position(SLRU_ROLE_HANDLE, token), 1);

    return fcntl(directory->descriptor, F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK;
}

bool slru_presence_bequeath(const slru_directory *directory, uint64_t address)
{
    return lock_byte(directory->descriptor, lock_position(SLRU_ROLE_FORKED, address));
}

void slru_presence_revoke(const slru_directory *directory)
{
    unlock_all_bytes(directory->descriptor);
}

bool slru_presence_has_heirs(const slru_directory *directory, uint64_t address)
{
    struct flock range = lock_range(F_WRLCK, lock_position(SLRU_ROLE_FORKED, address), 1);

    return fcntl(directory->descriptor, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}
