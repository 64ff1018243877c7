/* Time, and waits that end. */
#include "os/clock.h"

#include <sched.h>
#include <time.h>

#include <slru/slru.h>

#include "os/base.h"

enum {
    FREE_ROUNDS = 4,
    YIELDS_BEFORE_SLEEPING = 8,
    NAP_STEP_NS = 20000,
    NAP_MAX_NS = 2000000
};

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;

    (void)clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SLRU_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t slru_monotonic_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t slru_coarse_unix_ms(void)
{
    return read_clock(CLOCK_REALTIME_COARSE) / SLRU_NS_PER_MS;
}

uint64_t slru_unix_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

uint64_t slru_deadline_left_ns(slru_deadline *deadline)
{
    const uint64_t now_ns = slru_monotonic_ns();

    if (deadline->end_ns == 0)
        deadline->end_ns = deadline->timeout_ms == SLRU_NONE
                               ? UINT64_MAX
                               : now_ns + deadline->timeout_ms * SLRU_NS_PER_MS;
    return deadline->end_ns > now_ns ? deadline->end_ns - now_ns : 0;
}

bool slru_deadline_ends_retries(slru_deadline *deadline, uint32_t round)
{
    return round >= FREE_ROUNDS && slru_deadline_left_ns(deadline) == 0;
}

bool slru_deadline_nap(slru_deadline *deadline)
{
    if (slru_deadline_left_ns(deadline) == 0)
        return false;
    if (++deadline->naps <= YIELDS_BEFORE_SLEEPING) {
        (void)sched_yield();
        return true;
    }

    const uint64_t nap_ns = (uint64_t)(deadline->naps - YIELDS_BEFORE_SLEEPING) * NAP_STEP_NS;
    const struct timespec nap = {.tv_nsec = (long)slru_min(nap_ns, NAP_MAX_NS)};
    const int cancel_state = slru_cancel_defer();

    (void)nanosleep(&nap, NULL);
    slru_cancel_restore(cancel_state);
    return true;
}
