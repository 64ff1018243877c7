/* Bars for the terminal: in block characters where the locale has UTF-8, and otherwise in ASCII. */
#ifndef TOOLS_DUMP_CHART_H
#define TOOLS_DUMP_CHART_H

#include "cli/report.h"

/*
 * Shares run from 0 to 1. One that is not zero always leaves a mark, however small it is, so a
 * single damaged xid shows among a billion.
 */

/* Prints a horizontal bar, padded to `cells`. */
void chart_bar(double share, unsigned cells, colour wanted);

/* Prints the cell that a vertical bar has in `row`, counted from 0 at the bottom of `rows`. */
void chart_column_cell(double share, unsigned row, unsigned rows);

/* The first if the locale has UTF-8, and otherwise the second. */
const char *chart_glyph(const char *unicode, const char *ascii);

#endif
