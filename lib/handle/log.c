/* Opening and closing a process's handle on a log. */
#include "handle/log.h"

#include "cache/plan.h"
#include "cache/process.h"
#include "cache/roster.h"
#include "handle/detach.h"
#include "handle/fork.h"
#include "handle/join.h"
#include "handle/orphans.h"
#include "os/cancel.h"
#include "os/error.h"
#include "os/pause.h"
#include "store/postgres.h"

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

/* `tidy` asks to remove the region from /dev/shm if nobody else has it mapped. */
static void free_log(slru_log *log, bool tidy)
{
    slru_process_remove(log);
    slru_shared_unmap(&log->mapping);
    if (tidy)
        slru_orphan_remove(&log->store.directory);
    slru_open_files_free(&log->store.open_files);
    slru_directory_close(&log->store.directory);
    (void)pthread_mutex_destroy(&log->joining);
    free(log);
}

/* One log's cached files can use up the descriptors that another needs for its checkpoint. */
static bool shed_all_open_files(void)
{
    bool shed = false;

    slru_process_lock();
    for (slru_log *log = slru_process_logs(); log != NULL; log = log->next)
        shed = slru_open_files_shed(&log->store.open_files) || shed;
    slru_process_unlock();
    return shed;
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
    int result =
        create && fits
            ? slru_directory_create(&store->directory, config->directory, config->io,
                                    slru_log_has(log, SLRU_NO_SYNC), error)
            : slru_directory_open(&store->directory, config->directory, config->io, false, error);

    store->directory.spare_descriptors = shed_all_open_files;
    config->directory = NULL;
    config->io = NULL;
    store->timeout_ms = config->timeout_ms;
    store->geometry = slru_geometry_of(config->format, config->kind);
    if (result == SLRU_ENOTFOUND && create && !fits)
        return slru_config_check_memory(config, layout, error);
    if (result == 0 && !slru_open_files_init(&store->open_files, config->cached_files))
        result = slru_fail(error, SLRU_ENOMEM, "no memory to open %s", store->directory.label);
    if (result == 0 && config->format == SLRU_FORMAT_POSTGRES && !slru_log_is_read_only(log))
        result = slru_postgres_check_writable(&store->directory, config->flags, error);
    return result;
}

int slru_log_open(const slru_config *config, slru_kind kind, const slru_hooks *hooks,
                  slru_log **log, slru_error *error)
{
    slru_config copy;
    slru_layout layout;

    if (log == NULL)
        return slru_fail(error, SLRU_EINVAL, "log is NULL");
    *log = NULL;
    if (slru_config_copy(&copy, config, error) < 0 || check_openable(&copy, kind, error) < 0)
        return SLRU_EINVAL;
    copy.kind = kind;
    if ((copy.flags & SLRU_PRIVATE) != 0)
        copy.flags |= SLRU_EXCLUSIVE | SLRU_MOVABLE_CLIENTS;
    if (slru_config_plan(&copy, &layout, error) < 0)
        return SLRU_EINVAL;

    slru_log *opened = malloc(sizeof *opened);

    if (opened == NULL)
        return slru_fail(error, SLRU_ENOMEM, "no memory to open a log");
    *opened = (slru_log){.config = copy,
                         .hooks = *hooks,
                         .presence.descriptor = -1,
                         .store.directory.descriptor = -1};
    (void)pthread_mutex_init(&opened->joining, NULL);

    const int cancel_state = slru_cancel_defer();
    int result = slru_fork_prepare(error);

    if (result == 0)
        result = open_store(opened, &layout, error);
    if (result == 0) {
        slru_process_add(opened);
        result = slru_pass_gate(opened, &layout, error);
    }
    if (result == 0)
        *log = opened;
    else
        free_log(opened, false);
    slru_cancel_restore(cancel_state);
    return result;
}

/* Makes the handle's clients unusable. Returns whether this process had joined the log. */
static bool withdraw_handle(slru_log *log, bool release_records)
{
    slru_process_lock();

    const bool present = log->present;

    slru_roster_cut_loose(log, release_records);
    log->present = false;
    slru_process_unlock();
    return present;
}

static int leave_log(slru_log *log)
{
    int result = slru_presence_enter_gate(&log->presence, log->config.timeout_ms, NULL);

    SLRU_PAUSE("close.in-gate");
    if (result == 0)
        result = slru_detach(log);

    /* No child can join a retired region, so idle ones need not keep other engines out. */
    if (log->bequeathed && slru_log_is_stale(log))
        slru_presence_revoke(&log->store.directory);
    return result;
}

/*
 * Stopping the background writer fails only if we are called from inside a hook. The handle must
 * stay open then, or the hook would return into freed memory.
 */
int slru_close(slru_log *log)
{
    if (log == NULL)
        return 0;
    if (slru_writer_stop(log) < 0)
        return SLRU_EINVAL;

    const int cancel_state = slru_cancel_defer();
    const int result = withdraw_handle(log, true) ? leave_log(log) : 0;

    free_log(log, false);
    slru_cancel_restore(cancel_state);
    return result;
}

/* The handle's locks go with it, so others reap its clients just as they would a dead process's. */
void slru_abandon(slru_log *log)
{
    if (slru_writer_stop(log) < 0)
        return;

    const int cancel_state = slru_cancel_defer();

    (void)withdraw_handle(log, false);
    free_log(log, log->mapping.inode != 0);
    slru_cancel_restore(cancel_state);
}

void slru_wal_flushed(slru_log *log, uint64_t lsn)
{
    if (log != NULL && !slru_log_is_read_only(log) && !slru_log_is_stale(log))
        slru_raise(&log->parts.region->flushed_lsn, lsn);
}
