/* What traced code calls: the entry points of ThreadSanitizer, and the functions of redirect.h. */
#include "traced/trace.h"

#include "support/expect.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static trace_observer *current_observer = trace_perform;

void trace_observe(trace_observer *observer)
{
    current_observer = observer;
}

/* ---- Carrying out events ------------------------------------------------------------------ */

uint64_t trace_peek(const trace_event *event)
{
    switch (event->bytes) {
    case sizeof(uint8_t):
        return *(const uint8_t *)event->address;
    case sizeof(uint16_t):
        return *(const uint16_t *)event->address;
    case sizeof(uint32_t):
        return *(const uint32_t *)event->address;
    default:
        return *(const uint64_t *)event->address;
    }
}

void trace_poke(const trace_event *event, uint64_t value)
{
    switch (event->bytes) {
    case sizeof(uint8_t):
        *(uint8_t *)event->address = (uint8_t)value;
        break;
    case sizeof(uint16_t):
        *(uint16_t *)event->address = (uint16_t)value;
        break;
    case sizeof(uint32_t):
        *(uint32_t *)event->address = (uint32_t)value;
        break;
    default:
        *(uint64_t *)event->address = value;
    }
}

uint64_t trace_new_value(const trace_event *event, uint64_t old)
{
    switch (event->action) {
    case TRACE_COMPARE_SWAP:
        return old == event->expected ? event->operand : old;
    case TRACE_ADD:
        return old + event->operand;
    case TRACE_SUBTRACT:
        return old - event->operand;
    case TRACE_AND:
        return old & event->operand;
    case TRACE_OR:
        return old | event->operand;
    case TRACE_XOR:
        return old ^ event->operand;
    default:
        return event->operand;
    }
}

static uint64_t modify(const trace_event *event)
{
    const uint64_t old = trace_peek(event);

    trace_poke(event, trace_new_value(event, old));
    return old;
}

/* There is no other thread to wait for. */
uint64_t trace_perform(const trace_event *event)
{
    switch (event->action) {
    case TRACE_READ:
    case TRACE_WRITE:
    case TRACE_FENCE:
    case TRACE_YIELD:
        return 0;
    case TRACE_LOAD:
        return trace_peek(event);
    case TRACE_LOCK:
    case TRACE_TRY_LOCK:
        return (uint64_t)pthread_mutex_trylock(event->address);
    case TRACE_UNLOCK:
        return (uint64_t)pthread_mutex_unlock(event->address);
    default:
        return modify(event);
    }
}

/* ---- Memory ------------------------------------------------------------------------------- */

enum {
    ARENA_BYTES = 64 << 20,
    ALIGNMENT = 64
};

typedef struct arena {
    _Alignas(ALIGNMENT) char bytes[ARENA_BYTES];
    char saved[ARENA_BYTES];
    size_t used;
    size_t saved_used;
} arena;

static arena regions;
static arena heap;

/* A block is zeroed, and the line before it has its size. */
static void *allocate(arena *from, size_t bytes)
{
    char *block = from->bytes + from->used + ALIGNMENT;

    from->used += ALIGNMENT + (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    expect_at_most(from->used, ARENA_BYTES);
    memcpy(block - ALIGNMENT, &bytes, sizeof bytes);
    return memset(block, 0, bytes);
}

static bool contains(const arena *self, const void *address)
{
    return (uintptr_t)address - (uintptr_t)self->bytes < ARENA_BYTES;
}

void *trace_new_region(size_t bytes)
{
    return allocate(&regions, bytes);
}

bool trace_is_in_region(const void *address)
{
    return contains(&regions, address);
}

bool trace_is_in_heap(const void *address)
{
    return contains(&heap, address);
}

void trace_save(void)
{
    memcpy(regions.saved, regions.bytes, regions.saved_used = regions.used);
    memcpy(heap.saved, heap.bytes, heap.saved_used = heap.used);
}

void trace_restore(void)
{
    memcpy(regions.bytes, regions.saved, regions.used = regions.saved_used);
    memcpy(heap.bytes, heap.saved, heap.used = heap.saved_used);
}

/* ---- The functions of redirect.h ---------------------------------------------------------- */

/* Their callers have the C library's prototypes, or the compiler's. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define REPORT(...)                                                                                \
    current_observer(&(trace_event){.site = __builtin_return_address(0), __VA_ARGS__})
#define REPORT_ACCESS(what, where, size)                                                           \
    REPORT(.action = (what), .address = (void *)(where), .bytes = (size))
#define REPORT_LOCK(what, mutex) ((int)REPORT_ACCESS(what, mutex, sizeof(int)))

void *trace_malloc(size_t bytes)
{
    return allocate(&heap, bytes);
}

void *trace_calloc(size_t count, size_t bytes)
{
    return allocate(&heap, count * bytes);
}

void *trace_aligned_alloc(size_t alignment, size_t bytes)
{
    expect_at_most(alignment, ALIGNMENT);
    return allocate(&heap, bytes);
}

void *trace_realloc(void *old, size_t bytes)
{
    void *block = allocate(&heap, bytes);
    size_t old_bytes;

    if (old == NULL)
        return block;
    memcpy(&old_bytes, (char *)old - ALIGNMENT, sizeof old_bytes);
    return memcpy(block, old, old_bytes < bytes ? old_bytes : bytes);
}

char *trace_strdup(const char *text)
{
    return memcpy(allocate(&heap, strlen(text) + 1), text, strlen(text) + 1);
}

void trace_free(void *block)
{
    if (!trace_is_in_heap(block))
        free(block);
}

void *trace_memmove(void *to, const void *from, size_t bytes)
{
    REPORT_ACCESS(TRACE_READ, from, bytes);
    REPORT_ACCESS(TRACE_WRITE, to, bytes);
    return memmove(to, from, bytes);
}

void *trace_memset(void *to, int byte, size_t bytes)
{
    REPORT_ACCESS(TRACE_WRITE, to, bytes);
    return memset(to, byte, bytes);
}

int trace_mutex_lock(pthread_mutex_t *mutex)
{
    return REPORT_LOCK(TRACE_LOCK, mutex);
}

int trace_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *end)
{
    (void)end;
    return REPORT_LOCK(TRACE_LOCK, mutex);
}

int trace_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *end)
{
    (void)clock;
    (void)end;
    return REPORT_LOCK(TRACE_LOCK, mutex);
}

int trace_mutex_trylock(pthread_mutex_t *mutex)
{
    return REPORT_LOCK(TRACE_TRY_LOCK, mutex);
}

int trace_mutex_unlock(pthread_mutex_t *mutex)
{
    return REPORT_LOCK(TRACE_UNLOCK, mutex);
}

int trace_sched_yield(void)
{
    return (int)REPORT(.action = TRACE_YIELD);
}

int trace_nanosleep(const struct timespec *duration, struct timespec *left)
{
    (void)duration;
    (void)left;
    return (int)REPORT(.action = TRACE_YIELD);
}

/* ---- ThreadSanitizer's entry points ------------------------------------------------------- */

/* The compiler has chosen the names, and a type cannot be put in parentheses. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,bugprone-macro-parentheses,readability-*) */

void __tsan_init(void)
{
}

void __tsan_func_entry(void *caller)
{
    (void)caller;
}

void __tsan_func_exit(void)
{
}

void __tsan_read_range(void *address, size_t bytes)
{
    REPORT_ACCESS(TRACE_READ, address, bytes);
}

void __tsan_write_range(void *address, size_t bytes)
{
    REPORT_ACCESS(TRACE_WRITE, address, bytes);
}

void __tsan_atomic_thread_fence(int order)
{
    REPORT(.action = TRACE_FENCE, .order = order);
}

void __tsan_atomic_signal_fence(int order)
{
    (void)order;
}

#define DEFINE_ACCESS(name, what, size)                                                            \
    void __tsan_##name##size(void *address)                                                        \
    {                                                                                              \
        REPORT_ACCESS(what, address, size);                                                        \
    }

#define DEFINE_ACCESSES(size)                                                                      \
    DEFINE_ACCESS(read, TRACE_READ, size)                                                          \
    DEFINE_ACCESS(write, TRACE_WRITE, size)                                                        \
    DEFINE_ACCESS(unaligned_read, TRACE_READ, size)                                                \
    DEFINE_ACCESS(unaligned_write, TRACE_WRITE, size)

DEFINE_ACCESSES(1)
DEFINE_ACCESSES(2)
DEFINE_ACCESSES(4)
DEFINE_ACCESSES(8)
DEFINE_ACCESSES(16)

#define REPORT_ATOMIC(what, ...)                                                                   \
    REPORT(.action = (what), .address = word, .bytes = sizeof *word, .order = order, __VA_ARGS__)

#define DEFINE_MODIFICATION(bits, type, name, what)                                                \
    type __tsan_atomic##bits##_##name(type *word, type operand, int order)                         \
    {                                                                                              \
        return (type)REPORT_ATOMIC(what, .operand = operand);                                      \
    }

/* gcc calls the first two forms, and clang the third. */
#define DEFINE_COMPARE_SWAPS(bits, type)                                                           \
    int __tsan_atomic##bits##_compare_exchange_strong(type *word, type *expected, type desired,    \
                                                      int order, int failure_order)                \
    {                                                                                              \
        const type wanted = *expected;                                                             \
        *expected = (type)REPORT_ATOMIC(TRACE_COMPARE_SWAP, .operand = desired,                    \
                                        .expected = wanted, .failure_order = failure_order);       \
        return *expected == wanted;                                                                \
    }                                                                                              \
    int __tsan_atomic##bits##_compare_exchange_weak(type *, type *, type, int, int)                \
        __attribute__((alias("__tsan_atomic" #bits "_compare_exchange_strong")));                  \
    type __tsan_atomic##bits##_compare_exchange_val(type *word, type expected, type desired,       \
                                                    int order, int failure_order)                  \
    {                                                                                              \
        return (type)REPORT_ATOMIC(TRACE_COMPARE_SWAP, .operand = desired, .expected = expected,   \
                                   .failure_order = failure_order);                                \
    }

#define DEFINE_ATOMICS(bits, type)                                                                 \
    type __tsan_atomic##bits##_load(type *word, int order)                                         \
    {                                                                                              \
        return (type)REPORT_ATOMIC(TRACE_LOAD, .operand = 0);                                      \
    }                                                                                              \
    void __tsan_atomic##bits##_store(type *word, type operand, int order)                          \
    {                                                                                              \
        REPORT_ATOMIC(TRACE_STORE, .operand = operand);                                            \
    }                                                                                              \
    DEFINE_MODIFICATION(bits, type, exchange, TRACE_EXCHANGE)                                      \
    DEFINE_MODIFICATION(bits, type, fetch_add, TRACE_ADD)                                          \
    DEFINE_MODIFICATION(bits, type, fetch_sub, TRACE_SUBTRACT)                                     \
    DEFINE_MODIFICATION(bits, type, fetch_and, TRACE_AND)                                          \
    DEFINE_MODIFICATION(bits, type, fetch_or, TRACE_OR)                                            \
    DEFINE_MODIFICATION(bits, type, fetch_xor, TRACE_XOR)                                          \
    DEFINE_COMPARE_SWAPS(bits, type)

DEFINE_ATOMICS(8, uint8_t)
DEFINE_ATOMICS(16, uint16_t)
DEFINE_ATOMICS(32, uint32_t)
DEFINE_ATOMICS(64, uint64_t)

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,bugprone-macro-parentheses,readability-*) */
