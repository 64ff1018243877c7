/* Bars drawn in eighths of a cell. */
#include "dump/chart.h"

#include <stdlib.h>
#include <string.h>

#include "os/base.h"

const char *chart_glyph(const char *unicode, const char *ascii)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};

    for (size_t i = 0; i < sizeof variables / sizeof variables[0]; i++) {
        const char *locale = getenv(variables[i]);

        if (locale != NULL && locale[0] != '\0')
            return strcasestr(locale, "UTF-8") != NULL || strcasestr(locale, "utf8") != NULL
                       ? unicode
                       : ascii;
    }
    return ascii;
}

/* How many eighths of cell number `cell` a bar fills. */
static unsigned eighths_in(double share, unsigned cell, unsigned cells)
{
    const unsigned length = (unsigned)(share * cells * 8 + 0.5);
    const unsigned visible = length == 0 && share > 0 ? 1 : length;

    return visible <= cell * 8 ? 0 : (unsigned)slru_min(visible - cell * 8, 8);
}

void chart_bar(double share, unsigned cells, colour wanted)
{
    static const char *const blocks[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};

    fputs(paint(wanted), stdout);
    for (unsigned cell = 0; cell < cells; cell++) {
        const unsigned eighths = eighths_in(share, cell, cells);
        const char plain[] = {" ...====="[eighths], '\0'};

        fputs(chart_glyph(blocks[eighths], plain), stdout);
    }
    fputs(paint(COLOUR_OFF), stdout);
}

void chart_column_cell(double share, unsigned row, unsigned rows)
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const unsigned eighths = eighths_in(share, row, rows);
    const char plain[] = {" ...:::##"[eighths], '\0'};

    fputs(chart_glyph(blocks[eighths], plain), stdout);
}
