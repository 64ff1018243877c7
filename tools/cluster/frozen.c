/* Reading datfrozenxid and datminmxid from the rows of pg_database. */
#include "cluster/frozen.h"

#include <inttypes.h>
#include <string.h>

#include "cluster/words.h"
#include "source/path.h"

enum {
    DATABASE_CATALOG_OID = 1262,
    MAP_MAGIC = 0x592717,
    MAP_HEADER_BYTES = 8,
    MAP_ENTRY_BYTES = 8,
    CATALOG_BYTES_MAX = 64 << 20,

    AT_PAGE_LOWER = 12, /* the end of the line pointers */
    PAGE_HEADER_BYTES = 24,
    POINTER_NORMAL = 1,

    AT_INFOMASK = 20,
    AT_HEADER_LENGTH = 22,
    XMAX_ONLY_LOCKS = 0x80,
    XMIN_COMMITTED = 0x100,
    XMIN_INVALID = 0x200,
    XMAX_COMMITTED = 0x400,

    HALF_DROPPED = -2 /* as datconnlimit: such a database holds nothing back */
};

typedef struct row_layout {
    size_t connection_limit;
    size_t frozen_xid; /* datminmxid follows it */
} row_layout;

static row_layout layout_of(uint32_t major)
{
    if (major >= 1500)
        return (row_layout){80, 84};
    return major >= 1200 ? (row_layout){208, 216} : (row_layout){204, 212};
}

/* A version that is dead but not yet marked so still counts, which errs towards reporting a loss.
 */
static bool is_marked_dead(const uint8_t *row)
{
    const uint16_t mask = half_word_at(row, AT_INFOMASK);

    return (mask & (XMIN_COMMITTED | XMIN_INVALID)) == XMIN_INVALID ||
           (mask & (XMAX_COMMITTED | XMAX_ONLY_LOCKS)) == XMAX_COMMITTED;
}

/* Returns false for a value from the future, which makes the server itself refuse to truncate. */
static bool lower_to(uint32_t *limit, uint32_t value, uint32_t next)
{
    if (next - value > next - *limit)
        *limit = value;
    return (int32_t)(next - value) >= 0;
}

/* Returns the number of rows that count, or -1 if the page makes no sense. */
static int scan_page(const uint8_t *page, const cluster_control *cluster, frozen_limits *limits)
{
    const row_layout at = layout_of(cluster->major);
    const size_t lower = half_word_at(page, AT_PAGE_LOWER);
    int rows = 0;

    if (lower < PAGE_HEADER_BYTES || lower > cluster->page_bytes)
        return -1;
    for (size_t position = PAGE_HEADER_BYTES; position + 4 <= lower; position += 4) {
        struct {
            unsigned offset : 15, flags : 2, bytes : 15;
        } pointer;

        memcpy(&pointer, page + position, sizeof pointer);
        if (pointer.flags != POINTER_NORMAL)
            continue;
        if (pointer.bytes <= AT_HEADER_LENGTH ||
            (uint32_t)pointer.offset + pointer.bytes > cluster->page_bytes)
            return -1;

        const uint8_t *row = page + pointer.offset;
        const size_t data = row[AT_HEADER_LENGTH];
        if (data + at.frozen_xid + 8 > pointer.bytes)
            return -1;
        if (is_marked_dead(row) ||
            (int32_t)word_at(row, data + at.connection_limit) == HALF_DROPPED)
            continue;
        if (!lower_to(&limits->xid, word_at(row, data + at.frozen_xid),
                      (uint32_t)cluster->next_xid) ||
            !lower_to(&limits->multixact, word_at(row, data + at.frozen_xid + 4),
                      cluster->next_multixact))
            return -1;
        rows++;
    }
    return rows;
}

bool frozen_decode(const uint8_t *table, size_t bytes, const cluster_control *cluster,
                   frozen_limits *limits)
{
    bool found = false;

    *limits = (frozen_limits){(uint32_t)cluster->next_xid, cluster->next_multixact};
    if (cluster->page_bytes < PAGE_HEADER_BYTES || bytes % cluster->page_bytes != 0)
        return false;
    for (size_t start = 0; start < bytes; start += cluster->page_bytes) {
        const int rows = scan_page(table + start, cluster, limits);

        if (rows < 0)
            return false;
        found = found || rows > 0;
    }
    return found;
}

/* VACUUM FULL moves the catalog to another file, which global/pg_filenode.map names. */
static uint32_t find_file_number(const char *data_directory)
{
    uint32_t number = 0;
    file_bytes map;

    if (path_load(path_join(data_directory, "global/pg_filenode.map").text, CATALOG_BYTES_MAX,
                  &map) < 0)
        return 0;
    if (map.bytes >= MAP_HEADER_BYTES && word_at(map.data, 0) == MAP_MAGIC) {
        const uint64_t count =
            slru_min(word_at(map.data, 4), (map.bytes - MAP_HEADER_BYTES) / MAP_ENTRY_BYTES);

        for (size_t i = 0; i < count; i++) {
            if (word_at(map.data, MAP_HEADER_BYTES + i * MAP_ENTRY_BYTES) == DATABASE_CATALOG_OID)
                number = word_at(map.data, MAP_HEADER_BYTES + i * MAP_ENTRY_BYTES + 4);
        }
    }
    free(map.data);
    return number;
}

bool frozen_load(const char *data_directory, const cluster_control *cluster, frozen_limits *limits)
{
    const short_text name = text_format("global/%" PRIu32, find_file_number(data_directory));
    file_bytes table;

    if (path_load(path_join(data_directory, name.text).text, CATALOG_BYTES_MAX, &table) < 0)
        return false;

    const bool decoded = frozen_decode(table.data, table.bytes, cluster, limits);
    free(table.data);
    return decoded;
}
