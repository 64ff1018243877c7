/*
 * Which region a handle uses.
 *
 * If another handle has the log open for writing, its lock on the directory names the live region,
 * and a newcomer joins that one or is refused. Otherwise the newcomer is the first in. It retires
 * what earlier handles left, and builds a new region from the files. All of this runs inside the
 * gate, so no other handle can appear meanwhile, though any of them can die.
 */
#include "handle/attach.h"

#include <string.h>
#include <unistd.h>

#include "cache/plan.h"
#include "cache/process.h"
#include "handle/retire.h"
#include "os/error.h"
#include "os/pause.h"
#include "store/activate.h"
#include "store/durable.h"

/* Takes the locks that show others that this handle lives, and which region it uses. */
static int announce_handle(slru_log *log, slru_error *error)
{
    slru_presence *presence = &log->presence;
    const slru_role role = slru_log_is_read_only(log) ? SLRU_ROLE_READ_ONLY : SLRU_ROLE_WRITABLE;
    int result = slru_presence_new_number(&log->token, error);

    log->pid = (uint32_t)getpid();
    if (result == 0)
        result = slru_presence_announce(presence, SLRU_ROLE_HANDLE, log->token, error);
    if (result == 0 && slru_log_has(log, SLRU_PRIVATE))
        result = slru_presence_announce(presence, SLRU_ROLE_PRIVATE, log->region_id, error);
    return result < 0 ? result : slru_presence_announce(presence, role, log->region_id, error);
}

/* Makes the region in log->parts the handle's own. */
static int adopt_region(slru_log *log, slru_error *error)
{
    slru_region *region = log->parts.region;
    slru_directory *directory = &log->store.directory;

    log->region_id = region->id;
    log->address = log->mapping.inode != 0 ? slru_shared_address(directory) : 0;
    log->store.ledger = &region->ledger;
    directory->no_sync = region->no_sync || region->ledger.temporary;
    directory->sync_record = &region->ledger.sync;
    return announce_handle(log, error);
}

/* ---- Joining ------------------------------------------------------------------------------ */

static const char *holder_of(uint64_t region_id)
{
    return slru_process_uses_region(region_id) ? "already open in this process"
                                               : "open in another process";
}

static int fail_to_join(const slru_log *log, uint64_t region_id, const char *reason,
                        slru_error *error)
{
    return slru_fail(error, SLRU_EREGION, "%s is %s, and %s", log->store.directory.label,
                     holder_of(region_id), reason);
}

/* Outside the PID namespace of the region's builder, its robust mutexes would exclude nobody. */
static int check_namespace(const slru_log *log, const slru_region *region, slru_error *error)
{
    const uint64_t ours = slru_host_pid_namespace();

    if ((ours != 0 && ours == region->pid_namespace) || slru_process_uses_region(region->id))
        return 0;
    return fail_to_join(log, region->id,
                        ours != 0 && region->pid_namespace != 0
                            ? "that process is in another PID namespace"
                            : "without /proc there is no telling whether that process is in the "
                              "same PID namespace; mount /proc in both, or share the log by fork",
                        error);
}

static int check_same_log(const slru_log *log, const slru_region *region, slru_error *error)
{
    const slru_ledger *ledger = &region->ledger;
    const char *label = log->store.directory.label;

    if (ledger->identity.kind != log->config.kind || ledger->format != log->config.format)
        return slru_fail(error, SLRU_EFORMAT, "%s is open as a %s in %s format", label,
                         slru_geometry_of(ledger->format, ledger->identity.kind).kind_noun,
                         ledger->format == SLRU_FORMAT_NATIVE ? "the native" : "PostgreSQL's");
    if (slru_log_is_read_only(log))
        return 0;
    if (slru_log_has(log, SLRU_TEMPORARY) != ledger->temporary)
        return slru_fail(error, SLRU_EINVAL, "flags %s SLRU_TEMPORARY, and %s is open as a %s log",
                         ledger->temporary ? "lacks" : "has", label,
                         ledger->temporary ? "temporary" : "durable");

    /*
     * The record of which segments need a sync is shared. A checkpoint without syncs clears it, and
     * a later one by this handle would then promise durability for pages that nobody has synced.
     */
    if (region->no_sync && !ledger->temporary && !slru_log_has(log, SLRU_NO_SYNC))
        return slru_fail(error, SLRU_EINVAL,
                         "flags lacks SLRU_NO_SYNC, and %s is open with it, so no checkpoint would "
                         "be durable",
                         label);
    return 0;
}

/* Returns why the memory does not hold the region `region_id`, or NULL if it does. */
static const char *find_fault(const slru_mapping *found, uint64_t region_id, slru_error *scratch)
{
    const slru_region *region = found->base;

    if (slru_region_check(found->base, found->bytes, scratch) < 0)
        return scratch->message;
    if (region->id != region_id || region->inode != found->inode || atomic_load(&region->retired))
        return "it uses another shared region than the one in reach";
    return NULL;
}

static int join_region(slru_log *log, uint64_t region_id, slru_error *error)
{
    slru_mapping found = {.base = log->config.memory, .bytes = log->config.memory_size};
    slru_error scratch;
    uint64_t is_private;
    int result =
        slru_presence_find(&log->presence, SLRU_ROLE_PRIVATE, region_id, &is_private, error);

    if (result == 0 && is_private != 0)
        return fail_to_join(log, region_id, "nobody can join that handle, which has SLRU_PRIVATE",
                            error);
    if (result == 0 && found.base == NULL) {
        result = slru_shared_map(&log->mapping, &log->store.directory, error);
        found = log->mapping;
    }
    if (result < 0)
        return result;

    const char *fault = find_fault(&found, region_id, &scratch);

    if (fault != NULL)
        return fail_to_join(log, region_id, fault, error);
    result = check_namespace(log, found.base, error);
    if (result == 0)
        result = check_same_log(log, found.base, error);
    if (result < 0)
        return result;
    slru_region_locate(&log->parts, found.base);
    return adopt_region(log, error);
}

/*
 * Finds the region of other read-only handles, or 0. A region whose writable handles have died will
 * not do, because it may show commits whose WAL never reached the disk.
 */
static int find_readers(const slru_log *log, uint64_t *region_id, slru_error *error)
{
    slru_mapping found;
    int result = slru_shared_map(&found, &log->store.directory, error);
    const slru_region *region = found.base;

    if (result == 0 && slru_region_check(found.base, found.bytes, NULL) == 0 &&
        atomic_load(&region->readers_only) && !atomic_load(&region->retired))
        result =
            slru_presence_find(&log->presence, SLRU_ROLE_READ_ONLY, region->id, region_id, error);
    slru_shared_unmap(&found);
    return result;
}

/* ---- Building ----------------------------------------------------------------------------- */

/*
 * A private handle must work without /dev/shm, so it depends on that only if a lock on the
 * directory says that a read-only handle or a forked child may still use a region there. In
 * recovery it also tries to remove the region that the crash left. Nobody uses that one, so a
 * failure is ignored.
 */
static int retire_leftover_for_private(const slru_log *log, slru_error *error)
{
    const slru_presence *presence = &log->presence;

    if (slru_log_is_read_only(log))
        return 0;
    if (slru_check_absent(presence, SLRU_ROLE_READ_ONLY, "", NULL) < 0 ||
        slru_check_absent(presence, SLRU_ROLE_FORKED, "", NULL) < 0)
        return slru_retire_leftover(presence, error);
    if (slru_log_has(log, SLRU_RECOVER))
        (void)slru_retire_leftover(presence, NULL);
    return 0;
}

/*
 * Clears the way for a new region by retiring the one that has the log's name in /dev/shm. A
 * writable handle is about to change the files, so it must also make sure that no other region is
 * still trusted (I13). A read-only handle changes no file, and skips that check: it retires the old
 * region only so that its own can take the name.
 */
static int retire_predecessors(const slru_log *log, slru_error *error)
{
    const slru_presence *presence = &log->presence;
    int result = slru_check_absent(presence, SLRU_ROLE_READ_ONLY_1_0,
                                   "is still open read-only through libslru 1.0, whose cache this "
                                   "release cannot share; close that handle first",
                                   error);

    if (result == 0)
        result = slru_log_has(log, SLRU_PRIVATE) ? retire_leftover_for_private(log, error)
                                                 : slru_retire_leftover(presence, error);
    if (result == 0 && !slru_log_is_read_only(log))
        result = slru_check_all_retired(presence, 0, error);
    return result;
}

/* Finds zeroed memory for a new region. */
static int claim_memory(slru_log *log, const slru_layout *layout, void **memory, slru_error *error)
{
    const slru_directory *directory = &log->store.directory;
    int result = slru_config_check_memory(&log->config, layout, error);

    if (result == 0)
        result = retire_predecessors(log, error);
    if (result < 0)
        return result;
    if (log->config.memory != NULL) {
        *memory = memset(log->config.memory, 0, (size_t)layout->bytes);
        return 0;
    }
    result = slru_log_has(log, SLRU_PRIVATE)
                 ? slru_shared_create_private(&log->mapping, directory, layout->bytes, error)
                 : slru_shared_create(&log->mapping, directory, layout->bytes, error);
    *memory = log->mapping.base;
    return result;
}

static int start_writing(slru_log *log, const slru_origin *origin, slru_error *error)
{
    slru_region *region = log->parts.region;
    const int result = slru_store_activate(&log->store, origin, error);

    /*
     * The crashed processes may have written pages that they never synced, and the record of which
     * segments those were is gone. So the first checkpoint syncs all that are suspect.
     */
    if (result == 0 && slru_log_has(log, SLRU_RECOVER)) {
        atomic_store(&region->recovering, true);
        slru_ledger_note_all_written(&region->ledger);
    }
    return result;
}

/* Records what those who join the new region have to agree with. */
static void describe_builder(const slru_log *log, slru_region *region)
{
    region->inode = log->mapping.inode;
    region->no_sync = slru_log_has(log, SLRU_NO_SYNC);
    region->pid_namespace = slru_log_has(log, SLRU_PRIVATE) ? 0 : slru_host_pid_namespace();
    atomic_store(&region->readers_only, slru_log_is_read_only(log));
}

/* The files are examined first, so that an open that they refuse retires nobody's region. */
static int build_region(slru_log *log, const slru_layout *layout, slru_error *error)
{
    slru_origin origin;
    void *memory = NULL;
    int result = slru_store_examine(&log->store, &log->config, &origin, error);

    log->store.ledger = NULL;
    if (result == 0)
        result = claim_memory(log, layout, &memory, error);
    if (result < 0)
        return result;
    result = slru_region_build(&log->parts, memory, layout, &origin.ledger, error);
    SLRU_PAUSE("open.region-built");
    if (result == 0) {
        describe_builder(log, log->parts.region);
        result = adopt_region(log, error);
    }
    if (result == 0 && !slru_log_is_read_only(log))
        result = start_writing(log, &origin, error);
    if (result < 0 && log->mapping.inode != 0)
        slru_shared_remove(&log->store.directory);
    return result;
}

int slru_attach(slru_log *log, const slru_layout *layout, slru_error *error)
{
    uint64_t region_id;
    int result = slru_presence_find(&log->presence, SLRU_ROLE_WRITABLE, 0, &region_id, error);

    if (result == 0 && region_id != 0 && slru_log_has(log, SLRU_EXCLUSIVE))
        return slru_fail(error, SLRU_EBUSY, "%s is %s, and flags has %s; close it there first",
                         log->store.directory.label, holder_of(region_id),
                         slru_log_has(log, SLRU_PRIVATE) ? "SLRU_PRIVATE" : "SLRU_EXCLUSIVE");
    if (result == 0 && region_id == 0 && slru_log_is_read_only(log) &&
        !slru_log_has(log, SLRU_PRIVATE)) {
        /*
         * With no writable handle to join, a read-only one does not use the engine's memory. The
         * next engine could not retire a region there, since it finds old regions through /dev/shm,
         * and so would be refused until this handle closed.
         */
        log->config.memory = NULL;
        result = find_readers(log, &region_id, error);
    }
    if (result < 0)
        return result;
    return region_id != 0 ? join_region(log, region_id, error) : build_region(log, layout, error);
}

/* ---- Joining after a fork ----------------------------------------------------------------- */

/*
 * A daemon opens the log, forks and exits, so its child finds no writable handle left. The region
 * then has changes that the files lack, and the child should carry on with it. But a worker that
 * outlived a crash sees just the same, although a new engine may have come and gone. If it joined,
 * its next checkpoint would write outdated pages over that engine's commits.
 *
 * The lock that the child inherited tells the two apart. While it is held, nobody can start writing
 * from another /dev/shm, and whoever starts from this one takes away the region's name. So if the
 * region still has its name, nobody has changed the files without it. One in the engine's memory
 * has no such proof.
 */
static bool nothing_came_between(const slru_log *log)
{
    const bool read_only = slru_log_is_read_only(log);
    uint64_t readers = 0;

    /*
     * Another read-only handle still has this region open. No writable handle can have started
     * without retiring it (I13), and the caller checks for that.
     */
    if (read_only && log->mapping.inode != 0)
        (void)slru_presence_find(&log->presence, SLRU_ROLE_READ_ONLY, log->region_id, &readers,
                                 NULL);
    if (readers != 0)
        return true;
    if (!log->bequeathed || !slru_shared_is_named(&log->mapping, &log->store.directory))
        return false;

    /*
     * No other engine has started, but a read-only handle may have built a region of its own from
     * the files, in private memory or in another /dev/shm. It would never see our changes, so a
     * writable child may not join while such a handle is open (I13).
     */
    return read_only || slru_check_all_retired(&log->presence, log->region_id, NULL) == 0;
}

int slru_reattach(slru_log *log, slru_error *error)
{
    const char *label = log->store.directory.label;
    uint64_t live_id;

    if (slru_log_has(log, SLRU_PRIVATE))
        return slru_fail(error, SLRU_EREGION,
                         "%s was opened with SLRU_PRIVATE, so a forked child can only close it",
                         label);

    const int result = slru_presence_find(&log->presence, SLRU_ROLE_WRITABLE, 0, &live_id, error);

    if (result < 0)
        return result;
    if (!(live_id != 0 ? live_id == log->region_id : nothing_came_between(log)) ||
        slru_log_is_stale(log) ||
        (atomic_load(&log->parts.region->readers_only) && !slru_log_is_read_only(log)))
        return slru_fail(error, SLRU_ESTALE,
                         "%s was closed or reopened since this process forked, or its cache is no "
                         "longer in /dev/shm; close this handle and open the log again",
                         label);
    if (log->left_namespace)
        return slru_fail(error, SLRU_EREGION,
                         "this process was forked into another PID namespace than the one that "
                         "opened %s",
                         label);
    return announce_handle(log, error);
}
