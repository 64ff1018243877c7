/* Compiler hints and arithmetic that every layer uses. */
#ifndef SLRU_OS_BASE_H
#define SLRU_OS_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SLRU_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define SLRU_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SLRU_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* A fast path is inlined whole, and its fallback kept out of line so that it needs no frame. */
#define SLRU_FAST_PATH static inline __attribute__((always_inline))
#define SLRU_SLOW_PATH static __attribute__((noinline))

#define SLRU_CACHE_LINE_BYTES 64

static inline uint64_t slru_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t slru_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t slru_divide_up(uint64_t value, uint64_t unit)
{
    return value / unit + (value % unit != 0);
}

#endif
