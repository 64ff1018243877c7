/*
 * A bounded set of files kept open for reading. Opening one costs more than reading a sector: cold
 * lookups that opened the segment each time had 0.4 of the throughput.
 *
 * A file has one place in the set, which a thread borrows while it reads. Nobody waits: a thread
 * that finds the place taken opens the file for itself.
 */
#ifndef SLRU_STORE_OPEN_FILES_H
#define SLRU_STORE_OPEN_FILES_H

#include "format/geometry.h"
#include "os/directory.h"

typedef struct slru_open_file {
    atomic_bool borrowed; /* guards the rest */
    uint64_t number;
    uint64_t epoch;
    uint64_t length; /* the file is known to be at least this long */
    slru_file file;
} slru_open_file;

typedef struct slru_open_files {
    slru_open_file *places;
    uint32_t count;
} slru_open_files;

/* Returns false if there is no memory. */
bool slru_open_files_init(slru_open_files *files, uint32_t count);
void slru_open_files_free(slru_open_files *files);

/*
 * Returns the segment's place, or NULL if it is taken. Its file is closed unless it was opened for
 * this segment in this epoch.
 */
slru_open_file *slru_open_files_borrow(slru_open_files *files, uint64_t segment, uint64_t epoch);

/* The same for file number `number` of receipts. */
slru_open_file *slru_open_files_borrow_receipts(slru_open_files *files, uint64_t number);

void slru_open_files_return(slru_open_file *place);

/* Closes the files that are not in use. Returns whether there were any. */
bool slru_open_files_shed(slru_open_files *files);

/* In a forked child: frees the places that the parent's other threads had borrowed. */
void slru_open_files_after_fork(slru_open_files *files);

#endif
