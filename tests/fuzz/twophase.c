/* A prepared transaction's file, of each layout: the xids that it is said to have are inside it. */
#include "cluster/twophase.h"
#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static const uint32_t majors[] = {906, 1100, 1500};
    const uint32_t start[] = {0x57F94534, (uint32_t)(bytes + 12)};
    uint8_t *file = malloc(sizeof start + bytes);

    require(file != NULL);
    memcpy(file, start, sizeof start);
    memcpy(file + sizeof start, data, bytes);
    for (size_t i = 0; i < sizeof majors / sizeof *majors; i++) {
        twophase_head head;

        twophase_parse(data, bytes, majors[i], &head);
        if (twophase_parse(file, sizeof start + bytes, majors[i], &head))
            require((size_t)(head.children - file) + 4 * (size_t)head.child_count <=
                    sizeof start + bytes);
    }
    free(file);
    return 0;
}
