/* What one entry of any kind of log says, how entries are counted, and how they are spelled. */
#ifndef TOOLS_DUMP_ENTRY_H
#define TOOLS_DUMP_ENTRY_H

#include "dump/problem.h"
#include "dump/reader.h"

typedef enum entry_state {
    ENTRY_IN_PROGRESS = SLRU_IN_PROGRESS,
    ENTRY_COMMITTED = SLRU_COMMITTED,
    ENTRY_ABORTED = SLRU_ABORTED,
    ENTRY_SUB_COMMITTED = SLRU_SUB_COMMITTED,
    ENTRY_NONE,        /* in the other kinds of log: nothing is recorded, */
    ENTRY_RECORDED,    /* or something is */
    ENTRY_END_UNKNOWN, /* from here on, there is no answer */
    ENTRY_TRUNCATED,
    ENTRY_UNASSIGNED,
    ENTRY_DAMAGED,
    ENTRY_STATES
} entry_state;

#define STATE_BIT(state) (1U << (state))

/*
 *   kind        value                          detail
 *   subtrans    the parent
 *   commit_ts   microseconds since 2000        the replication origin
 *   multixact   a digest of the members        their number; first_member says where
 *   members     the xid                        the mode
 *   pages       a digest of the page
 */
typedef struct entry {
    uint64_t value;
    uint32_t detail;
    uint32_t first_member;
    entry_state state;
    problem cause; /* of ENTRY_DAMAGED and ENTRY_END_UNKNOWN */
} entry;

/* Consecutive entries that read alike. */
typedef struct entry_run {
    slru_range range;
    entry value;
} entry_run;

static inline entry entry_damaged(problem cause)
{
    return (entry){.state = ENTRY_DAMAGED, .cause = cause};
}

static inline bool entry_has_answer(entry_state state)
{
    return state < ENTRY_END_UNKNOWN;
}

bool entry_equal(const entry *one, const entry *other);

/* STATE_BIT of each state that the live entries of this kind can be in. */
unsigned entry_states_of(log_kind kind);

/* Decodes entry `number` of a piece. */
entry entry_read(reader *input, const source_piece *piece, uint64_t number);

/* The run that begins at `first`, and stops at the end of the piece or sooner. */
entry_run entry_read_run(reader *input, const source_piece *piece, uint64_t first);

/* Where a byte of a page's contents is in its file. */
uint64_t file_offset_of(const source *log, uint64_t page, uint32_t byte);

/* ---- PostgreSQL's multixacts --------------------------------------------------------------- */

/* Checks all its members too. The page that holds it is the latest again after. */
entry multixact_read(reader *input, uint64_t id);

/*
 * Newer servers store a multixact's offset when they make the one before it. Where the range comes
 * from the files, this takes such a multixact, which does not exist yet, off its end.
 */
void multixact_drop_unborn(reader *input);

/* Gives a cluster's members their true range, which begins at the oldest multixact's offset. */
void multixact_bound_members(reader *input);

/* ---- Counting (tally.c) -------------------------------------------------------------------- */

typedef struct tally {
    uint64_t of[ENTRY_STATES];
} tally;

/* Adds the entries of `part`, which lies within the piece. */
void tally_add(tally *counts, reader *input, const source_piece *piece, slru_range part);

uint64_t tally_total(const tally *counts);

/* The counts of the states that a log of this kind can have. */
json_t *tally_json(const tally *counts, log_kind kind);

/* ---- Spelling -------------------------------------------------------------------------------- */

const char *entry_word(entry_state state);
colour entry_colour(entry_state state);

/* In decimal. Over a long list of xids, printf would take a quarter of the time. */
void print_number(uint64_t number);

/* Prints the value, or else the word, without a newline. A parent is in 64 bits if `wide`. */
void entry_print(reader *input, const entry *value, bool wide);

/* Adds "status" and the value, if there is one, to an object. Returns the object. */
json_t *entry_json(reader *input, const entry *value, bool wide, json_t *object);

#endif
