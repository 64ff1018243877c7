/* A closed native commit log with known statuses in every sector, and ways to damage a copy. */
#ifndef TESTS_DISK_HARM_H
#define TESTS_DISK_HARM_H

#include "disk/disk.h"

/* The end of one segment, two whole ones and the start of a fourth. */
enum {
    FIRST_PAGE = 29,
    END_PAGE = 99
};

/*
 * Every sector begins with so many committed xids, then has an aborted one. The rest are running.
 */
enum {
    COMMITTED_RUN = 64
};

typedef struct specimen {
    slru_config config; /* for `damaged` */
    slru_geometry geometry;
    const sim_disk *pristine;
    sim_disk *damaged;
    random_source random;
} specimen;

typedef struct harm {
    const char *name;
    void (*inflict)(specimen *victim);
} harm;

enum {
    HARMS = 14
};

extern const harm harms[HARMS];

specimen specimen_create(void);

/* Replaces `damaged` with a fresh copy. */
void specimen_restore(specimen *self);

/* The first xid of a sector. */
uint64_t sector_xid(uint64_t page, uint32_t sector);

/* A mask of the sectors of a page that `damaged` has lost or has changed. */
uint32_t specimen_damage(const specimen *self, uint64_t page);

/* The file in `damaged` that holds a page. */
sim_file *specimen_file(const specimen *self, uint64_t page);

void flip_bit(sim_file *file, uint64_t bit);

#endif
