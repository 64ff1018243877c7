/* Old copies of a log, or of several of its files, never pass for current ones. */
#include "cache/client.h"
#include "disk/disk.h"
#include "format/control.h"
#include "format/frame.h"
#include "format/receipt.h"
#include "support/all.h"

#include <errno.h>
#include <string.h>

#include <slru/txn.h>

#define SEGMENT_0 "0000000000000000.slru"
#define RECEIPTS_0 "0000000000000000.receipts"

typedef struct subject {
    slru_config config;
    sim_disk *disk;
    slru_log *log;
    slru_client *client;
} subject;

static void open_on(subject *self, sim_disk *disk, uint32_t flags)
{
    self->disk = disk;
    self->config.io = &disk->io;
    self->config.flags = flags;
    self->log = open_log(&self->config);
    self->client = open_client(self->log);
}

/* A commit log whose pages are marked and checkpointed. */
static subject create(uint64_t pages)
{
    subject self = {.config = small_config(SLRU_FORMAT_NATIVE)};

    open_on(&self, disk_create(), SLRU_CREATE);
    mark_pages(self.client, 0, pages);
    must_checkpoint(self.client);
    return self;
}

static sim_disk *copy_of(const subject *self, const cut_fate *fate)
{
    random_source random = random_stream(0);

    return disk_cut(self->disk, fate, &random);
}

static void finish(const subject *self)
{
    test_log_close((test_log){self->log, self->client});
}

static void crash(const subject *self)
{
    slru_client_close(self->client);
    slru_abandon(self->log);
}

static void put_back(const subject *self, const sim_disk *old, const char *name)
{
    random_source random = random_stream(0);

    disk_change_name(self->disk, sim_file_cut(disk_find(old, name), &fate_keep_all, &random), "",
                     name);
}

static void remove_file(const subject *self, const char *name)
{
    disk_change_name(self->disk, disk_find(self->disk, name), name, "");
}

static uint64_t number_of(const subject *self)
{
    return stats_of(self->log).checkpoint_number;
}

static void expect_old_copy(subject *self, const sim_disk *disk, uint64_t number)
{
    static const uint32_t flags[] = {SLRU_RECOVER, SLRU_RECOVER | SLRU_CREATE, SLRU_READ_ONLY};
    const uint64_t changes = disk->changes;

    self->config.io = &disk->io;
    self->config.checkpoint_number = number;
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        self->config.flags = flags[i];
        expect_open_failure(&self->config, SLRU_ECORRUPT, "checkpoint_number");
    }
    expect_equal(disk->changes, changes);
    self->config.checkpoint_number = 0;
}

/* ---- The checkpoint number ---------------------------------------------------------------- */

/* The checkpoint only changes a page, or adds one. The power may fail after the copy. */
START_TEST(a_copy_from_a_failed_checkpoint_has_a_lower_number)
{
    static const fault failure = {"EIO", CALL_WRITE | CALL_SYNC | CALL_SYNC_DIRECTORY,
                                  .system_errno = EIO};
    const uint64_t xid = _i % 2 == 0 ? 10 : PAGE_XIDS + 10;

    for (uint64_t skip = 0;; skip++) {
        subject self = create(1);

        must_extend(self.client, xid);
        must_commit(self.client, xid);
        fault_arm(&failure, skip, 1);

        const int result = slru_checkpoint(self.client);

        fault_disarm();
        if (fault_struck() == NULL) {
            expect_at_least(skip, 5);
            finish(&self);
            break;
        }

        sim_disk *copy = copy_of(&self, &fate_keep_all);

        if (_i >= 2 || (result < 0 && fault_last_call() != CALL_WRITE)) {
            crash(&self);
            open_on(&self, copy_of(&self, &fate_lose_all), SLRU_RECOVER);
            must_extend(self.client, xid);
            must_commit(self.client, xid);
        }
        must_commit(self.client, xid + 10);
        must_checkpoint(self.client);

        const uint64_t number = number_of(&self);

        crash(&self);
        open_on(&self, copy, SLRU_RECOVER);
        expect_at_most(number_of(&self), number - 1);
        crash(&self);
    }
}
END_TEST

static int64_t tear_notes(void *context, int file, const void *buffer, size_t bytes,
                          uint64_t offset)
{
    if (bytes != SLRU_NUMBER_BYTES || fault_meet(CALL_WAL_FLUSH) == NULL)
        return disk_table(context).write(context, file, buffer, bytes, offset);
    (void)disk_table(context).write(context, file, "noise", 5, offset);
    return -EIO;
}

START_TEST(failed_checkpoints_never_tear_the_last_good_number)
{
    static const fault tearing = {"a torn note", CALL_WAL_FLUSH, .system_errno = EIO};
    subject self = create(1);

    finish(&self);
    self.disk->io.write = tear_notes;
    open_on(&self, self.disk, 0);
    must_commit(self.client, 10);
    must_checkpoint(self.client);
    self.config.checkpoint_number = number_of(&self);
    must_commit(self.client, 11);
    fault_arm(&tearing, 0, FAULT_FOR_EVER);
    for (int i = 0; i < 3; i++)
        expect_call(self.client, slru_checkpoint(self.client), SLRU_EIO);
    fault_disarm();
    crash(&self);
    open_on(&self, self.disk, SLRU_RECOVER);
    crash(&self);
}
END_TEST

START_TEST(the_configured_number_refuses_an_older_or_absent_log)
{
    subject self = create(2);
    const sim_disk *old = copy_of(&self, &fate_keep_all);

    must_commit(self.client, 10);
    must_checkpoint(self.client);

    const uint64_t number = number_of(&self);
    slru_config joiner = self.config;

    joiner.checkpoint_number = number + 1;
    expect_open_failure(&joiner, SLRU_ECORRUPT, "old copy");
    joiner.checkpoint_number = number;
    close_log(open_log(&joiner));
    crash(&self);

    expect_old_copy(&self, old, number);
    expect_old_copy(&self, disk_create(), number);
    self.config.checkpoint_number = number;
    open_on(&self, copy_of(&self, &fate_lose_all), SLRU_RECOVER);
    crash(&self);

    self.config.directory = scratch_path("unmounted/log");
    self.config.flags = SLRU_CREATE;
    expect_open_failure(&self.config, SLRU_ECORRUPT, "checkpoint_number");
    expect(!file_exists(scratch_path("unmounted")));
    self.config.format = SLRU_FORMAT_POSTGRES;
    expect_open_failure(&self.config, SLRU_EINVAL, "checkpoint_number");
}
END_TEST

/* With a number of 0 the engine could not say that there was a log at all. */
START_TEST(the_first_checkpoint_has_a_number_even_with_nothing_to_write)
{
    const subject self = create(0);

    expect_equal(number_of(&self), 1);
    finish(&self);
}
END_TEST

START_TEST(an_erasure_alone_takes_a_new_number)
{
    subject self = create(3);
    const uint64_t number = number_of(&self);

    finish(&self);
    open_on(&self, self.disk, SLRU_RECOVER);
    expect_ok(self.client, slru_clog_rewind(self.client, PAGE_XIDS, PAGE_XIDS, NULL, 0));
    expect_at_least(number_of(&self), number + 1);
    finish(&self);
}
END_TEST

/* ---- Receipts ----------------------------------------------------------------------------- */

static void expect_outdated(subject *self, uint64_t xid)
{
    for (int pass = 0; pass < 3; pass++) {
        open_on(self, self->disk, pass == 1 ? SLRU_RECOVER : SLRU_READ_ONLY);
        expect_status(self->client, xid, SLRU_ECORRUPT);
        expect_contains(slru_client_error(self->client)->message, "outdated");
        if (pass == 1) {
            expect_call(self->client,
                        slru_clog_end_recovery(self->client, 1, 40 * PAGE_XIDS, NULL, 0),
                        SLRU_ECORRUPT);
            must_extend(self->client, 41 * PAGE_XIDS); /* a later receipt hides nothing */
            must_checkpoint(self->client);
        }
        crash(self);
    }
}

/* The file is deleted, emptied, or has one receipt damaged. */
START_TEST(lost_receipts_are_rebuilt_at_open)
{
    subject self = create(40);
    const sim_disk *old = copy_of(&self, &fate_keep_all);

    must_commit(self.client, 20);
    must_checkpoint(self.client);
    must_commit(self.client, 35 * PAGE_XIDS);
    finish(&self);
    if (_i == 0)
        remove_file(&self, RECEIPTS_0);
    else if (_i == 1)
        sim_file_resize(disk_find(self.disk, RECEIPTS_0), 0);
    else
        sim_file_write(disk_find(self.disk, RECEIPTS_0), "noise", 5, 0);
    open_on(&self, copy_of(&self, &fate_keep_all), 0);
    expect_status(self.client, 21, SLRU_IN_PROGRESS);
    crash(&self);
    self.disk = copy_of(&self, &fate_lose_all);
    put_back(&self, old, SEGMENT_0);
    expect_outdated(&self, 20);
}
END_TEST

/* A file that is half rebuilt ends before the journal's note, just like an old one. */
START_TEST(receipts_that_were_half_rebuilt_do_not_pass_for_old_ones)
{
    static const fault failures[] = {{"EIO", CALL_WRITE, .system_errno = EIO},
                                     {"ENOSPC", CALL_WRITE, .system_errno = ENOSPC}};
    subject self = create(40);

    must_commit(self.client, 35 * PAGE_XIDS);
    finish(&self);
    remove_file(&self, RECEIPTS_0);
    for (uint64_t skip = 0; skip < 5; skip++) {
        subject copy = self;

        copy.disk = copy_of(&self, &fate_keep_all);
        copy.config.io = &copy.disk->io;
        fault_arm(&failures[_i], skip, 1);
        if (slru_clog_open(&copy.config, &copy.log, NULL) == SLRU_OK)
            slru_abandon(copy.log);
        fault_disarm();
        open_on(&copy, copy.disk, SLRU_RECOVER);
        expect_status(copy.client, 21, SLRU_IN_PROGRESS);
        expect_marks(copy.client, 0, 40);
        crash(&copy);
    }
}
END_TEST

/*
 * The latest write is to that segment, to another, or adds a page. Or the receipts are just lost.
 */
START_TEST(a_segment_put_back_with_its_receipts_is_an_error)
{
    subject self = create(40);
    const sim_disk *old = copy_of(&self, &fate_keep_all);

    must_commit(self.client, 20);
    must_checkpoint(self.client);
    if (_i == 1)
        must_commit(self.client, 35 * PAGE_XIDS);
    if (_i == 2)
        must_extend(self.client, 40 * PAGE_XIDS);
    finish(&self);
    put_back(&self, old, SEGMENT_0);
    if (_i == 3)
        remove_file(&self, RECEIPTS_0);
    else
        put_back(&self, old, RECEIPTS_0);
    expect_outdated(&self, 20);
}
END_TEST

/* The noted page is in the first segment, and the second is put back with the receipts. */
START_TEST(receipts_that_were_half_raised_are_still_old)
{
    static const fault failure = {"EIO", CALL_WRITE | CALL_SYNC, .system_errno = EIO};
    const uint64_t xid = 35 * PAGE_XIDS + 20;
    subject self = create(40);
    const sim_disk *old = copy_of(&self, &fate_keep_all);

    must_commit(self.client, xid);
    must_checkpoint(self.client);
    must_commit(self.client, 20);
    finish(&self);
    put_back(&self, old, "0000000000000001.slru");
    put_back(&self, old, RECEIPTS_0);
    for (uint64_t skip = 0; skip < 12; skip++) {
        subject copy = self;

        copy.disk = copy_of(&self, &fate_keep_all);
        copy.config.io = &copy.disk->io;
        fault_arm(&failure, skip, FAULT_FOR_EVER);
        if (slru_clog_open(&copy.config, &copy.log, NULL) == SLRU_OK)
            slru_abandon(copy.log);
        fault_disarm();
        expect_outdated(&copy, xid);
    }
}
END_TEST

/* ---- The journal -------------------------------------------------------------------------- */

/* The frame is the first or the second, and the page is damaged or put back. */
START_TEST(harm_to_a_page_and_to_its_image_brings_no_older_version_back)
{
    subject self = create(1);

    finish(&self);
    open_on(&self, self.disk, 0);
    must_commit(self.client, 10);
    must_checkpoint(self.client);

    const sim_disk *old = copy_of(&self, &fate_keep_all);

    must_commit(self.client, 20);
    must_checkpoint(self.client);
    crash(&self);
    self.disk = copy_of(&self, &fate_lose_all);
    sim_file_write(disk_find(self.disk, SLRU_JOURNAL_NAME), "noise", 5,
                   slru_frame_offset((uint32_t)_i % 2));
    if (_i < 2)
        sim_file_write(disk_find(self.disk, SEGMENT_0), "noise", 5, 100);
    else
        put_back(&self, old, SEGMENT_0);
    open_on(&self, self.disk, SLRU_RECOVER);

    const int status = slru_clog_get(self.client, 20);

    expect(status == SLRU_COMMITTED || status == SLRU_ECORRUPT);
    crash(&self);
}
END_TEST

/*
 * Of page 1, the journal has only an image from before xid 20's commit. One sector is damaged or
 * all are, and the receipt is damaged or its file lost.
 */
START_TEST(a_drained_image_mends_nothing_where_the_receipt_is_lost)
{
    static const uint8_t noise[SLRU_IMAGE_BYTES] = {1};
    subject self = create(3);

    must_commit(self.client, 10);
    must_commit(self.client, PAGE_XIDS + 10);
    must_checkpoint(self.client);
    must_commit(self.client, PAGE_XIDS + 20);
    must_checkpoint(self.client);
    must_commit(self.client, 2 * PAGE_XIDS + 10);
    must_checkpoint(self.client);
    crash(&self);
    self.disk = copy_of(&self, &fate_lose_all);
    sim_file_write(disk_find(self.disk, SEGMENT_0), noise, _i % 2 == 0 ? 5 : sizeof noise,
                   SLRU_IMAGE_BYTES);
    if (_i < 2)
        sim_file_write(disk_find(self.disk, RECEIPTS_0), noise, 8, SLRU_NUMBER_BYTES);
    else
        remove_file(&self, RECEIPTS_0);
    for (int pass = 0; pass < 3; pass++) {
        open_on(&self, self.disk, pass == 1 ? SLRU_RECOVER : SLRU_READ_ONLY);
        expect_status(self.client, PAGE_XIDS + 20, SLRU_ECORRUPT);
        expect_status(self.client, 2 * PAGE_XIDS + 11, SLRU_IN_PROGRESS);
        crash(&self);
    }
}
END_TEST

static bool fails_receipts;

/* Ends a drain between its write of the receipts and their sync, as a kill would. */
static int64_t fail_after_receipts(void *context, int file, const void *buffer, size_t bytes,
                                   uint64_t offset)
{
    const sim_disk *disk = context;
    const int64_t result = disk_table(context).write(context, file, buffer, bytes, offset);

    return fails_receipts && disk->handles[file].file == disk_find(disk, RECEIPTS_0) ? -EIO
                                                                                     : result;
}

/* The page is written three times more, and the power cut spoils a sector and the receipt. */
START_TEST(a_power_cut_that_tears_both_a_page_and_its_receipt_is_mended)
{
    subject self = create(8);

    finish(&self);
    self.disk->io.write = fail_after_receipts;
    open_on(&self, self.disk, 0);
    must_commit(self.client, 10);
    fails_receipts = true;
    expect_call(self.client, slru_checkpoint(self.client), SLRU_EIO);
    fails_receipts = false;
    for (uint64_t round = 0; round < 3; round++) {
        must_commit(self.client, 20 + round);
        for (uint64_t page = 1; page < 8; page++)
            must_commit(self.client, page * PAGE_XIDS + 20 + round);
    }
    crash(&self);
    sim_file_sync(disk_find(self.disk, SEGMENT_0));
    self.disk = copy_of(&self, &fate_lose_all);
    sim_file_write(disk_find(self.disk, SEGMENT_0), "noise", 5, 0);
    sim_file_write(disk_find(self.disk, RECEIPTS_0), "noise", 5, 0);
    open_on(&self, self.disk, SLRU_RECOVER);
    expect_status(self.client, 11, SLRU_IN_PROGRESS);
    expect_marks(self.client, 0, 8);
    crash(&self);
}
END_TEST

static sim_disk *cut_disk;

static void cut_once_page_0_is_written(void *observer)
{
    const subject *self = observer;

    if (cut_disk == NULL && disk_find(self->disk, SEGMENT_0)->dirty[0])
        cut_disk = copy_of(self, &fate_lose_all);
}

/*
 * A drain fails to sync the receipts, and the kernel shows the old ones again. The next drain
 * writes page 0 once more, whose latest image was never synced. The power cut spoils it and its
 * receipt.
 */
START_TEST(a_page_that_a_drain_writes_again_has_its_own_image)
{
    static const fault failure = {"EIO", CALL_SYNC, .system_errno = EIO, .drops_data = true};
    subject self = create(8);
    slru_error error;

    for (uint64_t round = 0; round < 3; round++) {
        for (uint64_t page = 0; page < 8; page++)
            must_commit(self.client, page * PAGE_XIDS + 20 + round);
    }
    fault_arm(&failure, 1, 1); /* the first sync is the segment's */
    expect_equal(slru_journal_drain(&self.log->store, SLRU_DRAIN_ALL, NULL, &error), SLRU_EIO);
    expect_contains(error.file, RECEIPTS_0);
    cut_disk = NULL;
    self.disk->observe = cut_once_page_0_is_written;
    self.disk->observer = &self;
    expect_equal(slru_journal_drain(&self.log->store, SLRU_DRAIN_ALL, NULL, &error), 0);
    crash(&self);
    expect(cut_disk != NULL);
    sim_file_write(disk_find(cut_disk, SEGMENT_0), "noise", 5, 0);
    sim_file_write(disk_find(cut_disk, RECEIPTS_0), "noise", 5, 0);
    open_on(&self, cut_disk, SLRU_RECOVER);
    expect_status(self.client, 11, SLRU_IN_PROGRESS);
    expect_marks(self.client, 0, 8);
    crash(&self);
}
END_TEST

static bool has_no_room;

static int64_t find_no_room_for_receipts(void *context, int file, const void *buffer, size_t bytes,
                                         uint64_t offset)
{
    const sim_disk *disk = context;

    return has_no_room && disk->handles[file].file == disk_find(disk, RECEIPTS_0)
               ? -ENOSPC
               : disk_table(context).write(context, file, buffer, bytes, offset);
}

/* Once there is room, the file gets only page 0's receipt, and so ends before the noted one. */
START_TEST(receipts_that_a_full_disk_kept_from_being_rebuilt_are_not_old)
{
    subject self = create(3);

    finish(&self);
    sim_file_sync(disk_find(self.disk, SLRU_JOURNAL_NAME));
    remove_file(&self, RECEIPTS_0);
    self.disk->io.write = find_no_room_for_receipts;
    has_no_room = true;
    open_on(&self, self.disk, 0);
    has_no_room = false;
    must_commit(self.client, 10);
    must_checkpoint(self.client);
    crash(&self);
    disk_sync_names(self.disk);
    open_on(&self, copy_of(&self, &fate_lose_all), SLRU_RECOVER);
    expect_status(self.client, 10, SLRU_COMMITTED);
    for (uint64_t page = 0; page < 3; page++)
        expect_status(self.client, page * PAGE_XIDS + 11, SLRU_IN_PROGRESS);
    crash(&self);
}
END_TEST

START_TEST(a_frame_with_sectors_of_two_writes_is_no_image)
{
    static const uint8_t data[SLRU_PAGE_BYTES];
    const slru_identity identity = {.kind = SLRU_KIND_CLOG};
    uint8_t older[SLRU_IMAGE_BYTES];
    uint8_t newer[SLRU_IMAGE_BYTES];
    uint64_t page;
    uint64_t generation;

    slru_image_encode(&identity, 7, 41, data, older);
    slru_image_encode(&identity, 7, 42, data, newer);
    expect(slru_frame_decode(&identity, newer, &page, &generation));
    expect(page == 7 && generation == 42);
    memcpy(newer, older, SLRU_SECTOR_BYTES);
    expect(!slru_frame_decode(&identity, newer, &page, &generation));
}
END_TEST

/* ---- With no WAL -------------------------------------------------------------------------- */

static int start_without_wal(subject *self, sim_disk *disk, slru_error *error)
{
    self->disk = disk;
    self->config.io = &disk->io;

    const int result = slru_txn_open(&self->config, NULL, NULL, &self->log, error);

    self->client = result == 0 ? open_client(self->log) : NULL;
    return result;
}

/* Commits xids 1 to `count`, which are then nowhere but in the journal. */
static subject commit_without_wal(uint64_t count)
{
    subject self = {.config = small_config(SLRU_FORMAT_NATIVE)};
    uint64_t xid = 0;

    expect_equal(start_without_wal(&self, disk_create(), NULL), SLRU_OK);
    while (xid < count) {
        expect_ok(self.client, slru_txn_begin(self.client, &xid));
        expect_ok(self.client, slru_txn_commit(self.client, 0));
    }
    return self;
}

/*
 * The power fails at each sync of recovery in turn. The journal has room, or this disk has none for
 * a 32nd frame, or the only image is one that the kernel shows and will never write.
 */
START_TEST(recovery_risks_neither_the_only_image_nor_the_page)
{
    static const cut_fate torn = {.length_percent = 100, .name_percent = 100, .tears = true};
    static const fault failure = {"EIO", CALL_SYNC, .system_errno = EIO};
    const uint64_t count = _i == 1 ? 31 : 1;

    for (uint64_t skip = 0; skip < 6; skip++) {
        subject self = commit_without_wal(count);

        if (_i == 2) {
            must_checkpoint(self.client);
            expect_ok(self.client, slru_txn_begin(self.client, &(uint64_t){0}));
            fault_arm(&failure, 0, FAULT_FOR_EVER);
            for (int i = 0; i < 3; i++) /* until the checkpoint's own images are overwritten */
                expect_call(self.client, slru_txn_commit(self.client, 0), SLRU_EIO);
        }
        crash(&self);
        fault_arm(&failure, skip, FAULT_FOR_EVER);
        expect_equal(start_without_wal(&self, self.disk, NULL), SLRU_EIO);
        fault_disarm();
        expect_equal(start_without_wal(&self, copy_of(&self, &torn), NULL), SLRU_OK);
        for (uint64_t xid = 1; xid <= count; xid++)
            expect_status(self.client, xid, SLRU_COMMITTED);
        crash(&self);
    }
}
END_TEST

static int note_first_frame(void *offset, const spy_call *call)
{
    if (call->operation == SPY_WRITE && call->bytes == SLRU_IMAGE_BYTES &&
        strcmp(call->name, SLRU_JOURNAL_NAME) == 0 && *(uint64_t *)offset == 0)
        *(uint64_t *)offset = call->offset;
    return 0;
}

START_TEST(commits_leave_recovery_a_frame_for_its_copy)
{
    subject self = {.config = small_config(SLRU_FORMAT_NATIVE)};
    uint64_t offset = 0;
    uint64_t xid = 0;
    io_spy spy;

    expect_equal(slru_txn_open(&self.config, NULL, NULL, &self.log, NULL), SLRU_OK);
    self.client = open_client(self.log);
    while (xid <= SLRU_JOURNAL_FRAMES) {
        expect_ok(self.client, slru_txn_begin(self.client, &xid));
        expect_ok(self.client, slru_txn_commit(self.client, 0));
    }
    crash(&self);
    spy_init(&spy);
    spy.intercept = note_first_frame;
    spy.context = &offset;
    self.config.io = &spy.io;
    expect_equal(slru_txn_open(&self.config, NULL, NULL, &self.log, NULL), SLRU_OK);
    expect_equal(offset, slru_frame_offset(SLRU_JOURNAL_FRAMES - 1));
    close_log(self.log);
}
END_TEST

/* It is removed, emptied, or cut: in its header, after it, after a frame, or inside one. */
START_TEST(commits_are_not_aborted_for_want_of_the_journal)
{
    const uint64_t lengths[] = {
        0, 0, 100, slru_frame_offset(0), slru_frame_offset(2), slru_frame_offset(7) + 512};
    subject self = commit_without_wal(10);
    sim_file *journal = disk_find(self.disk, SLRU_JOURNAL_NAME);
    slru_error error;

    crash(&self);
    sim_file_resize(journal, lengths[_i]);
    if (_i == 0)
        remove_file(&self, SLRU_JOURNAL_NAME);
    expect_equal(start_without_wal(&self, self.disk, &error), SLRU_ECORRUPT);
    expect_contains(error.message, "lengthen it to 3 MiB");
    if (_i == 0)
        disk_change_name(self.disk, journal = sim_file_create(), "", SLRU_JOURNAL_NAME);
    sim_file_resize(journal, slru_frame_offset(31)); /* all that this disk allows */
    expect_equal(start_without_wal(&self, self.disk, NULL), SLRU_OK);
    expect_status(self.client, 10, SLRU_ABORTED);
    finish(&self);
}
END_TEST

/* The power fails at each call in turn, while a log is created, used, closed and started again. */
START_TEST(no_power_cut_makes_the_journal_look_cut_short)
{
    static const fault failure = {"EIO", CALL_WRITE | CALL_SYNC | CALL_SYNC_DIRECTORY,
                                  .system_errno = EIO};

    for (uint64_t skip = 0, struck = 1; struck; skip++) {
        subject self = {.config = small_config(SLRU_FORMAT_NATIVE)};
        sim_disk *disk = disk_create();
        uint64_t committed = 0;
        slru_error error;
        uint64_t xid;

        fault_arm(&failure, skip, FAULT_FOR_EVER);
        for (int life = 0; life < 2 && start_without_wal(&self, disk, NULL) == 0; life++) {
            for (int i = 0; i < 6 && slru_txn_begin(self.client, &xid) == 0 &&
                            slru_txn_commit(self.client, 0) == 0;
                 i++)
                committed = xid;
            slru_client_close(self.client);
            (void)slru_close(self.log);
        }
        struck = fault_struck() != NULL;
        fault_disarm();
        self.disk = disk;
        expect_result(start_without_wal(
                          &self, copy_of(&self, _i == 0 ? &fate_lose_all : &fate_keep_all), &error),
                      SLRU_OK, &error);
        if (committed != 0)
            expect_status(self.client, committed, SLRU_COMMITTED);
        crash(&self);
    }
}
END_TEST

/* Each frame in turn, with the journal nearly empty, nearly full, and drained for want of room. */
START_TEST(a_damaged_frame_aborts_no_commit)
{
    static const uint64_t counts[] = {3, 15, 16};
    subject self = commit_without_wal(counts[_i]);

    crash(&self);
    for (uint32_t frame = 0; frame < 31; frame++) {
        subject copy = self;
        sim_disk *disk = copy_of(&self, &fate_lose_all);

        sim_file_write(disk_find(disk, SLRU_JOURNAL_NAME), "noise", 5,
                       slru_frame_offset(frame) + 600);
        expect_equal(start_without_wal(&copy, disk, NULL), SLRU_OK);
        expect_status(copy.client, counts[_i], SLRU_COMMITTED);
        crash(&copy);
    }
}
END_TEST

/* ---- Erased xids -------------------------------------------------------------------------- */

static void abort_page(const subject *self, uint64_t page)
{
    must_extend(self->client, page * PAGE_XIDS);
    for (uint64_t xid = page * PAGE_XIDS; xid < (page + 1) * PAGE_XIDS; xid++)
        must_abort(self->client, xid);
}

static void recover_at(subject *self, uint64_t next_xid)
{
    crash(self);
    open_on(self, self->disk, SLRU_RECOVER);
    expect_ok(self->client, slru_clog_end_recovery(self->client, next_xid, next_xid, NULL, 0));
}

/* The page is the one that the cut is in, or a later one. Many more recoveries may follow. */
START_TEST(outcomes_that_recovery_erased_do_not_come_back)
{
    const uint64_t page = _i % 2 == 0 ? 1 : 2;
    const uint64_t cut = _i % 2 == 0 ? PAGE_XIDS + 1 : PAGE_XIDS;
    subject self = create(1);

    abort_page(&self, page);
    must_checkpoint(self.client);

    const sim_disk *old = copy_of(&self, &fate_keep_all);

    recover_at(&self, cut);
    must_extend(self.client, page * PAGE_XIDS);
    for (uint64_t xid = page * PAGE_XIDS + 1; xid < (page + 1) * PAGE_XIDS; xid++)
        must_commit(self.client, xid);
    for (uint64_t later = 0; _i >= 2 && later < 2 * SLRU_CUTS_MAX; later++) {
        must_checkpoint(self.client);
        recover_at(&self, (later * later + 33) * PAGE_XIDS / 4);
    }
    finish(&self);
    put_back(&self, old, SEGMENT_0);
    open_on(&self, self.disk, SLRU_READ_ONLY);
    for (uint64_t xid = page * PAGE_XIDS + 1; xid < (page + 1) * PAGE_XIDS; xid += 1000)
        expect_status(self.client, xid, SLRU_ECORRUPT);
    expect_status(self.client, mark_of(0), SLRU_COMMITTED);
    finish(&self);
}
END_TEST

START_TEST(cuts_that_are_merged_cover_all_that_they_did)
{
    random_source random = random_stream(0);
    slru_cut cuts[SLRU_CUTS_MAX] = {{0}};
    uint64_t erased_at[400] = {0};

    for (uint64_t generation = 1; generation <= 90; generation++) {
        const slru_cut cut = {4 * generation + random_below(&random, 8), generation};

        slru_cuts_add(cuts, cut);
        for (uint64_t page = 0; page < COUNT_OF(erased_at); page++) {
            uint64_t covered = 0;

            erased_at[page] = page >= cut.page ? generation : erased_at[page];
            for (size_t i = 0; i < SLRU_CUTS_MAX; i++)
                covered = slru_max(covered, slru_cut_erased_before(cuts[i], page));
            expect_at_least(covered, erased_at[page]);
        }
    }
}
END_TEST

/* ---- Plain pages -------------------------------------------------------------------------- */

static void fill_and_evict(const subject *self, uint8_t value)
{
    uint8_t data[SLRU_PAGE_BYTES];

    memset(data, value, sizeof data);
    for (uint64_t page = 0; page < 8; page++) {
        expect_ok(self->client, slru_pages_extend(self->client, page));
        expect_ok(self->client, slru_pages_write(self->client, page, 0, data, sizeof data, 0));
    }
}

/* The pages are new, or checkpointed. */
START_TEST(a_power_cut_leaves_a_plain_page_as_one_write_made_it)
{
    static const cut_fate mixed = {
        .sector_percent = 50, .length_percent = 100, .name_percent = 100};
    subject self = {.config = small_config(SLRU_FORMAT_NATIVE)};

    self.config.kind = SLRU_KIND_PAGES;
    open_on(&self, disk_create(), SLRU_CREATE);
    fill_and_evict(&self, 1);
    if (_i == 1)
        must_checkpoint(self.client);
    fill_and_evict(&self, 2);
    fill_and_evict(&self, 3);
    crash(&self);
    self.disk = copy_of(&self, &mixed);
    for (int pass = 0; pass < 2; pass++) {
        open_on(&self, self.disk, pass == 0 ? SLRU_READ_ONLY : SLRU_RECOVER);
        for (uint64_t page = 0; page < 4; page++) {
            uint8_t data[SLRU_PAGE_BYTES];

            expect_ok(self.client, slru_pages_read(self.client, page, 0, data, sizeof data));
            expect(memcmp(data, data + 1, sizeof data - 1) == 0);
            expect_at_least(data[0], _i);
        }
        crash(&self);
    }
}
END_TEST

void add_tests(Suite *suite)
{
    add_loop_test(suite, a_copy_from_a_failed_checkpoint_has_a_lower_number, 4);
    add_test(suite, failed_checkpoints_never_tear_the_last_good_number);
    add_test(suite, the_configured_number_refuses_an_older_or_absent_log);
    add_test(suite, the_first_checkpoint_has_a_number_even_with_nothing_to_write);
    add_test(suite, an_erasure_alone_takes_a_new_number);
    add_loop_test(suite, lost_receipts_are_rebuilt_at_open, 3);
    add_loop_test(suite, receipts_that_were_half_rebuilt_do_not_pass_for_old_ones, 2);
    add_loop_test(suite, a_segment_put_back_with_its_receipts_is_an_error, 4);
    add_test(suite, receipts_that_were_half_raised_are_still_old);
    add_loop_test(suite, harm_to_a_page_and_to_its_image_brings_no_older_version_back, 4);
    add_loop_test(suite, a_drained_image_mends_nothing_where_the_receipt_is_lost, 4);
    add_test(suite, a_power_cut_that_tears_both_a_page_and_its_receipt_is_mended);
    add_test(suite, a_page_that_a_drain_writes_again_has_its_own_image);
    add_test(suite, receipts_that_a_full_disk_kept_from_being_rebuilt_are_not_old);
    add_test(suite, a_frame_with_sectors_of_two_writes_is_no_image);
    add_loop_test(suite, recovery_risks_neither_the_only_image_nor_the_page, 3);
    add_test(suite, commits_leave_recovery_a_frame_for_its_copy);
    add_loop_test(suite, commits_are_not_aborted_for_want_of_the_journal, 6);
    add_loop_test(suite, no_power_cut_makes_the_journal_look_cut_short, 2);
    add_loop_test(suite, a_damaged_frame_aborts_no_commit, 3);
    add_loop_test(suite, outcomes_that_recovery_erased_do_not_come_back, 4);
    add_test(suite, cuts_that_are_merged_cover_all_that_they_did);
    add_loop_test(suite, a_power_cut_leaves_a_plain_page_as_one_write_made_it, 2);
}
