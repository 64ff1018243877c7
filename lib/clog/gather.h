/* The inner loops of the windows that window.h describes. They exist only on x86-64. */
#ifndef SLRU_CLOG_GATHER_H
#define SLRU_CLOG_GATHER_H

#include "clog/window.h"

#ifdef SLRU_SEARCH_AVX2

/* One run of xids through the windows. */
typedef struct slru_window_pass {
    /* The ordinary xids of the newest SLRU_WINDOWS pages. They are all in one lap of 2^32. */
    uint64_t first;
    uint64_t last;
    uint32_t used;     /* a bit for each window */
    bool lacks_window; /* the eight xids that stopped it were in range */
} slru_window_pass;

/*
 * Stores the statuses of xids from the first on, and returns how many that was. It stops at eight
 * xids of which one is out of range or has no open window. It needs slru_vectors_work().
 */
size_t slru_gather_by_eight(const slru_client *client, slru_window_pass *pass, const uint64_t *xids,
                            int8_t *statuses, size_t count);

/*
 * We use nothing of VBMI2. It tells later processors from the first ones with AVX-512, which lower
 * their clock for it and so slow down the engine's other work.
 */
static inline bool slru_wide_vectors_work(void)
{
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vbmi2");
}

/*
 * The same with AVX-512, except that it leaves `lacks_window` alone. That makes a batch about a
 * tenth quicker. The searches in a digest gain nothing from it, and have no such version.
 */
size_t slru_gather_by_sixteen(const slru_client *client, slru_window_pass *pass,
                              const uint64_t *xids, int8_t *statuses, size_t count);

#endif
#endif
