/*
 * A record's header is followed by a reference to each page that it changes, and by the length of
 * its main data. Then come each page's image or data, and the main data last of all. The checksum
 * has held, so the bounds are checked only as far as it takes to stay inside the record.
 */
#include "cluster/wal_rows.h"

#include "cluster/heap.h"

enum {
    TYPE_PRUNE = 0x0910, /* from 17 on, the next two prune as well; before, one of them freezes */
    TYPE_PRUNE_LAST = 0x0930,
    TYPE_FREEZE_UNTIL_13 = 0x0920,
    TYPE_FREEZE_UNTIL_16 = 0x0930,
    TYPE_INSERT_MANY = 0x0950,
    TYPE_INSERT = 0x0A00,
    TYPE_DELETE = 0x0A10,
    TYPE_UPDATE = 0x0A20,
    TYPE_UPDATE_ON_PAGE = 0x0A40,
    TYPE_BEGINS_PAGE = 0x80,

    BLOCK_ID_MAX = 32,
    BLOCK_FORK = 0x0F, /* 0 for rows; newer servers refer to the visibility map too */
    BLOCK_HAS_IMAGE = 0x10,
    BLOCK_IN_SAME_FILE = 0x80,
    IMAGE_HAS_HOLE = 1,
    PAGE_HEADER_BYTES = 24,
    REFERENCE_BYTES_MAX = 27,
    REFERENCES_MAX = 6
};

/* Positions in the main data, in items of two bytes, and the flags of a pruning from 17 on. */
enum {
    OLD_ITEM_AT = 2,
    NEW_ITEM_AT = 6,
    INSERTED_COUNT_AT = 1,
    INSERTED_ITEMS_AT = 2,
    REDIRECTED_COUNT_AT = 2,

    PRUNE_FREEZES = 0x10,
    PRUNE_REDIRECTS = 0x20,
    PRUNE_FREES = 0x80, /* the flag between those two lists the items that are left dead */
    FREEZE_PLAN_ITEMS = 6
};

typedef struct byte_span {
    const uint8_t *data;
    size_t bytes;
} byte_span;

typedef struct row_record {
    const wal_record *record;
    row_change_visitor *visit;
    void *state;

    wal_block blocks[2]; /* an update's new page, and then its old one */
    size_t block_count;
    wal_block latest; /* of any fork */
    byte_span image;  /* these three are of the first page */
    bool is_compressed;
    byte_span changes;
    byte_span main;
} row_record;

static size_t take_reference(row_record *parts, const uint8_t *stored, uint32_t major)
{
    const uint8_t flags = stored[1];
    const bool has_image = (flags & BLOCK_HAS_IMAGE) != 0;
    const bool is_compressed = has_image && (stored[8] & (major >= 1500 ? 0x1C : 0x02)) != 0;
    wal_block *place = &parts->latest;
    size_t at = 4;

    if (stored[0] == 0) {
        parts->changes.bytes = half_word_at(stored, 2);
        parts->image.bytes = has_image ? half_word_at(stored, 4) : 0;
        parts->is_compressed = is_compressed;
    }
    if (has_image)
        at += is_compressed && (stored[8] & IMAGE_HAS_HOLE) != 0 ? 7 : 5;
    if ((flags & BLOCK_IN_SAME_FILE) == 0) {
        *place =
            (wal_block){word_at(stored, at), word_at(stored, at + 4), word_at(stored, at + 8), 0};
        at += 12;
    }
    place->block = word_at(stored, at);
    if ((flags & BLOCK_FORK) == 0 && parts->block_count < 2)
        parts->blocks[parts->block_count++] = *place;
    return at + 4;
}

/* Returns whether the record has a page of rows, and all its parts. */
static bool find_parts(row_record *parts, uint32_t major)
{
    const wal_record *record = parts->record;
    uint8_t head[REFERENCES_MAX * REFERENCE_BYTES_MAX + 16] = {0};
    size_t at = 0;

    memcpy(head, record->data, slru_min(record->bytes, sizeof head));
    for (size_t i = 0; i < REFERENCES_MAX && at < record->bytes && head[at] <= BLOCK_ID_MAX; i++)
        at += take_reference(parts, head + at, major);
    at += head[at] == WAL_MARK_ORIGIN ? 3 : 0;
    at += head[at] == WAL_MARK_TOP_XID ? 5 : 0;
    parts->main.bytes = head[at] == WAL_MARK_SHORT_DATA ? head[at + 1] : word_at(head, at + 1);
    at += head[at] == WAL_MARK_SHORT_DATA ? 2 : 5;
    if (parts->block_count == 0 ||
        (uint64_t)at + parts->image.bytes + parts->changes.bytes + parts->main.bytes >
            record->bytes)
        return false;
    parts->image.data = record->data + at;
    parts->changes.data = parts->image.data + parts->image.bytes;
    parts->main.data = record->data + record->bytes - parts->main.bytes;
    return true;
}

static uint32_t item_at(byte_span span, size_t index)
{
    return index < span.bytes / 2 ? half_word_at(span.data, 2 * index) : 0;
}

static void tell(const row_record *parts, row_change change, uint32_t item)
{
    parts->visit(parts->state, parts->record, change,
                 parts->blocks[change == ROW_DELETED ? parts->block_count - 1 : 0], item);
}

/* A redirection is a pair of items, of which the first loses its row. Returns where they end. */
static size_t tell_removed(const row_record *parts, size_t at, size_t count, size_t step)
{
    for (size_t i = 0; i < count; i++)
        tell(parts, ROW_REMOVED, item_at(parts->changes, at + i * step));
    return at + count * step;
}

/* An image is of the page afterwards, and takes the place of the lists. */
static void tell_pruning(const row_record *parts, uint32_t major)
{
    const unsigned flags = major >= 1700 && parts->main.bytes > 1 ? parts->main.data[1] : 0;
    const byte_span lists = parts->changes;
    size_t at = (flags & PRUNE_FREEZES) != 0 ? 2 + item_at(lists, 0) * FREEZE_PLAN_ITEMS : 0;

    if (parts->is_compressed ||
        (parts->image.bytes > 0 && parts->image.bytes < PAGE_HEADER_BYTES)) {
        tell(parts, ROWS_PRUNED, 0);
    } else if (parts->image.bytes > 0) {
        for (uint32_t item = 1; item <= HEAP_ROWS_MAX; item++) {
            if (!heap_has_row(parts->image.data, parts->image.bytes, item))
                tell(parts, ROW_REMOVED, item);
        }
    } else if (major < 1700) {
        at = tell_removed(parts, 0, item_at(parts->main, REDIRECTED_COUNT_AT), 2);
        tell_removed(parts, at, lists.bytes / 2 - (size_t)slru_min(at, lists.bytes / 2), 1);
    } else {
        for (unsigned list = PRUNE_REDIRECTS; list <= PRUNE_FREES; list *= 2) {
            if ((flags & list) != 0)
                at = tell_removed(parts, at + 1, item_at(lists, at),
                                  list == PRUNE_REDIRECTS ? 2 : 1);
        }
    }
    if ((flags & PRUNE_FREEZES) != 0)
        tell(parts, ROWS_FROZEN, 0);
}

void wal_visit_rows(const wal_record *record, uint32_t major, row_change_visitor *visit,
                    void *state)
{
    const unsigned type = record->type & ~(unsigned)TYPE_BEGINS_PAGE;
    const bool is_update = type == TYPE_UPDATE || type == TYPE_UPDATE_ON_PAGE;
    row_record parts = {.record = record, .visit = visit, .state = state};

    if (type < TYPE_PRUNE || type > TYPE_UPDATE_ON_PAGE || !find_parts(&parts, major))
        return;
    if (type <= (major >= 1700 ? TYPE_PRUNE_LAST : TYPE_PRUNE))
        tell_pruning(&parts, major);
    else if (type == (major >= 1400 ? TYPE_FREEZE_UNTIL_16 : TYPE_FREEZE_UNTIL_13))
        tell(&parts, ROWS_FROZEN, 0);
    if (type == TYPE_DELETE || is_update)
        tell(&parts, ROW_DELETED, item_at(parts.main, OLD_ITEM_AT));
    if (type == TYPE_INSERT || is_update)
        tell(&parts, ROW_INSERTED, item_at(parts.main, is_update ? NEW_ITEM_AT : 0));
    for (uint32_t i = 0; type == TYPE_INSERT_MANY && i < item_at(parts.main, INSERTED_COUNT_AT);
         i++)
        tell(&parts, ROW_INSERTED,
             type != record->type ? i + 1 : item_at(parts.main, INSERTED_ITEMS_AT + i));
}
