/* Counting entries by state. */
#ifndef TOOLS_DUMP_TALLY_H
#define TOOLS_DUMP_TALLY_H

#include "dump/entry.h"

typedef struct tally {
    uint64_t of[ENTRY_STATES];
} tally;

/* Adds the entries of `part`, which lies within the piece. */
void tally_add(tally *counts, reader *input, const source_piece *piece, slru_range part);

uint64_t tally_total(const tally *counts);

/* The counts of the states that a log of this kind can have. */
json_t *tally_json(const tally *counts, log_kind kind);

#endif
