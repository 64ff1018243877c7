/* Collects tables, and writes them out. */
#include "table.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench.h"
#include "cli/report.h"
#include "host.h"

#define COLUMNS_MAX 16
#define JSON_STYLE (JSON_INDENT(2) | JSON_REAL_PRECISION(6))

struct column {
    const char *key;
    const char *heading;
    bool numeric;
    int width;
};

struct table {
    const char *name;
    const char *title;
    struct column columns[COLUMNS_MAX];
    size_t column_count;
    json_t *rows;
    json_t *row; /* the one being filled */
    uint64_t targets_met;
    uint64_t targets_missed;
};

struct cell {
    char text[160];
};

static json_t *results;
static struct table *verdicts; /* open once a table has given one */

static void check_memory(bool enough)
{
    if (!enough)
        fail("no memory for the results");
}

/* Fractions show three significant digits, which is more than a benchmark can repeat. */
static struct cell format_cell(const json_t *value)
{
    struct cell cell = {"-"};

    if (json_is_string(value)) {
        snprintf(cell.text, sizeof cell.text, "%s", json_string_value(value));
    } else if (json_is_boolean(value)) {
        snprintf(cell.text, sizeof cell.text, "%s", json_is_true(value) ? "yes" : "**no**");
    } else if (json_is_number(value)) {
        const double number = json_number_value(value);
        const bool plain = fabs(number) >= 100 || json_is_integer(value);

        snprintf(cell.text, sizeof cell.text, plain ? "%.0f" : "%.3g",
                 plain ? number : round(number * 1000) / 1000);
    }
    return cell;
}

struct table *table_open(const char *name, const char *title)
{
    struct table *table = allocate(sizeof *table);

    *table =
        (struct table){.name = name, .title = title, .rows = json_array(), .row = json_object()};
    return table;
}

static void add_cell(struct table *table, const char *key, const char *heading, json_t *value)
{
    const size_t index = json_object_size(table->row);

    if (index == COLUMNS_MAX)
        abort();
    check_memory(json_object_set_new(table->row, key, value) == 0);

    struct column *column = &table->columns[index];
    if (index == table->column_count) {
        *column = (struct column){.key = key, .heading = heading, .width = (int)strlen(heading)};
        table->column_count++;
    }

    const int width = (int)strlen(format_cell(value).text);
    column->width = width > column->width ? width : column->width;
    column->numeric |= json_is_number(value);
}

void table_text(struct table *table, const char *key, const char *heading, const char *text)
{
    json_t *value = json_string(text);

    add_cell(table, key, heading, value ? value : json_null());
}

void table_count(struct table *table, const char *key, const char *heading, uint64_t count)
{
    add_cell(table, key, heading, json_integer((json_int_t)count));
}

void table_number(struct table *table, const char *key, const char *heading, double number)
{
    add_cell(table, key, heading, isfinite(number) ? json_real(number) : json_null());
}

void table_verdict(struct table *table, double margin)
{
    table->targets_met += margin >= 0;
    table->targets_missed += margin < 0;
    add_cell(table, "met", "Met", isnan(margin) ? json_null() : json_boolean(margin >= 0));
}

void table_end_row(struct table *table)
{
    check_memory(json_array_append_new(table->rows, table->row) == 0);
    table->row = json_object();
    if (table->title && isatty(STDERR_FILENO))
        fprintf(stderr, "\033[K%s: row %zu\r", table->name, json_array_size(table->rows));
}

/* Without a row, writes the headings. */
static void write_markdown_row(const struct table *table, const json_t *row, FILE *file)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        const struct cell cell = format_cell(json_object_get(row, column->key));

        fprintf(file, "| %*s ", column->numeric ? column->width : -column->width,
                row ? cell.text : column->heading);
    }
    fputs("|\n", file);
}

static void write_markdown(const struct table *table, FILE *file)
{
    write_markdown_row(table, NULL, file);
    for (size_t i = 0; i < table->column_count; i++) {
        fputc('|', file);
        for (int dash = 0; dash <= table->columns[i].width; dash++)
            fputc('-', file);
        fputc(table->columns[i].numeric ? ':' : '-', file);
    }
    fputs("|\n", file);
    for (size_t row = 0; row < json_array_size(table->rows); row++)
        write_markdown_row(table, json_array_get(table->rows, row), file);
}

static void write_tsv(const struct table *table, FILE *file)
{
    for (size_t i = 0; i < table->column_count; i++)
        fprintf(file, "%s%s", i > 0 ? "\t" : "", table->columns[i].key);
    for (size_t row = 0; row < json_array_size(table->rows); row++) {
        for (size_t i = 0; i < table->column_count; i++) {
            const json_t *value =
                json_object_get(json_array_get(table->rows, row), table->columns[i].key);

            fputc(i > 0 ? '\t' : '\n', file);
            if (json_is_number(value))
                fprintf(file, "%.10g", json_number_value(value));
            else if (json_is_boolean(value))
                fputc(json_is_true(value) ? '1' : '0', file);
            else
                fputs(json_is_null(value) ? "NaN" : json_string_value(value), file);
        }
    }
    fputc('\n', file);
}

static void save_table(const struct table *table, const char *extension,
                       void (*write_format)(const struct table *table, FILE *file))
{
    const struct path path = path_of("%s/%s.%s", options.output, table->name, extension);
    FILE *file = create_file(path.text);

    write_format(table, file);
    close_file(file, path.text);
}

static void flush_output(void)
{
    if (fflush(stdout) != 0)
        fail("cannot write the results: %m");
}

static void publish_table(const struct table *table)
{
    if (table->title && !options.json) {
        printf("%s\n\n", table->title);
        write_markdown(table, stdout);
        putchar('\n');
        flush_output();
    }
    if (options.output && table->title)
        save_table(table, "md", write_markdown);
    if (options.output)
        save_table(table, "tsv", write_tsv);
}

static void count_verdicts(const struct table *table)
{
    if (table->targets_met + table->targets_missed == 0)
        return;
    if (!verdicts)
        verdicts = table_open("verdicts", "The targets of each table");
    table_text(verdicts, "table", "Table", table->name);
    table_count(verdicts, "met", "Met", table->targets_met);
    table_count(verdicts, "missed", "Missed", table->targets_missed);
    table_end_row(verdicts);
}

void table_close(struct table *table)
{
    count_verdicts(table);
    if (isatty(STDERR_FILENO))
        fputs("\033[K", stderr);
    if (json_array_size(table->rows) > 0)
        publish_table(table);
    else
        report_note("the options select no row of %s", table->name);
    check_memory(json_object_set_new(results, table->name, table->rows) == 0);
    json_decref(table->row);
    free(table);
}

void results_open(void)
{
    if (options.output && ((mkdir(options.output, 0777) != 0 && errno != EEXIST) ||
                           access(path_of("%s/.", options.output).text, W_OK) != 0))
        fail("cannot write to the directory %s: %m", options.output);
    results = json_object();
}

void results_close(void)
{
    if (verdicts)
        table_close(verdicts);
    if (options.output) {
        const struct path path = path_of("%s/results.json", options.output);

        if (json_dump_file(results, path.text, JSON_STYLE) != 0)
            fail("cannot write %s: %m", path.text);
    }
    if (options.json) {
        json_dumpf(results, stdout, JSON_STYLE);
        putchar('\n');
        flush_output();
    }
    json_decref(results);
}
