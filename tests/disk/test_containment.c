/* A fault costs only the calls that need what it has harmed. */
#include "disk/disk.h"
#include "format/control.h"
#include "format/frame.h"
#include "store/ledger.h"
#include "support/all.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEGMENT_0 "0000000000000000.slru"
#define RECEIPTS_0 "0000000000000000.receipts"

/* A log in real files, in which one sector cannot be read until it is written. */
typedef struct subject {
    slru_config config;
    io_spy spy;
    const char *bad_file; /* or NULL */
    uint64_t bad_offset;
    const char *unsyncable; /* the next sync of the file with this name fails */
} subject;

static int intercept(void *context, const spy_call *call)
{
    subject *self = context;
    const bool meets_sector = self->bad_file != NULL && strcmp(call->name, self->bad_file) == 0 &&
                              call->offset < self->bad_offset + SLRU_SECTOR_BYTES &&
                              call->offset + call->bytes > self->bad_offset;

    if ((call->operation == SPY_SYNC || call->operation == SPY_SYNC_DIRECTORY) &&
        self->unsyncable != NULL && strcmp(call->name, self->unsyncable) == 0) {
        self->unsyncable = NULL;
        return -EIO;
    }
    if (call->operation == SPY_WRITE && meets_sector)
        self->bad_file = NULL;
    return call->operation == SPY_READ && meets_sector ? -EIO : 0;
}

static test_log create(subject *self, int format)
{
    *self = (subject){.config = small_config(format)};
    spy_init(&self->spy);
    self->spy.intercept = intercept;
    self->spy.context = self;
    self->config.io = &self->spy.io;
    return test_log_open(&self->config);
}

static void crash(subject *self, test_log opened)
{
    slru_client_close(opened.client);
    slru_abandon(opened.log);
    self->config.flags = SLRU_RECOVER;
}

static void expect_unreadable(slru_client *client, uint64_t xid)
{
    const slru_error *error = slru_client_error(client);

    expect_status(client, xid, SLRU_EIO);
    expect_equal(error->system_errno, EIO);
    expect(error->first <= xid && xid <= error->last);
}

/* ---- Unreadable sectors ------------------------------------------------------------------- */

/* Each is in a crashed log of which page 0 is in the journal, and page 8 past the durable end. */
static const struct {
    const char *file;
    uint64_t offset;
} harmless_sectors[] = {
    {SEGMENT_0, 0},
    {SEGMENT_0, 8 * SLRU_IMAGE_BYTES + 3 * SLRU_SECTOR_BYTES},
    {SEGMENT_0, 9 * SLRU_IMAGE_BYTES + 3 * SLRU_SECTOR_BYTES},
    {SLRU_JOURNAL_NAME, 0},
    {SLRU_JOURNAL_NAME, SLRU_JOURNAL_HEADER_BYTES},
    {RECEIPTS_0, 0},
    {SLRU_CONTROL_SPARE_NAME, 0},
};

START_TEST(an_unreadable_sector_that_nothing_needs_stops_no_recovery)
{
    subject self;
    test_log opened = create(&self, SLRU_FORMAT_NATIVE);

    mark_pages(opened.client, 0, 8);
    must_checkpoint(opened.client);
    must_commit(opened.client, 10);
    mark_pages(opened.client, 8, 13);
    expect(!(slot_of(opened.log, 0).state & SLRU_SLOT_USED));
    crash(&self, opened);

    self.bad_file = harmless_sectors[_i].file;
    self.bad_offset = harmless_sectors[_i].offset;
    opened = test_log_open(&self.config);
    must_commit(opened.client, 10);
    mark_pages(opened.client, 8, 13);
    expect_ok(opened.client,
              slru_clog_end_recovery(opened.client, 13 * PAGE_XIDS, 13 * PAGE_XIDS, NULL, 0));
    test_log_reopen(&opened, &self.config);
    expect_marks(opened.client, 0, 13);
    expect_status(opened.client, 10, SLRU_COMMITTED);
    test_log_close(opened);
}
END_TEST

static int fail_to_read_journal(void *context, const spy_call *call)
{
    (void)context;
    return call->operation == SPY_READ && strcmp(call->name, SLRU_JOURNAL_NAME) == 0 ? -EIO : 0;
}

/* Taken for damage, its images would be given up for good. */
START_TEST(a_journal_that_is_wholly_out_of_reach_stops_recovery)
{
    subject self;
    const test_log opened = create(&self, SLRU_FORMAT_NATIVE);

    crash(&self, opened);
    self.spy.intercept = fail_to_read_journal;
    expect_open_failure(&self.config, SLRU_EIO, SLRU_JOURNAL_NAME);
}
END_TEST

static void write_format_1(const slru_config *config, uint64_t pages)
{
    const slru_control control = {
        .identity.uuid = {1}, .version = 1, .horizon = 1, .durable_end = pages, .clean = true};
    uint8_t data[SLRU_PAGE_BYTES];
    uint8_t stored[SLRU_IMAGE_BYTES];

    expect_system(mkdir(config->directory, 0700));
    slru_control_encode(&control, stored);
    file_write(scratch_path("log/" SLRU_CONTROL_NAME), stored, SLRU_CONTROL_BYTES, 0);
    memset(data, 0x15, sizeof data); /* three xids committed, and then one in progress */
    for (uint64_t page = 0; page < pages; page++) {
        slru_image_encode(&control.identity, page, 0, data, stored);
        file_write(segment_path(config, 0), stored, sizeof stored, page * sizeof stored);
    }
}

START_TEST(an_unreadable_sector_stops_no_upgrade)
{
    subject self;

    test_log_close(create(&self, SLRU_FORMAT_NATIVE));
    scratch_remove(self.config.directory);
    write_format_1(&self.config, 3);
    self.bad_file = SEGMENT_0;
    self.bad_offset = SLRU_IMAGE_BYTES;

    const test_log opened = test_log_open(&self.config);

    expect_unreadable(opened.client, PAGE_XIDS);
    expect_status(opened.client, PAGE_XIDS + 2000, SLRU_COMMITTED);
    expect_status(opened.client, PAGE_XIDS + 2003, SLRU_IN_PROGRESS);
    must_commit(opened.client, 3);
    must_commit(opened.client, 2 * PAGE_XIDS + 3);
    test_log_close(opened);
}
END_TEST

/* ---- Below the horizon -------------------------------------------------------------------- */

/* A sector is unreadable, in either format, or damaged, or an old copy. */
START_TEST(harm_below_the_horizon_stops_nothing)
{
    subject self;
    test_log opened = create(&self, _i < FORMATS ? _i : SLRU_FORMAT_NATIVE);
    const char *path = segment_path(&self.config, 0);
    uint8_t old[SLRU_SECTOR_BYTES];

    must_extend(opened.client, 20000);
    must_checkpoint(opened.client);
    file_read(path, old, sizeof old, SLRU_SECTOR_BYTES);
    must_commit(opened.client, 16000);
    expect_ok(opened.client, slru_clog_truncate(opened.client, 16000));
    test_log_close(opened);
    if (_i < FORMATS)
        self.bad_file = strrchr(path, '/') + 1;
    else if (_i == FORMATS)
        file_write(path, "noise", 5, SLRU_SECTOR_BYTES);
    else
        file_write(path, old, sizeof old, SLRU_SECTOR_BYTES);
    self.bad_offset = SLRU_SECTOR_BYTES;
    self.config.flags = SLRU_RECOVER;
    self.config.oldest_xid = 16000;
    self.config.next_xid = 20002;

    opened = test_log_open(&self.config);
    expect_ok(opened.client, slru_backup(opened.client, scratch_path("copy")));
    must_commit(opened.client, 20000);
    expect_ok(opened.client, slru_clog_end_recovery(opened.client, 16000, 20002, NULL, 0));
    expect_status(opened.client, 3000, SLRU_ETRUNCATED);
    expect_status(opened.client, 16000, SLRU_COMMITTED);
    expect_status(opened.client, 20001, SLRU_ABORTED);
    test_log_close(opened);
}
END_TEST

START_TEST(a_sector_with_one_live_xid_is_still_needed)
{
    subject self;
    test_log opened = create(&self, SLRU_FORMAT_NATIVE);
    const uint64_t last_of_sector_1 = 2 * 4 * SLRU_SECTOR_PAYLOAD_BYTES - 1;

    must_extend(opened.client, 20000);
    must_commit(opened.client, last_of_sector_1);
    expect_ok(opened.client, slru_clog_truncate(opened.client, last_of_sector_1));
    test_log_close(opened);
    file_write(segment_path(&self.config, 0), "noise", 5, SLRU_SECTOR_BYTES);
    opened = test_log_open(&self.config);
    expect_call(opened.client, slru_clog_commit(opened.client, 20000, 0), SLRU_ECORRUPT);
    expect_status(opened.client, last_of_sector_1, SLRU_ECORRUPT);
    test_log_close(opened);
}
END_TEST

/* ---- A failed sync ------------------------------------------------------------------------ */

static const char *const synced_files[] = {SLRU_CONTROL_DRAFT_NAME, "", SLRU_JOURNAL_NAME,
                                           RECEIPTS_0, SEGMENT_0};

START_TEST(a_failed_sync_stops_only_checkpoints)
{
    enum {
        PAGES = 100,
        ROUNDS = 7
    };
    subject self;
    test_log opened = create(&self, SLRU_FORMAT_NATIVE);

    mark_pages(opened.client, 0, PAGES);
    must_checkpoint(opened.client);
    must_commit(opened.client, 9);
    mark_pages(opened.client, PAGES, PAGES + 1);
    self.unsyncable = synced_files[_i];
    expect_call(opened.client, slru_checkpoint(opened.client), SLRU_EIO);

    for (uint64_t round = 0; round < ROUNDS; round++) {
        for (uint64_t page = 0; page <= PAGES; page++)
            must_commit(opened.client, page * PAGE_XIDS + 10 + round);
    }
    mark_pages(opened.client, PAGES + 1, PAGES + 40);
    expect_marks(opened.client, 0, PAGES + 40);
    expect_call(opened.client, slru_checkpoint(opened.client), SLRU_EIO);
    crash(&self, opened);

    opened = test_log_open(&self.config);
    expect_marks(opened.client, 0, PAGES);
    test_log_close(opened);
}
END_TEST

static test_log open_simulated(slru_config *config, sim_disk *disk)
{
    config->io = &disk->io;
    return test_log_open(config);
}

/* The kernel shows the segment's pages, and will never write them. */
START_TEST(a_drain_after_a_failed_sync_writes_its_pages_again)
{
    static const fault failure = {"EIO", CALL_SYNC, .system_errno = EIO};
    random_source random = random_stream(0);
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    sim_disk *disk = disk_create();
    test_log opened = open_simulated(&config, disk);

    mark_pages(opened.client, 0, 16);
    must_checkpoint(opened.client);
    must_commit(opened.client, 10);
    fault_arm(&failure, 1, 1); /* the first sync is the journal's */
    expect_call(opened.client, slru_checkpoint(opened.client), SLRU_EIO);
    expect_contains(slru_client_error(opened.client)->file, SEGMENT_0);
    for (uint64_t i = 0; i < 100; i++) /* this disk has room for 31 frames */
        must_commit(opened.client, (1 + i % 15) * PAGE_XIDS + 10 + i);
    slru_client_close(opened.client);
    slru_abandon(opened.log);

    config.flags = SLRU_RECOVER;
    opened = open_simulated(&config, disk_cut(disk, &fate_lose_all, &random));
    expect_status(opened.client, 10, SLRU_COMMITTED);
    expect_status(opened.client, 11, SLRU_IN_PROGRESS);
    test_log_close(opened);
}
END_TEST

/* The pages are new, so that in neither format is there a second copy. No sync has said a word. */
START_TEST(a_page_that_the_kernel_dropped_is_not_believed)
{
    slru_config config = small_config(_i);
    sim_disk *disk = disk_create();
    const slru_geometry geometry = slru_geometry_of(config.format, SLRU_KIND_CLOG);
    const test_log opened = open_simulated(&config, disk);

    must_extend(opened.client, mark_of(7));
    sim_file_sync(disk_segment(disk, &geometry, 0));
    mark_pages(opened.client, 0, 8);
    sim_file_fail_sync(disk_segment(disk, &geometry, 0), true);
    expect(!(slot_of(opened.log, 0).state & SLRU_SLOT_USED));
    expect_status(opened.client, mark_of(0), _i == SLRU_FORMAT_NATIVE ? SLRU_ECORRUPT : SLRU_EIO);
    expect(slru_clog_abort(opened.client, mark_of(0)) < 0);
    slru_client_close(opened.client);
    slru_abandon(opened.log);
}
END_TEST

/* The simulated directory has few names, so the segments that no test reads share a file. */
static int open_first_or_last(void *context, int directory, const char *name, slru_io_mode mode)
{
    const bool is_between = strtoul(name, NULL, 16) % (SLRU_FINGERPRINTS / SLRU_SEGMENT_PAGES) != 0;

    return disk_table(context).open(context, directory, is_between ? "0001" : name, mode);
}

/* A later page takes the place of page 0's fingerprint. The kernel fails before that, or after. */
START_TEST(a_dropped_page_is_not_believed_however_many_follow)
{
    static const fault failure = {"EIO", CALL_SYNC, .system_errno = EIO, .drops_data = true};
    slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    sim_disk *disk = disk_create();
    const slru_geometry geometry = slru_geometry_of(config.format, SLRU_KIND_CLOG);

    disk->io.open = open_first_or_last;

    const test_log opened = open_simulated(&config, disk);

    must_extend(opened.client, mark_of(7));
    sim_file_sync(disk_segment(disk, &geometry, 0));
    mark_pages(opened.client, 0, 8);
    if (_i == 0)
        fault_arm(&failure, 0, 1);
    mark_pages(opened.client, 8, SLRU_FINGERPRINTS + 8);
    fault_disarm();
    sim_file_fail_sync(disk_segment(disk, &geometry, 0), true);
    expect_status(opened.client, mark_of(0), _i == 0 ? SLRU_EIO : SLRU_COMMITTED);
    expect_status(opened.client, mark_of(SLRU_FINGERPRINTS), SLRU_COMMITTED);
    expect_call(opened.client, slru_checkpoint(opened.client), _i == 0 ? SLRU_EIO : SLRU_OK);
    slru_client_close(opened.client);
    slru_abandon(opened.log);
}
END_TEST

/* The pages are twice as many as have fingerprints, and the cache holds few of them or all. */
START_TEST(pages_in_order_cost_two_syncs_a_segment_at_most)
{
    const uint64_t pages = 2 * SLRU_FINGERPRINTS;
    slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    io_spy spy;

    spy_init(&spy);
    config.io = &spy.io;
    config.buffers = _i == 0 ? 4 : (uint32_t)pages;
    config.banks = 0;

    const test_log opened = test_log_open(&config);

    mark_pages(opened.client, 0, SLRU_FINGERPRINTS);
    expect_equal(spy.calls[SPY_SYNC], 0);
    mark_pages(opened.client, SLRU_FINGERPRINTS, pages);
    must_checkpoint(opened.client);
    expect_at_most(spy.calls[SPY_SYNC], 2 * pages / SLRU_SEGMENT_PAGES);
    test_log_close(opened);
}
END_TEST

/* The kernel has written the pages back once, and fails the second time. */
START_TEST(a_parent_that_the_kernel_dropped_is_not_taken_for_none)
{
    const uint64_t page_xids = SLRU_SUBTRANS_XIDS_PER_PAGE;
    slru_config config = small_config(_i);
    sim_disk *disk = disk_create();
    const slru_geometry geometry = slru_geometry_of(config.format, SLRU_KIND_SUBTRANS);
    const int failure = _i == SLRU_FORMAT_NATIVE ? SLRU_ECORRUPT : SLRU_EIO;
    uint64_t parent;
    slru_log *log;

    config.io = &disk->io;
    config.flags |= SLRU_TEMPORARY;
    expect_equal(slru_subtrans_open(&config, &log, NULL), SLRU_OK);

    slru_client *client = open_client(log);

    for (uint64_t child = 10; child <= 11; child++) {
        for (uint64_t xid = child; xid < 8 * page_xids; xid += page_xids) {
            expect_ok(client, slru_subtrans_extend(client, xid));
            expect_ok(client, slru_subtrans_set_parent(client, xid, xid - 5));
        }
        expect_ok(client, slru_checkpoint(client));
        if (child == 10)
            sim_file_sync(disk_segment(disk, &geometry, 0));
    }
    sim_file_fail_sync(disk_segment(disk, &geometry, 0), true);
    expect(!(slot_of(log, 0).state & SLRU_SLOT_USED));
    expect_call(client, slru_subtrans_get_parent(client, 11, &parent), failure);
    expect_call(client, slru_subtrans_set_parent(client, 11, 7), failure);
    expect_ok(client, slru_subtrans_get_parent(client, 10, &parent));
    expect_equal(parent, 5);
    slru_client_close(client);
    slru_abandon(log);
}
END_TEST

/* With its receipt dropped as well, the old version would pass. */
START_TEST(a_new_page_of_a_segment_whose_sync_failed_is_not_believed)
{
    static const fault failure = {"EIO", CALL_SYNC, .system_errno = EIO, .drops_data = true};
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    sim_disk *disk = disk_create();
    const test_log opened = open_simulated(&config, disk);

    must_extend(opened.client, mark_of(7));
    sim_file_sync(disk_find(disk, SEGMENT_0));
    sim_file_sync(disk_find(disk, RECEIPTS_0));
    mark_pages(opened.client, 0, 8);
    fault_arm(&failure, 0, 1);
    expect_call(opened.client, slru_checkpoint(opened.client), SLRU_EIO);
    expect_contains(slru_client_error(opened.client)->file, SEGMENT_0);
    sim_file_fail_sync(disk_find(disk, RECEIPTS_0), true);
    expect_status(opened.client, mark_of(0), SLRU_EIO);
    slru_client_close(opened.client);
    slru_abandon(opened.log);
}
END_TEST

/*
 * What is remembered of a write ends with its sync, so the file is then the operator's to change.
 */
START_TEST(a_synced_page_without_checksums_may_be_replaced)
{
    const slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    const test_log opened = test_log_open(&config);

    mark_pages(opened.client, 0, 8);
    must_checkpoint(opened.client);
    file_fill(segment_path(&config, 0), 0x55, 1, 4000);
    expect_status(opened.client, 8000, SLRU_IN_PROGRESS);
    expect_status(opened.client, 16000, SLRU_COMMITTED);
    test_log_close(opened);
}
END_TEST

/* ---- A full disk -------------------------------------------------------------------------- */

static int fail_to_create_receipts(void *context, const spy_call *call)
{
    (void)context;
    return call->operation == SPY_WRITE && strcmp(call->name, RECEIPTS_0) == 0 ? -ENOSPC : 0;
}

START_TEST(receipts_that_find_no_room_stop_no_opening)
{
    subject self;
    test_log opened = create(&self, SLRU_FORMAT_NATIVE);

    mark_pages(opened.client, 0, 3);
    test_log_close(opened);
    scratch_remove(scratch_path("log/" RECEIPTS_0));
    self.spy.intercept = fail_to_create_receipts;
    opened = test_log_open(&self.config);
    expect_marks(opened.client, 0, 3);
    test_log_close(opened);
}
END_TEST

static int fail_renames(void *context, const spy_call *call)
{
    (void)context;
    return call->operation == SPY_RENAME ? -EIO : 0;
}

/* A crash on a full disk may leave the spare as the only control file, or as its second name. */
START_TEST(a_spare_that_is_the_control_file_is_never_blanked)
{
    subject self;
    test_log opened = create(&self, SLRU_FORMAT_NATIVE);
    const char *control = scratch_path("log/" SLRU_CONTROL_NAME);
    const char *spare = scratch_path("log/" SLRU_CONTROL_SPARE_NAME);

    mark_pages(opened.client, 0, 3);
    test_log_close(opened);
    scratch_remove(spare);
    expect_system(_i == 0 ? rename(control, spare) : link(control, spare));
    self.spy.intercept = fail_renames;
    expect_open_failure(&self.config, SLRU_EIO, SLRU_CONTROL_NAME);
    self.spy.intercept = NULL;
    opened = test_log_open(&self.config);
    expect_marks(opened.client, 0, 3);
    test_log_close(opened);
}
END_TEST

void add_tests(Suite *suite)
{
    add_loop_test(suite, an_unreadable_sector_that_nothing_needs_stops_no_recovery,
                  COUNT_OF(harmless_sectors));
    add_test(suite, an_unreadable_sector_stops_no_upgrade);
    add_loop_test(suite, harm_below_the_horizon_stops_nothing, FORMATS + 2);
    add_test(suite, a_sector_with_one_live_xid_is_still_needed);
    add_loop_test(suite, a_failed_sync_stops_only_checkpoints, COUNT_OF(synced_files));
    add_test(suite, a_drain_after_a_failed_sync_writes_its_pages_again);
    add_loop_test(suite, a_page_that_the_kernel_dropped_is_not_believed, FORMATS);
    add_test(suite, a_journal_that_is_wholly_out_of_reach_stops_recovery);
    add_loop_test(suite, a_dropped_page_is_not_believed_however_many_follow, 2);
    add_loop_test(suite, pages_in_order_cost_two_syncs_a_segment_at_most, 2);
    add_loop_test(suite, a_parent_that_the_kernel_dropped_is_not_taken_for_none, FORMATS);
    add_test(suite, a_new_page_of_a_segment_whose_sync_failed_is_not_believed);
    add_test(suite, a_synced_page_without_checksums_may_be_replaced);
    add_test(suite, receipts_that_find_no_room_stop_no_opening);
    add_loop_test(suite, a_spare_that_is_the_control_file_is_never_blanked, 2);
}
