/*
 * Logs of format 1 open whole, and are upgraded safely under a power cut at any point. The use of
 * the spare control file on a full disk is cut in the same way.
 */
#include "disk/arena.h"
#include "disk/disk.h"
#include "disk/story.h"
#include "store/native.h"
#include "support/all.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum {
    PAGES = 36,
    CUTS_PER_CALL = 4
};

static slru_geometry clog_geometry(void)
{
    return slru_geometry_of(SLRU_FORMAT_NATIVE, SLRU_KIND_CLOG);
}

static void put_file(sim_disk *disk, const char *name, const void *bytes, size_t count,
                     uint64_t offset)
{
    if (!disk_find(disk, name))
        disk_change_name(disk, sim_file_create(), "", name);
    sim_file_write(disk_find(disk, name), bytes, count, offset);
    sim_file_sync(disk_find(disk, name));
    disk_sync_names(disk);
}

/*
 * The marks of each page, as format 1 has them; tests/unit shows that these are its bytes. A
 * crashed log has three pages past its durable end. The `early` version of a log lacks the aborts.
 */
static sim_disk *format_1_log(bool clean, bool early)
{
    const slru_geometry geometry = clog_geometry();
    const slru_control control = {.identity = {.uuid = {7}, .kind = SLRU_KIND_CLOG},
                                  .version = 1,
                                  .horizon = 1,
                                  .durable_end = clean ? PAGES : PAGES - 3,
                                  .clean = clean};
    sim_disk *disk = disk_create();
    uint8_t image[SLRU_IMAGE_BYTES];
    char name[SLRU_NAME_BYTES];

    for (uint64_t page = 0; page < PAGES; page++) {
        const uint64_t mark = mark_of(page) % PAGE_XIDS;
        uint8_t data[SLRU_PAGE_BYTES] = {0};
        data[mark / 4] |= (uint8_t)(SLRU_COMMITTED << mark % 4 * 2);
        data[(mark + 1) / 4] |= (uint8_t)((early ? 0 : SLRU_ABORTED) << (mark + 1) % 4 * 2);
        slru_image_encode(&control.identity, page, 0, data, image);
        slru_geometry_name(&geometry, page / SEGMENT_PAGES, name);
        put_file(disk, name, image, sizeof image, slru_geometry_offset(&geometry, page));
    }
    slru_control_encode(&control, image);
    put_file(disk, SLRU_CONTROL_NAME, image, SLRU_CONTROL_BYTES, 0);
    return disk;
}

static uint32_t version_of(const sim_disk *disk)
{
    uint8_t stored[SLRU_CONTROL_BYTES];
    slru_control control;
    const size_t bytes =
        sim_file_read(disk_find(disk, SLRU_CONTROL_NAME), stored, sizeof stored, 0);
    expect_result(slru_control_decode(stored, bytes, &control, NULL), SLRU_OK, NULL);
    return control.version;
}

static test_log open_disk(sim_disk *disk, uint32_t flags)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    config.io = &disk->io;
    config.flags = flags;
    expect(mkdir(config.directory, 0700) == 0 || errno == EEXIST); /* for its locks */
    return test_log_open(&config);
}

START_TEST(a_reader_leaves_format_1_as_it_is)
{
    sim_disk *disk = format_1_log(_i == 0, false);
    const test_log reader = open_disk(disk, SLRU_READ_ONLY);
    expect_marks(reader.client, 0, PAGES);
    test_log_close(reader);
    expect_equal(disk->changes, 0);
}
END_TEST

typedef struct cuts {
    const sim_disk *disk;
    random_source random;
    uint64_t changes;
    size_t count;
    sim_disk *states[2048];
} cuts;

static void cut_before_call(void *observer)
{
    cuts *self = observer;
    if (self->changes == self->disk->changes)
        return;
    self->changes = self->disk->changes;
    for (int i = 0; i < CUTS_PER_CALL; i++) {
        const cut_fate fate = {.sector_percent = (uint32_t)random_below(&self->random, 100),
                               .length_percent = 50,
                               .name_percent = 50,
                               .keeps_between = true,
                               .tears = true};
        expect_at_most(self->count + 1, COUNT_OF(self->states));
        self->states[self->count++] = disk_cut(self->disk, &fate, &self->random);
    }
}

static void recover_with_marks(sim_disk *disk, uint64_t durable_end)
{
    test_log test = open_disk(disk, SLRU_READ_ONLY);
    expect_marks(test.client, 0, durable_end);
    test_log_close(test);

    test = open_disk(disk, SLRU_RECOVER);
    expect_marks(test.client, 0, durable_end);
    mark_pages(test.client, durable_end, PAGES);
    expect_ok(test.client,
              slru_clog_end_recovery(test.client, PAGES * PAGE_XIDS, PAGES * PAGE_XIDS, NULL, 0));
    test_log_close(test);
    expect_equal(version_of(disk), 2);
}

/* However the upgrade went, it knows an older copy of a segment that it has never written. */
static void expect_old_segment_noticed(sim_disk *disk, const sim_disk *early)
{
    const slru_geometry geometry = clog_geometry();
    disk_set_segment(disk, &geometry, 0, disk_segment(early, &geometry, 0));
    const test_log test = open_disk(disk, SLRU_READ_ONLY);
    expect_status(test.client, mark_of(9) + 1, SLRU_ECORRUPT);
    test_log_close(test);
}

START_TEST(an_upgrade_survives_a_cut_at_any_point)
{
    const bool clean = _i == 0;
    const sim_disk *early = format_1_log(clean, true);
    sim_disk *disk = format_1_log(clean, false);
    static cuts made;
    size_t by_version[3] = {0};

    made = (cuts){.disk = disk, .random = random_stream(0)};
    disk->observe = cut_before_call;
    disk->observer = &made;
    const test_log test = open_disk(disk, clean ? 0 : SLRU_RECOVER);
    expect_marks(test.client, 0, PAGES);
    must_commit(test.client, mark_of(2) + 5);
    test_log_close(test);

    for (size_t i = 0; i < made.count; i++) {
        const size_t memory = arena_mark();
        by_version[version_of(made.states[i])]++;
        recover_with_marks(made.states[i], clean ? PAGES : PAGES - 3);
        expect_old_segment_noticed(made.states[i], early);
        arena_release(memory);
    }
    expect(by_version[1] > 0 && by_version[2] > 0);
}
END_TEST

START_TEST(an_upgrade_that_fails_can_be_repeated)
{
    static const fault failure = {"EIO", CALL_ANY_IO, .system_errno = EIO, .drops_data = true};
    const sim_disk *early = format_1_log(true, true);

    for (uint64_t skip = 0;; skip++) {
        const size_t memory = arena_mark();
        sim_disk *disk = format_1_log(true, false);
        slru_config config = small_config(SLRU_FORMAT_NATIVE);
        random_source random = random_stream(0);
        slru_log *log;

        config.io = &disk->io;
        fault_arm(&failure, skip, 1);
        const int result = try_open(&config, &log, NULL);
        fault_disarm();
        expect(result == SLRU_OK || result == SLRU_EIO);
        slru_abandon(log);
        if (!fault_struck())
            break;
        recover_with_marks(disk, PAGES);
        expect_old_segment_noticed(disk_cut(disk, &fate_lose_all, &random), early);
        arena_release(memory);
    }
}
END_TEST

static int64_t write_without_room(void *context, int file, const void *buffer, size_t bytes,
                                  uint64_t offset)
{
    const sim_disk *disk = context;
    return offset + bytes > disk->handles[file].file->length
               ? -ENOSPC
               : disk_table(context).write(context, file, buffer, bytes, offset);
}

/* On a full disk the control file is replaced in another way, which must be as safe. */
START_TEST(a_full_disk_survives_a_cut_at_any_point)
{
    sim_disk *disk = format_1_log(true, false);
    static cuts made;

    test_log_close(open_disk(disk, 0));
    made = (cuts){.disk = disk, .random = random_stream(0)};
    disk->io.write = write_without_room;
    disk->observe = cut_before_call;
    disk->observer = &made;
    const test_log test = open_disk(disk, 0);
    for (uint64_t page = 0; page < 6; page++)
        must_commit(test.client, mark_of(page) + 5);
    expect_ok(test.client, slru_clog_truncate(test.client, 2));
    test_log_close(test);

    for (size_t i = 0; i < made.count; i++) {
        const size_t memory = arena_mark();
        recover_with_marks(made.states[i], PAGES);
        arena_release(memory);
    }
    expect_at_least(made.count, 100);
}
END_TEST

void add_tests(Suite *suite)
{
    add_loop_test(suite, a_reader_leaves_format_1_as_it_is, 2);
    add_loop_test(suite, an_upgrade_survives_a_cut_at_any_point, 2);
    add_test(suite, an_upgrade_that_fails_can_be_repeated);
    add_test(suite, a_full_disk_survives_a_cut_at_any_point);
}
