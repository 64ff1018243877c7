/*
 * Which region a log's processes share: the first in builds it, later ones join it, and the last
 * out removes it. All of this runs inside the gate.
 */
#include "attach/attach.h"

#include <string.h>

#include "cache/checkpoint.h"
#include "os/error.h"
#include "os/pause.h"
#include "region/plan.h"
#include "region/record.h"
#include "store/durable.h"
#include "store/startup.h"

static int announce(slru_log *log, slru_error *error)
{
    slru_ledger *ledger = &log->parts.region->ledger;

    log->region_id = log->parts.region->id;
    log->role = !slru_log_is_read_only(log) ? SLRU_ROLE_WRITABLE
                : log->mapping.base != NULL ? SLRU_ROLE_READ_ONLY
                                            : SLRU_ROLE_READ_ONLY_IN_ENGINE_MEMORY;
    log->store.ledger = ledger;
    log->store.directory.temporary = ledger->temporary;
    log->store.directory.sync_record = &ledger->sync;
    return slru_presence_announce(&log->presence, log->role, log->region_id, error);
}

static int fail_to_join(const slru_log *log, const char *reason, slru_error *error)
{
    return slru_fail(error, SLRU_EREGION, "%s is open in another process, and %s",
                     log->store.directory.label, reason);
}

static int check_namespace(const slru_log *log, const slru_region *region, slru_error *error)
{
    if (region->pid_namespace == slru_host_pid_namespace())
        return 0;
    return fail_to_join(log, "that process is in another PID namespace", error);
}

static int check_same_log(const slru_log *log, const slru_ledger *ledger, slru_error *error)
{
    const char *label = log->store.directory.label;

    if (ledger->identity.kind != log->config.kind || ledger->format != log->config.format)
        return slru_fail(error, SLRU_EFORMAT, "%s is open as a %s in %s format", label,
                         slru_geometry_of(ledger->format, ledger->identity.kind).kind_noun,
                         ledger->format == SLRU_FORMAT_NATIVE ? "the native" : "PostgreSQL's");
    if (((log->config.flags & SLRU_TEMPORARY) != 0) != ledger->temporary &&
        !slru_log_is_read_only(log))
        return slru_fail(error, SLRU_EINVAL, "flags %s SLRU_TEMPORARY, and %s is open as a %s log",
                         ledger->temporary ? "lacks" : "has", label,
                         ledger->temporary ? "temporary" : "durable");
    return 0;
}

static int join(slru_log *log, uint64_t region_id, slru_error *error)
{
    slru_mapping found = {.base = log->config.memory, .bytes = log->config.memory_size};
    slru_error reason;

    if (found.base == NULL) {
        const int result = slru_shared_map(&log->mapping, &log->store.directory, error);

        if (result < 0)
            return result;
        found = log->mapping;
    }
    if (slru_region_check(found.base, found.bytes, &reason) < 0)
        return fail_to_join(log, reason.message, error);

    slru_region *region = found.base;

    if (region->id != region_id || atomic_load(&region->retired))
        return fail_to_join(log, "it uses another shared region than the one in reach", error);

    int result = check_namespace(log, region, error);

    if (result == 0)
        result = check_same_log(log, &region->ledger, error);
    if (result < 0)
        return result;
    slru_region_locate(&log->parts, region);
    return announce(log, error);
}

int slru_discard_leftover(const slru_directory *directory, slru_error *error)
{
    slru_mapping leftover;
    const int result = slru_shared_map(&leftover, directory, error);

    if (result < 0)
        return result;
    if (slru_region_check(leftover.base, leftover.bytes, NULL) == 0)
        slru_region_retire(leftover.base);
    slru_shared_unmap(&leftover);
    SLRU_PAUSE("open.retired");
    slru_shared_remove(directory);
    return 0;
}

int slru_check_absent(const slru_presence *presence, slru_role role, const char *complaint,
                      slru_error *error)
{
    uint64_t region_id;
    const int result = slru_presence_find(presence, role, 0, &region_id, error);

    if (result < 0 || region_id == 0)
        return result;
    return slru_fail(error, SLRU_EBUSY, "%s %s", presence->directory->label, complaint);
}

/* Finds zeroed memory for a new region. */
static int claim_memory(slru_log *log, const slru_layout *layout, void **memory, slru_error *error)
{
    int result = slru_config_check_memory(&log->config, layout, error);

    /* We could not tell them that their region is stale, and might be about to overwrite it. */
    if (result == 0 && !slru_log_is_read_only(log))
        result = slru_check_absent(
            &log->presence, SLRU_ROLE_READ_ONLY_IN_ENGINE_MEMORY,
            "is still open read-only in the engine's memory; close that first", error);
    if (result == 0)
        result = slru_discard_leftover(&log->store.directory, error);
    if (result < 0)
        return result;
    if (log->config.memory != NULL) {
        *memory = memset(log->config.memory, 0, (size_t)layout->bytes);
        return 0;
    }
    result = slru_shared_create(&log->mapping, &log->store.directory, layout->bytes, error);
    *memory = log->mapping.base;
    return result;
}

static int start_writing(slru_log *log, bool is_new, slru_error *error)
{
    slru_region *region = log->parts.region;
    const int result = slru_store_activate(&log->store, is_new, error);

    /* The record of what the crashed processes had left unsynced died with them. */
    if (result == 0 && (log->config.flags & SLRU_RECOVER) != 0) {
        atomic_store(&region->recovering, true);
        slru_ledger_note_all_written(&region->ledger);
    }
    return result;
}

static int build(slru_log *log, const slru_layout *layout, slru_error *error)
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
    if (result == 0)
        result = announce(log, error);
    if (result == 0 && slru_log_is_read_only(log))
        atomic_store(&log->parts.region->readers_only, true);
    else if (result == 0)
        result = start_writing(log, origin.is_new, error);
    if (result < 0 && log->mapping.base != NULL)
        slru_shared_remove(&log->store.directory);
    return result;
}

/*
 * Finds the region of other read-only handles, or 0. What dead writers left will not do, for it may
 * show commits that never reached the WAL.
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

int slru_attach(slru_log *log, const slru_layout *layout, slru_error *error)
{
    uint64_t region_id;
    int result = slru_presence_find(&log->presence, SLRU_ROLE_WRITABLE, 0, &region_id, error);

    if (result == 0 && region_id == 0 && slru_log_is_read_only(log)) {
        log->config.memory = NULL; /* the engine's memory is for the engine to build in */
        result = find_readers(log, &region_id, error);
    }
    if (result < 0)
        return result;
    return region_id != 0 ? join(log, region_id, error) : build(log, layout, error);
}

int slru_reattach(slru_log *log, slru_error *error)
{
    const slru_region *region = log->parts.region;
    uint64_t live_id;
    int result = slru_presence_find(&log->presence, SLRU_ROLE_WRITABLE, 0, &live_id, error);

    if (result < 0)
        return result;

    /*
     * With every other process gone, the region is as good as if the child had been there all
     * along, provided that anyone who came in between would have retired it. Nobody could in the
     * engine's memory.
     */
    const bool usable = live_id != 0 ? live_id == log->region_id : log->mapping.base != NULL;

    if (!usable || slru_log_is_stale(log) ||
        (atomic_load(&region->readers_only) && !slru_log_is_read_only(log)))
        return slru_fail(error, SLRU_ESTALE, "%s was closed or reopened since this process forked",
                         log->store.directory.label);
    result = check_namespace(log, region, error);
    return result < 0 ? result
                      : slru_presence_announce(&log->presence, log->role, log->region_id, error);
}

static int finish_writing(slru_log *log)
{
    slru_region *region = log->parts.region;
    slru_client client;
    int result = slru_client_init(&client, log, SLRU_RECORD_GATE, SLRU_RECORD_GATE + 1);

    if (result < 0)
        return result;
    result = slru_cache_checkpoint(&client);
    SLRU_PAUSE("close.checkpointed");

    /* Before the log is clean, so that if we die in between, no forked child writes to a clean log.
     */
    if (result == 0)
        atomic_store(&region->readers_only, true);
    if (result == 0 && !atomic_load(&region->recovering))
        result = slru_store_set_clean(&log->store, true, NULL);
    slru_client_release(&client);
    return result;
}

int slru_detach(slru_log *log)
{
    slru_region *region = log->parts.region;
    uint64_t writers;
    uint64_t readers = 0;
    int result = slru_presence_find(&log->presence, SLRU_ROLE_WRITABLE, 0, &writers, NULL);

    if (result < 0 || writers != 0 || slru_log_is_stale(log))
        return result;
    if (!slru_log_is_read_only(log))
        result = finish_writing(log);
    SLRU_PAUSE("close.marked");

    /* Readers can keep a region that agrees with the files. */
    if (result == 0)
        result =
            slru_presence_find(&log->presence, SLRU_ROLE_READ_ONLY, region->id, &readers, NULL);
    if (readers == 0) {
        slru_region_retire(region);
        if (log->mapping.base != NULL)
            slru_shared_remove(&log->store.directory);
    }
    return result;
}
