/* The allocator of a program linked with the --wrap flags in local.mk. CALL_ALLOCATE strikes it. */
#ifndef TESTS_DISK_HEAP_H
#define TESTS_DISK_HEAP_H

#include <stdint.h>

/* Blocks allocated less blocks freed. */
int64_t heap_blocks(void);

#endif
