/* What corrects pg_control: the pages of pg_database, and a backup's first checkpoint record. */
#include "cluster/backup.h"
#include "cluster/catalog.h"
#include "cluster/words.h"
#include "fuzz/fuzz.h"

enum {
    PAGE_BYTES = 256,
    RECORD_AT = 24,
    CHECKSUM_AT = 20,
    HEADER_BYTES = 24
};

/* Gives the record at the start of the page the checksum that libFuzzer would not guess. */
static void seal(uint8_t page[PAGE_BYTES], uint32_t length)
{
    uint8_t *record = page + RECORD_AT;
    uint8_t checked[PAGE_BYTES];

    memcpy(record, &length, sizeof length);
    memcpy(checked, record + HEADER_BYTES, length - HEADER_BYTES);
    memcpy(checked + length - HEADER_BYTES, record, CHECKSUM_AT);

    const uint32_t checksum = crc32c(checked, length - sizeof checksum);
    memcpy(record + CHECKSUM_AT, &checksum, sizeof checksum);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static const uint32_t majors[] = {906, 1200, 1500};
    fuzz_input input = {data, bytes};
    cluster_control cluster = {.major = majors[take_below(&input, 3)],
                               .version = 1300,
                               .page_bytes = PAGE_BYTES,
                               .wal_page_bytes = PAGE_BYTES,
                               .next_xid = 100000,
                               .next_multixact = 1000};
    const uint32_t length = HEADER_BYTES + take_below(&input, PAGE_BYTES - 2 * HEADER_BYTES);
    uint8_t page[PAGE_BYTES];
    frozen_limits limits;

    take_bytes(&input, page, sizeof page);
    if (frozen_decode(page, sizeof page, &cluster, &limits))
        require((int32_t)(100000 - limits.xid) >= 0 && (int32_t)(1000 - limits.multixact) >= 0);
    backup_take_checkpoint(data, bytes, length, &cluster);
    seal(page, length);
    require(backup_take_checkpoint(page, sizeof page, RECORD_AT, &cluster) == (length >= 110));
    return 0;
}
