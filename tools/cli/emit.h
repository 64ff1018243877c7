/*
 * One JSON object on standard output, written as it is produced so that long arrays take no memory:
 *
 *     emit_begin(json_pack("{s:o}", "path", emit_text(path)));
 *     emit_array_begin("runs");
 *     emit_item(...);
 *     emit_array_end();
 *     emit_end(NULL);
 *
 * Every function takes over the reference to the value that it is given.
 */
#ifndef TOOLS_CLI_EMIT_H
#define TOOLS_CLI_EMIT_H

#include <stdint.h>

#include <jansson.h>

/* A 64-bit value, as a decimal string: many readers of JSON would round a number. */
json_t *emit_number(uint64_t value);

/* Outside text. If it is not UTF-8, it is escaped as for a terminal. */
json_t *emit_text(const char *text);

/* `members` is an object whose members come first, or last; it may be NULL. */
void emit_begin(json_t *members);
void emit_end(json_t *members);

void emit_array_begin(const char *key);
void emit_item(json_t *value);
void emit_array_end(void);

/* Instead of emit_item, for a caller that then prints the value itself. */
void emit_item_begin(void);

/* Instead of all the above: a whole value on a line of its own. */
void emit_line(json_t *value);

/* For reading JSON: an object's member of that name, or "" if it has none that is a string. */
const char *text_at(const json_t *object, const char *key);

#endif
