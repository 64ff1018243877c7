/* Finding the file and the id in each of a server's messages. */
#include "dump/message.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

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

/* What comes just before the id, in the messages that name no file. The first that fits counts. */
static const struct {
    const char *words;
    log_kind kind;
    complaint complaint;
} phrases[] = {
    {"uncommitted xmin ", KIND_XACT, COMPLAINT_NOT_COMMITTED},
    {"cannot freeze committed xmax ", KIND_XACT, COMPLAINT_COMMITTED},
    {"t_xmin ", KIND_XACT, COMPLAINT_OTHER},
    {"found xmin ", KIND_XACT, COMPLAINT_OTHER},
    {"found xmax ", KIND_XACT, COMPLAINT_OTHER},
    {"MultiXactId ", KIND_MULTIXACT, COMPLAINT_OTHER},
    {"multixact ", KIND_MULTIXACT, COMPLAINT_OTHER},
    {"update xid ", KIND_XACT, COMPLAINT_OTHER},
    {"subcommitted XID ", KIND_SUBTRANS, COMPLAINT_OTHER},
    {"invalid entry: xid ", KIND_SUBTRANS, COMPLAINT_OTHER},
};

/* "could not access status of transaction 5", whose file is only named by the entry after it. */
typedef struct heading {
    bool is_error;
    bool has_id;
    bool is_english;
    uint32_t id;
    uint64_t line;
} heading;

typedef struct message_finder {
    void (*visit)(void *state, const server_message *message);
    void *state;
    uint64_t other_errors;
    heading previous;
} message_finder;

static bool take_number(const char *text, uint32_t *number)
{
    const size_t digits = strspn(text, DIGITS);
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

/* In every translation, the id is the only number of the message. */
static bool take_only_number(const char *text, const char *end, uint32_t *number)
{
    const char *first = text + strcspn(text, DIGITS);
    const char *after = first + strspn(first, DIGITS);

    return first < end && after + strcspn(after, DIGITS) >= end && take_number(first, number);
}

static heading heading_of(const log_entry *entry, const char *end)
{
    heading found = {.is_error = entry->role == ROLE_ERROR, .line = entry->line};

    found.is_english = take_number_after(entry->text, "status of transaction ", &found.id);
    found.has_id =
        found.is_english || (found.is_error && take_only_number(entry->text, end, &found.id));
    return found;
}

/* The id is before the file's name in the same entry, or else in the one before. */
static void complete_file(message_finder *finder, const log_entry *entry, const char *path,
                          server_message *message)
{
    const bool is_english = strcasestr(entry->text, "could not ") != NULL;
    heading found = heading_of(entry, path);

    if (strstr(entry->text, "reading as zeroes") != NULL) {
        message->complaint = COMPLAINT_READ_AS_ZEROES;
        return;
    }
    if (!found.has_id || found.is_english != is_english) {
        found = finder->previous;
        found.has_id = found.has_id && (found.is_english || !is_english);
        finder->previous.is_error = found.is_error && !found.has_id;
    }
    if (found.has_id) {
        message->has_id = true;
        message->id = found.id;
        message->line = found.line;
    }
    if (found.has_id || is_english)
        message->complaint = COMPLAINT_UNREADABLE;
}

static bool understand(message_finder *finder, const log_entry *entry, server_message *message)
{
    const char *path = find_path(entry->text, message);

    if (message->has_segment) {
        complete_file(finder, entry, path, message);
        return true;
    }
    for (size_t i = 0; i < sizeof phrases / sizeof phrases[0]; i++) {
        uint32_t id;

        if (take_number_after(entry->text, phrases[i].words, &id)) {
            *message = (server_message){entry->line, phrases[i].complaint, .kind = phrases[i].kind,
                                        .has_id = true, .id = id};
            return true;
        }
    }
    if (strstr(entry->text, "could not open directory") != NULL)
        message->complaint = COMPLAINT_UNREADABLE;
    return path != NULL;
}

static void take_entry(void *state, const log_entry *entry)
{
    message_finder *finder = state;
    server_message message = {.line = entry->line, .kind = KIND_COUNT};
    const bool concerns_us = understand(finder, entry, &message);

    finder->other_errors += finder->previous.is_error;
    finder->previous = (heading){0};
    if (concerns_us)
        finder->visit(finder->state, &message);
    else
        finder->previous = heading_of(entry, strchr(entry->text, '\0'));
}

int messages_find(FILE *stream, void (*visit)(void *state, const server_message *message),
                  void *state, uint64_t *other_errors)
{
    message_finder finder = {.visit = visit, .state = state};
    const int error = server_log_read(stream, take_entry, &finder);

    *other_errors += finder.other_errors + finder.previous.is_error;
    return error;
}
