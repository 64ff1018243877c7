/* What a checkpoint and the end of recovery do about commits that are begun or in doubt (I8). */
#include "cache/begun.h"

#include <inttypes.h>
#include <stdio.h>

#include "cache/doubt.h"
#include "cache/record.h"
#include "os/error.h"
#include "os/pause.h"

/* What to do about a commit whose client is alive. */
typedef enum for_the_living {
    PASS_THE_LIVING,
    AWAIT_THE_LIVING,
    REFUSE_THE_LIVING
} for_the_living;

static int fail_waiting(slru_client *client, const slru_record *record, uint64_t entry)
{
    char awaited[80];

    (void)snprintf(awaited, sizeof awaited,
                   "the begun commit of xid %" PRIu64 " (process %" PRIu32 ")", entry,
                   atomic_load(&record->pid));
    return slru_client_fail_busy(client, awaited);
}

/*
 * Waits until `announcement`, which belongs to the client of `record`, has stopped naming `entry`.
 * That commit is then either complete or in doubt. A later commit of the same client does not
 * matter, since its WAL record comes after the point from which redo would start.
 *
 * The client may die at any time, and then only a reaper withdraws its announcement, so each round
 * tries to reap it. That can take several rounds, because a reaper never waits for a lock.
 */
static int wait_for_begun(slru_client *client, slru_record *record,
                          const _Atomic uint64_t *announcement, uint64_t entry,
                          for_the_living policy, slru_deadline *deadline)
{
    for (;;) {
        slru_reap(client, record);

        const bool alive = slru_record_is_alive(record);

        if (entry == 0 || atomic_load(announcement) != entry ||
            (alive && policy == PASS_THE_LIVING))
            return 0;
        if (alive && policy == REFUSE_THE_LIVING)
            return slru_fail(&client->error, SLRU_EINDOUBT,
                             "process %" PRIu32 " has begun the commit of xid %" PRIu64
                             "; commit or abort it first",
                             atomic_load(&record->pid), entry);
        if (slru_record_is_callers(client, record))
            return slru_fail(&client->error, SLRU_EINVAL,
                             "this thread has begun the commit of xid %" PRIu64
                             ", which a checkpoint would wait for; finish it first",
                             entry);
        SLRU_PAUSE("checkpoint.waiting");
        if (!slru_deadline_nap(deadline))
            return fail_waiting(client, record, entry);
    }
}

/* Goes through the commits announced in records, and then through those announced in groups. */
static int wait_for_all_begun(slru_client *client, for_the_living policy)
{
    const slru_parts *parts = &client->parts;
    const slru_groups *groups = &parts->region->groups;
    const uint64_t used = atomic_load(&parts->region->records_used);
    slru_deadline deadline = {.timeout_ms = client->log->config.timeout_ms};
    int result = 0;

    for (slru_record *record = parts->records; result == 0 && record < parts->records + used;
         record++)
        result = wait_for_begun(client, record, &record->begun, atomic_load(&record->begun), policy,
                                &deadline);
    for (uint32_t i = 0; result == 0 && i < SLRU_GROUP_COMMITS_MAX; i++) {
        const uint64_t entry = atomic_load(&groups->entries[i]);
        const uint32_t leader = atomic_load(&groups->leaders[i]);

        if (entry != 0 && leader != 0)
            result = wait_for_begun(client, &parts->records[leader - 1], &groups->entries[i], entry,
                                    policy, &deadline);
    }
    return result;
}

int slru_doubt_gather(slru_client *client)
{
    return wait_for_all_begun(client, PASS_THE_LIVING);
}

/* The engine may have resolved a doubt without removing it, so the statuses are consulted first. */
static int check_none_in_doubt(slru_client *client)
{
    const slru_log_kind *kind = client->log->kind;
    slru_doubt doubt;
    uint32_t position = 0;
    int result = kind->settle_doubts != NULL ? kind->settle_doubts(client) : 0;

    if (result < 0)
        return result;
    if (atomic_load(&client->parts.region->doubts.overflowed))
        return slru_fail(&client->error, SLRU_EINDOUBT,
                         "more than %u commits were in doubt at once; close the log everywhere, "
                         "open it with SLRU_RECOVER and replay WAL",
                         SLRU_IN_DOUBT_MAX);
    result = slru_doubt_next(client, &position, &doubt);
    if (result <= 0)
        return result;
    return slru_fail(&client->error, SLRU_EINDOUBT,
                     "the commit of xid %" PRIu64 " is in doubt; repeat or abort each commit that "
                     "slru_clog_in_doubt lists",
                     doubt.entry);
}

int slru_doubt_clear_way(slru_client *client)
{
    const int result = wait_for_all_begun(client, AWAIT_THE_LIVING);

    return result < 0 ? result : check_none_in_doubt(client);
}

int slru_doubt_check_none(slru_client *client)
{
    const int result = wait_for_all_begun(client, REFUSE_THE_LIVING);

    return result < 0 ? result : check_none_in_doubt(client);
}
