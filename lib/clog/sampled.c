/* What a sampled lookup does besides answering. */
#include "clog/sampled.h"

#include "cache/read.h"
#include "cache/sample.h"
#include "clog/demand.h"
#include "clog/handover.h"
#include "clog/summary.h"

/* A client whose samples are at most this many xids apart is taken to be reading in order. */
#define IN_ORDER_XIDS (4 * SLRU_LOOKUPS_PER_SAMPLE)

/*
 * Searching a digest takes up to three times as long as reading a page, so a client that is about
 * to ask for thousands of its xids unpacks it into the kept page. The count of erasures is read
 * first: if recovery then drops the digest, the count moves on and the copy is void.
 */
static void unpack_digest(slru_client *client, uint64_t page)
{
    slru_kept_page *kept = &client->reader.kept;
    const uint64_t erasures = atomic_load(&client->parts.region->ledger.erasures);

    if (!slru_kept_is_of(client, page)) {
        if (!slru_summary_read_page(&client->parts, page, false, kept->words))
            return;
        kept->tag = page + 1;
        kept->erasures = erasures;
        kept->watched = false;
        kept->unpacked = true;
    }
    client->reader.asks_summary_first = false;
}

static void record_sample(slru_client *client, uint64_t xid, slru_status status)
{
    /* The hits on an unpacked page do not note their xids, and would be credited to another. */
    if (client->reader.kept.unpacked && slru_kept_is_of(client, slru_clog_page(xid)))
        client->reader.last_summary_xid = xid;
    slru_sample_take(client, slru_clog_page(xid), slru_status_is_final(status));
    slru_demand_credit_hits(client);
}

void slru_clog_sample_in_batch(slru_client *client, uint64_t xid, slru_status status)
{
    if (slru_xid_is_special(client, xid))
        return;
    record_sample(client, xid, status);
    slru_handover_consider(client, slru_clog_page(xid));
}

void slru_clog_take_sample(slru_client *client, uint64_t xid, slru_status status,
                           slru_on_miss on_miss)
{
    slru_reader *reader = &client->reader;
    const bool in_order = xid - reader->sampled_xid <= IN_ORDER_XIDS;
    const bool from_summary = xid == reader->last_summary_xid;

    if (slru_xid_is_special(client, xid))
        return;
    reader->sampled_xid = xid;

    /* One sample that differs does not switch the shortcut of lookup.c on or off. */
    if (from_summary == reader->sampled_from_summary)
        reader->asks_summary_first = from_summary && slru_vectors_work();
    reader->sampled_from_summary = from_summary;
    record_sample(client, xid, status);

    /* slru_clog_try_get may make no system call, and relies on the page that was loaded for it. */
    if (on_miss == SLRU_READ_NOTHING)
        return;
    if (!from_summary)
        slru_handover_consider(client, slru_clog_page(xid));
    else if (in_order)
        unpack_digest(client, slru_clog_page(xid));
}
