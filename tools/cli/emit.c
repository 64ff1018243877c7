/* Streamed JSON: Jansson spells every key and value, and this file the punctuation between them. */
#include "cli/emit.h"

#include <inttypes.h>

#include "cli/report.h"
#include "cli/text.h"

static bool needs_comma;

json_t *emit_number(uint64_t value)
{
    return allocated(json_string_nocheck(text_format("%" PRIu64, value).text));
}

json_t *emit_text(const char *text)
{
    json_t *value = json_string(text);

    return allocated(value != NULL ? value : json_string(text_safe(text).text));
}

/* ASCII only, so that the output is as harmless on a terminal as any other. */
static void put_value(json_t *value)
{
    json_dumpf(allocated(value), stdout,
               JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
    json_decref(value);
}

static void start_line(const char *indent)
{
    progress_hide();
    fputs(needs_comma ? ",\n" : "\n", stdout);
    fputs(indent, stdout);
    needs_comma = true;
}

static void put_key(const char *key)
{
    start_line("  ");
    put_value(json_string(key));
    fputs(": ", stdout);
}

static void put_members(json_t *members)
{
    for (void *at = json_object_iter(members); at != NULL;
         at = json_object_iter_next(members, at)) {
        put_key(json_object_iter_key(at));
        put_value(json_incref(json_object_iter_value(at)));
    }
    json_decref(members);
}

void emit_begin(json_t *members)
{
    putchar('{');
    needs_comma = false;
    put_members(members);
}

void emit_end(json_t *members)
{
    put_members(members);
    fputs("\n}\n", stdout);
}

void emit_array_begin(const char *key)
{
    put_key(key);
    putchar('[');
    needs_comma = false;
}

void emit_item_begin(void)
{
    start_line("    ");
}

void emit_item(json_t *value)
{
    emit_item_begin();
    put_value(value);
}

void emit_array_end(void)
{
    fputs(needs_comma ? "\n  ]" : "]", stdout);
    needs_comma = true;
}

void emit_line(json_t *value)
{
    put_value(value);
    putchar('\n');
}

const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text != NULL ? text : "";
}
