/* Cutting a server's log into entries. */
#include "dump/message.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "cli/emit.h"
#include "cli/lines.h"
#include "cli/report.h"

/* Columns of csvlog, the same in every version. */
enum {
    COLUMN_SESSION = 5,
    COLUMN_SEVERITY = 11,
    COLUMN_STATE = 12,
    COLUMN_MESSAGE = 13,
    COLUMN_DETAIL = 14,
    COLUMNS_USED
};

typedef struct known_label {
    const char *word;
    log_role role;
    bool is_left_out;
} known_label;

static const known_label labels[] = {
    {"ERROR", ROLE_ERROR, false},   {"FATAL", ROLE_ERROR, false},  {"PANIC", ROLE_ERROR, false},
    {"DETAIL", ROLE_DETAIL, false}, {"LOG", ROLE_NOTE, false},     {"WARNING", ROLE_NOTE, false},
    {"NOTICE", ROLE_NOTE, true},    {"INFO", ROLE_NOTE, true},     {"DEBUG", ROLE_NOTE, true},
    {"HINT", ROLE_NOTE, true},      {"QUERY", ROLE_NOTE, true},    {"CONTEXT", ROLE_NOTE, true},
    {"STATEMENT", ROLE_NOTE, true}, {"LOCATION", ROLE_NOTE, true}, {"BACKTRACE", ROLE_NOTE, true},
};
static const known_label unknown_label = {"", ROLE_ERROR, false};

typedef struct log_reader {
    void (*visit)(void *state, const log_entry *entry);
    void *state;
    uint64_t line;
    bool is_leaving_out; /* the latest message, and so its DETAIL and further lines */

    char *text; /* the current line */
    size_t text_bytes;

    char *record; /* the lines of a CSV record so far, if record_bytes is not 0 */
    size_t record_bytes;
    uint64_t record_line;
    bool is_in_quotes;
} log_reader;

static void append(char *buffer, size_t *used, const char *text)
{
    const size_t bytes = strnlen(text, SERVER_LOG_RECORD_BYTES_MAX - *used);

    memcpy(buffer + *used, text, bytes);
    *used += bytes;
    buffer[*used] = '\0';
}

/* The label that is the first word of `text`, if `end` follows it. */
static const known_label *label_at(const char *text, char end)
{
    for (size_t i = 0; i < sizeof labels / sizeof labels[0]; i++) {
        if (text[0] == labels[i].word[0] && begins_with(text, labels[i].word) &&
            text[strlen(labels[i].word)] == end)
            return &labels[i];
    }
    return &unknown_label;
}

static bool is_statement(const known_label *label, const char *text)
{
    return label->role == ROLE_NOTE &&
           (begins_with(text, "statement: ") || begins_with(text, "execute ") ||
            begins_with(text, "duration: "));
}

static void take_entry(log_reader *reader, const known_label *label, const char *text,
                       uint64_t line)
{
    if (label->role != ROLE_DETAIL)
        reader->is_leaving_out = label->is_left_out || is_statement(label, text);
    if (!reader->is_leaving_out && text[0] != '\0')
        reader->visit(reader->state, &(log_entry){label->role, text, line});
}

static void take_fields(log_reader *reader, const char *severity, const char *message,
                        const char *detail, uint64_t line)
{
    take_entry(reader, label_at(severity, '\0'), message, line);
    take_entry(reader, label_at("DETAIL", '\0'), detail, line);
}

/* ---- Text --------------------------------------------------------------------------------- */

static bool is_sqlstate(const char *text, char end)
{
    return strspn(text, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 5 && text[5] == end;
}

/* In every language, a colon and two spaces follow the label. Pasting may leave only one. */
static void take_text(log_reader *reader, const char *line)
{
    const known_label *label = &unknown_label;
    const char *text = line;

    if (line[0] == '\t' && reader->is_leaving_out)
        return;
    for (const char *at = line; *at != '\0' && text == line; at++) {
        if (at == line || !isalpha((unsigned char)at[-1]))
            label = label_at(at, ':');
        if (label != &unknown_label || begins_with(at, ":  "))
            text = strchr(at, ':') + 1;
    }
    text += strspn(text, " \t");
    if (is_sqlstate(text, ':'))
        text += strlen("XX000:");

    /* A DETAIL that was picked out with grep has lost the message that it belongs to. */
    if (label->role == ROLE_DETAIL && begins_with(text, "Could not "))
        reader->is_leaving_out = false;
    if (text[0] != '\0')
        take_entry(reader, label, text + strspn(text, " "), reader->line);
}

/* ---- JSON --------------------------------------------------------------------------------- */

static bool take_json(log_reader *reader, const char *line)
{
    json_t *record = line[0] == '{' ? json_loads(line, JSON_DECODE_INT_AS_REAL, NULL) : NULL;
    const char *severity = text_at(record, "error_severity");
    const bool is_record = severity[0] != '\0';

    if (is_record)
        take_fields(reader, severity, text_at(record, "message"), text_at(record, "detail"),
                    reader->line);
    json_decref(record);
    return is_record;
}

/* ---- CSV ---------------------------------------------------------------------------------- */

/* Unquotes the first columns in place. Those that the text lacks are "". */
static void split_columns(char *text, const char *columns[COLUMNS_USED])
{
    for (size_t i = 0; i < COLUMNS_USED; i++) {
        char *to = text;

        columns[i] = to;
        for (bool quoted = false; *text != '\0' && (quoted || *text != ','); text++) {
            if (*text != '"')
                *to++ = *text;
            else if (quoted && text[1] == '"')
                *to++ = *text++;
            else
                quoted = !quoted;
        }
        text += *text == ',';
        *to = '\0';
    }
}

static bool begins_record(const char *line)
{
    const char *columns[COLUMNS_USED];
    char start[LINE_BYTES_MAX];

    if (strchr(line, ',') == NULL)
        return false;
    snprintf(start, sizeof start, "%s", line);
    split_columns(start, columns);
    return fnmatch("[0-9a-f]*.*[0-9a-f]", columns[COLUMN_SESSION], 0) == 0 &&
           is_sqlstate(columns[COLUMN_STATE], '\0');
}

static void end_record(log_reader *reader)
{
    const char *columns[COLUMNS_USED];

    if (reader->record_bytes == 0)
        return;
    split_columns(reader->record, columns);
    take_fields(reader, columns[COLUMN_SEVERITY], columns[COLUMN_MESSAGE], columns[COLUMN_DETAIL],
                reader->record_line);
    reader->record_bytes = 0;
    reader->is_in_quotes = false;
}

/* A record that a crash cut off inside quotes ends where the next one begins. */
static bool take_csv(log_reader *reader, const char *line)
{
    if (begins_record(line)) {
        end_record(reader);
        reader->record_line = reader->line;
    } else if (reader->record_bytes == 0) {
        return false;
    }
    append(reader->record, &reader->record_bytes, line);
    append(reader->record, &reader->record_bytes, "\n");
    for (const char *at = line; (at = strchr(at, '"')) != NULL; at++)
        reader->is_in_quotes = !reader->is_in_quotes;
    if (!reader->is_in_quotes)
        end_record(reader);
    return true;
}

/* ---- Any ---------------------------------------------------------------------------------- */

static void take_line(log_reader *reader)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    const char *line = reader->text;

    if (begins_with(line, byte_order_mark))
        line += strlen(byte_order_mark);
    reader->line++;
    if (!take_csv(reader, line) && !take_json(reader, line))
        take_text(reader, line);
    reader->text_bytes = 0;
}

int server_log_read(FILE *stream, void (*visit)(void *state, const log_entry *entry), void *state)
{
    log_reader reader = {visit, state, .text = allocated(malloc(SERVER_LOG_RECORD_BYTES_MAX + 1)),
                         .record = allocated(malloc(SERVER_LOG_RECORD_BYTES_MAX + 1))};
    line_reader lines = {.stream = stream};

    while (lines_next(&lines)) {
        append(reader.text, &reader.text_bytes, lines.text);
        if (lines.length <= LINE_BYTES_MAX)
            take_line(&reader);
    }
    if (reader.text_bytes > 0)
        take_line(&reader);
    end_record(&reader);
    free(reader.text);
    free(reader.record);
    return lines.error;
}
