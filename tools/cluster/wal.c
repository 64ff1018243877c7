/*
 * The WAL is one stream of records, each aligned to eight bytes, cut into pages and segments. A
 * page's header says where in the stream it belongs, which tells it from what a recycled file still
 * holds, and how much of an unfinished record comes first.
 */
#include "cluster/wal.h"

#include <stdlib.h>

#include "cli/report.h"
#include "cluster/checksum.h"
#include "cluster/twophase.h"

enum {
    PAGE_FLAGS_AT = 2,
    PAGE_ADDRESS_AT = 8,
    PAGE_REMAINDER_AT = 16,
    PAGE_SYSTEM_AT = 24, /* only on a segment's first page */
    PAGE_HEADER_BYTES = 24,
    FIRST_PAGE_HEADER_BYTES = 40,
    PAGE_CONTINUES = 1,
    PAGE_ABANDONS = 8, /* a crash cut the record off, and the server wrote on from here */

    RECORD_XID_AT = 4,
    RECORD_PREVIOUS_AT = 8,
    RECORD_INFO_AT = 16,
    RECORD_MANAGER_AT = 17,
    RECORD_CHECKSUM_AT = 20, /* of what follows it, and then of what precedes it */
    RECORD_HEADER_BYTES = 24,
    RECORD_ALIGNMENT = 8
};

/* A record's type: its resource manager, and the high bits of its info. */
enum {
    TYPE_SHUTDOWN_CHECKPOINT = 0x0000,
    TYPE_ONLINE_CHECKPOINT = 0x0010,
    TYPE_SWITCH = 0x0040,
    TYPE_BACKUP_END = 0x0050,
    TYPE_COMMIT = 0x0100,
    TYPE_PREPARE = 0x0110,
    TYPE_ABORT = 0x0120,
    TYPE_COMMIT_PREPARED = 0x0130,
    TYPE_ABORT_PREPARED = 0x0140,
    TYPE_TRUNCATE_STATUSES = 0x0310,
    TYPE_NEW_OFFSETS_PAGE = 0x0600,
    TYPE_MULTIXACT = 0x0620,
    TYPE_TRUNCATE_MULTIXACTS = 0x0630,
    TYPE_RUNNING = 0x0810,
    TYPE_TRUNCATE_TIMES = 0x1210,

    TRANSACTION_MANAGER = 1,
    TRANSACTION_HAS_PARTS = 0x80
};

const char wal_unlinked[] = "a record does not follow from the one before";

/* ---- What a record says ------------------------------------------------------------------- */

/* The optional parts of a commit or an abort, which come in the order of decode_outcome. */
enum {
    PART_DATABASE = 1,
    PART_CHILDREN = 2,
    PART_FILES = 4,
    PART_INVALIDATIONS = 8,
    PART_PREPARED = 16,
    PART_STATISTICS = 256
};

typedef struct cursor {
    const uint8_t *at;
    size_t left;
    bool overrun;
} cursor;

static void skip(cursor *from, uint64_t bytes)
{
    from->overrun |= bytes > from->left;
    bytes = slru_min(bytes, from->left);
    from->at += bytes;
    from->left -= (size_t)bytes;
}

static uint32_t take_word(cursor *from)
{
    const uint32_t word = from->left >= sizeof word ? word_at(from->at, 0) : 0;

    skip(from, sizeof word);
    return word;
}

static void take_list(cursor *from, uint32_t count, wal_record *record)
{
    record->listed = from->at;
    record->listed_count = count;
    skip(from, (uint64_t)count * sizeof(uint32_t));
}

static void skip_array(cursor *from, bool present, uint64_t item_bytes)
{
    if (present)
        skip(from, take_word(from) * item_bytes);
}

static void find_data(cursor *from)
{
    for (uint8_t mark = 0; mark < WAL_MARK_LONG_DATA && !from->overrun;) {
        mark = from->left > 0 ? from->at[0] : 0;
        from->overrun |= mark < WAL_MARK_TOP_XID;
        skip(from, mark == WAL_MARK_SHORT_DATA ? 2 : mark == WAL_MARK_ORIGIN ? 3 : 5);
    }
}

static void decode_outcome(cursor *from, bool has_parts, uint32_t major, wal_record *record)
{
    skip(from, sizeof(int64_t)); /* the time */

    const uint32_t parts = has_parts ? take_word(from) : 0;
    skip(from, (parts & PART_DATABASE) != 0 ? 8 : 0);
    if ((parts & PART_CHILDREN) != 0)
        take_list(from, take_word(from), record);
    skip_array(from, (parts & PART_FILES) != 0, 12);
    skip_array(from, (parts & PART_STATISTICS) != 0, major >= 1800 ? 16 : 12);
    skip_array(from, (parts & PART_INVALIDATIONS) != 0, 16);
    if ((parts & PART_PREPARED) != 0)
        record->xid = take_word(from);
}

static void decode_prepare(cursor *from, uint32_t major, wal_record *record)
{
    twophase_head head = {0};

    from->overrun |= !twophase_parse(from->at, from->left, major, &head);
    record->xid = head.xid;
    record->listed = head.children;
    record->listed_count = head.child_count;
}

static void decode_running(cursor *from, wal_record *record)
{
    const uint32_t tops = take_word(from);
    const uint32_t children = take_word(from);

    record->omits_savepoints = from->left > 0 && from->at[0] != 0;
    skip(from, 16);
    take_list(from, tops + children, record);
}

static unsigned type_of(const uint8_t *stored)
{
    const unsigned manager = stored[RECORD_MANAGER_AT];

    return manager << 8 |
           (stored[RECORD_INFO_AT] & (manager == TRANSACTION_MANAGER ? 0x70u : 0xF0u));
}

static wal_kind kind_of(unsigned type)
{
    switch (type) {
    case TYPE_COMMIT:
    case TYPE_COMMIT_PREPARED:
        return WAL_COMMIT;
    case TYPE_ABORT:
    case TYPE_ABORT_PREPARED:
        return WAL_ABORT;
    case TYPE_PREPARE:
        return WAL_PREPARE;
    case TYPE_RUNNING:
        return WAL_RUNNING;
    case TYPE_SHUTDOWN_CHECKPOINT:
    case TYPE_ONLINE_CHECKPOINT:
        return WAL_CHECKPOINT;
    case TYPE_BACKUP_END:
        return WAL_BACKUP_END;
    case TYPE_NEW_OFFSETS_PAGE:
        return WAL_NEW_OFFSETS_PAGE;
    case TYPE_MULTIXACT:
        return WAL_MULTIXACT;
    case TYPE_TRUNCATE_STATUSES:
        return WAL_TRUNCATE_STATUSES;
    case TYPE_TRUNCATE_MULTIXACTS:
        return WAL_TRUNCATE_MULTIXACTS;
    case TYPE_TRUNCATE_TIMES:
        return WAL_TRUNCATE_TIMES;
    default:
        return WAL_OTHER;
    }
}

/* Returns false for a record that is not laid out as its type demands. */
static bool decode(const uint8_t *stored, size_t bytes, uint32_t major, wal_record *record)
{
    cursor from = {stored + RECORD_HEADER_BYTES, bytes - RECORD_HEADER_BYTES, false};

    record->type = type_of(stored);
    record->kind = kind_of(record->type);
    record->xid = word_at(stored, RECORD_XID_AT);
    record->is_first = long_word_at(stored, RECORD_PREVIOUS_AT) == 0;
    if (record->kind != WAL_OTHER)
        find_data(&from);
    record->data = from.at;
    record->bytes = from.left;
    if (record->kind == WAL_COMMIT || record->kind == WAL_ABORT) {
        decode_outcome(&from, (stored[RECORD_INFO_AT] & TRANSACTION_HAS_PARTS) != 0, major, record);
    } else if (record->kind == WAL_PREPARE) {
        decode_prepare(&from, major, record);
    } else if (record->kind == WAL_RUNNING) {
        decode_running(&from, record);
    } else if (record->kind == WAL_MULTIXACT) {
        skip(&from, 8);
        skip_array(&from, true, 8);
    } else if (record->kind >= WAL_TRUNCATE_STATUSES && from.left > sizeof(uint32_t)) {
        /* It follows a page's number, or a database and a multixact. 9.6 has the page alone. */
        skip(&from, major >= 1700 || record->kind == WAL_TRUNCATE_MULTIXACTS ? 8 : 4);
        record->xid = take_word(&from);
    } else if (record->kind >= WAL_TRUNCATE_STATUSES) {
        record->kind = WAL_OTHER;
    }
    return !from.overrun;
}

/* ---- Finding the records ------------------------------------------------------------------ */

typedef struct wal_stream {
    const wal_walk *walk;
    uint64_t page_bytes;
    uint64_t segment_bytes;
    uint64_t lsn; /* the next byte to be read */
    uint64_t segment;
    file_bytes file;
    const char *problem;
    uint8_t *joined; /* a record that lies on several pages */
    size_t joined_capacity;
} wal_stream;

static const uint8_t *stop(wal_stream *stream, const char *problem)
{
    stream->problem = problem;
    return NULL;
}

/* Returns the page that the stream is on, and moves past its header if need be; or NULL. */
static const uint8_t *enter_page(wal_stream *stream)
{
    const wal_walk *walk = stream->walk;
    const uint64_t address = stream->lsn - stream->lsn % stream->page_bytes;
    const uint64_t offset = address % stream->segment_bytes;

    if (stream->file.data == NULL || stream->segment != address / stream->segment_bytes) {
        free(stream->file.data);
        stream->file = (file_bytes){0};
        stream->segment = address / stream->segment_bytes;
        if (!walk->load(walk->state, stream->segment, &stream->file))
            return stop(stream, "the segment is missing");
    }
    if (offset + stream->page_bytes > stream->file.bytes)
        return stop(stream, "the segment is too short");

    const uint8_t *page = stream->file.data + offset;
    if (long_word_at(page, PAGE_ADDRESS_AT) != address)
        return stop(stream, "a page was never written, or its header is damaged");
    if (long_word_at(stream->file.data, PAGE_SYSTEM_AT) != walk->cluster->system_identifier)
        return stop(stream, "the segment is another cluster's, or its header is damaged");
    stream->lsn = slru_max(stream->lsn,
                           address + (offset == 0 ? FIRST_PAGE_HEADER_BYTES : PAGE_HEADER_BYTES));
    return page;
}

static size_t left_on_page(const wal_stream *stream)
{
    return (size_t)(stream->page_bytes - stream->lsn % stream->page_bytes);
}

static void align(wal_stream *stream, uint64_t unit)
{
    stream->lsn = slru_divide_up(stream->lsn, unit) * unit;
}

static void pass_remainder(wal_stream *stream)
{
    for (const uint8_t *page;
         stream->lsn % stream->page_bytes == 0 && (page = enter_page(stream)) != NULL;) {
        if ((half_word_at(page, PAGE_FLAGS_AT) & PAGE_CONTINUES) != 0)
            stream->lsn += slru_min(word_at(page, PAGE_REMAINDER_AT), left_on_page(stream));
        align(stream, RECORD_ALIGNMENT);
    }
}

/* Returns NULL, and without a problem if the record was abandoned. */
static const uint8_t *join_record(wal_stream *stream, const uint8_t *page, size_t length)
{
    for (size_t have = 0;;) {
        const size_t piece = (size_t)slru_min(length - have, left_on_page(stream));

        if (have + piece > stream->joined_capacity) {
            stream->joined_capacity = 2 * (have + piece);
            stream->joined = allocated(realloc(stream->joined, stream->joined_capacity));
        }
        memcpy(stream->joined + have, page + stream->lsn % stream->page_bytes, piece);
        stream->lsn += piece;
        have += piece;
        if (have == length)
            return stream->joined;
        page = enter_page(stream);
        if (page == NULL || (half_word_at(page, PAGE_FLAGS_AT) & PAGE_ABANDONS) != 0)
            return NULL;
        if (word_at(page, PAGE_REMAINDER_AT) != length - have)
            return stop(stream, "a record does not go on where it should");
    }
}

/* Returns the next record's bytes, which last until the next call, or NULL as join_record does. */
static const uint8_t *take_record(wal_stream *stream, uint64_t *lsn)
{
    const uint8_t *page = enter_page(stream);

    if (page == NULL)
        return NULL;

    const uint8_t *stored = page + stream->lsn % stream->page_bytes;
    const size_t length = word_at(stored, 0);
    *lsn = stream->lsn;
    if (length < RECORD_HEADER_BYTES)
        return stop(stream, "no record follows");
    if (length <= left_on_page(stream))
        stream->lsn += length;
    else if ((stored = join_record(stream, page, length)) == NULL)
        return NULL;

    const uint32_t body = crc32c(stored + RECORD_HEADER_BYTES, length - RECORD_HEADER_BYTES);
    if (crc32c_extend(body, stored, RECORD_CHECKSUM_AT) != word_at(stored, RECORD_CHECKSUM_AT))
        return stop(stream, "a record's checksum is wrong");
    align(stream, type_of(stored) == TYPE_SWITCH ? stream->segment_bytes : RECORD_ALIGNMENT);
    return stored;
}

static bool sizes_are_possible(const wal_stream *stream)
{
    return stream->page_bytes > FIRST_PAGE_HEADER_BYTES &&
           stream->page_bytes % RECORD_ALIGNMENT == 0 &&
           stream->segment_bytes >= stream->page_bytes &&
           stream->segment_bytes % stream->page_bytes == 0;
}

wal_end wal_follow(const wal_walk *walk, uint64_t start)
{
    wal_stream stream = {walk, walk->cluster->wal_page_bytes, walk->cluster->wal_segment_bytes,
                         .lsn = start};
    uint64_t previous = 0;
    uint64_t end = start;

    if (!sizes_are_possible(&stream) || start % RECORD_ALIGNMENT != 0)
        return (wal_end){start, 0, "pg_control has impossible values for the WAL"};
    pass_remainder(&stream);
    while (stream.problem == NULL) {
        wal_record record = {0};
        const uint8_t *stored = take_record(&stream, &record.lsn);

        if (stored == NULL)
            continue;
        record.end = stream.lsn;
        if (previous != 0 && long_word_at(stored, RECORD_PREVIOUS_AT) != previous) {
            stop(&stream, wal_unlinked);
        } else if (!decode(stored, word_at(stored, 0), walk->cluster->major, &record)) {
            stop(&stream, "a record is not laid out as in this version of PostgreSQL");
        } else {
            previous = record.lsn;
            end = record.end;
            if (!walk->visit(walk->state, &record))
                break;
        }
    }
    free(stream.file.data);
    free(stream.joined);
    return (wal_end){end, stream.segment, stream.problem};
}

short_text wal_name(const cluster_control *cluster, uint32_t timeline, uint64_t segment)
{
    const uint64_t lsn = segment * cluster->wal_segment_bytes;

    return text_format("%08" PRIX32 "%08" PRIX32 "%08" PRIX32, timeline, (uint32_t)(lsn >> 32),
                       (uint32_t)lsn / (uint32_t)slru_max(cluster->wal_segment_bytes, 1));
}
