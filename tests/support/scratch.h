/*
 * Scratch directories, under $TMPDIR or else /dev/shm. Removing one also removes the shared regions
 * that killed processes left behind for the logs inside it.
 */
#ifndef TESTS_SCRATCH_H
#define TESTS_SCRATCH_H

#include <stdbool.h>

/* Makes a new scratch directory, inside the current one if there is one. main.c calls the pair. */
void scratch_enter(void);
void scratch_leave(void);

/* A path in the test's scratch directory, valid until the test ends. Creates nothing. */
const char *scratch_path(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Whether the default I/O can show, in the scratch directory, that no write-back has failed. */
bool kernel_proves_syncs(void);

/* Removes a file or a tree, if it exists. */
void scratch_remove(const char *path);

/* Where the library keeps the region of the log in `directory`. Valid until the next call. */
const char *scratch_region_path(const char *directory);

#endif
