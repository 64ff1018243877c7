/* A simulated file. */
#include "disk/file.h"

#include "disk/arena.h"
#include "support/expect.h"

#include <string.h>

static const uint8_t zeroes[SLRU_SECTOR_BYTES];

static size_t sectors_in(uint64_t bytes)
{
    return (size_t)slru_divide_up(bytes, SLRU_SECTOR_BYTES);
}

static const uint8_t *bytes_of(const sector_version *version)
{
    return version ? version->bytes : zeroes;
}

/* A version like `older`, except for a range. */
static const sector_version *revise(const sector_version *older, size_t at, const void *data,
                                    size_t bytes)
{
    sector_version *version = arena_take(sizeof *version);
    version->older = older;
    version->from = (uint16_t)at;
    version->to = (uint16_t)(at + bytes);
    if (bytes < SLRU_SECTOR_BYTES)
        memcpy(version->bytes, bytes_of(older), SLRU_SECTOR_BYTES);
    memcpy(version->bytes + at, data, bytes);
    const bool blank = memcmp(version->bytes, zeroes, SLRU_SECTOR_BYTES) == 0;
    version->hash = blank ? 0 : slru_checksum(version->bytes, SLRU_SECTOR_BYTES);
    return version;
}

/* Changes the sector at `offset`, from there on, and returns how many of `bytes` that took. */
static size_t write_sector(sim_file *file, const void *data, size_t bytes, uint64_t offset)
{
    const size_t sector = (size_t)(offset / SLRU_SECTOR_BYTES);
    const size_t at = (size_t)(offset % SLRU_SECTOR_BYTES);
    const size_t taken = (size_t)slru_min(bytes, SLRU_SECTOR_BYTES - at);
    file->cached[sector] = revise(file->cached[sector], at, data, taken);
    file->dirty[sector] = true;
    return taken;
}

static void set_length(sim_file *file, uint64_t length)
{
    expect_at_most(sectors_in(length), FILE_SECTORS_MAX);
    file->length = length;
    file->shortest = slru_min(file->shortest, length);
    file->longest = slru_max(file->longest, length);
}

static void sync_length(sim_file *file)
{
    file->synced_length = file->shortest = file->longest = file->length;
}

sim_file *sim_file_create(void)
{
    return memset(arena_take(sizeof(sim_file)), 0, sizeof(sim_file));
}

size_t sim_file_read(const sim_file *file, void *buffer, size_t bytes, uint64_t offset)
{
    const size_t total = offset < file->length ? (size_t)slru_min(bytes, file->length - offset) : 0;
    for (size_t done = 0; done < total;) {
        const size_t at = (size_t)((offset + done) % SLRU_SECTOR_BYTES);
        const size_t taken = (size_t)slru_min(total - done, SLRU_SECTOR_BYTES - at);
        const uint8_t *sector = bytes_of(file->cached[(offset + done) / SLRU_SECTOR_BYTES]);
        memcpy((uint8_t *)buffer + done, sector + at, taken);
        done += taken;
    }
    return total;
}

void sim_file_write(sim_file *file, const void *buffer, size_t bytes, uint64_t offset)
{
    set_length(file, slru_max(file->length, offset + bytes));
    for (size_t done = 0; done < bytes;)
        done += write_sector(file, (const uint8_t *)buffer + done, bytes - done, offset + done);
}

void sim_file_resize(sim_file *file, uint64_t length)
{
    for (uint64_t offset = length; offset < file->length;)
        offset += write_sector(file, zeroes, SLRU_SECTOR_BYTES, offset);
    set_length(file, length);
}

void sim_file_sync(sim_file *file)
{
    for (size_t i = 0; i < sectors_in(file->longest); i++) {
        if (file->dirty[i])
            file->synced[i] = file->cached[i];
        file->dirty[i] = false;
    }
    sync_length(file);
}

void sim_file_fail_sync(sim_file *file, bool drops_data)
{
    for (size_t i = 0; i < sectors_in(file->length); i++) {
        if (drops_data)
            file->cached[i] = file->synced[i];
        file->dirty[i] = false;
    }
}

static uint64_t surviving_length(const sim_file *file, const cut_fate *fate, random_source *random)
{
    if (random_below(random, 100) < fate->length_percent)
        return file->length;
    if (!fate->keeps_between || random_below(random, 2) == 0)
        return file->synced_length;
    const uint64_t length =
        file->shortest + random_below(random, file->longest - file->shortest + SLRU_SECTOR_BYTES);
    return slru_min(slru_max(file->shortest, length - length % SLRU_SECTOR_BYTES), file->longest);
}

/* One of the unsynced writes is in the sector only up to some byte, and then old bytes or noise. */
static const sector_version *tear(const sector_version *version, const sector_version *synced,
                                  random_source *random)
{
    while (version->older != synced && random_below(random, 2) == 0)
        version = version->older;

    const size_t at =
        version->from + (size_t)random_below(random, (uint64_t)(version->to - version->from));
    uint8_t rest[SLRU_SECTOR_BYTES];

    memcpy(rest, bytes_of(version->older), sizeof rest);
    if (random_below(random, 2) == 0)
        memset(rest, (int)random_below(random, UINT8_MAX) + 1, sizeof rest);
    return revise(version, at, rest + at, version->to - at);
}

static const sector_version *surviving_version(const sim_file *file, size_t sector,
                                               const cut_fate *fate, random_source *random)
{
    const sector_version *version = file->cached[sector];
    const sector_version *synced = file->synced[sector];
    if (version == synced || random_below(random, 100) < fate->sector_percent)
        return version;
    if (fate->tears && random_below(random, 3) == 0)
        return tear(version, synced, random);
    if (!fate->keeps_between)
        return synced;
    do
        version = version->older;
    while (version != synced && random_below(random, 2) == 0);
    return version;
}

sim_file *sim_file_cut(const sim_file *file, const cut_fate *fate, random_source *random)
{
    sim_file *survivor = sim_file_create();
    survivor->length = surviving_length(file, fate, random);
    sync_length(survivor);
    for (size_t i = 0; i < sectors_in(survivor->length); i++)
        survivor->cached[i] = survivor->synced[i] = surviving_version(file, i, fate, random);
    return survivor;
}

uint64_t sim_file_hash(const sim_file *file)
{
    uint64_t hashes[FILE_SECTORS_MAX + 1];
    const size_t count = sectors_in(file->length);
    for (size_t i = 0; i < count; i++)
        hashes[i] = file->cached[i] ? file->cached[i]->hash : 0;
    hashes[count] = file->length;
    return slru_checksum(hashes, (count + 1) * sizeof hashes[0]);
}
