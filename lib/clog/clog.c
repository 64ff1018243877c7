/* The commit log's calls that only pass through to the cache. */
#include "clog/clog.h"

#include "cache/range.h"
#include "clog/digest.h"
#include "clog/in_doubt.h"
#include "clog/lookup.h"
#include "handle/open.h"

const slru_log_kind slru_clog_kind = {.number = SLRU_KIND_CLOG,
                                      .encode = slru_statuses_encode,
                                      .settle_doubts = slru_clog_settle_doubts};

int slru_clog_open(const slru_config *config, slru_log **log, slru_error *error)
{
    return slru_log_open(config, &slru_clog_kind, log, error);
}

SLRU_SLOW_PATH int extend(slru_client *client, uint64_t xid)
{
    const int result = slru_client_enter(client, SLRU_KIND_CLOG, SLRU_TO_CHANGE);

    if (result < 0)
        return result;
    return xid == 0 ? slru_fail_invalid_xid(client, xid) : slru_cache_extend(client, xid);
}

/* An engine calls this for every xid that it assigns, so the usual case is quick. */
int slru_clog_extend(slru_client *client, uint64_t xid)
{
    if (SLRU_LIKELY(client != NULL && client->writable[SLRU_KIND_CLOG] && xid != 0) &&
        slru_xid_is_assigned(&client->parts, xid))
        return 0;
    return extend(client, xid);
}

int slru_clog_truncate(slru_client *client, uint64_t oldest_xid)
{
    const int result = slru_client_enter(client, SLRU_KIND_CLOG, SLRU_TO_CHANGE);

    return result < 0 ? result : slru_cache_truncate(client, oldest_xid);
}
