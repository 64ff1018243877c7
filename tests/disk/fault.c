/* The armed fault. */
#include "disk/fault.h"

#include <stddef.h>

static struct {
    const fault *armed;
    uint64_t skip;
    uint64_t times;
    bool struck;
    fault_call last_call;
} countdown;

void fault_arm(const fault *armed, uint64_t skip, uint64_t times)
{
    countdown.armed = armed;
    countdown.skip = skip;
    countdown.times = times;
    countdown.struck = false;
}

void fault_disarm(void)
{
    countdown.times = 0;
}

const fault *fault_meet(fault_call call)
{
    if (countdown.times == 0 || !(countdown.armed->calls & call))
        return NULL;
    if (countdown.skip > 0) {
        countdown.skip--;
        return NULL;
    }
    countdown.times--;
    countdown.struck = true;
    countdown.last_call = call;
    return countdown.armed;
}

const fault *fault_struck(void)
{
    return countdown.struck ? countdown.armed : NULL;
}

fault_call fault_last_call(void)
{
    return countdown.last_call;
}
