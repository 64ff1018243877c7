/*
 * Closing a log. The last writable handle checkpoints and marks the files clean, and
 * the last handle of all removes the region.
 */
#include "cache/checkpoint.h"
#include "cache/record.h"
#include "handle/process.h"
#include "handle/stale.h"
#include "os/base.h"
#include "store/store.h"

static bool withdraw_handle(slru_log *log, bool release_records);
static int leave_log(slru_log *log);
static int detach(slru_log *log);
static int finish_writing(slru_log *log);
static bool has_other_readers(const slru_log *log);
static bool may_await_daemon(const slru_log *log);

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

    slru_log_free(log);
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
    slru_process_remove_log(log);
    slru_shared_unmap(&log->mapping);
    if (log->address != 0)
        slru_orphan_remove(&log->store.directory);
    slru_log_free(log);
    slru_cancel_restore(cancel_state);
}

/* Makes the handle's clients unusable. Returns whether this process had joined the log. */
static bool withdraw_handle(slru_log *log, bool release_records)
{
    slru_process_lock();

    const bool present = log->present;

    slru_process_end_clients(log, release_records);
    log->present = false;
    slru_process_unlock();
    return present;
}

static int leave_log(slru_log *log)
{
    int result = slru_presence_enter_gate(&log->presence, log->config.timeout_ms, NULL);

    SLRU_PAUSE("close.in-gate");
    if (result == 0)
        result = detach(log);

    /* No child can join an invalidated region, so idle ones need not keep other engines out. */
    if (log->bequeathed && slru_log_is_stale(log))
        slru_presence_revoke(&log->store.directory);
    return result;
}

/* In the gate. The last writable handle checkpoints, and the last of all removes the region. */
static int detach(slru_log *log)
{
    const slru_directory *directory = &log->store.directory;
    const bool read_only = slru_log_is_read_only(log);
    uint64_t writable;

    if (slru_log_is_stale(log)) {
        if (log->mapping.inode != 0 && !has_other_readers(log))
            slru_shared_remove(directory, log->region_id);
        return 0;
    }

    int result = slru_presence_find(&log->presence, SLRU_ROLE_WRITABLE, 0, &writable, NULL);

    if (result < 0 || writable != 0)
        return result;
    if (log->address != 0)
        slru_orphans_remove_set_aside(directory);
    if (!read_only)
        result = finish_writing(log);
    SLRU_PAUSE("close.marked");

    /*
     * Read-only handles can go on using a region that agrees with the files. But if the next engine
     * will not find it by its name, that engine cannot invalidate it, so we tell them now.
     */
    const bool named = slru_shared_is_named(&log->mapping, directory);

    if (result == 0 && (named || read_only) && has_other_readers(log))
        return 0;
    if (read_only && named && may_await_daemon(log))
        return 0;
    if (named)
        slru_invalidate_named(&log->presence, &log->mapping);
    else
        slru_region_invalidate(log->parts.region);
    return result;
}

static int finish_writing(slru_log *log)
{
    slru_region *region = log->parts.region;
    slru_client client;
    int result = slru_client_init(&client, log, slru_host_thread_id(), SLRU_RECORD_GATE,
                                  SLRU_RECORD_GATE + 1);

    if (result < 0)
        return result;
    result = slru_cache_checkpoint(&client);
    SLRU_PAUSE("close.checkpointed");

    /*
     * We may die just after marking the log clean. A forked child could then join the region and
     * change a log whose control file says that it needs no recovery. So the region is first closed
     * to writable handles.
     */
    if (result == 0)
        atomic_store(&region->readers_only, true);
    if (result == 0 && !atomic_load(&region->recovering))
        result = slru_store_mark_clean(&log->store, NULL);
    if (client.parts.kind->close_client != NULL)
        client.parts.kind->close_client(&client);
    slru_record_release(&client);
    return result;
}

/* If the question cannot be answered, the safe answer is yes. */
static bool has_other_readers(const slru_log *log)
{
    uint64_t found;

    return slru_presence_find(&log->presence, SLRU_ROLE_READ_ONLY, log->region_id, &found, NULL) <
               0 ||
           found != 0;
}

/*
 * A daemon opens the log, forks and exits, and no handle is writable until its child opens a
 * client. A read-only handle that invalidated the region in that moment would lock the child out.
 */
static bool may_await_daemon(const slru_log *log)
{
    return !atomic_load(&log->parts.region->readers_only) &&
           slru_presence_has_heirs(&log->store.directory, log->address);
}
