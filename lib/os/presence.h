/*
 * Who has a log open, told by locks on its directory, which the kernel drops when a process ends.
 *
 * The directory is the one thing that every user of a log can reach, whatever its /dev/shm or its
 * namespaces. Locking the directory itself leaves no file in it and works on a read-only mount.
 *
 * The gate, a flock, lets one handle at a time open or close the log. An open handle announces
 * itself with shared locks on single bytes, and the position of each byte spells a role and a
 * number. The gate and those locks belong to a file description that is opened for nothing else,
 * and that a forked child closes.
 */
#ifndef SLRU_OS_PRESENCE_H
#define SLRU_OS_PRESENCE_H

#include "os/directory.h"

#define SLRU_REGION_ID_BITS 60 /* every number in a lock is nonzero and fits in these */
#define SLRU_ANNOUNCEMENTS_MAX 3

/* Releases find each other by these values, so they never change. */
typedef enum slru_role {
    /* The number is the id of the region that the handle uses. */
    SLRU_ROLE_WRITABLE = 0,
    SLRU_ROLE_READ_ONLY_1_0 = 1, /* taken by libslru 1.0 only */
    SLRU_ROLE_READ_ONLY = 2,     /* 1.0 does not start writing while one of these is held */
    SLRU_ROLE_PRIVATE = 3,       /* in addition to one of the above: nobody can join this region */

    /* The number is the handle's token, with which it marks the records of its clients. */
    SLRU_ROLE_HANDLE = 4,

    /* A forked child may yet join a region. The number is its slru_shared_address. */
    SLRU_ROLE_FORKED = 5
} slru_role;

typedef struct slru_presence {
    const slru_directory *directory;
    int descriptor; /* -1 when closed */
    uint32_t announced;
    uint64_t positions[SLRU_ANNOUNCEMENTS_MAX];
} slru_presence;

int slru_presence_open(slru_presence *presence, const slru_directory *directory, slru_error *error);

/* Gives up the gate and the announcements. */
void slru_presence_close(slru_presence *presence);

/* In a forked child: closes the inherited descriptor, and leaves the parent's locks alone. */
void slru_presence_disown(slru_presence *presence);

/*
 * After a fork, in the parent, outside the gate: moves the announcements to a description that the
 * child lacks, so that they end with this process even if the child has yet to run.
 */
void slru_presence_renew(slru_presence *presence);

/* Takes the gate, or fails with SLRU_EBUSY after `timeout_ms`. */
int slru_presence_enter_gate(const slru_presence *presence, uint32_t timeout_ms, slru_error *error);
void slru_presence_leave_gate(const slru_presence *presence);

/* Makes up a number for a lock. Fails with SLRU_EIO. */
int slru_presence_new_number(uint64_t *number, slru_error *error);

int slru_presence_announce(slru_presence *presence, slru_role role, uint64_t number,
                           slru_error *error);

/*
 * Stores in *found the number of some other handle in `role`, or 0 if there is none. A nonzero
 * `number` looks for that one only. Needs no gate, but an answer of 0 lasts only inside it.
 */
int slru_presence_find(const slru_presence *presence, slru_role role, uint64_t number,
                       uint64_t *found, slru_error *error);

/* The same for the lowest number above *number, which it replaces. Start from 0. */
int slru_presence_next(const slru_presence *presence, slru_role role, uint64_t *number,
                       slru_error *error);

/* False only if the handle with that token is surely gone. Any thread may ask at any time. */
bool slru_presence_handle_lives(const slru_directory *directory, uint64_t token);

/*
 * Takes the SLRU_ROLE_FORKED lock on the directory's own descriptor. Children inherit that, so the
 * lock lasts until this process and all its descendants have closed the log or ended, or until one
 * of them revokes it.
 */
bool slru_presence_bequeath(const slru_directory *directory, uint64_t address);
void slru_presence_revoke(const slru_directory *directory);

/*
 * Whether that lock is held for `address` through another descriptor than this handle's, which
 * means by a handle that was opened separately and then forked, or by its children.
 */
bool slru_presence_has_heirs(const slru_directory *directory, uint64_t address);

#endif
