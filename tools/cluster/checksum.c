/* CRC-32C by table, or by the processor's instruction, which reads WAL ten times as fast. */
#include "cluster/checksum.h"

#include "cluster/words.h"

#define POLYNOMIAL UINT32_C(0x82F63B78)

static uint32_t extend_by_table(uint32_t remainder, const uint8_t *data, size_t bytes)
{
    static uint32_t table[256];

    for (uint32_t byte = 1; table[255] == 0; byte++) {
        uint32_t entry = byte;

        for (int bit = 0; bit < 8; bit++)
            entry = entry >> 1 ^ ((entry & 1) != 0 ? POLYNOMIAL : 0);
        table[byte] = entry;
    }
    for (size_t i = 0; i < bytes; i++)
        remainder = remainder >> 8 ^ table[(remainder ^ data[i]) & 0xFF];
    return remainder;
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) static uint32_t extend_by_words(uint32_t remainder,
                                                                  const uint8_t *data, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += sizeof(uint64_t))
        remainder = (uint32_t)__builtin_ia32_crc32di(remainder, long_word_at(data, at));
    return remainder;
}
#endif

uint32_t crc32c_extend(uint32_t checksum, const uint8_t *data, size_t bytes)
{
    uint32_t remainder = ~checksum;
    size_t done = 0;

#ifdef __x86_64__
    if (__builtin_cpu_supports("sse4.2")) {
        done = bytes - bytes % sizeof(uint64_t);
        remainder = extend_by_words(remainder, data, done);
    }
#endif
    return ~extend_by_table(remainder, data + done, bytes - done);
}
