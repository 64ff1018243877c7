/* Telling decoration by its shape, since psql translates its words. */
#include "cli/decoration.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

/* The length of the padding, quote or table border with which the text begins, or ends. */
static size_t wrapping_length(slice part, bool at_end)
{
    static const char *const wide[] = {"\uFEFF", "\u00A0", "\u200B", "\u2502", "\u2551",
                                       "\u2018", "\u2019", "\u201C", "\u201D"};
    const unsigned char edge = (unsigned char)part.text[at_end ? part.length - 1 : 0];

    if (edge < 0x80)
        return !isdigit(edge) && strchr(at_end ? " \t\"'|,;\x1A" : " \t\"'|", edge) != NULL;
    for (size_t i = 0; i < sizeof wide / sizeof wide[0]; i++) {
        const size_t length = strlen(wide[i]);

        if (length <= part.length &&
            memcmp(part.text + (at_end ? part.length - length : 0), wide[i], length) == 0)
            return length;
    }
    return 0;
}

slice decoration_unwrap(slice part)
{
    size_t length;

    while (part.length > 0 && (length = wrapping_length(part, true)) > 0)
        part.length -= length;
    while (part.length > 0 && (length = wrapping_length(part, false)) > 0)
        part = (slice){part.text + length, part.length - length};

    /* A spreadsheet's 123.0 or 123.00. With three zeroes it could be thousands, and is refused. */
    for (length = 2; length <= 3 && length < part.length; length++) {
        if (memcmp(part.text + part.length - length, ".00", length) == 0)
            return (slice){part.text, part.length - length};
    }
    return part;
}

static bool begins_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* The length of the line, in ASCII or in Unicode's box characters, with which the text begins. */
static size_t rule_length(slice part)
{
    size_t length = 0;

    while (length < part.length) {
        const char *rest = part.text + length;

        if (length + 3 <= part.length &&
            (begins_with(rest, "\xE2\x94") || begins_with(rest, "\xE2\x95")))
            length += 3;
        else if (strchr("-+=| ", *rest) != NULL)
            length++;
        else
            break;
    }
    return length;
}

static bool is_prompt(slice part)
{
    const size_t name = strcspn(part.text, "=- ");
    const char *rest = part.text + name;

    return name > 0 && (*rest == '=' || *rest == '-') &&
           strspn(rest + 1 + strspn(rest + 1, "*!"), "#>") == 1;
}

static bool is_letter(char character)
{
    return isalpha((unsigned char)character) || (unsigned char)character >= 0x80;
}

/* (2 rows), (2 Zeilen), (2개 행) and （2 行）, but not a spreadsheet's (123) or a ctid. */
static bool is_footer(const char *text)
{
    const char *count = text + (begins_with(text, "\uFF08") ? strlen("\uFF08") : text[0] == '(');
    const char *word = count + strspn(count, DIGITS);

    return count > text && word > count && is_letter(word[*word == ' ']) &&
           !begins_with(word, "\uFF09") && strpbrk(word, DIGITS) == NULL;
}

/* Time: 0.512 ms, Temps : 0,512 ms */
static bool is_timing(const char *text)
{
    const size_t label = strcspn(text, DIGITS);
    const char *point = text + label + strspn(text + label, DIGITS);

    if (label < 3 || !begins_with(text + label - 2, ": ") || (*point != '.' && *point != ','))
        return false;

    const char *unit = point + 1 + strspn(point + 1, DIGITS);
    return unit[0] == ' ' && is_letter(unit[1]);
}

decoration decoration_of(slice part)
{
    const char *text = part.text;
    const size_t ruled = rule_length(part);

    if (part.length == 0)
        return DECORATION_FILLER;
    if (ruled == part.length && part.length > 1)
        return DECORATION_RULE;
    if (begins_with(text + ruled, "[ RECORD ") || begins_with(text + ruled, "* Record "))
        return DECORATION_RECORD;
    if (is_footer(text))
        return DECORATION_FOOTER;
    if (text[0] == '#') /* not #123, nor a spreadsheet's #N/A */
        return part.length == 1 || text[1] == ' ' ? DECORATION_FILLER : DECORATION_NONE;
    return is_prompt(part) || is_timing(text) || begins_with(text, "sep=") ||
                   begins_with(text, "```")
               ? DECORATION_FILLER
               : DECORATION_NONE;
}

bool decoration_is_boxed(const char *line)
{
    const char *edge = line + strspn(line, " ");
    const bool is_level =
        *edge == '-' || *edge == '=' || begins_with(edge, "\u2500") || begins_with(edge, "\u2550");

    return !is_level && rule_length((slice){edge, strlen(edge)}) > 0;
}

slice decoration_record_value(slice part)
{
    size_t start = part.length;

    while (start > 0 && part.text[start - 1] != ' ')
        start--;
    return (slice){part.text + start, part.length - start};
}

static bool is_missing_value(slice part)
{
    static const char *const words[] = {"NaN",  "NULL", "(null)",   "[NULL]",   "<NA>",
                                        "None", "nil",  "NA",       "N/A",      "#N/A",
                                        "\\N",  "inf",  "Infinity", "undefined"};

    for (size_t i = 0; i < sizeof words / sizeof words[0]; i++) {
        if (part.length == strlen(words[i]) && strncasecmp(part.text, words[i], part.length) == 0)
            return true;
    }
    return false;
}

bool decoration_could_be_header(slice part)
{
    size_t digits = 0;
    size_t hex_digits = 0;

    for (size_t i = 0; i < part.length; i++) {
        digits += isdigit((unsigned char)part.text[i]) != 0;
        hex_digits += isxdigit((unsigned char)part.text[i]) != 0;
    }
    return !isdigit((unsigned char)part.text[0]) && part.text[0] != '-' && digits <= 1 &&
           hex_digits < part.length && !is_missing_value(part);
}

bool decoration_names_xids(slice part)
{
    static const char *const words[] = {"xid", "xmin", "xmax", "xact", "transaction", "?column?"};

    for (size_t i = 0; i < sizeof words / sizeof words[0]; i++) {
        if (strcasestr(part.text, words[i]) != NULL)
            return decoration_could_be_header(part);
    }
    return false;
}
