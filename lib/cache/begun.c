/* Waiting for the commits that other clients have begun. */
#include "cache/begun.h"

#include <inttypes.h>
#include <stdio.h>

#include "os/error.h"
#include "os/pause.h"
#include "region/doubt.h"
#include "region/record.h"

static int fail_waiting(slru_client *client, const slru_record *record, uint64_t entry)
{
    char awaited[80];

    (void)snprintf(awaited, sizeof awaited,
                   "the begun commit of xid %" PRIu64 " (process %" PRIu32 ")", entry,
                   atomic_load(&record->pid));
    return slru_client_fail_busy(client, awaited);
}

/* Waits until the record's begun change is done or in doubt, unless its client is to be spared. */
static int wait_for_begun(slru_client *client, slru_record *record, bool spare_living,
                          slru_deadline *deadline)
{
    const uint64_t entry = atomic_load(&record->begun);

    for (;;) {
        slru_reap(client, record);

        const uint32_t thread_id = atomic_load(&record->thread_id);

        if (entry == 0 || atomic_load(&record->begun) != entry || (spare_living && thread_id != 0))
            return 0;
        if (thread_id == client->thread_id)
            return slru_fail(&client->error, SLRU_EINVAL,
                             "this thread has begun the commit of xid %" PRIu64
                             ", which a checkpoint would wait for; finish it first",
                             entry);
        SLRU_PAUSE("checkpoint.waiting");
        if (!slru_deadline_nap(deadline))
            return fail_waiting(client, record, entry);
    }
}

static int wait_for_records(slru_client *client, bool spare_living)
{
    const uint64_t used = atomic_load(&client->parts.region->records_used);
    slru_deadline deadline = {.timeout_ms = client->log->config.timeout_ms};
    int result = 0;

    for (uint64_t i = 0; result == 0 && i < used; i++)
        result = wait_for_begun(client, &client->parts.records[i], spare_living, &deadline);
    return result;
}

int slru_doubt_gather(slru_client *client)
{
    return wait_for_records(client, true);
}

static int check_none_in_doubt(slru_client *client)
{
    slru_region *region = client->parts.region;
    slru_doubt doubt;
    uint32_t position = 0;

    if (atomic_load(&region->doubts.overflowed))
        return slru_fail(&client->error, SLRU_EINDOUBT,
                         "more than %u commits were in doubt at once; close the log everywhere, "
                         "open it with SLRU_RECOVER and replay WAL",
                         SLRU_IN_DOUBT_MAX);

    const int found = slru_doubt_next(client, &position, &doubt);

    if (found <= 0)
        return found;
    return slru_fail(&client->error, SLRU_EINDOUBT,
                     "the commit of xid %" PRIu64 " is in doubt; repeat or abort each commit that "
                     "slru_clog_in_doubt lists",
                     doubt.entry);
}

int slru_doubt_clear_way(slru_client *client)
{
    const slru_hooks *hooks = &client->log->hooks;
    int result = wait_for_records(client, false);

    if (result == 0 && hooks->settle_doubts != NULL)
        result = hooks->settle_doubts(client);
    return result < 0 ? result : check_none_in_doubt(client);
}
