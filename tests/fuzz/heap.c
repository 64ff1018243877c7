/*
 * A table's page: nothing outside it is read, a row that was only locked, or is frozen, is never
 * taken for evidence, and a page counts as settled only if each of its rows is.
 */
#include "cluster/heap.h"
#include "format/status.h"
#include "fuzz/fuzz.h"

#include <stdlib.h>

enum {
    POINTERS_END_AT = 12,
    POINTERS_AT = 24,
    ROW_BYTES = 24,
    MASK_AT = 20,
    DATA_OFFSET_AT = 22,
    FROZEN_AND_LOCKED = 0x380
};

/* A sound page, which libFuzzer would hardly find, with the input as its rows' headers. */
static size_t build(uint8_t *page, fuzz_input *input, uint16_t forced_bits)
{
    const size_t rows = take_below(input, HEAP_ROWS_MAX + 1);
    const uint16_t header[] = {(uint16_t)(POINTERS_AT + 4 * rows),
                               (uint16_t)(HEAP_PAGE_BYTES - ROW_BYTES * rows), HEAP_PAGE_BYTES,
                               HEAP_PAGE_BYTES | 4};

    memset(page, 0, HEAP_PAGE_BYTES);
    memcpy(page + POINTERS_END_AT, header, sizeof header);
    for (size_t i = 0; i < rows; i++) {
        const unsigned offset = (unsigned)(header[1] + ROW_BYTES * i);
        const struct {
            unsigned offset : 15, state : 2, length : 15;
        } pointer = {offset & 0x7FFF, 1, ROW_BYTES};
        const uint16_t mask = take_below(input, 65536) | forced_bits;

        memcpy(page + POINTERS_AT + 4 * i, &pointer, sizeof pointer);
        take_bytes(input, page + offset, 8);
        page[offset] ^= (uint8_t)i;
        page[offset + 4] |= 1;
        memcpy(page + offset + MASK_AT, &mask, sizeof mask);
        page[offset + DATA_OFFSET_AT] = ROW_BYTES;
    }
    return rows;
}

static bool agrees(const heap_statuses *statuses, heap_claim claim)
{
    const uint32_t index = claim.id - statuses->oldest;
    const slru_status status =
        index < statuses->count ? slru_status_in_page(statuses->packed, index) : SLRU_IN_PROGRESS;

    return claim.kind == CLAIM_NONE ||
           (claim.kind == CLAIM_NEEDED && slru_status_is_final(status)) ||
           (claim.kind == CLAIM_COMMITTED && status == SLRU_COMMITTED) ||
           (claim.kind == CLAIM_ABORTED && status == SLRU_ABORTED);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static const uint8_t packed[] = {0x55, 0xAA, 0xE4, 0x1B, 0};
    const heap_statuses statuses = {packed, 0, 0, 16};
    uint8_t *page = malloc(HEAP_PAGE_BYTES);
    fuzz_input input = {data, bytes / 2};

    require(page != NULL);
    build(page, &(fuzz_input){data, bytes}, FROZEN_AND_LOCKED);
    require(heap_page_check(page, &statuses) == HEAP_SETTLED);
    build(page, &input, 0);
    require(heap_page_check(page, &statuses) <= HEAP_ROWS);

    /* The second half of the input then damages the page. */
    for (input = (fuzz_input){data + bytes / 2, bytes - bytes / 2}; input.bytes > 0;) {
        const uint16_t at = take_below(&input, HEAP_PAGE_BYTES);

        take_bytes(&input, page + at, 1);
    }

    const bool settled = heap_page_check(page, &statuses) == HEAP_SETTLED;
    for (uint32_t item = 1; heap_has_item(page, HEAP_PAGE_BYTES, item); item++) {
        heap_row row;

        if (heap_row_at(page, HEAP_PAGE_BYTES, item, &row) && settled)
            require(agrees(&statuses, row.inserter) && agrees(&statuses, row.deleter));
    }
    require(!heap_page_checksum_holds(page, 0) || !heap_page_checksum_holds(page, 1));
    free(page);
    return 0;
}
