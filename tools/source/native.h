/* What is particular to reading a native log: its tail, its journal and its receipts. */
#ifndef TOOLS_SOURCE_NATIVE_H
#define TOOLS_SOURCE_NATIVE_H

#include "source/source.h"

/*
 * Once the control file has been read or found lost: finds where the log ends and indexes its
 * journal. A control file that proves outdated counts as lost from here on.
 */
void native_examine(source *log);

/* Reads the receipts of the pages that are about to be fetched into the buffer. */
void native_fetch_receipts(source *log, uint64_t first, uint64_t pages);

/*
 * Fills in a page's contents as the library would see them, given what its file has. Returns the
 * mask of the sectors that are absent, invalid or outdated.
 */
uint32_t native_decode(source *log, source_page *page);

#endif
