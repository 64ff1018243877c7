/* Opening and closing a process's handle on a log. */
#include "log/log.h"

#include "attach/attach.h"
#include "attach/join.h"
#include "log/fork.h"
#include "os/error.h"
#include "os/pause.h"
#include "region/plan.h"
#include "region/process.h"
#include "region/record.h"
#include "store/postgres.h"

static int check_openable(const slru_config *config, slru_kind kind, slru_error *error)
{
    if (slru_thread_is_in_hook())
        return slru_fail(error, SLRU_EINVAL, "the WAL hook must not call the library");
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

static void free_log(slru_log *log)
{
    slru_process_remove(log);
    slru_shared_unmap(&log->mapping);
    slru_open_files_free(&log->store.open_files);
    slru_directory_close(&log->store.directory);
    (void)pthread_mutex_destroy(&log->joining);
    free(log);
}

static int open_store(slru_log *log, const slru_layout *layout, slru_error *error)
{
    slru_config *config = &log->config;
    slru_store *store = &log->store;

    /* Later processes adopt other sizes, but one that makes the directory is the first. */
    const bool create = (config->flags & SLRU_CREATE) != 0;
    const bool fits = slru_config_check_memory(config, layout, NULL) == 0;
    int result = slru_directory_open(&store->directory, config->directory, config->io,
                                     create && fits, error);

    config->directory = NULL;
    config->io = NULL;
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
    if (slru_config_plan(&copy, &layout, error) < 0)
        return SLRU_EINVAL;

    slru_log *opened = malloc(sizeof *opened);

    if (opened == NULL)
        return slru_fail(error, SLRU_ENOMEM, "no memory to open a log");
    *opened = (slru_log){.config = copy, .hooks = *hooks, .presence.descriptor = -1};
    (void)pthread_mutex_init(&opened->joining, NULL);

    int result = open_store(opened, &layout, error);

    if (result == 0)
        result = slru_process_add(opened, error);
    if (result == 0)
        result = slru_pass_gate(opened, &layout, error);
    if (result == 0)
        *log = opened;
    else
        free_log(opened);
    return result;
}

static int end_handle(slru_log *log, bool in_order)
{
    int result = 0;

    if (log == NULL)
        return 0;
    if (slru_thread_is_in_hook() || slru_writer_stop(log) < 0)
        return SLRU_EINVAL;
    slru_process_lock();

    const bool present = log->present && in_order;
    const bool still_held = slru_clients_cut_loose(log);

    log->present = false;
    slru_process_unlock();
    if (present)
        result = slru_presence_enter_gate(&log->presence, log->config.timeout_ms, NULL);
    SLRU_PAUSE("close.in-gate");
    if (present && result == 0)
        result = slru_detach(log);

    /* A thread's held mutexes are linked through their memory, which therefore has to stay. */
    if (still_held)
        log->mapping.base = NULL;
    free_log(log);
    return result;
}

int slru_close(slru_log *log)
{
    return end_handle(log, true);
}

void slru_abandon(slru_log *log)
{
    (void)end_handle(log, false);
}

void slru_wal_flushed(slru_log *log, uint64_t lsn)
{
    if (log != NULL && !slru_log_is_read_only(log) && !slru_log_is_stale(log))
        slru_raise(&log->parts.region->flushed_lsn, lsn);
}
