/* The random inputs: histories, and the xids or ages that each workload asks about. */
#ifndef BENCH_DRAW_H
#define BENCH_DRAW_H

#include <stddef.h>

#include "arena.h"

extern const char *const workload_names[WORKLOAD_COUNT];

struct history history_of(uint64_t xids, double abort_percent);

/* Two bits an xid in whole pages, as PostgreSQL stores them. Valid until the next call. */
const uint8_t *packed_history(const struct history *history, size_t *bytes);

/* These advance *state, for which any number is a seed. */
uint64_t draw_between(uint64_t *state, uint64_t first, uint64_t end);
uint32_t draw_entry(uint64_t *state, enum workload workload, const struct history *history);

/* Fills the arena's sequence for its workload and history, the same way every time. */
void draw_sequence(struct arena *arena);

#endif
