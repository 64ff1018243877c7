/*
 * Start-up: from a configuration to a handle on the log's one region, and then to a client.
 *
 * Every open handle holds locks on the log's directory, which the kernel drops when its process
 * ends (os/presence.h). One of them names the handle's region. An opener enters the gate, so that
 * no other handle can appear meanwhile, and looks at those locks:
 *
 *  - If a writable handle is open, the opener joins that handle's region, or is refused.
 *  - Otherwise it is the first in. It examines the files, invalidates what earlier handles left
 *    (stale.h), builds a new region, and has the store make the files ready for writing. With
 *    SLRU_RECOVER the log is then in recovery, until the engine has replayed its WAL and says so.
 *
 * A region that is only found in /dev/shm is never joined. Say that an engine commits xid 10, and
 * all its processes are killed before the WAL record reaches the disk. The region still shows the
 * commit, though no redo will ever confirm it. But the locks went with the processes, so the next
 * opener is the first in, and starts from the files.
 *
 * A forked child inherits the region, and passes the gate when it opens its first client.
 */
#include "handle/open.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cache/plan.h"
#include "cache/record.h"
#include "handle/process.h"
#include "handle/stale.h"
#include "os/base.h"
#include "os/error.h"
#include "store/store.h"

static int check_openable(const slru_config *config, slru_kind kind, slru_error *error);
static int open_store(slru_log *log, const slru_layout *layout, slru_error *error);
static int pass_gate(slru_log *log, const slru_layout *layout, slru_error *error);
static int attach_in_gate(slru_log *log, const slru_layout *layout, slru_error *error);
static int attach(slru_log *log, const slru_layout *layout, slru_error *error);
static int find_readers(const slru_log *log, uint64_t *region_id, slru_error *error);
static int announce_handle(slru_log *log, slru_error *error);
static int join_region(slru_log *log, uint64_t region_id, slru_error *error);
static const char *find_fault(const slru_mapping *found, uint64_t region_id, slru_error *scratch);
static int check_namespace(const slru_log *log, const slru_region *region, slru_error *error);
static int check_same_log(const slru_log *log, const slru_region *region, slru_error *error);
static int fail_to_join(const slru_log *log, uint64_t region_id, const char *reason,
                        slru_error *error);
static const char *holder_of(uint64_t region_id);
static int build_region(slru_log *log, const slru_layout *layout, slru_error *error);
static int claim_memory(slru_log *log, const slru_layout *layout, void **memory, slru_error *error);
static int invalidate_predecessors(const slru_log *log, slru_error *error);
static int invalidate_leftover_for_private(const slru_log *log, slru_error *error);
static void describe_builder(const slru_log *log, slru_region *region);
static int start_writing(slru_log *log, const slru_origin *origin, slru_error *error);
static int fail_without_record(const slru_log *log, int result, slru_error *error);
static int join_inherited(slru_log *log, slru_error *error);
static int reattach(slru_log *log, slru_error *error);
static bool nothing_came_between(const slru_log *log);

/* ---- Opening a log --------------------------------------------------------------------------- */

int slru_log_open(const slru_config *config, const slru_log_kind *kind, slru_log **log,
                  slru_error *error)
{
    return slru_log_open_as(config, kind, SLRU_TXN_OFF, log, error);
}

int slru_log_open_as(const slru_config *config, const slru_log_kind *kind, slru_txn_mode txn_mode,
                     slru_log **log, slru_error *error)
{
    slru_config copy;
    slru_layout layout;

    if (log == NULL)
        return slru_fail(error, SLRU_EINVAL, "log is NULL");
    *log = NULL;
    if (slru_config_copy(&copy, config, error) < 0 ||
        check_openable(&copy, kind->number, error) < 0)
        return SLRU_EINVAL;
    copy.kind = kind->number;
    if ((copy.flags & SLRU_PRIVATE) != 0)
        copy.flags |= SLRU_EXCLUSIVE | SLRU_MOVABLE_CLIENTS;
    if (slru_config_plan(&copy, kind, &layout, error) < 0)
        return SLRU_EINVAL;

    slru_log *opened = malloc(sizeof *opened);

    if (opened == NULL)
        return slru_fail(error, SLRU_ENOMEM, "no memory to open a log");
    *opened = (slru_log){.config = copy,
                         .parts.kind = kind,
                         .store.txn_mode = txn_mode,
                         .presence.descriptor = -1,
                         .store.directory.descriptor = -1};
    (void)pthread_mutex_init(&opened->joining, NULL);

    const int cancel_state = slru_cancel_defer();
    int result = open_store(opened, &layout, error);

    if (result == 0)
        result = slru_process_add_log(opened, error);
    if (result == 0)
        result = pass_gate(opened, &layout, error);
    if (result == 0)
        *log = opened;
    else
        slru_log_free(opened);
    slru_cancel_restore(cancel_state);
    return result;
}

static int check_openable(const slru_config *config, slru_kind kind, slru_error *error)
{
    if (slru_thread_is_in_hook())
        return slru_fail(error, SLRU_EINVAL, "the WAL hook must not open a log");
    if (config->directory == NULL || config->directory[0] == '\0')
        return slru_fail(error, SLRU_EINVAL, "directory is not set");
    if (config->kind != kind && config->kind != SLRU_KIND_CLOG)
        return slru_fail(error, SLRU_EINVAL, "kind is %d, and this function opens a %s",
                         (int)config->kind, slru_geometry_of(SLRU_FORMAT_NATIVE, kind).kind_noun);
    if ((config->memory == NULL) != (config->memory_size == 0))
        return slru_fail(error, SLRU_EINVAL, "memory and memory_size must be set together");
    if ((uintptr_t)config->memory % SLRU_CACHE_LINE_BYTES != 0)
        return slru_fail(error, SLRU_EINVAL, "memory must be aligned to %d bytes",
                         SLRU_CACHE_LINE_BYTES);
    return 0;
}

static int open_store(slru_log *log, const slru_layout *layout, slru_error *error)
{
    slru_config *config = &log->config;
    slru_store *store = &log->store;

    /*
     * The engine's memory may be too small for this configuration and still do, since a handle that
     * joins adopts the sizes in force. But if the directory does not exist, there is nobody to join
     * and the open is bound to fail, so the directory is not created.
     */
    const bool create = (config->flags & SLRU_CREATE) != 0;
    const bool fits = slru_config_check_memory(config, layout, NULL) == 0;
    const int result = slru_store_open(store, config, create && fits, error);

    store->directory.spare_descriptors = slru_process_shed_files;
    config->directory = NULL;
    config->io = NULL;
    if (result == SLRU_ENOTFOUND && create && !fits)
        return slru_config_check_memory(config, layout, error);
    return result;
}

/*
 * Enters the gate and attaches the handle to a region. Without a layout, it is a handle that was
 * inherited over fork. The caller has deferred cancellation.
 *
 * The presence is opened and closed under the process lock, so that a fork by another thread either
 * finds the descriptor in the handle, and closes it in the child, or does not copy it at all.
 */
static int pass_gate(slru_log *log, const slru_layout *layout, slru_error *error)
{
    slru_process_lock();

    int result = slru_presence_open(&log->presence, &log->store.directory, error);

    slru_process_unlock();
    if (result == 0)
        result = attach_in_gate(log, layout, error);
    SLRU_PAUSE("open.announced");
    slru_process_lock();
    log->present = result == 0;
    if (result == 0)
        slru_presence_leave_gate(&log->presence);
    else
        slru_presence_close(&log->presence);
    slru_process_unlock();
    return result;
}

/* An exclusive opener waits outside the gate, since the handles in its way need it to close. */
static int attach_in_gate(slru_log *log, const slru_layout *layout, slru_error *error)
{
    slru_deadline deadline = {.timeout_ms = log->config.timeout_ms};

    for (;;) {
        int result = slru_presence_enter_gate(&log->presence, log->config.timeout_ms, error);

        SLRU_PAUSE("open.in-gate");
        if (result < 0)
            return result;
        if (layout == NULL)
            return reattach(log, error);
        result = attach(log, layout, error);
        if (result != SLRU_EBUSY || !slru_log_has(log, SLRU_EXCLUSIVE) || log->token != 0)
            return result;
        slru_presence_leave_gate(&log->presence);
        if (!slru_deadline_nap(&deadline))
            return result;
    }
}

/* Joins the live region, or builds one. After SLRU_EBUSY, the call can be repeated. */
static int attach(slru_log *log, const slru_layout *layout, slru_error *error)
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
         * next engine could not invalidate a region there, since it finds old regions through
         * /dev/shm, and so would be refused until this handle closed.
         */
        log->config.memory = NULL;
        result = find_readers(log, &region_id, error);
    }
    if (result < 0)
        return result;
    return region_id != 0 ? join_region(log, region_id, error) : build_region(log, layout, error);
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
        atomic_load(&region->readers_only) && !atomic_load(&region->stale))
        result =
            slru_presence_find(&log->presence, SLRU_ROLE_READ_ONLY, region->id, region_id, error);
    slru_shared_unmap(&found);
    return result;
}

/* Makes the region in log->parts the handle's own. */
static int adopt_region(slru_log *log, slru_error *error)
{
    slru_region *region = log->parts.region;
    slru_directory *directory = &log->store.directory;

    log->region_id = region->id;
    log->address = log->mapping.inode != 0 ? slru_shared_address(directory) : 0;
    slru_store_adopt(&log->store, &region->ledger, region->no_sync);
    return announce_handle(log, error);
}

/* Takes the locks that show others that this handle lives, and which region it uses. */
static int announce_handle(slru_log *log, slru_error *error)
{
    slru_presence *presence = &log->presence;
    const slru_role role = slru_log_is_read_only(log) ? SLRU_ROLE_READ_ONLY : SLRU_ROLE_WRITABLE;
    int result = slru_presence_new_number(&log->token, error);

    log->pid = (uint32_t)getpid();
    if (result == 0 && role == SLRU_ROLE_WRITABLE)
        result = slru_store_join(&log->store, error);
    if (result == 0)
        result = slru_presence_announce(presence, SLRU_ROLE_HANDLE, log->token, error);
    if (result == 0 && slru_log_has(log, SLRU_PRIVATE))
        result = slru_presence_announce(presence, SLRU_ROLE_PRIVATE, log->region_id, error);
    return result < 0 ? result : slru_presence_announce(presence, role, log->region_id, error);
}

/* ---- Joining a region ------------------------------------------------------------------------ */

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
    slru_region_locate(&log->parts, found.base, log->parts.kind);
    return adopt_region(log, error);
}

/* Returns why the memory does not hold the region `region_id`, or NULL if it does. */
static const char *find_fault(const slru_mapping *found, uint64_t region_id, slru_error *scratch)
{
    const slru_region *region = found->base;

    if (slru_region_check(found->base, found->bytes, scratch) < 0)
        return scratch->message;
    if (region->id != region_id || region->inode != found->inode || atomic_load(&region->stale))
        return "it uses another shared region than the one in reach";
    return NULL;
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
    const slru_geometry found = slru_geometry_of(ledger->format, ledger->identity.kind);

    if (ledger->identity.kind != log->config.kind || ledger->format != log->config.format)
        return slru_fail(error, SLRU_EFORMAT, "%s is open as a %s in %s", label, found.kind_noun,
                         found.format_noun);
    if (slru_store_check_current(&log->store, ledger, &log->config, error) < 0)
        return SLRU_ECORRUPT;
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

static int fail_to_join(const slru_log *log, uint64_t region_id, const char *reason,
                        slru_error *error)
{
    return slru_fail(error, SLRU_EREGION, "%s is %s, and %s", log->store.directory.label,
                     holder_of(region_id), reason);
}

static const char *holder_of(uint64_t region_id)
{
    return slru_process_uses_region(region_id) ? "already open in this process"
                                               : "open in another process";
}

/* ---- Building a region ----------------------------------------------------------------------- */

/* The files are examined first, so that an open that they refuse invalidates nobody's region. */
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
    result = slru_region_build(&log->parts, memory, log->parts.kind, layout, &origin.ledger, error);
    SLRU_PAUSE("open.region-built");
    if (result == 0) {
        describe_builder(log, log->parts.region);
        result = adopt_region(log, error);
    }
    if (result == 0 && !slru_log_is_read_only(log))
        result = start_writing(log, &origin, error);
    if (result < 0 && log->mapping.inode != 0)
        slru_shared_remove(&log->store.directory, 0);
    return result;
}

/* Finds zeroed memory for a new region. */
static int claim_memory(slru_log *log, const slru_layout *layout, void **memory, slru_error *error)
{
    const slru_directory *directory = &log->store.directory;
    int result = slru_config_check_memory(&log->config, layout, error);

    if (result == 0)
        result = invalidate_predecessors(log, error);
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
    if (log->mapping.inode != 0)
        slru_orphans_remove_set_aside(directory);
    return result;
}

/*
 * Clears the way for a new region by invalidating the one that has the log's name in /dev/shm. A
 * writable handle is about to change the files, so it must also make sure that no other region is
 * still trusted (I13). A read-only handle changes no file, and skips that check: it invalidates the
 * old region only so that its own can take the name.
 */
static int invalidate_predecessors(const slru_log *log, slru_error *error)
{
    const slru_presence *presence = &log->presence;
    int result = slru_log_has(log, SLRU_PRIVATE) ? invalidate_leftover_for_private(log, error)
                                                 : slru_invalidate_leftover(presence, error);

    if (result == 0 && !slru_log_is_read_only(log))
        result = slru_check_none_trusted(presence, 0, error);
    return result;
}

/*
 * A private handle must work without /dev/shm, so it depends on that only if a lock on the
 * directory says that a read-only handle or a forked child may still use a region there. In
 * recovery it also tries to remove the region that the crash left. Nobody uses that one, so a
 * failure is ignored.
 */
static int invalidate_leftover_for_private(const slru_log *log, slru_error *error)
{
    const slru_presence *presence = &log->presence;

    if (slru_log_is_read_only(log))
        return 0;
    if (slru_check_absent(presence, SLRU_ROLE_READ_ONLY, "", NULL) < 0 ||
        slru_check_absent(presence, SLRU_ROLE_FORKED, "", NULL) < 0)
        return slru_invalidate_leftover(presence, error);
    if (slru_log_has(log, SLRU_RECOVER))
        (void)slru_invalidate_leftover(presence, NULL);
    return 0;
}

/* Records what those who join the new region have to agree with. */
static void describe_builder(const slru_log *log, slru_region *region)
{
    region->inode = log->mapping.inode;
    region->no_sync = slru_log_has(log, SLRU_NO_SYNC);
    region->pid_namespace = slru_log_has(log, SLRU_PRIVATE) ? 0 : slru_host_pid_namespace();
    atomic_store(&region->readers_only, slru_log_is_read_only(log));
}

static int start_writing(slru_log *log, const slru_origin *origin, slru_error *error)
{
    slru_region *region = log->parts.region;
    const int result = slru_store_start(&log->store, origin, error);

    /*
     * The crashed processes may have written pages that they never synced, and the record of which
     * segments those were is gone. So the first checkpoint syncs all that are suspect.
     */
    if (result == 0 && slru_log_has(log, SLRU_RECOVER)) {
        atomic_store(&region->recovering, true);
        slru_store_note_crash(&log->store);
    }
    return result;
}

/* ---- Opening a client ------------------------------------------------------------------------ */

int slru_client_open(slru_log *log, slru_client **client)
{
    return slru_client_open_with_error(log, client, NULL);
}

int slru_client_open_with_error(slru_log *log, slru_client **client, slru_error *error)
{
    if (client != NULL)
        *client = NULL;
    if (log == NULL || client == NULL)
        return slru_fail(error, SLRU_EINVAL, "log or client is NULL");
    return slru_client_create(log, SLRU_RECORD_FIRST_USER,
                              SLRU_RECORD_FIRST_USER + log->parts.layout.max_clients, client,
                              error);
}

int slru_client_create(slru_log *log, uint32_t first, uint32_t end, slru_client **client,
                       slru_error *error)
{
    if (slru_thread_is_in_hook())
        return slru_fail(error, SLRU_EINVAL, "the WAL hook must not open a client");

    const uint32_t thread_id = slru_log_has(log, SLRU_MOVABLE_CLIENTS) ? 0 : slru_host_thread_id();
    int result = thread_id != 0 ? slru_process_bind_thread(error) : 0;

    if (result == 0)
        result = join_inherited(log, error);
    if (result < 0)
        return result;
    if (slru_log_is_stale(log))
        return slru_log_fail_stale(log, error);

    slru_client *created = malloc(sizeof *created);

    if (created == NULL)
        return slru_fail(error, SLRU_ENOMEM, "no memory for a client of %s",
                         log->store.directory.label);
    result = slru_client_init(created, log, thread_id, first, end);
    if (result < 0) {
        free(created);
        return fail_without_record(log, result, error);
    }
    slru_process_add_client(created);
    *client = created;
    return 0;
}

static int fail_without_record(const slru_log *log, int result, slru_error *error)
{
    if (result == SLRU_EBUSY)
        return slru_fail(error, SLRU_EBUSY,
                         "the only client record left in %s is being reaped; try again, or raise "
                         "max_clients",
                         log->store.directory.label);
    return slru_fail(error, SLRU_ELIMIT,
                     "%s has %" PRIu32 " clients open, which is its max_clients; close one, or "
                     "raise max_clients where the log is first opened",
                     log->store.directory.label, log->parts.layout.max_clients);
}

/* ---- Joining after a fork -------------------------------------------------------------------- */

/* In a forked child, makes the process one of the log's. Anywhere else it does nothing. */
static int join_inherited(slru_log *log, slru_error *error)
{
    if (log->present)
        return 0;

    const int cancel_state = slru_cancel_defer();

    (void)pthread_mutex_lock(&log->joining);

    const int result = log->present ? 0 : pass_gate(log, NULL, error);

    (void)pthread_mutex_unlock(&log->joining);
    slru_cancel_restore(cancel_state);
    return result;
}

/* Announces a forked child, if it can show that the region it inherited is still the log's. */
static int reattach(slru_log *log, slru_error *error)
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
     * without invalidating it (I13), and the caller checks for that.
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
    return read_only || slru_check_none_trusted(&log->presence, log->region_id, NULL) == 0;
}
