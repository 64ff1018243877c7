/*
 * A simulated directory of files behind the I/O table, on which the armed fault strikes.
 *
 * A change of name (a creation, rename or removal) lasts only once the directory is synced, however
 * often the file itself was. Until then a power cut keeps any subset of the changes. It is for one
 * caller at a time, who may be a forked child.
 */
#ifndef TESTS_DISK_DISK_H
#define TESTS_DISK_DISK_H

#include "disk/fault.h"
#include "disk/file.h"

enum {
    DISK_NAMES_MAX = 14,
    DISK_HANDLES_MAX = 32
};

typedef struct disk_entry {
    char name[SLRU_NAME_BYTES];
    sim_file *file; /* NULL if the entry is free */
} disk_entry;

typedef struct disk_listing {
    disk_entry entries[DISK_NAMES_MAX];
} disk_listing;

/* `file` loses the name `from` and gains the name `to`, in one step. Either may be empty. */
typedef struct name_change {
    struct name_change *next;
    char from[SLRU_NAME_BYTES];
    char to[SLRU_NAME_BYTES];
    sim_file *file;
} name_change;

typedef struct disk_handle {
    sim_file *file; /* NULL if the handle is free */
    bool writable;
} disk_handle;

typedef struct sim_disk {
    slru_io io; /* for slru_config.io */
    disk_listing cached;
    disk_listing synced;
    name_change *first_change; /* those that lead from `synced` to `cached` */
    name_change *last_change;
    disk_handle handles[DISK_HANDLES_MAX];
    uint32_t open_handles;
    uint64_t calls;
    uint64_t changes; /* calls that write, resize, sync, or change a name */

    /* The process is as good as dead: its calls fail, and count for nothing. */
    bool halted;

    /* If set, runs before each call. */
    void (*observe)(void *observer);
    void *observer;
} sim_disk;

extern const cut_fate fate_lose_all;
extern const cut_fate fate_keep_all;

sim_disk *disk_create(void);

/* A new disk, wholly synced, with what this one might hold after a power cut. */
sim_disk *disk_cut(const sim_disk *disk, const cut_fate *fate, random_source *random);

/* The file of that name, or NULL. */
sim_file *disk_find(const sim_disk *disk, const char *name);

/* The file that holds a page, or NULL. */
sim_file *disk_segment(const sim_disk *disk, const slru_geometry *geometry, uint64_t page);

/* Replaces that file, or with NULL removes it, behind the back of the library. */
void disk_set_segment(sim_disk *disk, const slru_geometry *geometry, uint64_t page, sim_file *file);

/* What the disk has of a page, valid or not, with zeroes for the rest. */
void disk_read_payload(const sim_disk *disk, const slru_geometry *geometry, uint64_t page,
                       uint8_t data[SLRU_PAGE_BYTES]);

/* Makes a name_change. */
void disk_change_name(sim_disk *disk, sim_file *file, const char *from, const char *to);
void disk_sync_names(sim_disk *disk);

/* Of the names, lengths and contents that a reader sees. */
uint64_t disk_hash(const sim_disk *disk);

/* The same, of a native log's segments alone. */
uint64_t disk_hash_segments(const sim_disk *disk);

/* Makes a real directory with the same files. */
void disk_materialise(const sim_disk *disk, const char *path);

/* The I/O table of a disk. */
slru_io disk_table(sim_disk *disk);

#endif
