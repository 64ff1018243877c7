/*
 * WAL: a record of any type and contents is read inside its bounds, and a damaged one is refused.
 */
#include "cluster/wal.h"
#include "cluster/checksum.h"
#include "cluster/wal_rows.h"
#include "fuzz/fuzz.h"

enum {
    PAGE_BYTES = 256,
    RECORD_AT = 40,
    CHECKSUM_AT = 20,
    HEADER_BYTES = 24
};

typedef struct one_page {
    uint8_t bytes[PAGE_BYTES];
    unsigned records;
    uint32_t major;
} one_page;

static bool load(void *state, uint64_t segment, file_bytes *loaded)
{
    if (segment != 0)
        return false;
    *loaded = (file_bytes){.data = malloc(PAGE_BYTES), .bytes = PAGE_BYTES};
    require(loaded->data != NULL);
    memcpy(loaded->data, ((one_page *)state)->bytes, PAGE_BYTES);
    return true;
}

static void visit_row(void *state, const wal_record *record, row_change change, wal_block place,
                      uint32_t item)
{
    (void)state;
    (void)record;
    (void)place;
    require(item <= UINT16_MAX && (change < ROWS_FROZEN || item == 0));
}

static bool visit(void *state, const wal_record *record)
{
    ((one_page *)state)->records++;
    require(record->end <= PAGE_BYTES);
    require(record->listed_count == 0 ||
            (record->listed >= record->data &&
             record->listed + 4 * (size_t)record->listed_count <= record->data + record->bytes));

    /* In memory of its own, so that a read past its end shows. */
    wal_record alone = *record;
    uint8_t *data = malloc(record->bytes + (record->bytes == 0));

    require(data != NULL);
    alone.data = memcpy(data, record->data, record->bytes);
    wal_visit_rows(&alone, ((one_page *)state)->major, visit_row, NULL);
    free(data);
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static const uint32_t majors[] = {906, 1500, 1800};
    fuzz_input input = {data, bytes};
    const cluster_control cluster = {.major = majors[take_below(&input, 3)],
                                     .wal_page_bytes = PAGE_BYTES,
                                     .wal_segment_bytes = PAGE_BYTES};
    const uint32_t length =
        HEADER_BYTES + take_below(&input, PAGE_BYTES - RECORD_AT - HEADER_BYTES);
    const uint32_t flipped = 32 + take_below(&input, 8 * length - 32);
    one_page page = {.major = cluster.major};
    const wal_walk walk = {&cluster, load, visit, &page};
    uint8_t *record = page.bytes + RECORD_AT;

    take_bytes(&input, record, PAGE_BYTES - RECORD_AT);
    wal_follow(&walk, 0);

    /* The checksum, which libFuzzer would not guess. */
    memcpy(record, &length, sizeof length);

    const uint32_t checksum =
        crc32c_extend(crc32c(record + HEADER_BYTES, length - HEADER_BYTES), record, CHECKSUM_AT);
    memcpy(record + CHECKSUM_AT, &checksum, sizeof checksum);

    const wal_end end = wal_follow(&walk, 0);
    require(end.reason == NULL || strstr(end.reason, "not laid out") != NULL);
    record[flipped / 8] ^= (uint8_t)(1u << flipped % 8);
    page.records = 0;
    require(wal_follow(&walk, 0).reason != NULL && page.records == 0);
    return 0;
}
