/* Counting and failing allocations. */
#include "disk/heap.h"

#include "disk/fault.h"

#include <errno.h>
#include <stddef.h>

static int64_t blocks;

int64_t heap_blocks(void)
{
    return blocks;
}

static bool refused(void)
{
    if (!fault_meet(CALL_ALLOCATE))
        return false;
    errno = ENOMEM;
    return true;
}

static void *counted(void *block)
{
    blocks += block != NULL;
    return block;
}

/* The linker dictates the symbols, which the labels keep apart from the names in C. */
#define WRAP(type, name, parameters)                                                               \
    type real_##name parameters __asm__("__real_" #name);                                          \
    type wrap_##name parameters __asm__("__wrap_" #name);                                          \
    type wrap_##name parameters

WRAP(void *, malloc, (size_t bytes))
{
    return refused() ? NULL : counted(real_malloc(bytes));
}

WRAP(void *, calloc, (size_t count, size_t bytes))
{
    return refused() ? NULL : counted(real_calloc(count, bytes));
}

WRAP(void *, aligned_alloc, (size_t alignment, size_t bytes))
{
    return refused() ? NULL : counted(real_aligned_alloc(alignment, bytes));
}

WRAP(char *, strdup, (const char *text))
{
    return refused() ? NULL : counted(real_strdup(text));
}

WRAP(void *, realloc, (void *block, size_t bytes))
{
    if (refused())
        return NULL;
    return block ? real_realloc(block, bytes) : counted(real_realloc(NULL, bytes));
}

WRAP(void, free, (void *block))
{
    blocks -= block != NULL;
    real_free(block);
}
