/* The steps of source_open that work out a log's live range. Each reports a failure. */
#ifndef TOOLS_SOURCE_RANGE_H
#define TOOLS_SOURCE_RANGE_H

#include "source/source.h"

/* The ends that the user gave; a value of 0 means none. */
typedef struct given_range {
    typed_xid oldest;
    typed_xid next;
} given_range;

/* Each sets range, origin, epoch_known and durable_end, given the rest of the source. */
bool range_of_native(source *log, const given_range *given);
bool range_of_postgres(source *log, const given_range *given);

/* The first page past the end of a segment's file. A part of a page counts. */
uint64_t source_file_end(const source *log, uint64_t segment);

/* Renumbers the listing of a log that wraps to match its range, and forgets what was read. */
void range_renumber(source *log);

#endif
