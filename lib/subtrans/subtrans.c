/* The subtransaction log: setting parents, and following them. */
#include <inttypes.h>

#include "cache/range.h"
#include "cache/read.h"
#include "cache/sample.h"
#include "cache/summary.h"
#include "cache/writeback.h"
#include "clog/clog.h"
#include "format/parent.h"
#include "handle/open.h"
#include "os/error.h"
#include "subtrans/digest.h"

static uint64_t page_of(uint64_t xid)
{
    return xid / SLRU_SUBTRANS_XIDS_PER_PAGE;
}

static uint32_t offset_of(uint64_t xid)
{
    return (uint32_t)(xid % SLRU_SUBTRANS_XIDS_PER_PAGE) * SLRU_PARENT_BYTES;
}

/* The position of an xid's four bytes in the 64-bit word that has them, as this host loads it. */
static uint32_t shift_of(uint64_t xid)
{
    return (xid % 2 == 0) == (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__) ? 0 : 32;
}

const slru_log_kind slru_subtrans_kind = {
    .number = SLRU_KIND_SUBTRANS, .may_be_temporary = true, .encode = slru_parents_encode};

int slru_subtrans_open(const slru_config *config, slru_log **log, slru_error *error)
{
    return slru_log_open(config, &slru_subtrans_kind, log, error);
}

static int enter(slru_client *client, slru_access access, uint64_t xid)
{
    const int result = slru_client_enter(client, SLRU_KIND_SUBTRANS, access);

    return result == 0 && xid == 0 ? slru_fail_invalid_xid(client, xid) : result;
}

int slru_subtrans_extend(slru_client *client, uint64_t xid)
{
    const int result = enter(client, SLRU_TO_CHANGE, xid);

    return result < 0 ? result : slru_cache_extend(client, xid);
}

static int check_new_parent(slru_client *client, uint64_t xid, uint64_t parent)
{
    const uint64_t distance_max = slru_parent_distance_max(client->log->config.format);

    if (slru_xid_is_special(client, xid) || slru_xid_is_special(client, parent))
        return slru_fail_invalid_xid(client, slru_xid_is_special(client, xid) ? xid : parent);
    if (parent >= xid)
        return slru_fail(&client->error, SLRU_EINVAL,
                         "parent %" PRIu64 " is not older than xid %" PRIu64, parent, xid);
    if (xid - parent > distance_max)
        return slru_fail(&client->error, SLRU_ELIMIT,
                         "parent %" PRIu64 " is more than %" PRIu64 " xids older than xid %" PRIu64,
                         parent, distance_max, xid);
    return 0;
}

/*
 * Stores `value` for the xid unless it has a parent already, and returns whether it has that value
 * afterwards. Two xids share a word, so the loop repeats if the neighbour was set meanwhile.
 */
static bool set_once(slru_slot *slot, uint64_t xid, uint32_t value)
{
    _Atomic uint64_t *word = &slot->words[offset_of(xid) / sizeof *word];
    uint64_t stored = atomic_load(word);

    while ((uint32_t)(stored >> shift_of(xid)) == 0) {
        if (atomic_compare_exchange_weak(word, &stored, stored | (uint64_t)value << shift_of(xid)))
            return true;
    }
    return (uint32_t)(stored >> shift_of(xid)) == value;
}

int slru_subtrans_set_parent(slru_client *client, uint64_t xid, uint64_t parent)
{
    slru_slot *slot;
    int result = enter(client, SLRU_TO_CHANGE, xid);

    if (result == 0)
        result = check_new_parent(client, xid, parent);
    if (result < 0 || slru_client_redo_is_moot(client, xid))
        return result;
    result = slru_cache_hold(client, xid, page_of(xid), &slot);
    if (result < 0)
        return result;

    const bool set =
        set_once(slot, xid, slru_parent_encode(client->log->config.format, xid, parent));

    /* Even if the parent was set already, whoever set it may not have marked the slot yet (I4). */
    slru_slot_finish_change(client, slot);
    return set ? 0
               : slru_fail(&client->error, SLRU_ECONFLICT,
                           "xid %" PRIu64 " already has another parent than %" PRIu64, xid, parent);
}

SLRU_SLOW_PATH int fail_not_older(slru_client *client, uint64_t xid)
{
    const slru_store *store = &client->log->store;
    char name[SLRU_NAME_BYTES];

    slru_geometry_name(&store->geometry, page_of(xid) / SLRU_SEGMENT_PAGES, name);
    slru_error_set(&client->error, SLRU_ECORRUPT, 0,
                   "%s/%s gives xid %" PRIu64 " a parent that is not older than it",
                   store->directory.label, name, xid);
    slru_error_locate(&client->error, name, slru_geometry_offset(&store->geometry, page_of(xid)));
    client->error.first = client->error.last = xid;
    return SLRU_ECORRUPT;
}

SLRU_FAST_PATH int decode_parent(slru_client *client, uint64_t xid, uint32_t stored,
                                 uint64_t *parent)
{
    if (SLRU_LIKELY(slru_parent_decode(client->log->config.format, xid, stored, parent)))
        return 0;
    return fail_not_older(client, xid);
}

/* ---- Looking up a parent: in the hinted slot, the summary, and the rest of the cache ---- */

typedef int parent_step(slru_client *client, uint64_t xid, uint64_t *parent);

SLRU_SLOW_PATH parent_step get_parent_checked, search_parents_plainly, read_parent;
SLRU_VECTOR_CODE SLRU_SLOW_PATH parent_step search_parents_quickly, search_parents_with_vectors;

SLRU_FAST_PATH int find_parent(slru_client *client, uint64_t xid, uint64_t *parent)
{
    uint64_t word;

    if (!slru_slot_peek(&client->parts, page_of(xid), offset_of(xid) / sizeof word, &word))
        return slru_vectors_work() ? search_parents_quickly(client, xid, parent)
                                   : search_parents_plainly(client, xid, parent);
    SLRU_COUNT(client, hits, 1);
    return decode_parent(client, xid, (uint32_t)(word >> shift_of(xid)), parent);
}

SLRU_FAST_PATH int get_parent(slru_client *client, uint64_t xid, uint64_t *parent)
{
    if (slru_sample_is_due(client, SLRU_KIND_SUBTRANS) || SLRU_UNLIKELY(parent == NULL) ||
        !slru_xid_is_ordinary(&client->parts, xid))
        return get_parent_checked(client, xid, parent);
    return find_parent(client, xid, parent);
}

int slru_subtrans_get_parent(slru_client *client, uint64_t xid, uint64_t *parent)
{
    return get_parent(client, xid, parent);
}

SLRU_SLOW_PATH int get_parent_checked(slru_client *client, uint64_t xid, uint64_t *parent)
{
    const bool is_due = client != NULL && client->countdown[SLRU_KIND_SUBTRANS] < 0;
    int result = enter(client, SLRU_TO_READ, xid);

    if (result < 0)
        return result;
    if (parent == NULL)
        return slru_fail(&client->error, SLRU_EINVAL, "the place for the result is NULL");
    *parent = 0;
    if (slru_xid_is_special(client, xid))
        return (uint32_t)xid == 0 ? slru_fail_invalid_xid(client, xid) : 0;
    result = slru_client_check_entry(client, xid, page_of(xid));
    if (result == 0)
        result = find_parent(client, xid, parent);
    if (result == 0 && is_due) {
        slru_sample_take(client, page_of(xid));
        slru_summary_hand_over(client, page_of(xid), NULL);
    }
    return result;
}

/* Settles the usual cases with no loop and few registers: a near parent in a map, or none. */
SLRU_VECTOR_CODE SLRU_SLOW_PATH int search_parents_quickly(slru_client *client, uint64_t xid,
                                                           uint64_t *parent)
{
    const slru_summary *summary = &client->parts.summary;
    const slru_probe probe = slru_ring_probe(summary, page_of(xid));
    const uint32_t position = (uint32_t)(xid % SLRU_SUBTRANS_XIDS_PER_PAGE);
    const uint64_t form = probe.header & SLRU_DIGEST_FORM;
    uint32_t code = 0;

    if (SLRU_UNLIKELY(slru_header_page(probe.header) != page_of(xid)))
        return read_parent(client, xid, parent);
    if (form == SLRU_CHILDREN_MAPPED)
        code = slru_mapped_code(probe.digest, position, 0);
    else if (SLRU_UNLIKELY((form & SLRU_CHILDREN_LISTED) == 0 ||
                           SLRU_VECTOR_SEARCH.list_has(probe.digest + 1, (uint16_t)position)))
        return search_parents_with_vectors(client, xid, parent);
    if (SLRU_UNLIKELY(slru_code_is_far(code, 0)) || !slru_probe_is_valid(summary, &probe))
        return search_parents_with_vectors(client, xid, parent);
    slru_summary_count_hit(client, xid);
    *parent = slru_near_parent(xid, code);
    return 0;
}

/* It goes round again only if someone else has moved the tail, and so waits for nobody. */
SLRU_FAST_PATH int search_parents(slru_client *client, uint64_t xid, uint64_t *parent,
                                  slru_search search)
{
    const slru_summary *summary = &client->parts.summary;

    for (;;) {
        const slru_probe probe = slru_ring_probe(summary, page_of(xid));

        if (SLRU_UNLIKELY(!slru_probe_found(&probe, page_of(xid))))
            return read_parent(client, xid, parent);

        const uint64_t found = slru_digest_parent(probe.digest, probe.header, xid, search);

        if (slru_probe_is_valid(summary, &probe)) {
            slru_summary_count_hit(client, xid);
            *parent = found;
            return 0;
        }
    }
}

SLRU_SLOW_PATH int search_parents_plainly(slru_client *client, uint64_t xid, uint64_t *parent)
{
    return search_parents(client, xid, parent, SLRU_PLAIN_SEARCH);
}

SLRU_VECTOR_CODE SLRU_SLOW_PATH int search_parents_with_vectors(slru_client *client, uint64_t xid,
                                                                uint64_t *parent)
{
    return search_parents(client, xid, parent, SLRU_VECTOR_SEARCH);
}

/* A parent never changes once it is set, so a read that finds one cannot be out of date. */
static bool shows_parent(const slru_read *read)
{
    return *(const uint32_t *)read->buffer != 0;
}

SLRU_SLOW_PATH int read_parent(slru_client *client, uint64_t xid, uint64_t *parent)
{
    uint32_t stored = 0;
    slru_read read = {.entry = xid,
                      .slice = {page_of(xid), offset_of(xid), sizeof stored},
                      .buffer = &stored,
                      .is_final = shows_parent};
    int result = slru_client_check_entry(client, xid, page_of(xid));

    *parent = 0;
    if (result == 0)
        result = slru_cache_read(client, &read);
    return result < 0 ? result : decode_parent(client, xid, stored, parent);
}

/* ---- Following parents ---- */

/* Each parent is older than its child, so the walk ends. */
int slru_subtrans_get_topmost_since(slru_client *client, uint64_t xid, uint64_t oldest_xid,
                                    uint64_t *topmost)
{
    uint64_t parent = 0;
    int result = xid < oldest_xid && topmost != NULL
                     ? enter(client, SLRU_TO_READ, xid)
                     : get_parent(client, xid, topmost != NULL ? &parent : NULL);

    while (result == 0 && parent != 0) {
        xid = parent;
        if (xid < slru_max(oldest_xid, atomic_load(&client->parts.region->ledger.horizon)))
            break;
        result = slru_subtrans_get_parent(client, xid, &parent);
    }
    if (result == 0 && topmost != NULL)
        *topmost = xid;
    return result;
}

int slru_subtrans_get_topmost(slru_client *client, uint64_t xid, uint64_t *topmost)
{
    return slru_subtrans_get_topmost_since(client, xid, 0, topmost);
}

static int get_member_status(slru_client *client, slru_client *clog, uint64_t xid)
{
    const int status = slru_clog_get(clog, xid);

    if (status < 0)
        client->error = *slru_client_error(clog);
    return status;
}

/* The status of the nearest ancestor of a sub-committed xid that is not sub-committed itself. */
static int ask_ancestors(slru_client *client, slru_client *clog, uint64_t xid)
{
    int status = SLRU_SUB_COMMITTED;

    while (status == SLRU_SUB_COMMITTED) {
        uint64_t parent = 0;

        SLRU_PAUSE("outcome.sub-committed");

        const int result = slru_subtrans_get_parent(client, xid, &parent);

        if (result < 0)
            return result;
        if (parent == 0)
            return slru_fail(&client->error, SLRU_ECORRUPT,
                             "xid %" PRIu64 " is sub-committed, and %s has no parent for it", xid,
                             client->log->store.directory.label);
        xid = parent;
        status = get_member_status(client, clog, xid);
    }
    return status;
}

int slru_subtrans_get_outcome(slru_client *client, slru_client *clog, uint64_t xid)
{
    int status = enter(client, SLRU_TO_READ, xid);

    if (status == 0)
        status = get_member_status(client, clog, xid);
    if (status != SLRU_SUB_COMMITTED)
        return status;
    status = ask_ancestors(client, clog, xid);

    /*
     * While we followed the parents, the tree may have finished, and a truncation of either log may
     * have removed the xid's ancestors. The search then fails although nothing is wrong, but by
     * then the xid has a final status of its own, so look at that again.
     */
    const int again = status < 0 ? slru_clog_get(clog, xid) : status;

    return again == SLRU_COMMITTED || again == SLRU_ABORTED ? again : status;
}

int slru_subtrans_truncate(slru_client *client, uint64_t oldest_xid)
{
    const int result = slru_client_enter(client, SLRU_KIND_SUBTRANS, SLRU_TO_CHANGE);

    return result < 0 ? result : slru_cache_truncate(client, oldest_xid);
}

int slru_subtrans_end_recovery(slru_client *client, uint64_t next_xid)
{
    const int result = slru_client_enter(client, SLRU_KIND_SUBTRANS, SLRU_TO_CHANGE);

    return result < 0 ? result : slru_recovery_end(client, next_xid);
}
