/*
 * What the WAL, the copy and the rows say of a commit log's xids, and what follows from that.
 *
 * For a cluster it takes two bits for each live xid, and two bytes for each near one on which a
 * source adds to the log. A log on its own has only the copy, which is read a page at a time.
 */
#ifndef TOOLS_REPAIR_EVIDENCE_H
#define TOOLS_REPAIR_EVIDENCE_H

#include "cluster/tables.h"
#include "cluster/unfinished.h"
#include "repair/entries.h"
#include "repair/lineage.h"

/* An xid's marks. A source that only repeats what is known leaves none. */
enum {
    MARK_HINTS = 0x03, /* as a mask of SLRU_COMMITTED and SLRU_ABORTED, */
    MARK_WAL = 0x0C,   /* and the same, shifted */
    MARK_WAL_SHIFT = 2,
    MARK_NEEDED = 0x10,        /* a row has no hint for it */
    MARK_FIRST_COMMAND = 0x20, /* see heap_row */
    MARK_RUNNING = 0x40,       /* at the checkpoint, so recovery will see its end, if it has one */
    MARK_PREPARED = 0x80,      /* likewise, and it may stay so for good */
    MARK_DOUBTED = 0x100,      /* it is in a run of zeroes that may be no crash's */
    MARK_SHOWN = 0x200,        /* the report is to count its rows, */
    MARK_PLACED = 0x400,       /* and has named the first */
    MARK_MISREAD = 0x800,      /* a server may have read the wrong outcome, without an error */
    MARK_PREPARING = 0x1000,   /* the WAL has its preparation, from before the checkpoint */

    MARKS_OF_ROWS = MARK_HINTS | MARK_NEEDED,
    MARKS_OF_RECOVERY = MARK_RUNNING | MARK_PREPARED
};

/* A page's marks. */
enum {
    PAGE_MARKED = 1,     /* some of its xids are */
    PAGE_OUTDATED = 2,   /* its file lacks an outcome that it once had */
    PAGE_DISCREDITED = 4 /* it has a false outcome, so its others are no evidence */
};

/* The row whose xid lies farthest outside the log's range, on one side. */
typedef struct stray_row {
    uint32_t distance; /* 0 if there is none */
    uint32_t xid;
    short_text path;
    uint32_t block;
    uint32_t item;
} stray_row;

typedef struct evidence {
    /* The caller sets these. `past` and `copy` may be NULL. */
    source *log;
    cluster_past *past;
    log_copy *copy;
    entry_repair *multixacts;
    bool
        overrules; /* conflicts will be settled, so the WAL leaves its marks even where it agrees */

    guess_set guesses;
    uint64_t complete_from;  /* the WAL has every commit of the xids from this one on */
    uint64_t complete_since; /* where that WAL begins */
    uint64_t running_from;   /* the xids from this one on may yet end in WAL that was not read */
    uint64_t unused_from;    /* neither pg_control nor the WAL knows of the xids from this one on */

    bool in_cluster;  /* the rest is empty without this */
    status_map known; /* the log less its guesses, and with what the sources add */
    uint16_t *marks;  /* for each of the map's xids */
    uint8_t *page_marks;
    crash_judge crashes;
    loose_wal loose;
    bool has_tables;
    table_scan tables;
    uint64_t unfiled_xid; /* one that is prepared and has no file in pg_twophase, or 0 */
    bool ends_foreign;    /* see status_map_foreign_end */
    stray_row too_old;
    stray_row too_new;
} evidence;

/*
 * The multixacts are planned between these two, since the rows need them. Each reports a failure.
 * It is to be freed either way.
 */
bool evidence_hear_wal(evidence *facts);
bool evidence_hear_rest(evidence *facts);
void evidence_free(evidence *facts);

/* Shows `visit` the rows that `known` does not settle. Reports a failure. */
bool evidence_scan(evidence *facts, table_scan *scan, const table_scan *earlier,
                   void (*visit)(void *state, const table_row *row), void *state);

/* Whether rows that nobody has seen may need any xid. */
static inline bool evidence_lacks_rows(const evidence *facts)
{
    return !facts->has_tables || facts->tables.gap_count > 0;
}

/* These three take any xid. */
unsigned evidence_marks(const evidence *facts, uint64_t xid);
void evidence_mark(evidence *facts, uint64_t xid, unsigned mark);
unsigned evidence_page_marks(const evidence *facts, uint64_t xid);

/* The first live xid from `xid` on that has one of those marks, or the end of the range. */
uint64_t evidence_next(const evidence *facts, uint64_t xid, unsigned wanted);

/* What each source says of one xid, as a mask of SLRU_COMMITTED and SLRU_ABORTED. */
typedef struct testimony {
    uint8_t wal;
    uint8_t copy;
    uint8_t hints;
    uint8_t log;
} testimony;

/* What the most reliable of them says, or SLRU_IN_PROGRESS if none speaks. */
slru_status testimony_verdict(testimony said);

static inline bool testimony_conflicts(testimony said)
{
    return (said.wal | said.copy | said.hints | said.log) == (SLRU_COMMITTED | SLRU_ABORTED);
}

#endif
