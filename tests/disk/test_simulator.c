/* The simulated disk itself: a kinder one would let every other test here pass for nothing. */
#include "disk/disk.h"
#include "support/all.h"

#include <errno.h>
#include <string.h>

enum {
    CUTS = 2000
};

static const cut_fate fate_any = {
    .sector_percent = 40, .length_percent = 40, .name_percent = 50, .keeps_between = true};

static int create(sim_disk *disk, const char *name)
{
    const int handle = disk->io.open(disk, -1, name, SLRU_IO_CREATE);
    expect_at_most(handle, DISK_HANDLES_MAX);
    return handle;
}

static void fill(sim_disk *disk, int handle, int value, size_t sectors)
{
    uint8_t data[4 * SLRU_SECTOR_BYTES];
    const size_t bytes = sectors * SLRU_SECTOR_BYTES;
    expect_equal(disk->io.write(disk, handle, memset(data, value, bytes), bytes, 0), bytes);
}

/* A durable file called "file", of two sectors full of ones. Returns its handle. */
static int create_durable(sim_disk *disk)
{
    const int handle = create(disk, "file");
    fill(disk, handle, 1, 2);
    expect_equal(disk->io.sync(disk, handle), 0);
    expect_equal(disk->io.sync_directory(disk, -1), 0);
    return handle;
}

/* What a sector is full of. */
static unsigned value_of(const sim_disk *disk, size_t sector)
{
    uint8_t data[SLRU_SECTOR_BYTES];
    expect_equal(sim_file_read(disk_find(disk, "file"), data, sizeof data, sector * sizeof data),
                 sizeof data);
    expect(memcmp(data, data + 1, sizeof data - 1) == 0);
    return data[0];
}

/* A mask of the numbers that `classify` gives over many cuts. */
static uint64_t outcomes(const sim_disk *disk, unsigned (*classify)(const sim_disk *disk))
{
    random_source random = random_stream(0);
    uint64_t seen = 0;
    for (int i = 0; i < CUTS; i++)
        seen |= UINT64_C(1) << classify(disk_cut(disk, &fate_any, &random));
    return seen;
}

static unsigned by_contents(const sim_disk *disk)
{
    return (value_of(disk, 0) - 1) * 3 + value_of(disk, 1) - 1;
}

static unsigned by_length(const sim_disk *disk)
{
    return (unsigned)(disk_find(disk, "file")->length / SLRU_SECTOR_BYTES);
}

static unsigned by_names(const sim_disk *disk)
{
    return (disk_find(disk, "file") ? 1U : 0U) | (disk_find(disk, "renamed") ? 2U : 0U) |
           (disk_find(disk, "new") ? 4U : 0U);
}

START_TEST(each_sector_keeps_any_version_since_the_sync)
{
    sim_disk *disk = disk_create();
    const int handle = create_durable(disk);
    expect_equal(outcomes(disk, by_contents), 1);
    fill(disk, handle, 2, 2);
    fill(disk, handle, 3, 2);
    expect_equal(outcomes(disk, by_contents), (1 << 9) - 1);
    expect_equal(disk->io.sync(disk, handle), 0);
    expect_equal(outcomes(disk, by_contents), 1 << 8);
}
END_TEST

START_TEST(a_file_keeps_any_length_since_the_sync)
{
    sim_disk *disk = disk_create();
    const int handle = create_durable(disk);
    fill(disk, handle, 2, 4);
    expect_equal(disk->io.resize(disk, handle, SLRU_SECTOR_BYTES), 0);
    expect_equal(outcomes(disk, by_length), 1 << 1 | 1 << 2 | 1 << 3 | 1 << 4);
    expect_equal(disk->io.sync(disk, handle), 0);
    expect_equal(outcomes(disk, by_length), 1 << 1);
}
END_TEST

START_TEST(names_last_only_once_the_directory_is_synced)
{
    sim_disk *disk = disk_create();
    create_durable(disk);
    expect_equal(disk->io.rename(disk, -1, "file", "renamed"), 0);
    expect_equal(disk->io.sync(disk, create(disk, "new")), 0);
    expect_equal(outcomes(disk, by_names), 1 << 1 | 1 << 2 | 1 << 5 | 1 << 6);

    expect_equal(disk->io.sync_directory(disk, -1), 0);
    expect_equal(disk->io.remove(disk, -1, "new"), 0);
    expect_equal(outcomes(disk, by_names), 1 << 2 | 1 << 6);
}
END_TEST

START_TEST(a_sync_after_a_failed_one_saves_nothing)
{
    const fault failure = {"sync", CALL_SYNC, .system_errno = EIO, .drops_data = _i == 1};
    sim_disk *disk = disk_create();
    const int handle = create_durable(disk);
    fill(disk, handle, 2, 1);
    fault_arm(&failure, 0, 1);
    expect_equal(disk->io.sync(disk, handle), -EIO);
    expect_equal(disk->io.sync(disk, handle), 0);

    expect_equal(value_of(disk, 0), failure.drops_data ? 1 : 2);
    expect_equal(outcomes(disk, by_contents), failure.drops_data ? 1 : 1 | 1 << 3);
    fill(disk, handle, 2, 1);
    expect_equal(disk->io.sync(disk, handle), 0);
    expect_equal(outcomes(disk, by_contents), 1 << 3);
}
END_TEST

START_TEST(equal_disks_count_once)
{
    random_source random = random_stream(0);
    sim_disk *disk = disk_create();
    const int handle = create_durable(disk);
    const uint64_t hash = disk_hash(disk);
    fill(disk, handle, 2, 1);
    expect(disk_hash(disk) != hash);
    expect_equal(disk_hash(disk_cut(disk, &fate_lose_all, &random)), hash);
    fill(disk, handle, 1, 1);
    expect_equal(disk_hash(disk), hash);
}
END_TEST

void add_tests(Suite *suite)
{
    add_test(suite, each_sector_keeps_any_version_since_the_sync);
    add_test(suite, a_file_keeps_any_length_since_the_sync);
    add_test(suite, names_last_only_once_the_directory_is_synced);
    add_loop_test(suite, a_sync_after_a_failed_one_saves_nothing, 2);
    add_test(suite, equal_disks_count_once);
}
