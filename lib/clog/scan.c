/*
 * Reading consecutive xids, a page at a time. A scan caches nothing and marks nothing as used, so
 * that it leaves memory to the pages that single lookups want.
 */
#include <string.h>

#include "clog/clog.h"
#include "clog/digest.h"

enum {
    ALL_STATUSES = 0xF,
    BLOCK_XIDS = 2048, /* that a search passes over at a time */
    FINAL_STATUSES = 1U << SLRU_COMMITTED | 1U << SLRU_ABORTED,
    XIDS_PER_SECTOR = SLRU_SECTOR_PAYLOAD_BYTES * 8 / SLRU_STATUS_BITS,

    /* For so few xids, asking the summary about each is quicker than rebuilding their page. */
    FEW_XIDS = 64
};

/* The xids [first, end) of one page, which are either all readable or all not. */
typedef struct stretch {
    uint64_t first;
    uint64_t end;
    uint64_t words[SLRU_PAGE_WORDS]; /* at their places in the page; the others are undefined */
} stretch;

static void put_status(stretch *into, uint64_t xid, slru_status status)
{
    uint64_t *word = &into->words[slru_clog_word(xid)];

    if (xid == into->first || xid % SLRU_STATUSES_PER_WORD == 0)
        *word = 0;
    *word |= htole64((uint64_t)status << slru_status_shift(xid));
}

static bool fill_from_summary(const slru_parts *parts, stretch *into)
{
    if (into->end - into->first > FEW_XIDS)
        return slru_statuses_unpack(&parts->summary, slru_clog_page(into->first), into->words);
    for (uint64_t xid = into->first; xid < into->end; xid++) {
        const int status = slru_summary_status(&parts->summary, xid);

        if (status == SLRU_NO_ANSWER)
            return false;
        put_status(into, xid, (slru_status)status);
    }
    return true;
}

static int fill_from_cache(slru_client *client, stretch *into, slru_on_miss on_miss)
{
    const uint32_t first_word = (uint32_t)slru_clog_word(into->first);
    const uint32_t words = (uint32_t)slru_clog_word(into->end - 1) + 1 - first_word;
    slru_read read = {.entry = into->first,
                      .slice = {slru_clog_page(into->first), first_word * 8, words * 8},
                      .buffer = &into->words[first_word],
                      .on_miss = on_miss};

    return slru_cache_read(client, &read);
}

/*
 * A stretch may have failed to read because of damage in a later sector. So it is cut down to its
 * first sector and read again, and only the xids of damaged sectors get an error.
 */
static int fill_first_sector(slru_client *client, stretch *into)
{
    const uint64_t in_sector = into->first % SLRU_CLOG_XIDS_PER_PAGE % XIDS_PER_SECTOR;

    into->end = slru_min(into->end, into->first + XIDS_PER_SECTOR - in_sector);
    return fill_from_cache(client, into, SLRU_READ_SECTORS);
}

/* Reads the stretch that begins at `first` and ends by `limit`. It has an end even on failure. */
static int read_stretch(slru_client *client, uint64_t first, uint64_t limit, stretch *into)
{
    const uint64_t horizon = atomic_load(&client->parts.region->ledger.horizon);

    into->first = first;
    into->end = slru_end_within_page(first, limit);
    if (slru_xid_is_special(client, first)) {
        const int status = slru_clog_look_up(client, first);

        into->end = first + 1;
        put_status(into, first, SLRU_COMMITTED);
        return status < 0 ? status : 0;
    }
    if (first < horizon)
        into->end = slru_min(into->end, horizon);

    int result = slru_client_check_entry(client, first, slru_clog_page(first));

    if (result < 0)
        return result;
    if (fill_from_summary(&client->parts, into)) {
        SLRU_COUNT(client, summary_hits, 1);
        return 0;
    }
    result = fill_from_cache(client, into, SLRU_READ_IN_PASSING);
    return result == SLRU_ECORRUPT ? fill_first_sector(client, into) : result;
}

/* Spreads eight statuses over eight bytes, with the lowest xid's first in memory. */
static uint64_t spread_statuses(uint16_t packed)
{
    uint64_t bytes = packed;

    bytes = (bytes | bytes << 24) & UINT64_C(0x000000FF000000FF);
    bytes = (bytes | bytes << 12) & UINT64_C(0x000F000F000F000F);
    return htole64((bytes | bytes << 6) & UINT64_C(0x0303030303030303));
}

static void unpack_stretch(const stretch *from, int8_t *statuses)
{
    const uint64_t end = from->end;

    for (uint64_t xid = from->first; xid < end;) {
        const uint64_t word = le64toh(from->words[slru_clog_word(xid)]);

        if (xid % SLRU_STATUSES_PER_WORD != 0 || end - xid < SLRU_STATUSES_PER_WORD) {
            *statuses++ = (int8_t)slru_status_in_word(word, xid++);
            continue;
        }
        for (uint32_t shift = 0; shift < 64; shift += 16, statuses += sizeof(uint64_t)) {
            const uint64_t eight = spread_statuses((uint16_t)(word >> shift));

            memcpy(statuses, &eight, sizeof eight);
        }
        xid += SLRU_STATUSES_PER_WORD;
    }
}

int slru_clog_get_range(slru_client *client, uint64_t first, size_t count, int8_t *statuses)
{
    int result = slru_client_enter(client, SLRU_KIND_CLOG, SLRU_TO_READ);

    if (result == 0 && count > 0 && statuses == NULL)
        result = slru_fail(&client->error, SLRU_EINVAL, "statuses is NULL");
    if (result == 0 && count > UINT64_MAX - first)
        result = slru_fail(&client->error, SLRU_EINVAL,
                           "%zu xids from %" PRIu64 " on would pass 2^64 - 1", count, first);
    if (result < 0) {
        if (statuses != NULL)
            memset(statuses, result, count);
        return result;
    }

    slru_error reported = client->error;
    stretch found;

    for (uint64_t xid = first; xid < first + count; xid = found.end) {
        const int failure = read_stretch(client, xid, first + count, &found);

        if (failure == 0)
            unpack_stretch(&found, statuses + (xid - first));
        else
            memset(statuses + (xid - first), failure, (size_t)(found.end - xid));
        if (failure < 0 && result == 0) {
            result = failure;
            reported = client->error;
        }
    }
    client->error = reported;
    return result;
}

/* Sets the low bit of each wanted status. `wanted` has, by status, all the low bits or none. */
static inline uint64_t matches_in(uint64_t stored, const uint64_t wanted[4])
{
    const uint64_t low = le64toh(stored);
    const uint64_t high = low >> 1;

    return (~high & ((~low & wanted[0]) | (low & wanted[1]))) |
           (high & ((~low & wanted[2]) | (low & wanted[3])));
}

/* The loop has a fixed length and no branch, so that the compiler vectorises it. */
static bool block_has_match(const uint64_t *words, const uint64_t wanted[4])
{
    uint64_t matches = 0;

    for (size_t i = 0; i < BLOCK_XIDS / SLRU_STATUSES_PER_WORD; i++)
        matches |= matches_in(words[i], wanted);
    return matches != 0;
}

/* Returns the first xid of the stretch whose status is in the set, or else the stretch's end. */
static uint64_t search_stretch(const stretch *in, unsigned statuses)
{
    uint64_t wanted[4];
    uint64_t fields = UINT64_MAX << slru_status_shift(in->first);

    for (unsigned status = 0; status < 4; status++)
        wanted[status] = (statuses >> status & 1) != 0 ? SLRU_WORD_ALL_COMMITTED : 0;
    for (uint64_t xid = in->first - in->first % SLRU_STATUSES_PER_WORD; xid < in->end;
         fields = UINT64_MAX) {
        const uint64_t *word = &in->words[slru_clog_word(xid)];

        if (xid % BLOCK_XIDS == 0 && in->end - xid >= BLOCK_XIDS &&
            !block_has_match(word, wanted)) {
            xid += BLOCK_XIDS;
            continue;
        }

        const uint64_t matches = matches_in(*word, wanted) & fields;

        if (matches != 0)
            return slru_min(xid + (uint64_t)__builtin_ctzll(matches) / SLRU_STATUS_BITS, in->end);
        xid += SLRU_STATUSES_PER_WORD;
    }
    return in->end;
}

/* Whether the summary shows that all of the xid's page is live and finished. */
static bool is_all_finished(const slru_parts *parts, uint64_t xid)
{
    const uint64_t form = slru_ring_header(&parts->summary, slru_clog_page(xid)) & SLRU_DIGEST_FORM;

    return form != SLRU_INCOMPRESSIBLE && form != SLRU_AS_THREE_SETS &&
           slru_xid_is_ordinary(parts, xid);
}

static int find_first(slru_client *client, uint64_t from, uint64_t to, unsigned statuses,
                      uint64_t *xid)
{
    stretch found;

    for (; from < to; from = found.end) {
        if ((statuses & FINAL_STATUSES) == 0 && is_all_finished(&client->parts, from)) {
            SLRU_COUNT(client, summary_hits, 1);
            found.end = slru_end_within_page(from, to);
            continue;
        }

        const int result = read_stretch(client, from, to, &found);

        /* In PostgreSQL's format each lap begins with an xid that has no status at all. */
        if (result == SLRU_EINVAL && from != 0)
            continue;
        if (result < 0)
            return result;

        const uint64_t match = search_stretch(&found, statuses);

        if (match < found.end) {
            *xid = match;
            return 1;
        }
    }
    return 0;
}

int slru_clog_find(slru_client *client, uint64_t from, uint64_t to, unsigned statuses,
                   uint64_t *xid)
{
    int result = slru_client_enter(client, SLRU_KIND_CLOG, SLRU_TO_READ);

    if (result < 0)
        return result;
    if (xid == NULL)
        return slru_fail(&client->error, SLRU_EINVAL, "xid is NULL");
    if (statuses == 0 || statuses > ALL_STATUSES)
        return slru_fail(&client->error, SLRU_EINVAL,
                         "statuses is %u; give each wanted status as 1u << status", statuses);
    if (from > to)
        return slru_fail(&client->error, SLRU_EINVAL, "from is %" PRIu64 ", past to, %" PRIu64,
                         from, to);

    const slru_error earlier = client->error;

    result = find_first(client, from, to, statuses, xid);
    if (result >= 0)
        client->error = earlier;
    return result;
}
