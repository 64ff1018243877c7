/* Facts about this process and its machine. */
#ifndef SLRU_OS_HOST_H
#define SLRU_OS_HOST_H

#include <slru/slru.h>

#include "os/base.h"

#define SLRU_ABI_BYTES 64

/* Names everything that decides how a mutex or a struct is laid out in shared memory. */
void slru_host_abi(char abi[SLRU_ABI_BYTES]);

/*
 * Identifies the PID namespace, or is 0 if the system does not say. A robust mutex names its holder
 * by thread id, and ids repeat across namespaces, so it cannot be shared between them.
 */
uint64_t slru_host_pid_namespace(void);

/* In a child that was just forked: whether it is in another PID namespace than its parent. */
bool slru_host_left_parents_namespace(void);

uint32_t slru_host_thread_id(void);

/* False only if there is surely no such process. */
bool slru_host_process_exists(uint32_t pid);

/* Fails with SLRU_EIO. */
int slru_host_random(void *buffer, size_t bytes, slru_error *error);

#endif
