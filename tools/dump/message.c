/* Finding the file and the id in a server's message. */
#include "dump/message.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    log_kind kind;
} directories[] = {
    {"pg_xact", KIND_XACT},
    {"pg_clog", KIND_XACT},
    {"pg_subtrans", KIND_SUBTRANS},
    {"pg_commit_ts", KIND_COMMIT_TS},
    {"pg_multixact/offsets", KIND_MULTIXACT},
    {"pg_multixact/members", KIND_MEMBERS},
    {"pg_notify", KIND_COUNT},
    {"pg_serial", KIND_COUNT},
    {"pg_twophase", KIND_COUNT},
};

/* What comes just before the id, in the messages that name no file. */
static const struct {
    const char *words;
    log_kind kind;
} phrases[] = {
    {"MultiXactId ", KIND_MULTIXACT},
    {"multixact ", KIND_MULTIXACT},
    {"found xmin ", KIND_XACT},
    {"found xmax ", KIND_XACT},
    {"committed xmin ", KIND_XACT},
    {"committed xmax ", KIND_XACT},
    {"update xid ", KIND_XACT},
    {"subcommitted XID ", KIND_SUBTRANS},
    {"invalid entry: xid ", KIND_SUBTRANS},
};

static bool take_number(const char *text, uint32_t *number)
{
    const size_t digits = strspn(text, "0123456789");
    const unsigned long long value = digits > 0 && digits <= 10 ? strtoull(text, NULL, 10) : 0;

    *number = (uint32_t)value;
    return digits > 0 && digits <= 10 && value <= UINT32_MAX;
}

static bool take_number_after(const char *text, const char *words, uint32_t *number)
{
    for (const char *at = text; (at = strcasestr(at, words)) != NULL; at++) {
        if (take_number(at + strlen(words), number))
            return true;
    }
    return false;
}

/* Whether the text is a slash and the whole name of a segment. */
static bool take_segment(const char *text, uint32_t *segment)
{
    if (text[0] != '/' && text[0] != '\\')
        return false;

    const size_t digits = strspn(text + 1, "0123456789ABCDEF");
    if (digits < 4 || digits > 6 || isalnum((unsigned char)text[1 + digits]))
        return false;
    *segment = (uint32_t)strtoul(text + 1, NULL, 16);
    return true;
}

/* The first file that is named or, failing that, a directory; but not pg_xact_status(). */
static const char *find_path(const char *text, server_message *message)
{
    const char *found = NULL;

    for (const char *at = text; !message->has_segment && (at = strstr(at, "pg_")) != NULL; at++) {
        for (size_t i = 0; i < sizeof directories / sizeof directories[0]; i++) {
            const size_t length = strlen(directories[i].name);

            if (strncmp(at, directories[i].name, length) != 0 || at[length] == '_' ||
                isalnum((unsigned char)at[length]))
                continue;
            message->has_segment = take_segment(at + length, &message->segment);
            if (found == NULL || message->has_segment) {
                snprintf(message->directory, sizeof message->directory, "%s", directories[i].name);
                message->kind = directories[i].kind;
                found = at;
            }
        }
    }
    return found;
}

static bool take_last_number(const char *start, const char *end, uint32_t *number)
{
    while (end > start && !isdigit((unsigned char)end[-1]))
        end--;
    if (end == start)
        return false;
    while (end > start && isdigit((unsigned char)end[-1]))
        end--;
    return take_number(end, number);
}

/*
 * In every translation, the id is the only number of the message, which is on the line before the
 * one that names the file. A log puts a time and a process id in front of both lines.
 */
static bool take_translated_id(const char *text, const char *path, uint32_t *id)
{
    const char *line = path;

    while (line > text && line[-1] != '\n')
        line--;
    return take_last_number(text, line > text ? line : path, id);
}

bool message_parse(const char *text, server_message *message)
{
    *message = (server_message){.kind = KIND_COUNT};

    const char *path = find_path(text, message);
    if (message->has_segment) {
        message->has_id = take_number_after(text, "status of transaction ", &message->id) ||
                          take_translated_id(text, path, &message->id);
        return true;
    }
    for (size_t i = 0; i < sizeof phrases / sizeof phrases[0]; i++) {
        if (take_number_after(text, phrases[i].words, &message->id)) {
            *message = (server_message){.kind = phrases[i].kind, .has_id = true, .id = message->id};
            return true;
        }
    }
    return path != NULL;
}
