/*
 * What the files of a source give one another. directory.c and native.c use the library's
 * private headers, so that a log is listed, and a native one judged, by the library's own rules.
 */
#ifndef TOOLS_SOURCE_INTERNAL_H
#define TOOLS_SOURCE_INTERNAL_H

#include "source/source.h"

/* The ends that the user gave; a value of 0 means none. */
typedef struct given_range {
    typed_xid oldest;
    typed_xid next;
} given_range;

/* ---- directory.c -------------------------------------------------------------------------- */

/*
 * Opens it so that it cannot be written, a compressed segment shows expanded under its proper name,
 * and a lone segment shows alone. Reports a failure, after which it is still to be closed.
 */
bool directory_attach(source *log);
void directory_detach(source *log);

/* Sets the listing, by the log's geometry. Reports a failure. */
bool directory_take_listing(source *log);

/* Renumbers the listing of a log that wraps into the lap that starts at segment `base`. */
void directory_rebase(source *log, uint64_t base);

/* The range of a log in PostgreSQL's format, going by its files. Reports a failure. */
bool directory_infer_range(source *log, slru_range *range);

/* Reads pages of one segment into the buffer. Returns how many bytes there were, or -errno. */
int64_t directory_read_pages(source *log, uint64_t first, uint64_t pages);

/* ---- native.c ----------------------------------------------------------------------------- */

/* Tells the format and, in the native one, whose log it is. Reports a failure. */
bool native_detect(source *log, bool *is_native);

/* Finds where the log ends and indexes its journal. Reports a failure. */
bool native_open(source *log, const source_options *options, const given_range *given);
void native_close(source *log);

/* Reads the receipts of the pages that are about to be fetched into the buffer. */
void native_fetch_receipts(source *log, uint64_t first, uint64_t pages);

/*
 * Fills in a page's contents as the library would see them, given what its file has. Returns the
 * mask of the sectors that are absent, invalid or outdated.
 */
uint32_t native_decode(source *log, source_page *page);

/* Whether the control file, as it is now, has given the segment up. */
bool native_is_truncated(const source *log, uint64_t segment);

/* ---- range.c ------------------------------------------------------------------------------ */

/* Each sets range, origin, epoch_known and durable_end, given the rest. Reports a failure. */
bool range_of_native(source *log, const given_range *given);
bool range_of_postgres(source *log, const given_range *given);

#endif
