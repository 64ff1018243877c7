/* A commit log's pages with one status to a byte, as they are and as a repair makes them. */
#ifndef TOOLS_REPAIR_STATUSES_H
#define TOOLS_REPAIR_STATUSES_H

#include "repair/target.h"
#include "source/guesses.h"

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

/* ---- Rewriting ---------------------------------------------------------------------------- */

typedef struct page_edit {
    uint64_t number;
    uint64_t first; /* the xid at index 0 */
    bool wiped;     /* its xids are lost, yet an engine would read them without an error */
    uint8_t before[PAGE_XIDS];
    uint8_t after[PAGE_XIDS];  /* starts as `before` */
    uint8_t action[PAGE_XIDS]; /* a plan_action; starts as ACTION_NONE */
    bool guessed[PAGE_XIDS];   /* `after` is a guess, new or old; starts as false */
} page_edit;

typedef struct page_editor {
    const guess_set *guesses; /* of earlier repairs. `wants` must take their pages */
    void *state;

    /* Whether `edit` could do anything with this page; a quick way past most of a log. */
    bool (*wants)(void *state, const source_page *page, bool sound);

    /* It may also give lost xids before the live range their old bits. Reports a failure. */
    bool (*edit)(void *state, page_edit *page);
} page_editor;

/*
 * Goes through the target's log, and puts the new segments and list of guesses in its plan.
 *
 * Damage is never hidden. A native sector, or a page in PostgreSQL's format, is written only if all
 * its live xids have a status, and a PostgreSQL file never grows past a page that is still missing,
 * since the hole would read as transactions that did not commit. Reports a failure.
 */
bool statuses_rewrite(repair_target *target, const page_editor *editor);

#endif
