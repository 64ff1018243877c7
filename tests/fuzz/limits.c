/* What corrects pg_control: the pages of pg_database. No limit is ever in the future. */
#include "cluster/catalog.h"
#include "fuzz/fuzz.h"

#define PAGE_BYTES 256u

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static const uint32_t majors[] = {906, 1200, 1500};
    fuzz_input input = {data, bytes};
    const cluster_control cluster = {.major = majors[take_below(&input, 3)],
                                     .page_bytes = PAGE_BYTES,
                                     .next_xid = 100000,
                                     .next_multixact = 1000};
    uint8_t page[PAGE_BYTES];
    frozen_limits limits;

    take_bytes(&input, page, sizeof page);
    if (frozen_decode(page, sizeof page, &cluster, &limits))
        require((int32_t)(100000 - limits.xid) >= 0 && (int32_t)(1000 - limits.multixact) >= 0);
    return 0;
}
