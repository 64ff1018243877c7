/* What a handle does to the files and the region as it closes. */
#include "handle/detach.h"

#include "cache/checkpoint.h"
#include "cache/record.h"
#include "handle/retire.h"
#include "os/pause.h"
#include "store/durable.h"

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
        result = slru_store_set_clean(&log->store, true, NULL);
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
 * client. A read-only handle that retired the region in that moment would lock the child out.
 */
static bool may_await_daemon(const slru_log *log)
{
    return !atomic_load(&log->parts.region->readers_only) &&
           slru_presence_has_heirs(&log->store.directory, log->address);
}

int slru_detach(slru_log *log)
{
    const slru_directory *directory = &log->store.directory;
    const bool read_only = slru_log_is_read_only(log);
    uint64_t writable;

    if (slru_log_is_stale(log)) {
        if (log->mapping.inode != 0 && !has_other_readers(log))
            slru_shared_remove_aside(directory, log->region_id);
        return 0;
    }

    int result = slru_presence_find(&log->presence, SLRU_ROLE_WRITABLE, 0, &writable, NULL);

    if (result < 0 || writable != 0)
        return result;
    if (!read_only)
        result = finish_writing(log);
    SLRU_PAUSE("close.marked");

    /*
     * Read-only handles can go on using a region that agrees with the files. But if the next engine
     * will not find it by its name, that engine cannot retire it, so we tell them now.
     */
    const bool named = slru_shared_is_named(&log->mapping, directory);

    if (result == 0 && (named || read_only) && has_other_readers(log))
        return 0;
    if (read_only && named && may_await_daemon(log))
        return 0;
    if (named)
        slru_retire_named(&log->presence, &log->mapping);
    else
        slru_region_retire(log->parts.region);
    return result;
}
