/*
 * A record's header is followed by a reference to each page that it changes, and then by the length
 * of its main data, which comes last of all. The record's checksum has held, so the bounds are
 * checked only as far as it takes to stay inside it.
 */
#include "cluster/wal_rows.h"

enum {
    TYPE_CLEAN_FIRST = 0x0910, /* what these three are has changed from version to version */
    TYPE_CLEAN_LAST = 0x0930,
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
    REFERENCE_BYTES_MAX = 27,
    REFERENCES_MAX = 6,

    OLD_ITEM_AT = 4,
    NEW_ITEM_AT = 12,
    ITEM_COUNT_AT = 2,
    ITEMS_AT = 4
};

typedef struct record_parts {
    wal_block blocks[2]; /* an update's new page, and then its old one */
    size_t block_count;
    wal_block latest; /* of any fork */
    const uint8_t *main;
    size_t main_bytes;
} record_parts;

static size_t take_reference(record_parts *parts, const uint8_t *stored, uint32_t major)
{
    const uint8_t flags = stored[1];
    const uint8_t compressed = major >= 1500 ? 0x1C : 0x02;
    wal_block *place = &parts->latest;
    size_t at = 4;

    if ((flags & BLOCK_HAS_IMAGE) != 0)
        at += (stored[8] & IMAGE_HAS_HOLE) != 0 && (stored[8] & compressed) != 0 ? 7 : 5;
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

static record_parts find_parts(const wal_record *record, uint32_t major)
{
    uint8_t head[REFERENCES_MAX * REFERENCE_BYTES_MAX + 16] = {0};
    record_parts parts = {0};
    size_t at = 0;

    memcpy(head, record->data, slru_min(record->bytes, sizeof head));
    for (size_t i = 0; i < REFERENCES_MAX && at < record->bytes && head[at] <= BLOCK_ID_MAX; i++)
        at += take_reference(&parts, head + at, major);
    at += head[at] == WAL_MARK_ORIGIN ? 3 : 0;
    at += head[at] == WAL_MARK_TOP_XID ? 5 : 0;
    if (head[at] >= WAL_MARK_LONG_DATA)
        parts.main_bytes = (size_t)slru_min(
            head[at] == WAL_MARK_SHORT_DATA ? head[at + 1] : word_at(head, at + 1), record->bytes);
    parts.main = record->data + record->bytes - parts.main_bytes;
    return parts;
}

static uint32_t item_at(const record_parts *parts, size_t at)
{
    return at + sizeof(uint16_t) <= parts->main_bytes ? half_word_at(parts->main, at) : 0;
}

void wal_visit_rows(const wal_record *record, uint32_t major, row_change_visitor *visit,
                    void *state)
{
    const unsigned type = record->type & ~(unsigned)TYPE_BEGINS_PAGE;

    if (type < TYPE_CLEAN_FIRST || type > TYPE_UPDATE_ON_PAGE)
        return;

    const record_parts parts = find_parts(record, major);
    const bool is_update = type == TYPE_UPDATE || type == TYPE_UPDATE_ON_PAGE;

    if (parts.block_count == 0)
        return;
    if (type <= TYPE_CLEAN_LAST)
        visit(state, record, ROWS_CLEANED, parts.blocks[0], 0);
    if (type == TYPE_DELETE || is_update)
        visit(state, record, ROW_DELETED, parts.blocks[parts.block_count - 1],
              item_at(&parts, OLD_ITEM_AT));
    if (type == TYPE_INSERT || is_update)
        visit(state, record, ROW_INSERTED, parts.blocks[0],
              item_at(&parts, is_update ? NEW_ITEM_AT : 0));
    for (uint32_t i = 0; type == TYPE_INSERT_MANY && i < item_at(&parts, ITEM_COUNT_AT); i++)
        visit(state, record, ROW_INSERTED, parts.blocks[0],
              type != record->type ? i + 1 : item_at(&parts, ITEMS_AT + i * sizeof(uint16_t)));
}
