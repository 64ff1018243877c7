/* Looking up many xids at once, in the cache of a running engine or else in the files. */
#ifndef TOOLS_DUMP_LOOKUP_H
#define TOOLS_DUMP_LOOKUP_H

#include "cli/xid_list.h"
#include "dump/entry.h"

/* Returns an entry for each xid, in an array that the caller frees. Notes what qualifies them. */
entry *look_up(reader *input, const xid_list *list);

#endif
