/*
 * The library's background writers, run by the server's background writer whenever that sleeps.
 *
 * They cannot have a thread, since the WAL hook calls the server, and that process's loop has no
 * hook. So the server is linked with --wrap=WaitLatch, which brings its waits here.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "adapter.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
int __real_WaitLatch(Latch *latch, int events, long timeout_ms, uint32 wait_event);
int __wrap_WaitLatch(Latch *latch, int events, long timeout_ms, uint32 wait_event);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

enum {
    LOGS = 2,
    WAIT_EVENTS = LOGS + 2 /* with the latch and the postmaster's death */
};

static adapter_log *const logs[LOGS] = {&adapter_commit_log, &adapter_parents};
static slru_writer *writers[LOGS];
static WaitEventSet *wait_set;

static void close_writers(int code, Datum argument)
{
    (void)code;
    (void)argument;
    for (int i = 0; i < LOGS; i++)
        slru_writer_close(writers[i]);
}

static void open_writers(Latch *latch)
{
#if PG_VERSION_NUM >= 180000
    wait_set = CreateWaitEventSet(NULL, WAIT_EVENTS);
#else
    wait_set = CreateWaitEventSet(TopMemoryContext, WAIT_EVENTS);
#endif

    AddWaitEventToSet(wait_set, WL_LATCH_SET, PGINVALID_SOCKET, latch, NULL);
    AddWaitEventToSet(wait_set, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
    on_shmem_exit(close_writers, 0);
    for (int i = 0; i < LOGS; i++) {
        const int result = slru_writer_open(logs[i]->log, &writers[i]);

        /* A writer only saves others from waiting, so the server can do without one. */
        if (result < 0)
            elog(WARNING, "libslru runs no background writer for %s: %s", logs[i]->directory,
                 slru_strerror(result));
        else
            AddWaitEventToSet(wait_set, WL_SOCKET_READABLE, slru_writer_descriptor(writers[i]),
                              NULL, NULL);
    }
}

/* Gives each writer a step, and returns how long they can wait, at most `limit_ms`. */
static long step_writers(long limit_ms)
{
    for (int i = 0; i < LOGS; i++) {
        int timeout_ms = PG_INT32_MAX;

        /* Its errors reach the server's log through the log hook. */
        if (writers[i] != NULL)
            (void)slru_writer_step(writers[i], &timeout_ms);
        if (timeout_ms > 0)
            adapter_report_statistics(logs[i]);
        limit_ms = Min(limit_ms, timeout_ms);
    }
    return limit_ms;
}

int __wrap_WaitLatch(Latch *latch, int events, long timeout_ms, uint32 wait_event)
{
    if (wait_event != WAIT_EVENT_BGWRITER_MAIN && wait_event != WAIT_EVENT_BGWRITER_HIBERNATE)
        return __real_WaitLatch(latch, events, timeout_ms, wait_event);
    if (wait_set == NULL)
        open_writers(latch);

    const TimestampTz end = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), timeout_ms);

    for (long left_ms = timeout_ms; left_ms > 0;
         left_ms = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), end)) {
        WaitEvent event;

        if (WaitEventSetWait(wait_set, step_writers(left_ms), &event, 1, wait_event) == 1 &&
            (event.events & WL_LATCH_SET) != 0)
            return WL_LATCH_SET;
    }
    return WL_TIMEOUT;
}
