/* Faults of the disk that have cost other commit logs data, each in both formats. */
#include "disk/disk.h"
#include "format/bytes.h"
#include "store/native.h"
#include "support/all.h"

#include <errno.h>

static const fault full_disk = {"ENOSPC", CALL_WRITE, .system_errno = ENOSPC};

typedef struct bench {
    sim_disk *disk;
    slru_config config;
    slru_geometry geometry;
    slru_log *log;
    slru_client *client;
} bench;

static void open_on(bench *self, sim_disk *disk)
{
    self->disk = disk;
    self->config.io = &disk->io;
    self->log = open_log(&self->config);
    self->client = open_client(self->log);
}

/* A new commit log with four buffers. */
static bench set_up(int format)
{
    bench self = {.config = small_config(format),
                  .geometry = slru_geometry_of((slru_format)format, SLRU_KIND_CLOG)};
    open_on(&self, disk_create());
    return self;
}

static void tear_down(const bench *self, slru_code outcome)
{
    slru_client_close(self->client);
    expect_result(slru_close(self->log), outcome, NULL);
}

/* The engine dies, and may take the power with it. Its last checkpoint covered `pages`. */
static void crash(bench *self, bool loses_power, uint64_t pages)
{
    self->disk->halted = true;
    tear_down(self, SLRU_EIO);
    self->disk->halted = false;

    random_source random = random_stream(0);
    self->config.flags = SLRU_RECOVER;
    self->config.oldest_xid = self->geometry.first_entry;
    self->config.next_xid = pages * PAGE_XIDS;
    open_on(self, loses_power ? disk_cut(self->disk, &fate_lose_all, &random) : self->disk);
}

static void end_recovery(const bench *self, uint64_t pages)
{
    const uint64_t next = pages * PAGE_XIDS;
    expect_ok(self->client, slru_clog_end_recovery(self->client, next, next, NULL, 0));
}

static void expect_checkpointed_marks(bench *self, uint64_t pages)
{
    must_checkpoint(self->client);
    crash(self, true, pages);
    end_recovery(self, pages);
    expect_marks(self->client, 0, pages);
    tear_down(self, SLRU_OK);
}

static bool has_segment(const bench *self, uint64_t segment)
{
    return disk_segment(self->disk, &self->geometry, segment * SEGMENT_PAGES) != NULL;
}

static void expect_failed_checkpoint(void *log)
{
    slru_client *client = open_client(log);
    expect_call(client, slru_checkpoint(client), SLRU_EIO);
    expect_equal(slru_client_error(client)->system_errno, EIO);
    expect_contains(slru_client_error(client)->message, "SLRU_RECOVER");
    slru_client_close(client);
}

/* The first recovery has the power on, so a read may show what the disk never got. */
START_TEST(a_failed_sync_fails_every_checkpoint_until_recovery)
{
    const fault failure = {"EIO", CALL_SYNC, .system_errno = EIO, .drops_data = _i >= FORMATS};
    bench self = set_up(_i % FORMATS);
    must_extend(self.client, mark_of(1));
    must_checkpoint(self.client);
    mark_pages(self.client, 0, 8);

    fault_arm(&failure, 0, 1);
    expect_call(self.client, slru_checkpoint(self.client), SLRU_EIO);
    expect_failed_checkpoint(self.log);
    child_run(expect_failed_checkpoint, self.log);

    crash(&self, false, 2);
    mark_pages(self.client, 0, 8);
    end_recovery(&self, 8);
    expect_checkpointed_marks(&self, 8);
}
END_TEST

static void mark_into_second_segment(void *log)
{
    slru_client *client = open_client(log);
    mark_pages(client, SEGMENT_PAGES, SEGMENT_PAGES + 8);
    slru_client_close(client);
}

START_TEST(a_segment_made_by_another_process_keeps_its_name)
{
    bench self = set_up(_i);
    mark_pages(self.client, 0, SEGMENT_PAGES);
    must_checkpoint(self.client);
    expect(!has_segment(&self, 1));
    child_run(mark_into_second_segment, self.log);
    expect(has_segment(&self, 1));
    expect_checkpointed_marks(&self, SEGMENT_PAGES + 8);
}
END_TEST

START_TEST(a_full_disk_is_reported_as_one_and_can_be_retried)
{
    const fault failure = {"ENOSPC", CALL_WRITE, .system_errno = ENOSPC,
                           .short_bytes = _i >= FORMATS ? 4096 : 0};
    bench self = set_up(_i % FORMATS);
    mark_pages(self.client, 0, 2);
    must_checkpoint(self.client);
    mark_pages(self.client, 2, 4);

    fault_arm(&failure, 0, FAULT_FOR_EVER);
    expect_call(self.client, slru_checkpoint(self.client), SLRU_EIO);
    const slru_error *error = slru_client_error(self.client);
    const uint64_t page_offset = slru_geometry_offset(&self.geometry, 2);
    expect_equal(error->system_errno, ENOSPC);
    expect_contains(error->file, "0000");
    expect_contains(error->message, error->file);
    expect_at_least(error->offset, page_offset + failure.short_bytes);
    expect_at_most(error->offset, page_offset + self.geometry.stored_page_bytes - 1);
    expect_marks(self.client, 0, 4);
    expect(slot_of(self.log, 2).state & SLRU_SLOT_DIRTY);

    fault_disarm();
    expect_checkpointed_marks(&self, 4);
}
END_TEST

static int64_t write_nothing(void *context, int file, const void *buffer, size_t bytes,
                             uint64_t offset)
{
    return fault_meet(CALL_WRITE) ? 0
                                  : disk_table(context).write(context, file, buffer, bytes, offset);
}

START_TEST(a_write_that_takes_nothing_is_an_error)
{
    bench self = set_up(_i);
    tear_down(&self, SLRU_OK);
    self.disk->io.write = write_nothing;
    open_on(&self, self.disk);
    mark_pages(self.client, 0, 1);
    fault_arm(&full_disk, 0, FAULT_FOR_EVER);
    expect_call(self.client, slru_checkpoint(self.client), SLRU_EIO);
    fault_disarm();
    expect_checkpointed_marks(&self, 1);
}
END_TEST

START_TEST(a_failed_extension_changes_nothing_and_can_be_repeated)
{
    bench self = set_up(_i);
    mark_pages(self.client, 0, SLRU_BUFFERS_MIN);
    expect_equal(stats_of(self.log).dirty_pages, SLRU_BUFFERS_MIN);

    fault_arm(&full_disk, 0, FAULT_FOR_EVER);
    const uint64_t xid = mark_of(SLRU_BUFFERS_MIN);
    expect_call(self.client, slru_clog_extend(self.client, xid), SLRU_EIO);
    expect_status(self.client, xid, SLRU_EUNASSIGNED);
    expect_marks(self.client, 0, SLRU_BUFFERS_MIN);
    expect_equal(stats_of(self.log).dirty_pages, SLRU_BUFFERS_MIN);

    fault_disarm();
    mark_pages(self.client, SLRU_BUFFERS_MIN, SLRU_BUFFERS_MIN + 1);
    expect_checkpointed_marks(&self, SLRU_BUFFERS_MIN + 1);
}
END_TEST

START_TEST(a_page_that_a_failed_sync_dropped_is_not_believed)
{
    const fault failure = {"EIO", CALL_SYNC, .system_errno = EIO, .drops_data = true};
    const bench self = set_up(_i);
    must_extend(self.client, mark_of(7));
    must_checkpoint(self.client);
    mark_pages(self.client, 0, 8);
    fault_arm(&failure, _i == SLRU_FORMAT_NATIVE, 1); /* there, the first sync is the journal's */
    expect_call(self.client, slru_checkpoint(self.client), SLRU_EIO);

    /* The segment has valid pages again, but from before the marks. Only a journal has these. */
    for (uint64_t page = 0; page < 8; page++) {
        const bool cached = slot_of(self.log, page).state & SLRU_SLOT_USED;
        expect_status(self.client, mark_of(page),
                      cached || _i == SLRU_FORMAT_NATIVE ? SLRU_COMMITTED : SLRU_EIO);
        expect_call(self.client, slru_clog_abort(self.client, mark_of(page)),
                    cached || _i == SLRU_FORMAT_NATIVE ? SLRU_ECONFLICT : SLRU_EIO);
    }
    tear_down(&self, SLRU_EIO);
}
END_TEST

/* With no redo, nothing dirties the page again. */
START_TEST(recovery_syncs_what_the_dead_process_had_written)
{
    bench self = set_up(_i);
    must_extend(self.client, mark_of(SEGMENT_PAGES - 1));
    must_checkpoint(self.client);
    mark_pages(self.client, 0, 8);
    expect(!(slot_of(self.log, 0).state & SLRU_SLOT_USED));

    crash(&self, false, SEGMENT_PAGES);
    end_recovery(&self, SEGMENT_PAGES);
    crash(&self, true, SEGMENT_PAGES);
    expect_marks(self.client, 0, 1);
    tear_down(&self, SLRU_OK);
}
END_TEST

START_TEST(a_dirty_page_does_not_remake_a_lost_segment)
{
    const bench self = set_up(_i);
    mark_pages(self.client, 0, 8);
    must_checkpoint(self.client);
    disk_set_segment(self.disk, &self.geometry, 0, NULL);
    must_commit(self.client, mark_of(7) + 2);

    expect_call(self.client, slru_checkpoint(self.client), SLRU_ECORRUPT);
    expect(!has_segment(&self, 0));
    expect_status(self.client, mark_of(0), SLRU_ECORRUPT);
    tear_down(&self, SLRU_ECORRUPT);
}
END_TEST

/* The calls and listings of opening, a checkpoint and a recovery, after so many segments. */
static uint64_t calls_with_history(uint64_t segments)
{
    static const fault no_listing = {"a listing", CALL_LIST, .system_errno = EIO};
    const uint64_t pages = segments * SEGMENT_PAGES + 3;
    bench self = set_up(SLRU_FORMAT_NATIVE);
    mark_pages(self.client, 0, pages);
    tear_down(&self, SLRU_OK);

    const uint64_t before = self.disk->calls;
    fault_arm(&no_listing, 0, FAULT_FOR_EVER);
    open_on(&self, self.disk);
    mark_pages(self.client, pages - 1, pages + 1);
    must_checkpoint(self.client);
    crash(&self, false, pages + 1);
    end_recovery(&self, pages + 1);
    tear_down(&self, SLRU_OK);
    fault_disarm();
    return self.disk->calls - before;
}

START_TEST(history_that_nobody_touched_costs_no_call)
{
    expect_equal(calls_with_history(8), calls_with_history(4));
}
END_TEST

typedef struct torn_copies {
    const bench *source;
    random_source random;
    size_t count;
    sim_disk *disks[512];
} torn_copies;

static void copy_torn(void *observer)
{
    static const cut_fate torn = {.length_percent = 100, .name_percent = 100, .tears = true};
    torn_copies *copies = observer;
    expect_at_most(copies->count + 1, COUNT_OF(copies->disks));
    copies->disks[copies->count++] = disk_cut(copies->source->disk, &torn, &copies->random);
}

/* The journal shows the images, and the disk will never have them unless they are written again. */
START_TEST(recovery_after_a_failed_sync_of_the_journal_survives_a_power_cut)
{
    static const fault failure = {"EIO", CALL_SYNC, .system_errno = EIO};
    static torn_copies copies;
    bench self = set_up(SLRU_FORMAT_NATIVE);
    mark_pages(self.client, 0, 8);
    tear_down(&self, SLRU_OK);
    open_on(&self, self.disk);
    for (uint64_t page = 0; page < 3; page++)
        must_commit(self.client, mark_of(page) + 3);
    fault_arm(&failure, 0, 1);
    expect_call(self.client, slru_checkpoint(self.client), SLRU_EIO);
    tear_down(&self, SLRU_EIO);

    copies = (torn_copies){.source = &self, .random = random_stream(0)};
    self.disk->observe = copy_torn;
    self.disk->observer = &copies;
    self.config.flags = SLRU_RECOVER;
    open_on(&self, self.disk);
    self.disk->observe = NULL;
    tear_down(&self, SLRU_OK);
    for (size_t i = 0; i < copies.count; i++) {
        open_on(&self, copies.disks[i]);
        expect_marks(self.client, 0, 8);
        tear_down(&self, SLRU_OK);
    }
}
END_TEST

static uint64_t syncs;

static int count_sync(void *context, int file)
{
    syncs++;
    return disk_table(context).sync(context, file);
}

static uint64_t receipt_of_page_0(const bench *self)
{
    char name[SLRU_NAME_BYTES];
    uint8_t stored[sizeof(uint64_t)];
    slru_receipts_name(0, name);
    expect_equal(sim_file_read(disk_find(self->disk, name), stored, sizeof stored, 0),
                 sizeof stored);
    return slru_get64(stored);
}

static uint64_t halting_receipt;

/* Halts the disk once the receipt of page 0 is no longer that one. */
static void halt_after_receipt(void *observer)
{
    const bench *self = observer;

    if (receipt_of_page_0(self) != halting_receipt)
        self->disk->halted = true;
}

/*
 * An opening rewrites a page that no checkpoint has covered, and dies. If the next one counted
 * from the same generation, its own writes of the page could be older than the receipt that was
 * left, and read as outdated. Many quick openings first put the generations ahead of the clock.
 */
START_TEST(an_opening_that_is_cut_short_has_used_up_its_generations)
{
    bench self = set_up(SLRU_FORMAT_NATIVE);
    for (int i = 0; i < 100; i++) {
        tear_down(&self, SLRU_OK);
        open_on(&self, self.disk);
    }
    mark_pages(self.client, 0, 8);
    self.disk->halted = true;
    tear_down(&self, SLRU_EIO);

    halting_receipt = receipt_of_page_0(&self);
    self.disk->halted = false;
    self.disk->observe = halt_after_receipt;
    self.disk->observer = &self;
    self.config.flags = SLRU_RECOVER;
    expect_result(slru_clog_open(&self.config, &self.log, NULL), SLRU_EIO, NULL);

    const uint64_t used = receipt_of_page_0(&self);
    expect_at_least(used, halting_receipt + 1);
    self.disk->halted = false;
    self.disk->observe = NULL;
    open_on(&self, self.disk);
    expect_at_least(receipt_of_page_0(&self), used + 1);
    mark_pages(self.client, 0, 8);
    end_recovery(&self, 8);
    expect_checkpointed_marks(&self, 8);
}
END_TEST

START_TEST(old_pages_that_are_evicted_share_their_syncs)
{
    bench self = set_up(SLRU_FORMAT_NATIVE);
    mark_pages(self.client, 0, 12);
    tear_down(&self, SLRU_OK);
    self.disk->io.sync = count_sync;
    open_on(&self, self.disk);

    syncs = 0;
    for (uint64_t round = 0; round < 2; round++)
        for (uint64_t page = 0; page < 12; page++)
            must_commit(self.client, mark_of(page) + 2 + round);
    expect_at_least(stats_of(self.log).counters.foreground_writes, 16);
    expect_at_least(syncs, 1);
    expect_at_most(syncs, 8);
    tear_down(&self, SLRU_OK);
}
END_TEST

void add_tests(Suite *suite)
{
    add_loop_test(suite, a_failed_sync_fails_every_checkpoint_until_recovery, 2 * FORMATS);
    add_loop_test(suite, a_segment_made_by_another_process_keeps_its_name, FORMATS);
    add_loop_test(suite, a_full_disk_is_reported_as_one_and_can_be_retried, 2 * FORMATS);
    add_loop_test(suite, a_write_that_takes_nothing_is_an_error, FORMATS);
    add_loop_test(suite, a_failed_extension_changes_nothing_and_can_be_repeated, FORMATS);
    add_loop_test(suite, a_page_that_a_failed_sync_dropped_is_not_believed, FORMATS);
    add_loop_test(suite, recovery_syncs_what_the_dead_process_had_written, FORMATS);
    add_loop_test(suite, a_dirty_page_does_not_remake_a_lost_segment, FORMATS);
    add_test(suite, history_that_nobody_touched_costs_no_call);
    add_test(suite, recovery_after_a_failed_sync_of_the_journal_survives_a_power_cut);
    add_test(suite, an_opening_that_is_cut_short_has_used_up_its_generations);
    add_test(suite, old_pages_that_are_evicted_share_their_syncs);
}
