/* Looking up a status: in the hinted slot, then in the summary, then wherever the cache finds it.
 */
#include "xact/lookup.h"

#include <inttypes.h>

#include "cache/read.h"
#include "os/error.h"
#include "region/sample.h"
#include "xact/summary.h"

/* What a lookup learned besides the status. */
typedef struct finding {
    uint64_t lsn;
    bool summarisable;
} finding;

int slru_fail_invalid_xid(slru_client *client, uint64_t xid)
{
    return slru_fail(&client->error, SLRU_EINVAL, "xid %" PRIu64 " is never assigned", xid);
}

static slru_status status_in_group(const slru_read *read)
{
    const uint64_t *words = read->buffer;

    return slru_status_in_word(le64toh(words[slru_clog_word(read->entry) % 2]), read->entry);
}

static bool shows_final_status(const slru_read *read)
{
    return slru_status_is_final(status_in_group(read));
}

/* Reads the xid's whole group, which tells whether the summary could have answered. */
static int read_group(slru_client *client, uint64_t xid, finding *found)
{
    const uint64_t page = slru_clog_page(xid);
    const uint32_t offset = (uint32_t)(xid / SLRU_GROUP_XIDS % SLRU_PAGE_GROUPS) * SLRU_GROUP_BYTES;
    uint64_t words[2] = {0};
    slru_read read = {.entry = xid,
                      .slice = {page, offset, sizeof words},
                      .buffer = words,
                      .is_final = shows_final_status};
    const int result = slru_cache_read(client, &read);

    if (result < 0)
        return result;
    *found = (finding){.lsn = read.lsn, .summarisable = slru_group_is_committed(words)};
    if (read.cold && found->summarisable && slru_summary_has_room(&client->parts, page))
        slru_cache_show_page(client, page);
    return (int)status_in_group(&read);
}

static int find(slru_client *client, uint64_t xid, finding *found)
{
    const slru_parts *parts = &client->parts;
    const uint64_t page = slru_clog_page(xid);

    *found = (finding){0};
    if (slru_xid_is_special(client, xid))
        return (uint32_t)xid == 0 ? slru_fail_invalid_xid(client, xid) : SLRU_COMMITTED;

    const int result = slru_client_check_entry(client, xid, page);

    if (result < 0)
        return result;
    if (atomic_load(&slru_slot_hinted(parts, page)->page) != page &&
        slru_summary_says_committed(parts, xid)) {
        SLRU_COUNT(client, summary_hits, 1);
        found->summarisable = true;
        return SLRU_COMMITTED;
    }
    return read_group(client, xid, found);
}

SLRU_SLOW_PATH int find_status(slru_client *client, uint64_t xid)
{
    finding found;

    return slru_thread_is_in_hook() ? slru_client_enter(client, SLRU_KIND_CLOG, SLRU_TO_READ)
                                    : find(client, xid, &found);
}

/* The whole of a lookup, with every check. */
static int find_checked(slru_client *client, uint64_t xid, bool sampled, finding *found)
{
    int result = slru_client_enter(client, SLRU_KIND_CLOG, SLRU_TO_READ);

    if (result == 0)
        result = find(client, xid, found);
    if (result >= 0 && sampled && !slru_xid_is_special(client, xid))
        slru_sample_take(client, slru_clog_page(xid), found->summarisable);
    return result;
}

SLRU_SLOW_PATH int find_sampled(slru_client *client, uint64_t xid)
{
    finding found = {0};

    return find_checked(client, xid, true, &found);
}

/* The summary holds nothing past the end, so the horizon is the only bound to check first. */
SLRU_SLOW_PATH int find_unhinted(slru_client *client, uint64_t xid)
{
    if (!slru_summary_says_committed(&client->parts, xid))
        return find_status(client, xid);
    SLRU_COUNT(client, summary_hits, 1);
    return SLRU_COMMITTED;
}

SLRU_FAST_PATH int look_up(slru_client *client, uint64_t xid)
{
    uint64_t word;

    if (!slru_xid_is_ordinary(&client->parts, xid))
        return find_status(client, xid);
    if (!slru_slot_peek(&client->parts, slru_clog_page(xid), slru_clog_word(xid), &word))
        return find_unhinted(client, xid);
    SLRU_COUNT(client, hits, 1);
    return (int)slru_status_in_word(le64toh(word), xid);
}

int slru_clog_look_up(slru_client *client, uint64_t xid)
{
    return look_up(client, xid);
}

int slru_clog_get(slru_client *client, uint64_t xid)
{
    if (slru_sample_is_due(client, SLRU_KIND_CLOG))
        return find_sampled(client, xid);
    return look_up(client, xid);
}

int slru_clog_get_lsn(slru_client *client, uint64_t xid, uint64_t *lsn)
{
    finding found = {0};

    if (lsn == NULL)
        return slru_fail(client != NULL ? &client->error : NULL, SLRU_EINVAL, "lsn is NULL");

    const int result =
        find_checked(client, xid, slru_sample_is_due(client, SLRU_KIND_CLOG), &found);

    *lsn = found.lsn;
    return result;
}

/* Answers xids from their hinted slots until one needs more. Returns how many it answered. */
static size_t peek_run(slru_client *client, const uint64_t *xids, size_t count, int8_t *statuses)
{
    /* A copy that the stores to `statuses` cannot alias, so that it stays in registers. */
    const slru_parts parts = {.region = client->parts.region,
                              .hints = client->parts.hints,
                              .hint_mask = client->parts.hint_mask};
    const size_t limit = (size_t)slru_min(count, (uint64_t)client->countdown[SLRU_KIND_CLOG]);
    size_t done = 0;

    for (uint64_t word; done < limit; done++) {
        const uint64_t xid = xids[done];

        if (!slru_xid_is_ordinary(&parts, xid) ||
            !slru_slot_peek(&parts, slru_clog_page(xid), slru_clog_word(xid), &word))
            break;
        statuses[done] = (int8_t)slru_status_in_word(le64toh(word), xid);
    }
    client->countdown[SLRU_KIND_CLOG] -= (int32_t)done;
    SLRU_COUNT(client, hits, done);
    return done;
}

int slru_clog_get_many(slru_client *client, const uint64_t *xids, size_t count, int8_t *statuses)
{
    const int refusal = slru_client_enter(client, SLRU_KIND_CLOG, SLRU_TO_READ);
    slru_error first_error;
    int result = 0;

    if (count > 0 && (xids == NULL || statuses == NULL))
        return refusal < 0 ? refusal
                           : slru_fail(&client->error, SLRU_EINVAL, "xids or statuses is NULL");
    if (refusal < 0) {
        for (size_t i = 0; i < count; i++)
            statuses[i] = (int8_t)refusal;
        return refusal;
    }
    for (size_t i = 0; i < count; i++) {
        i += peek_run(client, xids + i, count - i, statuses + i);
        if (i == count)
            break;
        statuses[i] = (int8_t)slru_clog_get(client, xids[i]);
        if (statuses[i] < 0 && result == 0) {
            first_error = client->error;
            result = first_error.code;
        }
    }
    if (result < 0)
        client->error = first_error;
    return result;
}
