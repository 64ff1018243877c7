/* Parsing one line of pg_waldump's output. */
#include "cluster/wal_line.h"

#include <string.h>

/* Each of these moves past what it reads, and returns whether that was there. */

static bool take_text(const char **at, const char *text)
{
    const size_t length = strlen(text);

    if (strncmp(*at, text, length) != 0)
        return false;
    *at += length;
    return true;
}

static bool take_through(const char **at, const char *text)
{
    const char *found = strstr(*at, text);

    if (found != NULL)
        *at = found + strlen(text);
    return found != NULL;
}

/* Spaces may come first. */
static bool take_number(const char **at, unsigned base, uint32_t *number)
{
    uint64_t value = 0;

    while (**at == ' ')
        ++*at;

    const char *start = *at;
    for (; value <= UINT32_MAX; ++*at) {
        if (**at >= '0' && **at <= '9')
            value = value * base + (unsigned)(**at - '0');
        else if (base == 16 && **at >= 'A' && **at <= 'F')
            value = value * base + (unsigned)(**at - 'A') + 10;
        else
            break;
    }
    *number = (uint32_t)value;
    return *at > start && value <= UINT32_MAX;
}

static bool take_halves(const char **at, unsigned base, const char *separator, uint64_t *whole)
{
    uint32_t high;
    uint32_t low;

    if (!take_number(at, base, &high) || !take_text(at, separator) || !take_number(at, base, &low))
        return false;
    *whole = (uint64_t)high << 32 | low;
    return true;
}

bool lsn_parse(const char **text, uint64_t *lsn)
{
    return take_halves(text, 16, "/", lsn);
}

bool wal_next_child(wal_record *record, uint32_t *xid)
{
    return record->children != NULL && take_number(&record->children, 10, xid);
}

/* `at` is just past COMMIT or ABORT. */
static bool parse_outcome(const char *at, wal_record *record)
{
    /* Any session may end a prepared transaction, so its xid is in the description. */
    if (take_text(&at, "_PREPARED") && !take_number(&at, 10, &record->xid))
        return false;
    if (!take_through(&at, "; subxacts:"))
        return true;
    record->children = at;
    for (uint32_t child; *at != ';' && *at != '\n';) {
        if (!take_number(&at, 10, &child))
            return false;
    }
    return true;
}

static bool parse_checkpoint(const char *at, wal_record *record)
{
    return take_through(&at, " redo ") && lsn_parse(&at, &record->redo) &&
           take_through(&at, "; xid ") && take_halves(&at, 10, ":", &record->next_xid) &&
           take_through(&at, "; oldest running xid ") &&
           take_number(&at, 10, &record->oldest_running);
}

static wal_record_kind parse_transaction(wal_parser *parser, const char *at, wal_record *record)
{
    parser->zone_seen = parser->zone_seen || strstr(at, parser->zone) != NULL;
    if (take_text(&at, "COMMIT"))
        return parse_outcome(at, record) ? WAL_COMMIT : WAL_GARBLED;
    if (take_text(&at, "ABORT"))
        return parse_outcome(at, record) ? WAL_ABORT : WAL_GARBLED;
    if (take_text(&at, "PREPARE gid "))
        parser->inside_name = parser->zone_seen && strstr(at, parser->zone) == NULL;
    return WAL_OTHER;
}

wal_record wal_parse_line(wal_parser *parser, const char *line)
{
    wal_record record = {.kind = WAL_NO_RECORD};
    const char *at = line;

    if (parser->inside_name) {
        parser->inside_name = strstr(line, parser->zone) == NULL;
        return record;
    }

    const bool transaction = take_text(&at, "rmgr: Transaction len (rec/tot):");
    if (!transaction && !take_text(&at, "rmgr: XLOG        len (rec/tot):"))
        return record;
    if (!take_through(&at, ", tx:") || !take_number(&at, 10, &record.xid) ||
        !take_text(&at, ", lsn: ") || !lsn_parse(&at, &record.lsn) ||
        !take_through(&at, ", desc: "))
        record.kind = WAL_GARBLED;
    else if (transaction)
        record.kind = parse_transaction(parser, at, &record);
    else if (take_text(&at, "CHECKPOINT_ONLINE") || take_text(&at, "CHECKPOINT_SHUTDOWN"))
        record.kind = parse_checkpoint(at, &record) ? WAL_CHECKPOINT : WAL_GARBLED;
    else
        record.kind = WAL_OTHER;
    return record;
}
