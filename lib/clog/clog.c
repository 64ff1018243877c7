/* The commit log as a kind of log, and the calls that only check their client and pass on. */
#include "clog/clog.h"

#include "cache/range.h"
#include "clog/digest.h"
#include "clog/doubt.h"
#include "clog/reserve.h"

uint64_t slru_clog_own_bytes(const slru_layout *layout)
{
    return slru_announcements_bytes(layout) + slru_marks_bytes(layout);
}

void slru_clog_release_record(const slru_parts *parts, slru_record *record)
{
    slru_unreserve_record(record);
    slru_doubt_record(parts, record);
}

const slru_log_kind slru_clog_kind = {SLRU_CLOG_KIND, .before_checkpoint = slru_await_commits};

SLRU_SLOW_PATH int extend(slru_client *client, uint64_t xid)
{
    int result = slru_clog_enter(client, SLRU_CHANGE_EXTEND, xid);

    if (result == 0)
        result = xid == 0 ? slru_fail_invalid_xid(client, xid) : slru_cache_extend(client, xid);
    return slru_clog_leave(client, SLRU_CHANGE_EXTEND, xid, result);
}

/* An engine calls this for every xid that it assigns, so the usual case is quick. */
int slru_clog_extend(slru_client *client, uint64_t xid)
{
    if (SLRU_LIKELY(slru_clog_is_writable(client) && xid != 0) &&
        slru_xid_is_assigned(&client->parts, xid))
        return 0;
    return extend(client, xid);
}

int slru_clog_reserve(slru_client *client, const uint64_t *xids, size_t count)
{
    const int result = slru_clog_enter(client, SLRU_CHANGE_RESERVE, 0);

    return slru_clog_leave(client, SLRU_CHANGE_RESERVE, 0,
                           result < 0 ? result : slru_reserve(client, xids, count));
}

int slru_clog_begin_commit(slru_client *client, uint64_t xid)
{
    if (SLRU_LIKELY(slru_clog_is_writable(client)))
        return slru_begin_commit(client, xid);

    const int result = slru_clog_enter(client, SLRU_CHANGE_BEGIN, xid);

    return slru_clog_leave(client, SLRU_CHANGE_BEGIN, xid,
                           result < 0 ? result : slru_begin_commit(client, xid));
}

int slru_clog_begin_group(slru_client *client, const uint64_t *xids, size_t count)
{
    const int result = slru_clog_enter(client, SLRU_CHANGE_MANY, 0);

    return slru_clog_leave(client, SLRU_CHANGE_MANY, 0,
                           result < 0 ? result : slru_begin_group(client, xids, count));
}

int slru_clog_truncate(slru_client *client, uint64_t oldest_xid)
{
    const int result = slru_clog_enter(client, SLRU_CHANGE_TRUNCATE, oldest_xid);

    return slru_clog_leave(client, SLRU_CHANGE_TRUNCATE, oldest_xid,
                           result < 0 ? result : slru_cache_truncate(client, oldest_xid));
}
