/* slru-dump map: a log cut into columns along its xids, drawn in the terminal or as SVG. */
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "dump/chart.h"
#include "dump/entry.h"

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

#define FINE_COLUMNS 400 /* for SVG and JSON */
#define MARGIN_CELLS 8
#define COLUMNS_MIN 24
#define COLUMNS_MAX 240

static const map_lane aborted_lane = {"aborted", STATE_BIT(ENTRY_ABORTED), .rows = 5,
                                      .terminal_colour = COLOUR_BLUE, .svg_colour = "#2f6fb3"};
static const map_lane unfinished_lane = {
    "unfinished", STATE_BIT(ENTRY_IN_PROGRESS) | STATE_BIT(ENTRY_SUB_COMMITTED), .rows = 3,
    .terminal_colour = COLOUR_YELLOW, .svg_colour = "#d98a00"};
static const map_lane recorded_lane = {"recorded", STATE_BIT(ENTRY_RECORDED), .rows = 5,
                                       .terminal_colour = COLOUR_GREEN, .svg_colour = "#2e8555"};
static const map_lane damaged_lane = {
    "damaged", STATE_BIT(ENTRY_DAMAGED),      .is_band = true,
    .rows = 1, .terminal_colour = COLOUR_RED, .svg_colour = "#cf222e"};

/* The first entry of a column, which may be the one past the last. */
static uint64_t map_column_first(const log_map *map, size_t column)
{
    const uint64_t length = map->range.next - map->range.oldest;
    const uint64_t count = map->column_count;

    return map->range.oldest + length / count * column + length % count * column / count;
}

/* The number to put under the left edge of a column; past the last, that of the last entry. */
static short_text map_axis_label(const log_map *map, size_t column)
{
    const uint64_t number = slru_min(map_column_first(map, column), map->range.next - 1);

    return text_count(source_shown(&map->input->log, number));
}

static uint64_t lane_count(const map_lane *lane, const tally *counts)
{
    uint64_t count = 0;

    for (unsigned state = 0; state < ENTRY_STATES; state++)
        count += (lane->states & STATE_BIT(state)) != 0 ? counts->of[state] : 0;
    return count;
}

static double lane_share(const map_lane *lane, const tally *counts)
{
    return (double)lane_count(lane, counts) / (double)slru_max(tally_total(counts), 1);
}

/* The height of a lane's bar, from 0 to 1. */
static double map_height(const log_map *map, const map_lane *lane, size_t column)
{
    const double share = lane_share(lane, &map->columns[column]);

    return lane->is_band ? share > 0 : share / lane->scale;
}

static void add_lane(log_map *map, map_lane lane)
{
    static const double scales[] = {0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1};
    size_t scale = 0;

    for (size_t column = 0; column < map->column_count; column++) {
        lane.total += lane_count(&lane, &map->columns[column]);
        while (scale + 1 < sizeof scales / sizeof scales[0] &&
               scales[scale] < lane_share(&lane, &map->columns[column]))
            scale++;
    }
    lane.scale = scales[scale];
    map->lanes[map->lane_count++] = lane;
}

static void fill_columns(log_map *map, reader *input)
{
    size_t column = 0;

    for (walk path = walk_begin(&input->log, map->range, "mapping"); walk_next(&path);) {
        reader_note_zeroes(input, &path.piece);
        for (uint64_t first = path.piece.first; first < path.piece.end;) {
            while (map_column_first(map, column + 1) <= first)
                column++;

            const slru_range part = {first,
                                     slru_min(path.piece.end, map_column_first(map, column + 1))};
            tally_add(&map->columns[column], input, &path.piece, part);
            first = part.next;
        }
    }
    if (input->log.kind == KIND_XACT) {
        add_lane(map, aborted_lane);
        add_lane(map, unfinished_lane);
    } else {
        add_lane(map, recorded_lane);
    }
    add_lane(map, damaged_lane);
}

/* ---- In the terminal ------------------------------------------------------------------------- */

static void print_lane(const log_map *map, const map_lane *lane)
{
    printf("\n%s%s%s: %s\n", paint(COLOUR_BOLD), lane->name, paint(COLOUR_OFF),
           lane->total > 0 ? text_count(lane->total).text : "none");
    for (unsigned row = lane->total > 0 ? lane->rows : 0; row-- > 0;) {
        const bool labelled = row + 1 == lane->rows && !lane->is_band;

        printf("%*s %s%s", MARGIN_CELLS - 2,
               labelled ? text_format("%g%%", lane->scale * 100).text : "", chart_glyph("│", "|"),
               paint(lane->terminal_colour));
        for (size_t column = 0; column < map->column_count; column++)
            chart_column_cell(map_height(map, lane, column), row, lane->rows);
        printf("%s\n", paint(COLOUR_OFF));
    }
}

/* Labels every so many columns, as many as fit, and ends with the last entry. */
static void print_axis(const log_map *map)
{
    const short_text last = map_axis_label(map, map->column_count);
    const size_t widest = strlen(text_count(map->range.next).text);
    const size_t steps =
        slru_max(slru_min(map->column_count / (2 * widest + 2), MAP_AXIS_STEPS), 1);
    const size_t step = slru_max(map->column_count / steps, widest + 1);
    const size_t last_step = (steps - 1) * step;

    printf("%*s%s", MARGIN_CELLS - 1, "", chart_glyph("└", "+"));
    for (size_t column = 0; column < map->column_count; column++) {
        const bool tick =
            (column % step == 0 && column <= last_step) || column + 1 == map->column_count;

        fputs(tick ? chart_glyph("┬", "+") : chart_glyph("─", "-"), stdout);
    }
    printf("\n%*s", MARGIN_CELLS, "");
    for (size_t column = 0; column <= last_step; column += step)
        printf("%-*s", (int)(column < last_step ? step : widest + 1),
               map_axis_label(map, column).text);
    printf("%*s\n", (int)(map->column_count - slru_min(last_step + widest + 1, map->column_count)),
           last.text);
}

static void print_map(const log_map *map)
{
    const source *log = &map->input->log;
    const uint64_t length = map->range.next - map->range.oldest;

    printf("%s: %s, %s\n", text_safe(map->input->path).text, describe_log(log).text,
           describe_range(log, map->range).text);
    if (length == 0)
        return;
    printf("each column is about %s\n",
           text_amount(length / map->column_count, kind_facts_of(log->kind)->entry_noun).text);
    for (size_t i = 0; i < map->lane_count; i++)
        print_lane(map, &map->lanes[i]);
    print_axis(map);
}

/* ---- As SVG ---------------------------------------------------------------------------------- */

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

    if (realpath(path, resolved) == NULL) {
        if (source_is_lone(log))
            return false; /* a new file beside a copied segment */
        snprintf(resolved, sizeof resolved, "%s", path);
    } else if (source_is_lone(log) && strcmp(basename(resolved), log->place.lone_name) != 0) {
        return false;
    }
    return source_is_in(log, dirname(resolved));
}

/* Writes the map to a file, or to standard output for "-". Reports a failure. */
static bool map_write_svg(const log_map *map, const char *path)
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

/* ---- The command ----------------------------------------------------------------------------- */

static void emit_map(const log_map *map)
{
    const source *log = &map->input->log;

    emit_begin(reader_json(map->input));
    emit_array_begin("columns");
    for (size_t column = 0; column < map->column_count; column++) {
        json_t *object = range_json(
            log, (slru_range){map_column_first(map, column), map_column_first(map, column + 1)});

        json_object_set_new(object, "counts", tally_json(&map->columns[column], log->kind));
        emit_item(object);
    }
    emit_array_end();
    emit_end(NULL);
}

static size_t columns_wanted(const invocation *call)
{
    if (has_option(call, OPTION_SVG) || has_option(call, OPTION_JSON))
        return FINE_COLUMNS;
    return slru_min(slru_max(terminal_columns(stdout), COLUMNS_MIN + MARGIN_CELLS + 1) -
                        MARGIN_CELLS - 1,
                    COLUMNS_MAX);
}

static tool_status draw(reader *input, const invocation *call)
{
    log_map map = {.input = input, .range = input->log.range};
    bool written = true;

    if (has_option(call, OPTION_SVG) && has_option(call, OPTION_JSON)) {
        report_failure("give --svg or --json, not both");
        return TOOL_FAILED;
    }
    if (!narrow_range(&input->log, call, &map.range))
        return TOOL_FAILED;
    reader_note_state(input);
    map.column_count = (size_t)slru_min(columns_wanted(call), map.range.next - map.range.oldest);
    map.columns = allocated(calloc(map.column_count + 1, sizeof *map.columns));
    fill_columns(&map, input);
    if (has_option(call, OPTION_SVG))
        written = map_write_svg(&map, call->values[OPTION_SVG]);
    else
        (has_option(call, OPTION_JSON) ? emit_map : print_map)(&map);
    free(map.columns);
    if (!written)
        return TOOL_FAILED;
    return map.lanes[map.lane_count - 1].total > 0 ? TOOL_FINDINGS : TOOL_OK;
}

tool_status run_map(const invocation *call)
{
    return with_reader(call, draw);
}
