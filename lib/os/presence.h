/*
 * Who has a log open, told by locks on its directory, which the kernel drops when a process dies.
 *
 * Locking the directory itself leaves no file in it and works on a read-only mount. The gate, a
 * flock, lets one process at a time open or close the log. A process that has it open holds a
 * shared lock on one byte, whose position gives its role and the id of the region that it uses.
 * Both belong to a description opened for nothing else, which a forked child closes.
 */
#ifndef SLRU_OS_PRESENCE_H
#define SLRU_OS_PRESENCE_H

#include "os/directory.h"

#define SLRU_REGION_ID_BITS 60 /* an id is nonzero and fits in these */

typedef enum slru_role {
    SLRU_ROLE_WRITABLE = 0,
    SLRU_ROLE_READ_ONLY = 1,
    SLRU_ROLE_READ_ONLY_IN_ENGINE_MEMORY = 2 /* read-only, in memory that the engine owns */
} slru_role;

typedef struct slru_presence {
    const slru_directory *directory;
    int descriptor; /* -1 when closed */
} slru_presence;

int slru_presence_open(slru_presence *presence, const slru_directory *directory, slru_error *error);

/* Gives up the gate and the announcement. */
void slru_presence_close(slru_presence *presence);

/* In a forked child: closes the inherited descriptor, and leaves the parent's locks alone. */
void slru_presence_disown(slru_presence *presence);

/*
 * After a fork, in the parent, outside the gate: moves the announcement to a description that the
 * child lacks, so that it ends with this process even if the child has yet to run.
 */
void slru_presence_renew(slru_presence *presence, slru_role role, uint64_t region_id);

/* Takes the gate, or fails with SLRU_EBUSY after `timeout_ms`. */
int slru_presence_enter_gate(const slru_presence *presence, uint32_t timeout_ms, slru_error *error);
void slru_presence_leave_gate(const slru_presence *presence);

int slru_presence_announce(const slru_presence *presence, slru_role role, uint64_t region_id,
                           slru_error *error);

void slru_presence_withdraw(const slru_presence *presence);

/*
 * Stores in *found the region id of some other handle in `role`, or 0 if there is none. A nonzero
 * `region_id` looks at that region only. Needs no gate, but the answer lasts only under it.
 */
int slru_presence_find(const slru_presence *presence, slru_role role, uint64_t region_id,
                       uint64_t *found, slru_error *error);

#endif
