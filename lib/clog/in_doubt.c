/*
 * Deciding which commits in doubt are resolved, and listing the others.
 *
 * The engine may repeat a dead client's commit before anyone has reaped that client, and the reaper
 * then puts a commit in doubt that is already complete. So a doubt is not resolved by a call, but
 * by its xid's status, whoever set that and whenever.
 */
#include "clog/in_doubt.h"

#include "cache/begun.h"
#include "cache/doubt.h"
#include "clog/lookup.h"
#include "os/error.h"

/*
 * A tree with a committed top may still have sub-committed children, so it stays in doubt until
 * slru_doubt_complete_tree has run. A status that cannot be read leaves its commit in doubt too.
 * That is no failure of the caller's, so the client's error is put back.
 */
static bool is_resolved(slru_client *client, const slru_doubt *doubt)
{
    const slru_error earlier = client->error;
    const int status = slru_clog_look_up(client, doubt->entry);

    client->error = earlier;
    return status == SLRU_ABORTED || status == SLRU_ETRUNCATED ||
           (status == SLRU_COMMITTED && !doubt->tree);
}

int slru_clog_settle_doubts(slru_client *client)
{
    slru_doubt doubt;
    uint32_t position = 0;
    int result;

    while ((result = slru_doubt_next(client, &position, &doubt)) > 0) {
        if (is_resolved(client, &doubt) && slru_doubt_remove(client, &doubt) < 0)
            return SLRU_EBUSY;
    }
    return result;
}

int slru_clog_in_doubt(slru_client *client, uint64_t *xids, size_t capacity)
{
    slru_doubt doubt;
    uint32_t position = 0;
    int count = 0;
    int result = slru_client_enter(client, SLRU_KIND_CLOG, SLRU_TO_READ);

    if (result < 0)
        return result;
    if (xids == NULL && capacity > 0)
        return slru_fail(&client->error, SLRU_EINVAL, "xids is NULL");
    result = slru_doubt_gather(client);
    if (result == 0)
        result = slru_clog_settle_doubts(client);
    while (result >= 0 && (result = slru_doubt_next(client, &position, &doubt)) > 0) {
        if ((size_t)count < capacity)
            xids[count] = doubt.entry;
        count++;
    }
    return result < 0 ? result : count;
}
