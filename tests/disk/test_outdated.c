/* Old copies put back and writes that the device drops are errors, and never stale answers. */
#include "disk/arena.h"
#include "disk/disk.h"
#include "disk/story.h"
#include "store/native.h"
#include "support/all.h"

#include <string.h>

enum {
    PAGES = 70,
    ROUNDS = 3, /* each sets one more entry in every sector of the pages that it changes */
    VICTIM_PAGE = SEGMENT_PAGES + 3,
    VICTIM_SECTOR = 5,
    PARENT = 1
};

typedef struct subject {
    slru_config config;
    slru_geometry geometry;
    sim_disk *disk;
    test_log open;
    random_source random;
} subject;

static void open_on(subject *self, sim_disk *disk, uint32_t flags)
{
    self->disk = disk;
    self->config.io = &disk->io;
    self->config.flags = flags;
    self->open = test_log_open(&self->config);
}

static subject create(int kind)
{
    subject self = {.config = small_config(SLRU_FORMAT_NATIVE),
                    .geometry = slru_geometry_of(SLRU_FORMAT_NATIVE, (slru_kind)kind),
                    .random = random_stream(0)};
    self.config.kind = (slru_kind)kind;
    open_on(&self, disk_create(), SLRU_CREATE);
    return self;
}

static sim_disk *snapshot(subject *self, const cut_fate *fate)
{
    return disk_cut(self->disk, fate, &self->random);
}

static void crash(subject *self)
{
    slru_client_close(self->open.client);
    slru_abandon(self->open.log);
}

/* Most entries are never set, as with an engine that leaves xids unfinished for ever. */
static uint32_t byte_of(uint32_t sector, uint32_t round)
{
    return sector * SLRU_SECTOR_PAYLOAD_BYTES + 16 * (round + 1);
}

static uint64_t entry_of(const subject *self, uint64_t page, uint32_t sector, uint32_t round)
{
    const uint64_t entries = self->geometry.page_entries;
    return page * entries + byte_of(sector, round) * entries / SLRU_PAGE_BYTES;
}

static int set(const subject *self, uint64_t page, uint32_t sector, uint32_t round)
{
    slru_client *client = self->open.client;
    const uint64_t entry = entry_of(self, page, sector, round);
    const uint8_t one = 1;
    if (self->config.kind == SLRU_KIND_CLOG)
        return slru_clog_extend(client, entry) < 0 ? SLRU_ECORRUPT
                                                   : slru_clog_commit(client, entry, 0);
    if (self->config.kind == SLRU_KIND_SUBTRANS)
        return slru_subtrans_extend(client, entry) < 0
                   ? SLRU_ECORRUPT
                   : slru_subtrans_set_parent(client, entry, PARENT);
    return slru_pages_extend(client, page) < 0
               ? SLRU_ECORRUPT
               : slru_pages_write(client, page, byte_of(sector, round), &one, 1, 0);
}

/* Returns 1 if it is set, 0 if not, or an error. */
static int get(const subject *self, uint64_t page, uint32_t sector, uint32_t round)
{
    slru_client *client = self->open.client;
    const uint64_t entry = entry_of(self, page, sector, round);
    uint64_t parent = 0;
    uint8_t byte = 0;
    if (self->config.kind == SLRU_KIND_CLOG)
        return slru_clog_get(client, entry);
    const int result = self->config.kind == SLRU_KIND_SUBTRANS
                           ? slru_subtrans_get_parent(client, entry, &parent)
                           : slru_pages_read(client, page, byte_of(sector, round), &byte, 1);
    return result < 0 ? result : parent == PARENT || byte == 1;
}

static int run_round(const subject *self, uint64_t first_page, uint64_t end_page, uint32_t round)
{
    int result = SLRU_OK;
    for (uint64_t page = first_page; result == SLRU_OK && page < end_page; page++)
        for (uint32_t sector = 0; result == SLRU_OK && sector < SLRU_PAGE_SECTORS; sector++)
            result = set(self, page, sector, round);
    return result < 0 ? result : slru_checkpoint(self->open.client);
}

static void must_run_round(const subject *self, uint64_t first_page, uint64_t end_page,
                           uint32_t round)
{
    expect_ok(self->open.client, run_round(self, first_page, end_page, round));
}

/*
 * Each entry of the first `rounds` is there or an error, and no other is set. Returns the errors.
 */
static uint32_t count_errors(const subject *self, uint64_t first_page, uint64_t end_page,
                             uint32_t rounds)
{
    uint32_t errors = 0;
    for (uint64_t page = first_page; page < end_page; page++) {
        for (uint32_t at = 0; at < SLRU_PAGE_SECTORS * rounds; at++) {
            const int found = get(self, page, at / rounds, at % rounds);
            insist(found == 1 || found == SLRU_ECORRUPT,
                   "round %u in sector %u of page %" PRIu64 " gave %d", at % rounds, at / rounds,
                   page, found);
            errors += found < 0;
        }
        const int unset = get(self, page, 0, ROUNDS);
        insist(unset == 0 || unset == SLRU_ECORRUPT, "page %" PRIu64 " gave %d", page, unset);
    }
    return errors;
}

static void put_back_bytes(const subject *self, const sim_disk *old, uint64_t offset, size_t bytes)
{
    uint8_t stored[SLRU_IMAGE_BYTES];
    expect_equal(
        sim_file_read(disk_segment(old, &self->geometry, VICTIM_PAGE), stored, bytes, offset),
        bytes);
    sim_file_write(disk_segment(self->disk, &self->geometry, VICTIM_PAGE), stored, bytes, offset);
}

static void put_back(const subject *self, const sim_disk *old, int what)
{
    const uint64_t offset = slru_geometry_offset(&self->geometry, VICTIM_PAGE);
    if (what == 0)
        put_back_bytes(self, old, offset + VICTIM_SECTOR * SLRU_SECTOR_BYTES, SLRU_SECTOR_BYTES);
    else if (what == 1)
        put_back_bytes(self, old, offset, SLRU_IMAGE_BYTES);
    else
        disk_set_segment(self->disk, &self->geometry, VICTIM_PAGE,
                         disk_segment(old, &self->geometry, VICTIM_PAGE));
}

/* For each kind of log: a sector, a page or a segment, into a closed log or a crashed one. */
START_TEST(what_is_put_back_is_an_error)
{
    const bool crashed = _i % 2 != 0;
    subject self = create(_i / 6);
    must_run_round(&self, 0, PAGES, 0);
    const sim_disk *old = snapshot(&self, &fate_lose_all);
    must_run_round(&self, 0, PAGES, 1);
    if (crashed)
        crash(&self);
    else
        test_log_close(self.open);
    self.disk = snapshot(&self, &fate_lose_all);
    put_back(&self, old, _i / 2 % 3);

    for (int pass = 0; pass < 2; pass++) {
        open_on(&self, self.disk, pass == 0 ? SLRU_READ_ONLY : SLRU_RECOVER);
        expect_equal(count_errors(&self, 0, SEGMENT_PAGES, 2), 0);
        expect_equal(count_errors(&self, 2 * SEGMENT_PAGES, PAGES, 2), 0);
        expect_at_least(count_errors(&self, SEGMENT_PAGES, 2 * SEGMENT_PAGES, 2), 1);

        const uint64_t entry = entry_of(&self, VICTIM_PAGE, VICTIM_SECTOR, 1);
        const slru_error *error = slru_client_error(self.open.client);
        expect_equal(get(&self, VICTIM_PAGE, VICTIM_SECTOR, 1), SLRU_ECORRUPT);
        expect(error->first <= entry && entry <= error->last);
        expect_contains(error->message, "outdated");
        expect_contains(error->file, "0001.slru");
        if (pass == 1 && self.config.kind == SLRU_KIND_CLOG) {
            expect_call(self.open.client,
                        slru_clog_end_recovery(self.open.client, 1, PAGES * PAGE_XIDS, NULL, 0),
                        SLRU_ECORRUPT);
            count_errors(&self, 0, PAGES, 2);
        }
        test_log_close(self.open);
    }
}
END_TEST

static uint64_t writes_until_drop;

static int64_t write_or_drop(void *context, int file, const void *buffer, size_t bytes,
                             uint64_t offset)
{
    return writes_until_drop-- == 0
               ? (int64_t)bytes
               : disk_table(context).write(context, file, buffer, bytes, offset);
}

/* Returns whether the write to drop was reached. */
static bool survive_a_dropped_write(int kind, uint64_t position, bool closes)
{
    const uint64_t first = SEGMENT_PAGES - 3;
    subject self = create(kind);
    uint32_t rounds = 0;
    slru_error error;

    must_run_round(&self, 0, first + 2, 0);
    test_log_close(self.open);
    self.disk->io.write = write_or_drop;
    writes_until_drop = UINT64_MAX;
    open_on(&self, self.disk, 0);
    writes_until_drop = position;
    while (rounds < ROUNDS && run_round(&self, first, first + 6, rounds) == SLRU_OK)
        rounds++;
    slru_client_close(self.open.client);
    if (closes)
        (void)slru_close(self.open.log);
    else
        slru_abandon(self.open.log);

    const bool reached = writes_until_drop > position;
    self.config.io = &snapshot(&self, &fate_lose_all)->io;
    self.config.flags = SLRU_RECOVER;
    const int result = try_open(&self.config, &self.open.log, &error);
    insist(result == SLRU_OK || (reached && result == SLRU_ECORRUPT), "%s", error.message);
    if (result == SLRU_OK) {
        self.open.client = open_client(self.open.log);
        const uint32_t errors = rounds > 0 ? count_errors(&self, first, first + 6, rounds) : 0;
        insist(reached || (errors == 0 && rounds == ROUNDS), "nothing was dropped");
        crash(&self);
    }
    return reached;
}

START_TEST(a_dropped_write_is_mended_or_an_error)
{
    uint64_t position = 0;
    for (bool reached = true; reached; position++) {
        const size_t memory = arena_mark();
        const size_t story = story_add("write %" PRIu64 " dropped", position);
        reached = survive_a_dropped_write(_i / 2, position, _i % 2 != 0);
        story_rewind(story);
        arena_release(memory);
    }
    expect_at_least(position, 30);
}
END_TEST

/* The log has since grown, only changed, or grown and been truncated past where it ended. */
START_TEST(an_older_clean_control_file_is_refused)
{
    static const uint32_t flags[] = {0, SLRU_CREATE, SLRU_RECOVER, SLRU_READ_ONLY};
    subject self = create(SLRU_KIND_CLOG);
    must_run_round(&self, 0, 5, 0);
    test_log_close(self.open);
    const sim_disk *old = snapshot(&self, &fate_lose_all);

    open_on(&self, self.disk, 0);
    must_run_round(&self, 0, _i == 0 ? 6 : _i == 1 ? 5 : 8 * SEGMENT_PAGES + 1, 1);
    if (_i == 2)
        expect_ok(self.open.client, slru_clog_truncate(self.open.client, 8 * SEGMENT_XIDS));
    test_log_close(self.open);
    disk_change_name(self.disk, disk_find(old, SLRU_CONTROL_NAME), "", SLRU_CONTROL_NAME);

    const uint64_t changes = self.disk->changes;
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        self.config.flags = flags[i];
        expect_open_failure(&self.config, SLRU_ECORRUPT, "control is outdated");
    }
    expect_equal(self.disk->changes, changes);
}
END_TEST

/* That is also what a backup is, if its control file was copied first and nothing but segments
 * after. */
START_TEST(an_older_control_file_of_an_open_log_loses_nothing)
{
    subject self = create(_i / 2);
    must_run_round(&self, 0, 5, 0);
    const sim_disk *old = snapshot(&self, &fate_keep_all);
    must_run_round(&self, 0, PAGES, 0);
    must_run_round(&self, 0, PAGES, 1);
    crash(&self);

    sim_disk *copy = _i % 2 == 0 ? self.disk : disk_create();
    for (uint64_t page = 0; page < PAGES; page += SEGMENT_PAGES)
        disk_set_segment(copy, &self.geometry, page, disk_segment(self.disk, &self.geometry, page));
    disk_change_name(copy, disk_find(old, SLRU_CONTROL_NAME), "", SLRU_CONTROL_NAME);
    open_on(&self, copy, SLRU_RECOVER);
    expect_equal(count_errors(&self, 0, PAGES, 2), 0);

    /* From here on it is as well protected as any other. */
    old = snapshot(&self, &fate_keep_all);
    must_run_round(&self, 0, PAGES, 2);
    test_log_close(self.open);
    put_back(&self, old, 2);
    open_on(&self, self.disk, SLRU_RECOVER);
    expect_at_least(count_errors(&self, 0, PAGES, 3), 1);
    test_log_close(self.open);
}
END_TEST

/* Its pages were once past that control file's end, and must not be taken for unwritten ones. */
START_TEST(an_older_control_file_makes_no_page_unwritten)
{
    subject self = create(SLRU_KIND_CLOG);
    must_run_round(&self, 0, _i == 0 ? 0 : SEGMENT_PAGES, 0);
    const sim_disk *old = snapshot(&self, &fate_keep_all);
    must_run_round(&self, 0, PAGES, 0);
    expect_ok(self.open.client, slru_clog_truncate(self.open.client, 2 * SEGMENT_XIDS));
    must_run_round(&self, PAGES - 2, PAGES, 1);
    crash(&self);
    self.disk = snapshot(&self, &fate_lose_all);
    disk_change_name(self.disk, disk_find(old, SLRU_CONTROL_NAME), "", SLRU_CONTROL_NAME);
    sim_file_write(disk_segment(self.disk, &self.geometry, PAGES - 1), "torn", 4,
                   slru_geometry_offset(&self.geometry, PAGES - 1));

    open_on(&self, self.disk, SLRU_RECOVER);
    expect_equal(get(&self, VICTIM_PAGE, 0, 0), SLRU_ECORRUPT);
    expect_equal(count_errors(&self, PAGES - 2, PAGES, 2), 0);
    crash(&self);
}
END_TEST

START_TEST(the_checkpoint_number_shows_a_directory_that_was_rolled_back)
{
    subject self = create(SLRU_KIND_CLOG);
    uint64_t number = stats_of(self.open.log).checkpoint_number;

    /* The first adds pages, the second changes old ones, and the third fills the journal. */
    for (uint32_t round = 0; round < ROUNDS; round++) {
        for (uint64_t page = 0; round == 0 && page < 9; page++)
            expect_equal(set(&self, page, 0, 0), SLRU_OK); /* evictions write some new pages */
        sim_disk *before = snapshot(&self, &fate_keep_all);
        must_run_round(&self, 0, round == 1 ? 2 : PAGES, round);
        expect_at_least(stats_of(self.open.log).checkpoint_number, number + 1);
        number = stats_of(self.open.log).checkpoint_number;
        must_checkpoint(self.open.client);
        expect_equal(stats_of(self.open.log).checkpoint_number, number);
        sim_disk *after = snapshot(&self, &fate_lose_all);
        crash(&self);

        for (int attempt = 0; attempt < 2; attempt++) {
            open_on(&self, before, SLRU_RECOVER);
            expect_at_most(stats_of(self.open.log).checkpoint_number, number - 1);
            crash(&self);
        }
        open_on(&self, after, SLRU_RECOVER);
        expect_equal(stats_of(self.open.log).checkpoint_number, number);
    }
    crash(&self);
}
END_TEST

/*
 * Damage to a page whose drained image is still in the file must not bring that old version back.
 */
START_TEST(a_drained_image_mends_nothing)
{
    subject self = create(SLRU_KIND_CLOG);
    must_run_round(&self, 0, PAGES, 0);
    must_run_round(&self, VICTIM_PAGE, VICTIM_PAGE + 1, 1);
    const sim_disk *old = snapshot(&self, &fate_keep_all);
    must_run_round(&self, 0, PAGES, 2);
    crash(&self);
    disk_change_name(self.disk, disk_find(old, SLRU_JOURNAL_NAME), "", SLRU_JOURNAL_NAME);
    sim_file_write(disk_segment(self.disk, &self.geometry, VICTIM_PAGE), "noise", 5,
                   slru_geometry_offset(&self.geometry, VICTIM_PAGE));

    open_on(&self, self.disk, SLRU_RECOVER);
    expect_equal(get(&self, VICTIM_PAGE, 0, 2), SLRU_ECORRUPT);
    expect_equal(get(&self, VICTIM_PAGE, 1, 2), 1);
    crash(&self);
}
END_TEST

void add_tests(Suite *suite)
{
    add_loop_test(suite, what_is_put_back_is_an_error, 6 * KINDS);
    add_loop_test(suite, a_dropped_write_is_mended_or_an_error, 2 * KINDS);
    add_loop_test(suite, an_older_clean_control_file_is_refused, 3);
    add_loop_test(suite, an_older_control_file_of_an_open_log_loses_nothing, 2 * KINDS);
    add_loop_test(suite, an_older_control_file_makes_no_page_unwritten, 2);
    add_test(suite, the_checkpoint_number_shows_a_directory_that_was_rolled_back);
    add_test(suite, a_drained_image_mends_nothing);
}
