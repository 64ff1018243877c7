/* PostgreSQL's pg_control: only a whole file of a known version is believed. */
#include "cluster/control.h"
#include "fuzz/fuzz.h"

enum {
    VERSION_AT = 8,
    STATE_AT = 16,
    USED_BYTES = 296
};

static const struct {
    uint32_t version;
    size_t checksum_at;
} known[] = {{960, 256},  {1002, 288}, {1100, 280}, {1201, 288},
             {1300, 288}, {1700, 288}, {1800, 292}};

static bool decodes(const uint8_t *data, size_t bytes)
{
    cluster_control control = {0};
    return cluster_control_decode(data, bytes, &control) == NULL;
}

/* Appends the CRC-32C of the bytes before `at`, which libFuzzer would not guess. */
static void seal(uint8_t *stored, size_t at)
{
    uint32_t crc = UINT32_MAX;
    for (size_t bit = 0; bit < 8 * at; bit++)
        crc = crc >> 1 ^ ((crc ^ stored[bit / 8] >> bit % 8) & 1) * UINT32_C(0x82F63B78);
    crc = ~crc;
    memcpy(stored + at, &crc, sizeof crc);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    require(!decodes(data, bytes) || bytes > known[0].checksum_at);

    fuzz_input input = {data, bytes};
    const size_t layout = take_below(&input, sizeof known / sizeof known[0]);
    const size_t end = known[layout].checksum_at + sizeof(uint32_t);
    const size_t flipped = take_below(&input, (uint32_t)end * 8);
    const uint32_t state = take_below(&input, CLUSTER_IN_PRODUCTION + 2);
    uint8_t stored[USED_BYTES];
    take_bytes(&input, stored, sizeof stored);
    memcpy(stored + VERSION_AT, &known[layout].version, sizeof(uint32_t));
    memcpy(stored + STATE_AT, &state, sizeof state);
    seal(stored, known[layout].checksum_at);
    require(decodes(stored, end) == (state <= CLUSTER_IN_PRODUCTION));
    require(!decodes(stored, end - 1));
    stored[flipped / 8] ^= (uint8_t)(1U << flipped % 8);
    require(!decodes(stored, end));
    return 0;
}
