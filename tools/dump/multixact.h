/* PostgreSQL's multixacts as entries. */
#ifndef TOOLS_DUMP_MULTIXACT_H
#define TOOLS_DUMP_MULTIXACT_H

#include "dump/entry.h"

#define MEMBERS_MAX (UINT32_C(1) << 20) /* more is taken for a damaged offset */

/* Reads a multixact and checks all its members. The page that holds it is the latest again after.
 */
entry multixact_read(reader *input, uint64_t id);

/* One member of a multixact that was read. It is ENTRY_NONE only for the unused offset 0. */
entry multixact_member(reader *input, const entry *multixact, uint32_t index);

entry member_in_page(const source_page *page, uint64_t offset);

/* The server's word for a valid mode. */
const char *member_mode_word(uint32_t mode);

/*
 * Newer servers store a multixact's offset when they make the one before it. Where the range comes
 * from the files, this takes such a multixact, which does not exist yet, off its end.
 */
void multixact_drop_unborn(reader *input);

/* Gives a cluster's members their true range, which begins at the oldest multixact's offset. */
void multixact_bound_members(reader *input);

#endif
