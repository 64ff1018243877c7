/* What fork does to the handles that this process has open. */
#ifndef SLRU_HANDLE_FORK_H
#define SLRU_HANDLE_FORK_H

#include <slru/slru.h>

/* Registers the fork handlers, the first time that it is called. Fails with SLRU_ENOMEM. */
int slru_fork_prepare(slru_error *error);

#endif
