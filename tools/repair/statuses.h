/* A commit log's pages with one status to a byte, and what they tell of how far the log went. */
#ifndef TOOLS_REPAIR_STATUSES_H
#define TOOLS_REPAIR_STATUSES_H

#include "repair/plan.h"

#define PAGE_XIDS SLRU_CLOG_XIDS_PER_PAGE
#define XIDS_PER_BYTE 4u
#define SECTOR_XIDS (SLRU_SECTOR_PAYLOAD_BYTES * XIDS_PER_BYTE)

/* PostgreSQL's format has no checksums, so a page of zeroes is the only sign of one wiped out. */
typedef enum zero_page_rule {
    ZERO_PAGE_IS_LOST,
    ZERO_PAGE_IS_UNFINISHED
} zero_page_rule;

/* Reads a page, live or not, and the rest of its segment ahead. */
const source_page *statuses_read(source *log, uint64_t page);

/* Whether nothing on the page is lost. */
bool statuses_are_sound(const source *log, const source_page *page, zero_page_rule rule);

/* Each becomes an slru_status or STATUS_LOST. */
void statuses_unpack(const source *log, const source_page *page, zero_page_rule rule,
                     uint8_t statuses[PAGE_XIDS]);

/* The reverse, with STATUS_LOST as zero. */
void statuses_pack(const uint8_t statuses[PAGE_XIDS], uint8_t data[SLRU_PAGE_BYTES]);

/* The latest xid with those low 32 bits that is not after `full`. */
static inline uint64_t xid_at_or_before(uint64_t full, uint32_t low)
{
    return full - (uint32_t)((uint32_t)full - low);
}

/* Whether the xid is in the live range, and one that the format gives a status. */
bool xid_is_live(const source *log, uint64_t xid);

/* The xids before `end` were assigned. Unless it is `exact`, more may have been. */
typedef struct assigned_end {
    uint64_t end;
    bool exact;
} assigned_end;

/* `next_xid` is the value of --next-xid that the log was opened with, or NULL. */
assigned_end statuses_assigned(source *log, const char *next_xid);

/* Takes "committed", "aborted" or "in-progress". Reports a failure. */
bool status_argument(const char *text, uint8_t *status);

/* The entry that an xid means, which must be in the live range. Reports a failure. */
bool live_xid(const source *log, typed_xid typed, uint64_t *xid);

/* Takes XID or FIRST-LAST, which must be in the live range. Reports a failure. */
bool range_argument(const source *log, const char *text, slru_range *range);

#endif
