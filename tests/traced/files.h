/* A log's files, kept in the traced heap so that each run finds them as they were. */
#ifndef TESTS_TRACED_FILES_H
#define TESTS_TRACED_FILES_H

#include <slru/slru.h>

/* The I/O table of a new, empty directory. */
const slru_io *memory_files_create(void);

#endif
