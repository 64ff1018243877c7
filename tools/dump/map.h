/* A log cut into columns along its xids, and the lanes in which a map draws them. */
#ifndef TOOLS_DUMP_MAP_H
#define TOOLS_DUMP_MAP_H

#include "dump/tally.h"

#define MAP_LANES_MAX 3
#define MAP_AXIS_STEPS 4

typedef struct map_lane {
    const char *name;
    unsigned states; /* STATE_BITs of what it counts */
    bool is_band;    /* it shows whether a column has any, and not how many */
    unsigned rows;   /* its height */
    colour terminal_colour;
    const char *svg_colour;
    uint64_t total;
    double scale; /* the share at its top: a round one, no less than any column's */
} map_lane;

typedef struct log_map {
    const reader *input;
    slru_range range;
    size_t column_count; /* no more than there are entries */
    tally *columns;
    map_lane lanes[MAP_LANES_MAX];
    size_t lane_count;
} log_map;

/* The first entry of a column, which may be the one past the last. */
uint64_t map_column_first(const log_map *map, size_t column);

/* The height of a lane's bar, from 0 to 1. */
double map_height(const log_map *map, const map_lane *lane, size_t column);

/* The number to put under the left edge of a column; past the last, that of the last entry. */
short_text map_axis_label(const log_map *map, size_t column);

/* Writes the map to a file, or to standard output for "-". Reports a failure. */
bool map_write_svg(const log_map *map, const char *path);

#endif
