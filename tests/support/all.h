/* All the support at once, for a file of tests. */
#ifndef TESTS_ALL_H
#define TESTS_ALL_H

#include "support/child.h"
#include "support/expect.h"
#include "support/files.h"
#include "support/fixture.h"
#include "support/history.h"
#include "support/random.h"
#include "support/scratch.h"
#include "support/spy.h"
#include "support/suite.h"

#endif
