/* Counting wrappers of functions in the C library. The linker dictates their names. */
#include "unit/wrappers.h"

#include <pthread.h>
#include <stddef.h>

uint64_t allocations;
uint64_t failing_allocation;
uint64_t locks;

/* NOLINTBEGIN */
#define WRAP_ALLOCATOR(function, parameters, arguments)                                            \
    void *__real_##function parameters;                                                            \
    void *__wrap_##function parameters;                                                            \
    void *__wrap_##function parameters                                                             \
    {                                                                                              \
        return ++allocations == failing_allocation ? NULL : __real_##function arguments;           \
    }

WRAP_ALLOCATOR(malloc, (size_t bytes), (bytes))
WRAP_ALLOCATOR(calloc, (size_t count, size_t bytes), (count, bytes))
WRAP_ALLOCATOR(realloc, (void *old, size_t bytes), (old, bytes))
WRAP_ALLOCATOR(aligned_alloc, (size_t unit, size_t bytes), (unit, bytes))
WRAP_ALLOCATOR(strdup, (const char *text), (text))

int __real_pthread_mutex_unlock(pthread_mutex_t *mutex);
int __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex);

int __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    locks++;
    return __real_pthread_mutex_unlock(mutex);
}
/* NOLINTEND */
