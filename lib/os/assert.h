/*
 * Assertions, for our own bugs and never for bad input.
 *
 * They exist only in a build with SLRU_ASSERTIONS: the tests' build with pause points, and any
 * build configured with --enable-assertions. The released library has none, and never aborts.
 */
#ifndef SLRU_OS_ASSERT_H
#define SLRU_OS_ASSERT_H

#ifdef SLRU_ASSERTIONS

#include <assert.h>
#define SLRU_ASSERT(condition) assert(condition)

#else
/* The condition is never evaluated, but is still compiled, so that it cannot rot. */
#define SLRU_ASSERT(condition) ((void)sizeof(!(condition)))
#endif

#endif
