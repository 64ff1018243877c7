/* The directory of a source, as the library's functions see it. */
#ifndef TOOLS_SOURCE_DIRECTORY_H
#define TOOLS_SOURCE_DIRECTORY_H

#include "source/source.h"

/*
 * Sets log->directory to one that cannot write, that shows a compressed segment expanded under its
 * proper name, and that shows a lone segment alone. Reports a failure.
 */
bool directory_open(source *log);

#endif
