/* A map as an SVG picture. */
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "dump/map.h"

/* In pixels. */
enum {
    PLOT_LEFT = 64,
    PLOT_WIDTH = 800,
    PICTURE_WIDTH = PLOT_LEFT + PLOT_WIDTH + 32,
    HEADING_HEIGHT = 60,
    LANE_TITLE_HEIGHT = 36,
    ROW_HEIGHT = 24,
    AXIS_HEIGHT = 44
};

#define PATH_SHOWN_BYTES_MAX 80

static void put_escaped(FILE *file, const char *outside)
{
    const long_text safe = text_safe(outside);

    for (const char *next = safe.text; *next != '\0'; next++) {
        if (strchr("<>&\"'", *next) != NULL)
            fprintf(file, "&#%d;", *next);
        else
            putc(*next, file);
    }
}

static void put_heading(FILE *file, const log_map *map)
{
    const source *log = &map->input->log;
    const char *path = map->input->path;
    const size_t hidden = strlen(path) - slru_min(strlen(path), PATH_SHOWN_BYTES_MAX);

    fputs("<title>", file);
    put_escaped(file, path);
    fputs("</title>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n", file);
    fprintf(file, "<text x=\"%d\" y=\"30\" font-size=\"16\" font-weight=\"bold\">%s", PLOT_LEFT,
            hidden > 0 ? "..." : "");
    put_escaped(file, path + hidden);
    fprintf(file, "</text>\n<text x=\"%d\" y=\"50\" fill=\"#57606a\">%s, %s</text>\n", PLOT_LEFT,
            describe_log(log).text, describe_range(log, map->range).text);
}

static void put_bar(FILE *file, const log_map *map, const map_lane *lane, size_t column, int bottom)
{
    const double width = (double)PLOT_WIDTH / (double)map->column_count;
    const double exact = map_height(map, lane, column) * (lane->rows * ROW_HEIGHT);
    const double height = exact < 2 ? 2 : exact; /* a single xid must show */
    const slru_range range = {map_column_first(map, column), map_column_first(map, column + 1)};

    if (exact > 0)
        fprintf(file,
                "<rect x=\"%.2f\" y=\"%.1f\" width=\"%.2f\" height=\"%.1f\"><title>%s</title>"
                "</rect>\n",
                (double)PLOT_LEFT + width * (double)column, bottom - height, width, height,
                describe_range(&map->input->log, range).text);
}

/* Returns where the lane ends. */
static int put_lane(FILE *file, const log_map *map, const map_lane *lane, int start)
{
    const int top = start + LANE_TITLE_HEIGHT;
    const int bottom = top + (int)lane->rows * ROW_HEIGHT;

    fprintf(
        file,
        "<text x=\"%d\" y=\"%d\"><tspan font-weight=\"bold\" fill=\"%s\">%s:</tspan> %s</text>\n"
        "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"#f3f5f7\"/>\n",
        PLOT_LEFT, top - 8, lane->svg_colour, lane->name,
        lane->total > 0 ? text_count(lane->total).text : "none", PLOT_LEFT, top, PLOT_WIDTH,
        bottom - top);
    if (!lane->is_band && lane->total > 0)
        fprintf(file,
                "<g text-anchor=\"end\" fill=\"#57606a\"><text x=\"%d\" y=\"%d\">%g%%</text>"
                "<text x=\"%d\" y=\"%d\">0</text></g>\n",
                PLOT_LEFT - 8, top + 10, lane->scale * 100, PLOT_LEFT - 8, bottom);
    fprintf(file, "<g fill=\"%s\" shape-rendering=\"crispEdges\">\n", lane->svg_colour);
    for (size_t column = 0; column < map->column_count; column++)
        put_bar(file, map, lane, column, bottom);
    fputs("</g>\n", file);
    return bottom;
}

static void put_axis(FILE *file, const log_map *map, int top)
{
    for (size_t step = 0; step <= MAP_AXIS_STEPS && map->column_count > 0; step++) {
        const size_t column = map->column_count * step / MAP_AXIS_STEPS;
        const size_t x = PLOT_LEFT + PLOT_WIDTH * column / map->column_count;
        const char *inner = step == MAP_AXIS_STEPS ? "end" : "middle";

        fprintf(file,
                "<path d=\"M%zu %dv6\" stroke=\"#57606a\"/>"
                "<text x=\"%zu\" y=\"%d\" text-anchor=\"%s\" fill=\"#57606a\">%s</text>\n",
                x, top, x, top + 21, step == 0 ? "start" : inner, map_axis_label(map, column).text);
    }
}

static void put_picture(FILE *file, const log_map *map)
{
    int height = HEADING_HEIGHT + AXIS_HEIGHT;
    int top = HEADING_HEIGHT;

    for (size_t i = 0; i < map->lane_count; i++)
        height += LANE_TITLE_HEIGHT + (int)map->lanes[i].rows * ROW_HEIGHT;
    fprintf(file,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 0 %d %d\" role=\"img\" font-family=\"sans-serif\" font-size=\"13\" "
            "fill=\"#1f2328\">\n",
            PICTURE_WIDTH, height, PICTURE_WIDTH, height);
    put_heading(file, map);
    for (size_t i = 0; i < map->lane_count; i++)
        top = put_lane(file, map, &map->lanes[i], top);
    put_axis(file, map, top);
    fputs("</svg>\n", file);
}

/* A slip on the command line must not put a picture in place of a segment. */
static bool is_inside(const source *log, const char *path)
{
    char resolved[PATH_MAX];
    struct stat parent;
    struct stat own;

    if (realpath(path, resolved) == NULL) {
        if (source_is_lone(log))
            return false; /* a new file beside a copied segment */
        snprintf(resolved, sizeof resolved, "%s", path);
    } else if (source_is_lone(log) && strcmp(basename(resolved), log->place.lone_name) != 0) {
        return false;
    }
    return stat(dirname(resolved), &parent) == 0 && fstat(log->directory.descriptor, &own) == 0 &&
           same_file(&parent, &own);
}

bool map_write_svg(const log_map *map, const char *path)
{
    if (strcmp(path, "-") == 0) {
        put_picture(stdout, map);
        return true;
    }
    if (is_inside(&map->input->log, path))
        return report_failure("%s is inside the log, which slru-dump never changes", path);

    FILE *file = fopen(path, "we");
    if (file == NULL)
        return report_failure("cannot write %s: %s", path, strerror(errno));
    put_picture(file, map);

    const bool failed = ferror(file) != 0;
    return (fclose(file) == 0 && !failed) ||
           report_failure("cannot write %s: %s", path, strerror(errno));
}
