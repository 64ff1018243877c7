/* CRC-32C, which guards pg_control, WAL records and the files of prepared transactions. */
#ifndef TOOLS_CLUSTER_CHECKSUM_H
#define TOOLS_CLUSTER_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* `checksum` is that of the bytes before, or 0. */
uint32_t crc32c_extend(uint32_t checksum, const uint8_t *data, size_t bytes);

static inline uint32_t crc32c(const uint8_t *data, size_t bytes)
{
    return crc32c_extend(0, data, bytes);
}

#endif
