/* Time, and waits that end. Monotonic readings mean nothing to another process. */
#ifndef SLRU_OS_CLOCK_H
#define SLRU_OS_CLOCK_H

#include "os/base.h"

#define SLRU_NS_PER_MS UINT64_C(1000000)
#define SLRU_NS_PER_SECOND UINT64_C(1000000000)

uint64_t slru_monotonic_ns(void);
uint64_t slru_unix_ns(void);

/* It lags by a few milliseconds, and is several times as quick to read. */
uint64_t slru_coarse_unix_ms(void);

/*
 * Set timeout_ms, which may be SLRU_NONE, and zero the rest. The time starts to run when the
 * deadline is first consulted, so a call that never has to wait never reads the clock.
 */
typedef struct slru_deadline {
    uint32_t timeout_ms;
    uint32_t naps;
    uint64_t end_ns;
} slru_deadline;

/* Whether the time has started to run, which shows that the caller is being held up. */
static inline bool slru_deadline_is_running(const slru_deadline *deadline)
{
    return deadline->end_ns != 0;
}

uint64_t slru_deadline_left_ns(slru_deadline *deadline);

/*
 * For a loop that retries: whether it should give up. The first few rounds never count, because one
 * slow read could use up the time although nobody was in the way.
 */
bool slru_deadline_ends_retries(slru_deadline *deadline, uint32_t round);

/*
 * For polling: returns false if the deadline has passed, and otherwise gives up the processor, for
 * longer each time.
 */
bool slru_deadline_nap(slru_deadline *deadline);

#endif
