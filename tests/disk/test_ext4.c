/*
 * Power cuts and a full disk on a real ext4, which shares none of the simulator's assumptions.
 * SLRU_CHECKPOINTS says after how many checkpoints the power is cut.
 *
 * The file system is on a loop device, and a cut is a copy of that device, which is then recovered.
 * The second of two runs writes in small pieces, so that write-back meets a write half done.
 */
#include "disk/loop.h"
#include "support/all.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEFAULT_CHECKPOINTS = 50,
    IMAGE_MEBIBYTES = 10,
    SPREAD_PAGES = 8, /* twice the buffers, so that nearly every commit overwrites a page */
    WINDOW_XIDS = SPREAD_PAGES * SLRU_CLOG_XIDS_PER_PAGE,
    PIECE_BYTES = 300,
    SCATTER = 1987 /* odd, and about a sector's worth of xids */
};

typedef struct engine {
    slru_config config;
    bool writes_in_pieces;
    _Atomic uint64_t *commits; /* how many are done; it stands in for the WAL */
} engine;

/* Commits go round the pages of a window, and round their sectors, until it is full. */
static uint64_t xid_of(uint64_t commit)
{
    return (commit / WINDOW_XIDS + 1) * WINDOW_XIDS + commit % SPREAD_PAGES * PAGE_XIDS +
           commit / SPREAD_PAGES * SCATTER % PAGE_XIDS;
}

static uint64_t window_end(uint64_t commit)
{
    return (commit / WINDOW_XIDS + 2) * WINDOW_XIDS;
}

static void do_commit(slru_client *client, uint64_t commit)
{
    must_extend(client, window_end(commit) - 1);
    must_commit(client, xid_of(commit));
}

/*
 * Left to itself, the kernel meets a write half done about once in some thousands of syncs. A table
 * may write less than it was asked to, and doing so gives the same meeting nearly every time.
 */
static int64_t write_piece(void *context, int file, const void *buffer, size_t bytes,
                           uint64_t offset)
{
    return slru_io_default()->write(context, file, buffer,
                                    bytes < PIECE_BYTES ? bytes : PIECE_BYTES, offset);
}

static void commit_for_ever(void *argument)
{
    engine *self = argument;
    const slru_io in_pieces = {.size = sizeof in_pieces, .write = write_piece};

    self->config.io = self->writes_in_pieces ? &in_pieces : NULL;

    const test_log test = test_log_open(&self->config);

    for (;; ++*self->commits)
        do_commit(test.client, *self->commits);
}

/*
 * Statuses from `first` to `checkpointed` must be there, and redo must restore those up to `end`.
 */
static void recover(const char *image, uint64_t first, uint64_t checkpointed, uint64_t end)
{
    slru_config config = log_config();

    config.directory = "copy/log";
    config.flags = SLRU_RECOVER;
    loop_mount(image, "copy");

    const test_log test = test_log_open(&config);

    for (uint64_t commit = first; commit < checkpointed; commit++)
        expect_status(test.client, xid_of(commit), SLRU_COMMITTED);
    for (uint64_t commit = checkpointed; commit <= end; commit++)
        do_commit(test.client, commit);
    expect_ok(test.client,
              slru_clog_end_recovery(test.client, xid_of(first), window_end(end), NULL, 0));
    for (uint64_t commit = first; commit <= end; commit++)
        expect_status(test.client, xid_of(commit), SLRU_COMMITTED);
    test_log_close(test);
    expect_system(umount("copy"));
}

static void stop(pid_t child)
{
    int status;

    expect_system(kill(child, SIGSTOP));
    expect_equal(waitpid(child, &status, WUNTRACED), child);
    expect(WIFSTOPPED(status));
}

/*
 * Writes every dirty page of the file system to the device, as the kernel's flusher may at any
 * moment, and with no regard for a process that is changing that page.
 */
static void flush_behind_the_engine(void)
{
    const int directory = expect_system(open("disk", O_RDONLY | O_CLOEXEC));

    expect_system(syncfs(directory));
    expect_system(close(directory));
}

static uint32_t checkpoints_wanted(void)
{
    const char *given = getenv("SLRU_CHECKPOINTS");

    return given != NULL ? (uint32_t)strtoul(given, NULL, 10) : DEFAULT_CHECKPOINTS;
}

static slru_config mount_disk(void)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);

    expect_system(chdir(scratch_path(".")));
    loop_make_image("disk.img", IMAGE_MEBIBYTES);
    loop_mount("disk.img", "disk");
    config.directory = "disk/log";
    return config;
}

START_TEST(a_copy_of_the_device_has_every_checkpointed_status)
{
    engine self = {.config = mount_disk(),
                   .writes_in_pieces = _i == 1,
                   .commits = shared_memory(sizeof *self.commits)};

    self.config.oldest_xid = self.config.next_xid = xid_of(0);

    const test_log test = test_log_open(&self.config);
    const pid_t committer = child_start(commit_for_ever, &self);

    while (*self.commits == 0)
        must_checkpoint(test.client);
    for (uint32_t round = 0; round < checkpoints_wanted(); round++) {
        const uint64_t checkpointed = *self.commits;
        const uint64_t first = (checkpointed - 1) / WINDOW_XIDS * WINDOW_XIDS;

        expect_ok(test.client, slru_clog_truncate(test.client, xid_of(first)));
        must_checkpoint(test.client);
        stop(committer); /* so that the copy shows the device at one instant */
        if (round % 2 != 0)
            flush_behind_the_engine();
        loop_copy_image("disk.img", "copy.img");
        recover("copy.img", first, checkpointed, *self.commits);
        expect_system(kill(committer, SIGCONT));
    }
    printf("# %" PRIu32 " cuts, over %" PRIu64 " commits\n", checkpoints_wanted(), *self.commits);
    expect_system(fflush(stdout));
    child_kill(committer);
    slru_client_close(test.client);
    (void)slru_close(test.log); /* it fails if the kill fell inside a sync */
    scratch_remove(self.config.directory);
    expect_system(umount("disk"));
}
END_TEST

/* Takes every block that is left, also those that the log has given back since the last call. */
static void fill_the_disk(void)
{
    static const uint8_t block[4096] = {1};
    const int file = expect_system(open("disk/ballast", O_WRONLY | O_CREAT | O_APPEND, 0600));

    for (int pass = 0; pass < 2; pass++) {
        while (write(file, block, sizeof block) > 0)
            continue;
        expect_equal(errno, ENOSPC);
        expect_system(syncfs(file));
    }
    expect_system(close(file));
}

START_TEST(a_log_that_fills_its_disk_can_be_truncated)
{
    slru_config config = mount_disk();
    test_log test = test_log_open(&config);
    uint64_t pages = 0;

    while (slru_clog_extend(test.client, mark_of(pages)) == SLRU_OK) {
        mark_pages(test.client, pages, pages + 1);
        if (++pages == 100)
            must_checkpoint(test.client);
    }
    expect_equal(slru_client_error(test.client)->system_errno, ENOSPC);
    fill_the_disk();
    expect_call(test.client, slru_checkpoint(test.client), SLRU_EIO);

    /* The pages that have no room are lost with the cache, and redo brings them back. */
    const uint64_t kept = pages - pages / 10;

    if (_i == 1) {
        slru_client_close(test.client);
        expect_result(slru_close(test.log), SLRU_EIO, NULL);
        config.flags = SLRU_RECOVER;
        test = test_log_open(&config);
        fill_the_disk();
    }
    expect_ok(test.client, slru_clog_truncate(test.client, kept * PAGE_XIDS));
    mark_pages(test.client, kept, pages + 50);
    if (_i == 1)
        expect_ok(test.client, slru_clog_end_recovery(test.client, (pages + 50) * PAGE_XIDS,
                                                      (pages + 50) * PAGE_XIDS, NULL, 0));
    config.flags = 0;
    test_log_reopen(&test, &config);
    expect_marks(test.client, kept, pages + 50);
    test_log_close(test);
    expect_system(umount("disk"));
}
END_TEST

START_TEST(a_log_on_a_disk_that_others_filled_closes_and_opens)
{
    const slru_config config = mount_disk();
    test_log test = test_log_open(&config);

    mark_pages(test.client, 0, 40);
    for (uint64_t round = 0; round < 3; round++) {
        test_log_reopen(&test, &config);
        fill_the_disk();
        for (uint64_t page = 0; page < 40; page++)
            must_commit(test.client, mark_of(page) + 2 + round);
        must_checkpoint(test.client);
        must_commit(test.client, mark_of(39) + 10 + round);
        test_log_close(test);
        fill_the_disk();
        test = test_log_open(&config);
        for (uint64_t page = 0; page < 40; page++)
            expect_status(test.client, mark_of(page) + 2 + round, SLRU_COMMITTED);
        expect_status(test.client, mark_of(39) + 10 + round, SLRU_COMMITTED);
    }
    test_log_close(test);
    expect_system(umount("disk"));
}
END_TEST

/*
 * Makes the device fail every write of the file's first block, while "store/filler" exists: the
 * image is on a tmpfs, which is then full, and has a hole there.
 */
static void spoil_first_block(const char *path)
{
    static const uint8_t filling[4096];
    const int file = expect_system(open(path, O_RDONLY | O_CLOEXEC));
    const int image = expect_system(open("store/disk.img", O_RDWR | O_CLOEXEC));
    const int filler = expect_system(open("store/filler", O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    int block = 0;

    expect_system(ioctl(file, FIBMAP, &block));
    expect_system(fallocate(image, 0, 0, IMAGE_MEBIBYTES << 20));
    expect_system(fallocate(image, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                            (off_t)block * (off_t)sizeof filling, sizeof filling));
    while (write(filler, filling, sizeof filling) > 0)
        continue;
    expect_system(close(filler));
    expect_system(close(image));
    expect_system(close(file));
}

static int sync_and_die_of_failure(void *context, int file)
{
    if (slru_io_default()->sync(context, file) < 0)
        (void)raise(SIGKILL);
    return 0;
}

static void checkpoint_and_take_the_error_along(void *argument)
{
    slru_config config = *(const slru_config *)argument;
    const slru_io dying = {.size = sizeof dying, .sync = sync_and_die_of_failure};

    config.io = &dying;
    must_checkpoint(test_log_open(&config).client);
}

static void expect_lost_write_to_be_caught(void *log)
{
    slru_client *client = open_client(log);

    expect_call(client, slru_checkpoint(client), SLRU_EIO);
    expect_contains(slru_client_error(client)->message, "failed to sync");
    slru_client_close(client);
}

/* The survivor is the first process in, or one that it forks only after the death. */
START_TEST(an_error_that_a_dead_process_was_told_of_is_still_caught)
{
    slru_config config = small_config(_i % FORMATS);

    expect_system(chdir(scratch_path(".")));
    expect_system(mkdir("store", 0700));
    expect_system(mount("tmpfs", "store", "tmpfs", 0, "size=12m"));
    loop_make_image("store/disk.img", IMAGE_MEBIBYTES);
    loop_mount("store/disk.img", "disk");
    config.directory = "disk/log";

    const char *segment = _i % FORMATS == 0 ? "disk/log/0000000000000000.slru" : "disk/log/0000";
    const test_log survivor = test_log_open(&config);

    mark_pages(survivor.client, 0, 1);
    must_checkpoint(survivor.client);
    spoil_first_block(segment);
    must_commit(survivor.client, mark_of(0) + 2);
    child_expect_signal(child_start(checkpoint_and_take_the_error_along, &config), SIGKILL);
    expect_system(unlink("store/filler"));

    /* The device works again, and the file has nothing more to report. */
    const int file = expect_system(open(segment, O_RDWR | O_CLOEXEC));

    expect_system(fdatasync(file));
    expect_system(close(file));
    if (_i >= FORMATS) {
        /* Another program is told first, so a new descriptor would hear nothing. */
        const int other = expect_system(open("disk", O_RDONLY | O_CLOEXEC));

        expect(syncfs(other) < 0);
        expect_system(close(other));
        child_run(expect_lost_write_to_be_caught, survivor.log);
    }
    expect_lost_write_to_be_caught(survivor.log);
    slru_client_close(survivor.client);
    expect_equal(slru_close(survivor.log), SLRU_EIO);
    expect_system(umount("disk"));
    expect_system(umount2("store", MNT_DETACH));
}
END_TEST

void add_tests(Suite *suite)
{
    if (!loop_enter_namespace())
        skip_program("mounting a loop device needs root");
    tcase_set_timeout(add_loop_test(suite, a_copy_of_the_device_has_every_checkpointed_status, 2),
                      120 + checkpoints_wanted());
    add_loop_test(suite, a_log_that_fills_its_disk_can_be_truncated, 2);
    tcase_set_tags(
        add_loop_test(suite, an_error_that_a_dead_process_was_told_of_is_still_caught, 2 * FORMATS),
        "deaths");
    add_test(suite, a_log_on_a_disk_that_others_filled_closes_and_opens);
}
