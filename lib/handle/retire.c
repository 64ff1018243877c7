/* Retiring the regions of earlier handles, before anyone changes the log's files without them. */
#include "handle/retire.h"

#include "cache/region.h"
#include "os/error.h"
#include "os/pause.h"

/*
 * A read-only handle may stay open, stale, while the engine restarts many times. Its lock goes on
 * naming the region, and each of those starts has to know that the region was retired. So the
 * object is kept under another name as the proof, until the last such handle is closed.
 */
void slru_retire_named(const slru_presence *presence, const slru_mapping *mapping)
{
    const uint64_t region_id = slru_region_retire_any(mapping);
    uint64_t readers = 0;

    SLRU_PAUSE("open.retired");
    if (region_id != 0)
        (void)slru_presence_find(presence, SLRU_ROLE_READ_ONLY, region_id, &readers, NULL);
    if (readers != 0)
        slru_shared_set_aside(presence->directory, region_id);
    else
        slru_shared_remove(presence->directory);
}

int slru_retire_leftover(const slru_presence *presence, slru_error *error)
{
    slru_mapping leftover;
    const int result = slru_shared_map(&leftover, presence->directory, error);

    if (result == 0)
        slru_retire_named(presence, &leftover);
    slru_shared_unmap(&leftover);
    return result;
}

int slru_check_absent(const slru_presence *presence, slru_role role, const char *complaint,
                      slru_error *error)
{
    uint64_t number;
    const int result = slru_presence_find(presence, role, 0, &number, error);

    if (result < 0 || number == 0)
        return result;
    return slru_fail(error, SLRU_EBUSY, "%s %s", presence->directory->label, complaint);
}

static int check_readers_retired(const slru_presence *presence, uint64_t own_id, slru_error *error)
{
    uint64_t region_id = 0;
    int result;

    while ((result = slru_presence_next(presence, SLRU_ROLE_READ_ONLY, &region_id, error)) == 0 &&
           region_id != 0) {
        if (region_id != own_id && !slru_shared_is_set_aside(presence->directory, region_id))
            return slru_fail(error, SLRU_EBUSY,
                             "%s is still open read-only, with a cache that cannot be marked "
                             "stale from here: it is private, in the engine's memory, in another "
                             "/dev/shm or removed from this one; close that handle first",
                             presence->directory->label);
    }
    return result;
}

/*
 * A forked child that has not joined yet will check that its region still has the name in /dev/shm.
 * If that is our /dev/shm too, we have taken the name away or it was gone already, and the child
 * will give up. In another /dev/shm, the child would find everything as it left it.
 */
static int check_children_will_notice(const slru_presence *presence, slru_error *error)
{
    uint64_t address = 0;
    int result;

    while ((result = slru_presence_next(presence, SLRU_ROLE_FORKED, &address, error)) == 0 &&
           address != 0) {
        if (address != slru_shared_address(presence->directory))
            return slru_fail(error, SLRU_EBUSY,
                             "a forked process has inherited %s, with a cache in another /dev/shm "
                             "that cannot be marked stale from here; end that process first",
                             presence->directory->label);
    }
    return result;
}

int slru_check_all_retired(const slru_presence *presence, uint64_t own_id, slru_error *error)
{
    const int result = check_readers_retired(presence, own_id, error);

    return result < 0 ? result : check_children_will_notice(presence, error);
}
