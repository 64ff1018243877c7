/* The commit log as a kind of log, and the calls that only check their client and pass on. */
#include "clog/clog.h"

#include "cache/range.h"
#include "clog/digest.h"
#include "clog/doubt.h"

/* The announcements of doubt.c, and then a mark of reserve.c for each slot. */
uint64_t slru_clog_own_bytes(const slru_layout *layout)
{
    return slru_announcements_bytes(layout) + layout->buffers * sizeof(uint64_t);
}

void slru_clog_release_record(const slru_parts *parts, slru_record *record)
{
    slru_unreserve_record(record);
    slru_doubt_record(parts, record);
}

const slru_log_kind slru_clog_kind = {SLRU_CLOG_KIND, .before_checkpoint = slru_await_commits};

/* The checks around a change of one xid, and around a change of many. */
SLRU_SLOW_PATH int change_one(slru_client *client, uint64_t xid, slru_change change,
                              int (*apply)(slru_client *, uint64_t))
{
    const int result = slru_clog_enter(client, change, xid);

    return slru_clog_leave(client, change, xid, result < 0 ? result : apply(client, xid));
}

static int change_many(slru_client *client, const uint64_t *xids, size_t count, slru_change change,
                       int (*apply)(slru_client *, const uint64_t *, size_t))
{
    const int result = slru_clog_enter(client, change, 0);

    return slru_clog_leave(client, change, 0, result < 0 ? result : apply(client, xids, count));
}

static int extend(slru_client *client, uint64_t xid)
{
    return xid == 0 ? slru_fail_invalid_xid(client, xid) : slru_cache_extend(client, xid);
}

/* An engine calls this for every xid that it assigns, so the usual case is quick. */
int slru_clog_extend(slru_client *client, uint64_t xid)
{
    if (SLRU_LIKELY(slru_clog_is_writable(client) && xid != 0 &&
                    slru_clog_page(xid) < atomic_load(&client->parts.region->ledger.end_page)))
        return 0;
    return change_one(client, xid, SLRU_CHANGE_EXTEND, extend);
}

int slru_clog_reserve(slru_client *client, const uint64_t *xids, size_t count)
{
    return change_many(client, xids, count, SLRU_CHANGE_RESERVE, slru_reserve);
}

int slru_clog_begin_commit(slru_client *client, uint64_t xid)
{
    if (SLRU_LIKELY(slru_clog_is_writable(client)))
        return slru_begin_commit(client, xid);
    return change_one(client, xid, SLRU_CHANGE_BEGIN, slru_begin_commit);
}

int slru_clog_begin_group(slru_client *client, const uint64_t *xids, size_t count)
{
    return change_many(client, xids, count, SLRU_CHANGE_MANY, slru_begin_group);
}

int slru_clog_truncate(slru_client *client, uint64_t oldest_xid)
{
    return change_one(client, oldest_xid, SLRU_CHANGE_TRUNCATE, slru_cache_truncate);
}
