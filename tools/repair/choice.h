/*
 * What the user says becomes of xids: of those that nothing decides, and of those that are named.
 */
#ifndef TOOLS_REPAIR_CHOICE_H
#define TOOLS_REPAIR_CHOICE_H

#include "repair/repair.h"
#include "source/source.h"

/* What follows PATH on the command line. */
typedef enum choice_operands {
    OPERANDS_NONE,
    OPERANDS_FILL, /* STATUS [RANGE] */
    OPERANDS_SET   /* STATUS XID... */
} choice_operands;

typedef struct choice {
    uint8_t fill;
    slru_range fill_range; /* empty if nothing is to be filled */

    uint8_t status;
    slru_range *ranges; /* ascending, and apart from each other; the owner frees it */
    size_t count;
} choice;

/* Every xid must be live. Reports a failure; `ranges` is to be freed either way. */
bool choice_read(choice *chosen, const source *log, const invocation *call,
                 choice_operands operands);

static inline bool choice_fills(const choice *chosen, uint64_t xid)
{
    return xid >= chosen->fill_range.oldest && xid < chosen->fill_range.next;
}

/* Whether any xid of [first, end) is named. */
bool choice_names(const choice *chosen, uint64_t first, uint64_t end);

#endif
