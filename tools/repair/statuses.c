/* A commit log's pages with one status to a byte, and statuses and ranges as people type them. */
#include "repair/statuses.h"

#include <inttypes.h>
#include <string.h>

#include "format/status.h"

const source_page *statuses_read(source *log, uint64_t page)
{
    return source_read_page(log, page, (page / SLRU_SEGMENT_PAGES + 1) * SLRU_SEGMENT_PAGES);
}

static bool is_wiped(const source *log, const source_page *page, zero_page_rule rule)
{
    return rule == ZERO_PAGE_IS_LOST && page->damaged == 0 && source_page_is_zeroed(log, page);
}

bool statuses_are_sound(const source *log, const source_page *page, zero_page_rule rule)
{
    return page->damaged == 0 && !is_wiped(log, page, rule);
}

void statuses_unpack(const source *log, const source_page *page, zero_page_rule rule,
                     uint8_t statuses[PAGE_XIDS])
{
    const bool native = source_is_native(log);

    /* What is left of a PostgreSQL page that was cut short is as good as it ever was. */
    const uint8_t *data = native ? page->data : page->stored;
    size_t present = native ? PAGE_XIDS : page->stored_bytes * XIDS_PER_BYTE;

    if (is_wiped(log, page, rule))
        present = 0;
    for (size_t i = 0; i < present; i++)
        statuses[i] = (uint8_t)slru_status_in_page(data, i);
    memset(statuses + present, page->unwritten != 0 ? SLRU_IN_PROGRESS : STATUS_LOST,
           PAGE_XIDS - present);
    for (uint32_t sector = 0; native && sector < SLRU_PAGE_SECTORS; sector++) {
        const uint32_t first = sector * SECTOR_XIDS;

        const bool outdated = (page->outdated >> sector & 1) != 0;

        /* A final status is right however old its sector is. */
        for (uint32_t i = first;
             (page->damaged >> sector & 1) != 0 && i < slru_min(first + SECTOR_XIDS, PAGE_XIDS);
             i++) {
            if (!outdated || !slru_status_is_final((slru_status)statuses[i]))
                statuses[i] = STATUS_LOST;
        }
    }
}

void statuses_pack(const uint8_t statuses[PAGE_XIDS], uint8_t data[SLRU_PAGE_BYTES])
{
    memset(data, 0, SLRU_PAGE_BYTES);
    for (uint32_t i = 0; i < PAGE_XIDS; i++) {
        if (statuses[i] != STATUS_LOST)
            data[i / XIDS_PER_BYTE] |=
                (uint8_t)(statuses[i] << slru_status_shift(i % XIDS_PER_BYTE));
    }
}

bool xid_is_live(const source *log, uint64_t xid)
{
    return xid >= log->range.oldest && xid < log->range.next &&
           (source_is_native(log) || !slru_xid_is_reserved(xid));
}

assigned_end statuses_assigned(source *log, const char *next_xid)
{
    const slru_range range = log->range;
    uint8_t statuses[PAGE_XIDS];
    typed_xid given;

    if (!source_is_native(log) && (log->has_cluster || next_xid != NULL))
        return (assigned_end){range.next, true};
    if (next_xid != NULL && xid_parse(next_xid, strlen(next_xid), &given) == NULL)
        return (assigned_end){given.value, true};
    if (range.oldest == range.next)
        return (assigned_end){range.next, false};

    /* A page is added when its first xid is assigned, and an xid with a status was assigned too. */
    const source_page *last = statuses_read(log, source_page_of(log, range.next - 1));
    uint32_t used = PAGE_XIDS;

    statuses_unpack(log, last, ZERO_PAGE_IS_UNFINISHED, statuses);
    while (used > 0 &&
           (statuses[used - 1] == SLRU_IN_PROGRESS || statuses[used - 1] == STATUS_LOST))
        used--;
    return (assigned_end){last->first + used, false};
}

bool status_argument(const char *text, uint8_t *status)
{
    for (*status = SLRU_IN_PROGRESS; *status <= SLRU_ABORTED; ++*status) {
        if (strcmp(text, status_word((slru_status)*status)) == 0)
            return true;
    }
    return report_failure("'%s' is not a status: say committed, aborted or in-progress", text);
}

bool live_xid(const source *log, typed_xid typed, uint64_t *xid)
{
    *xid = source_resolve(log, typed);
    if (log->range.oldest == log->range.next)
        return report_failure("%s has no live xids", log->place.directory);
    if (*xid >= log->range.oldest && *xid < log->range.next)
        return true;
    return report_failure("xid %" PRIu64 " is outside the live range, %" PRIu64 "-%" PRIu64 "%s",
                          typed.value, source_shown(log, log->range.oldest),
                          source_shown(log, log->range.next - 1),
                          *xid < log->range.oldest && !source_is_native(log)
                              ? "; if a row still needs it, give an --oldest-xid"
                              : "");
}

static bool live_xid_argument(const source *log, const char *text, size_t length, uint64_t *xid)
{
    typed_xid typed;
    const char *complaint = xid_parse(text, length, &typed);

    if (complaint != NULL)
        return report_failure("'%.*s' %s", (int)length, text, complaint);
    return live_xid(log, typed, xid);
}

bool range_argument(const source *log, const char *text, slru_range *range)
{
    const char *dash = text[0] != '\0' ? strchr(text + 1, '-') : NULL;
    const char *last_text = dash != NULL ? dash + 1 : text;
    uint64_t last = 0;

    if (!live_xid_argument(log, text, dash != NULL ? (size_t)(dash - text) : strlen(text),
                           &range->oldest) ||
        !live_xid_argument(log, last_text, strlen(last_text), &last))
        return false;
    range->next = last + 1;
    return range->oldest <= last || report_failure("the range %s ends before it begins", text);
}
