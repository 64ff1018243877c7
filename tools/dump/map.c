/* slru-dump map: counting a log into columns, and drawing them in the terminal. */
#include "dump/map.h"

#include <stdlib.h>
#include <string.h>

#include "dump/chart.h"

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

uint64_t map_column_first(const log_map *map, size_t column)
{
    const uint64_t length = map->range.next - map->range.oldest;
    const uint64_t count = map->column_count;

    return map->range.oldest + length / count * column + length % count * column / count;
}

short_text map_axis_label(const log_map *map, size_t column)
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

double map_height(const log_map *map, const map_lane *lane, size_t column)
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
