/* New mount and PID namespaces, for tests of what a container can do to a log. */
#ifndef TESTS_CONTAINER_H
#define TESTS_CONTAINER_H

#include <stdbool.h>

/* Whether the kernel lets this user call the two below. */
bool may_use_namespaces(void);

/* Mounts made after this are private to the process and its children. */
bool enter_mount_namespace(void);

/* The same, and the next child is the first process of a new PID namespace. */
bool enter_namespaces(void);

#endif
