/* Finding a log's other users, and locking them out. */
#include "source/users.h"

#include <fcntl.h>

#include "cli/report.h"
#include "handle/stale.h"
#include "store/server.h"

struct log_lock {
    slru_directory directory;
    slru_presence presence;
};

bool engine_is_writing(const char *directory)
{
    log_lock probe;
    uint64_t region_id = 0;

    if (slru_directory_open(&probe.directory, directory, NULL, 0, NULL) == 0 &&
        slru_presence_open(&probe.presence, &probe.directory, NULL) == 0) {
        if (slru_presence_find(&probe.presence, SLRU_ROLE_WRITABLE, 0, &region_id, NULL) < 0)
            region_id = 0;
        slru_presence_close(&probe.presence);
    }
    slru_directory_close(&probe.directory);
    return region_id != 0;
}

bool server_is_running(const char *data_directory)
{
    return slru_server_find(AT_FDCWD, data_directory, "", NULL) == SLRU_SERVER_RUNNING;
}

bool server_check_gone(const char *data_directory, bool will_write)
{
    slru_error finding;
    const slru_server_state state =
        slru_server_find(AT_FDCWD, data_directory, data_directory, &finding);

    if (state == SLRU_SERVER_GONE)
        return true;
    if (state != SLRU_SERVER_UNSEEN || will_write)
        return report_failure("%s", finding.message);
    report_warning("%s. Until then --apply will refuse", finding.message);
    return true;
}

log_lock *lock_take(const char *directory)
{
    log_lock *lock = allocated(malloc(sizeof *lock));
    slru_error error;

    if (slru_directory_open(&lock->directory, directory, NULL, 0, &error) == 0 &&
        slru_exclude(&lock->presence, &lock->directory, &error) == 0)
        return lock;
    report_failure("%s", error.message);
    slru_directory_close(&lock->directory);
    free(lock);
    return NULL;
}

void lock_release(log_lock *lock)
{
    if (lock == NULL)
        return;
    slru_presence_close(&lock->presence);
    slru_directory_close(&lock->directory);
    free(lock);
}

bool lock_check_alone(const log_lock *lock)
{
    slru_error error;

    return slru_server_check_gone(&lock->directory, false, &error) == 0 ||
           report_failure("%s", error.message);
}
