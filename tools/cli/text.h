/*
 * Text for people to read. Results come back by value, so `text_count(n).text` can be an argument
 * of printf; the pointer lasts until the end of that statement.
 */
#ifndef TOOLS_CLI_TEXT_H
#define TOOLS_CLI_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define TOOL_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

#define TEXT_BYTES 8192
#define TEXT_UUID_BYTES 16

typedef struct long_text {
    char text[TEXT_BYTES];
} long_text;

typedef struct short_text {
    char text[96];
} short_text;

/*
 * Makes outside text, such as a file name, harmless: control characters, marks that reorder text
 * and bytes that are not UTF-8 become \xNN. What does not fit is cut.
 */
long_text text_safe(const char *outside);

/* Like snprintf; what does not fit is cut. */
short_text text_format(const char *format, ...) TOOL_PRINTF(1);

short_text text_count(uint64_t count);                    /* 1,234,567 */
short_text text_amount(uint64_t count, const char *noun); /* 1 xid, 1,234 xids */
short_text text_bytes(uint64_t bytes);                    /* 1.2 MiB */
short_text text_uuid(const uint8_t uuid[TEXT_UUID_BYTES]);

static inline bool begins_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

#endif
