/* The one fault that is armed in this process, for the disk, the WAL hook and the allocator. */
#ifndef TESTS_DISK_FAULT_H
#define TESTS_DISK_FAULT_H

#include <stdbool.h>
#include <stdint.h>

typedef enum fault_call {
    CALL_OPEN = 1 << 0,
    CALL_CLOSE = 1 << 1,
    CALL_READ = 1 << 2,
    CALL_WRITE = 1 << 3,
    CALL_LENGTH = 1 << 4,
    CALL_RESIZE = 1 << 5,
    CALL_SYNC = 1 << 6,
    CALL_RENAME = 1 << 7,
    CALL_REMOVE = 1 << 8,
    CALL_LIST = 1 << 9,
    CALL_SYNC_DIRECTORY = 1 << 10,
    CALL_ANY_IO = (1 << 11) - 1,
    CALL_WAL_FLUSH = 1 << 11,
    CALL_ALLOCATE = 1 << 12
} fault_call;

#define FAULT_FOR_EVER UINT64_MAX

typedef struct fault {
    const char *name;
    unsigned calls; /* fault_call flags */

    /*
     * A read or write of more than `short_bytes` transfers only so many, if that is not 0. Any
     * other call fails with `system_errno`, if that is not 0.
     */
    uint32_t short_bytes;
    int system_errno;

    /* A failed sync always forgets that data was dirty. This makes the data itself vanish too. */
    bool drops_data;
} fault;

/* Lets `skip` of the fault's calls through, then strikes the next `times`. */
void fault_arm(const fault *armed, uint64_t skip, uint64_t times);
void fault_disarm(void);

/* Counts a call, and returns the fault if it strikes this one. */
const fault *fault_meet(fault_call call);

/* The fault that was armed last if it has struck, even if it is disarmed by now; otherwise NULL. */
const fault *fault_struck(void);

/* The call that it struck last. */
fault_call fault_last_call(void);

#endif
