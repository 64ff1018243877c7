/*
 * PostgreSQL's pg_control: only a whole file of a known version is believed. The file is written
 * to global/ in the current directory.
 */
#include "source/cluster.h"
#include "fuzz/fuzz.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    VERSION_AT = 8,
    USED_BYTES = 296
};

static bool loads(const void *data, size_t bytes)
{
    const int file = open("global/pg_control", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    require(file >= 0);
    require(write(file, data, bytes) == (ssize_t)bytes && ftruncate(file, (off_t)bytes) == 0);
    require(close(file) == 0);
    cluster_control control;
    return cluster_control_load(".", &control);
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
    require(!loads(data, bytes) || bytes >= USED_BYTES);

    uint8_t stored[USED_BYTES];
    take_bytes(&(fuzz_input){data, bytes}, stored, sizeof stored);
    uint32_t version;
    memcpy(&version, stored + VERSION_AT, sizeof version);
    if (bytes % 2 == 0) { /* half the time, one that is or might be real */
        version = 1000 + version % 10 * 100;
        memcpy(stored + VERSION_AT, &version, sizeof version);
    }
    seal(stored, version == 1800 ? 292 : 288);
    require(loads(stored, sizeof stored) ==
            (version == 1300 || version == 1700 || version == 1800));
    return 0;
}
