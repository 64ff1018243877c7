/*
 * What the log and each other source say about every live xid of a PostgreSQL cluster, and what
 * follows from that. It takes two bits for each live xid, and a byte for each near one on which a
 * source adds to the log.
 */
#ifndef TOOLS_REPAIR_EVIDENCE_EVIDENCE_H
#define TOOLS_REPAIR_EVIDENCE_EVIDENCE_H

#include "format/status.h"
#include "repair/statuses.h"

typedef enum witness {
    WITNESS_HINTS,
    WITNESS_COPY,
    WITNESS_WAL,
    WITNESS_COUNT
} witness;

/* An xid's marks are two bits for each witness, one for each final status, and these. */
#define MARK_NEEDED 0x40u   /* a row has no hint for it */
#define MARK_PREPARED 0x80u /* it belongs to a transaction in pg_twophase */

static inline uint8_t mark_of(witness who, slru_status status)
{
    return (uint8_t)((unsigned)status << who * SLRU_STATUS_BITS);
}

/* The statuses that a witness gives, as a mask of SLRU_COMMITTED and SLRU_ABORTED. */
static inline unsigned marks_by(uint8_t marks, witness who)
{
    return (unsigned)(marks >> who * SLRU_STATUS_BITS & SLRU_STATUS_MASK);
}

#define GROUP_XIDS 64u

typedef struct evidence {
    slru_range range;
    uint64_t first; /* the xid at index 0 of the arrays, which begins a page */
    uint64_t pages;
    uint8_t *statuses; /* the log's final ones, packed as on a page */
    uint8_t *marks;
    bool *page_is_marked;

    /* A bit for each group of xids. It fits in the processor's cache, as `statuses` does not. */
    uint8_t *all_committed;

    /* A witness that only agrees with the log leaves no mark, unless it may have to outvote one. */
    bool keeps_agreement;

    /* The WAL has every commit of the xids from this one on. UINT64_MAX if that is not known. */
    uint64_t complete_from;
} evidence;

/* Reads the whole log. Reports a failure, after which there is nothing to close. */
bool evidence_open(evidence *facts, source *log);
void evidence_close(evidence *facts);

/* The xid with these low 32 bits in the lap that begins at the oldest live xid. */
static inline uint64_t evidence_widen(const evidence *facts, uint32_t xid)
{
    return facts->range.oldest + (uint32_t)(xid - (uint32_t)facts->range.oldest);
}

/* The next three take a live xid. */

static inline slru_status evidence_logged(const evidence *facts, uint64_t xid)
{
    return slru_status_in_page(facts->statuses, xid - facts->first);
}

static inline uint8_t evidence_marks(const evidence *facts, uint64_t xid)
{
    return facts->marks[xid - facts->first];
}

static inline void evidence_mark(evidence *facts, uint64_t xid, uint8_t mark)
{
    facts->marks[xid - facts->first] |= mark;
    facts->page_is_marked[(xid - facts->first) / PAGE_XIDS] = true;
}

/* Records a final status. An xid that is not live is ignored. */
void evidence_testify(evidence *facts, witness who, uint64_t xid, slru_status status);

typedef struct ruling {
    slru_status status; /* final, or else SLRU_IN_PROGRESS because nobody knows */
    bool contested;     /* then `status` is that of the most reliable source */
} ruling;

ruling evidence_rule(const evidence *facts, uint64_t xid);

#endif
