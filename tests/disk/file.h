/*
 * A simulated file. It remembers every version of every sector since the last sync, because a
 * power cut may leave any of them.
 */
#ifndef TESTS_DISK_FILE_H
#define TESTS_DISK_FILE_H

#include "format/geometry.h"
#include "format/sector.h"
#include "support/random.h"

#define FILE_SECTORS_MAX (SLRU_SEGMENT_PAGES * SLRU_PAGE_SECTORS)

/* One version of a sector. It never changes, so files share it. NULL stands for a hole. */
typedef struct sector_version {
    const struct sector_version *older;
    uint64_t hash; /* 0 if the bytes are all zero */
    uint16_t from; /* the write that made it covered the bytes [from, to) */
    uint16_t to;
    uint8_t bytes[SLRU_SECTOR_BYTES];
} sector_version;

typedef struct sim_file {
    uint64_t length;
    uint64_t synced_length;
    uint64_t shortest; /* of the lengths since the last sync */
    uint64_t longest;
    const sector_version *cached[FILE_SECTORS_MAX]; /* what a read sees */
    const sector_version *synced[FILE_SECTORS_MAX]; /* reached from `cached` through `older` */
    bool dirty[FILE_SECTORS_MAX];                   /* the next sync will write it */
} sim_file;

/* What a power cut does to whatever was not synced. */
typedef struct cut_fate {
    /* The chances, in percent, that each of these is at its newest, and not at some older state. */
    uint32_t sector_percent;
    uint32_t length_percent;
    uint32_t name_percent;
    bool keeps_between; /* an older state may be one between the synced and the newest */
    bool tears;         /* each byte written since the last sync may be old, new or noise */
} cut_fate;

sim_file *sim_file_create(void);
size_t sim_file_read(const sim_file *file, void *buffer, size_t bytes, uint64_t offset);
void sim_file_write(sim_file *file, const void *buffer, size_t bytes, uint64_t offset);
void sim_file_resize(sim_file *file, uint64_t length);
void sim_file_sync(sim_file *file);

/* No later sync writes what was dirty. If `drops_data`, reads no longer see it either. */
void sim_file_fail_sync(sim_file *file, bool drops_data);

/* A new file, wholly synced, with what this one might hold after a power cut. */
sim_file *sim_file_cut(const sim_file *file, const cut_fate *fate, random_source *random);

/* Of the length and contents that a read sees. */
uint64_t sim_file_hash(const sim_file *file);

#endif
