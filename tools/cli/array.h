/* Arrays that grow at the end. */
#ifndef TOOLS_CLI_ARRAY_H
#define TOOLS_CLI_ARRAY_H

#include <stdlib.h>

#include "cli/report.h"

/* Returns the array with room for one more item. Its capacity is always a power of two. */
static inline void *array_grown(void *items, size_t count, size_t item_bytes)
{
    if ((count & (count - 1)) != 0)
        return items;
    return allocated(reallocarray(items, count > 0 ? 2 * count : 1, item_bytes));
}

/* The item's initializer comes last, since it may have commas. */
#define ARRAY_APPEND(items, count, ...)                                                            \
    ((items) = array_grown(items, count, sizeof *(items)), (items)[(count)++] = (__VA_ARGS__))

#endif
