/* slru_backup, on real files. */
#include "support/all.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FIRST_PAGE = 35,
    PAGES = 100,
    BUSY_PAGES = 8,
    BUSY_BACKUPS = 40
};

static test_log open_copy(slru_config config, const char *directory, uint64_t end_page)
{
    config.directory = directory;
    config.io = NULL;
    config.flags = SLRU_RECOVER;
    config.oldest_xid = FIRST_PAGE * PAGE_XIDS;
    config.next_xid = end_page * PAGE_XIDS;
    return test_log_open(&config);
}

static test_log open_marked(const slru_config *config)
{
    const test_log test = test_log_open(config);
    mark_pages(test.client, 0, PAGES);
    expect_ok(test.client, slru_clog_truncate(test.client, FIRST_PAGE * PAGE_XIDS));
    return test;
}

START_TEST(a_backup_has_all_that_was_set_before_the_call)
{
    const slru_config config = small_config(_i);
    const test_log test = open_marked(&config);
    expect_ok(test.client, slru_backup(test.client, scratch_path("new/copy")));
    must_commit(test.client, mark_of(PAGES - 1) + 3);

    const test_log copy = open_copy(config, scratch_path("new/copy"), PAGES);
    expect_marks(copy.client, FIRST_PAGE, PAGES);
    expect_status(copy.client, mark_of(FIRST_PAGE - 1), SLRU_ETRUNCATED);
    expect_status(copy.client, mark_of(PAGES - 1) + 3, SLRU_IN_PROGRESS);
    expect_equal(stats_of(copy.log).checkpoint_number, stats_of(test.log).checkpoint_number);
    expect_ok(copy.client, slru_clog_end_recovery(copy.client, 3, PAGES * PAGE_XIDS, NULL, 0));
    test_log_close(copy);
    test_log_close(test);
}
END_TEST

typedef struct busy_log {
    slru_log *log;
    _Atomic uint64_t *commits;
    _Atomic bool *stop;
} busy_log;

static uint64_t busy_xid(uint64_t commit)
{
    return (PAGES + commit % BUSY_PAGES) * PAGE_XIDS + commit / BUSY_PAGES * 1987 % PAGE_XIDS;
}

static void commit_until_stopped(void *argument)
{
    const busy_log *self = argument;
    slru_client *client = open_client(self->log);
    for (; !*self->stop; ++*self->commits)
        must_commit(client, busy_xid(*self->commits));
    slru_client_close(client);
}

START_TEST(a_backup_is_whole_while_pages_are_being_overwritten)
{
    const slru_config config = small_config(_i);
    const test_log test = open_marked(&config);
    busy_log busy = {test.log, shared_memory(sizeof *busy.commits),
                     shared_memory(sizeof *busy.stop)};
    must_extend(test.client, (PAGES + BUSY_PAGES) * PAGE_XIDS - 1);
    const pid_t child = child_start(commit_until_stopped, &busy);

    for (int round = 0; round < BUSY_BACKUPS; round++) {
        const uint64_t done = *busy.commits;
        expect_ok(test.client, slru_backup(test.client, scratch_path("copy")));
        const test_log copy = open_copy(config, scratch_path("copy"), PAGES + BUSY_PAGES);
        for (uint64_t commit = done > 500 ? done - 500 : 0; commit < done; commit++)
            expect_status(copy.client, busy_xid(commit), SLRU_COMMITTED);
        test_log_close(copy);
        scratch_remove(scratch_path("copy"));
    }
    *busy.stop = true;
    child_finish(child);
    test_log_close(test);
}
END_TEST

static int stall_in_copy(void *context, const spy_call *call)
{
    if (call->operation == SPY_READ && strstr(call->name, "0002")) {
        gate_open(context);
        pause();
    }
    return 0;
}

static void back_up_and_stall(void *reached)
{
    static io_spy spy;
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    spy_init(&spy);
    config.io = &spy.io;
    const test_log test = test_log_open(&config);
    spy.intercept = stall_in_copy;
    spy.context = reached;
    (void)slru_backup(test.client, scratch_path("copy"));
}

START_TEST(truncation_waits_for_a_backup_only_while_it_lives)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    config.timeout_ms = 50;
    const test_log test = open_marked(&config);
    gate reached = gate_create();
    const pid_t child = child_start(back_up_and_stall, &reached);

    gate_wait(&reached);
    expect_call(test.client, slru_clog_truncate(test.client, 90 * PAGE_XIDS), SLRU_EBUSY);
    expect_contains(slru_client_error(test.client)->message, "backup");
    must_commit(test.client, mark_of(40) + 3);
    must_checkpoint(test.client);
    child_kill(child);
    expect_ok(test.client, slru_clog_truncate(test.client, 90 * PAGE_XIDS));
    test_log_close(test);

    config.directory = scratch_path("copy");
    config.flags = SLRU_RECOVER;
    expect_open_failure(&config, SLRU_ECORRUPT, "control is missing");
}
END_TEST

START_TEST(damage_is_not_copied)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log test = open_marked(&config);
    must_checkpoint(test.client);
    file_fill(segment_path(&config, 2), 0xA5, 1, 3000);
    expect_call(test.client, slru_backup(test.client, scratch_path("copy")), SLRU_ECORRUPT);
    expect_contains(slru_client_error(test.client)->file, "0002.slru");
    expect_equal(directory_entries(scratch_path("copy")), 0);
    test_log_close(test);
}
END_TEST

static int fail_nth_write(void *context, const spy_call *call)
{
    uint64_t *writes_left = context;
    return call->operation == SPY_WRITE && (*writes_left)-- == 0 ? -EIO : 0;
}

START_TEST(a_backup_that_fails_leaves_nothing_and_can_be_repeated)
{
    slru_config config = small_config(_i);
    io_spy spy;
    uint64_t failures = 0;
    uint64_t writes_left = 0;
    spy_init(&spy);
    config.io = &spy.io;
    const test_log test = open_marked(&config);
    must_checkpoint(test.client);

    spy.intercept = fail_nth_write;
    spy.context = &writes_left;
    for (; slru_backup(test.client, scratch_path("copy")) != SLRU_OK; writes_left = ++failures) {
        expect_equal(slru_client_error(test.client)->system_errno, EIO);
        expect_equal(directory_entries(scratch_path("copy")), 0);
    }
    expect_at_least(failures, 3);
    spy.intercept = NULL;
    test_log_close(test);
}
END_TEST

static int64_t write_wrongly(void *context, int file, const void *buffer, size_t bytes,
                             uint64_t offset)
{
    const bool is_copy = bytes > 2 * SLRU_PAGE_BYTES;
    return slru_io_default()->write(context, file, buffer, bytes, offset + is_copy);
}

START_TEST(a_copy_that_does_not_read_back_is_refused)
{
    const slru_io io = {.size = sizeof io, .write = write_wrongly};
    slru_config config = small_config(_i);
    config.io = &io;
    const test_log test = open_marked(&config);
    expect_call(test.client, slru_backup(test.client, scratch_path("copy")), SLRU_ECORRUPT);
    expect_contains(slru_client_error(test.client)->message, "read back");
    test_log_close(test);
}
END_TEST

START_TEST(misuse_is_refused)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log test = open_marked(&config);
    const uint64_t digest = directory_digest(config.directory);
    expect_result(slru_backup(NULL, "copy"), SLRU_EINVAL, NULL);
    expect_call(test.client, slru_backup(test.client, NULL), SLRU_EINVAL);
    expect_call(test.client, slru_backup(test.client, config.directory), SLRU_EINVAL);
    expect_contains(slru_client_error(test.client)->message, "not empty");
    expect_equal(directory_digest(config.directory), digest);

    config.flags = SLRU_READ_ONLY;
    const test_log reader = test_log_open(&config);
    expect_call(reader.client, slru_backup(reader.client, scratch_path("copy")), SLRU_EREADONLY);
    test_log_close(reader);
    test_log_close(test);

    config.directory = scratch_path("parents");
    config.kind = SLRU_KIND_SUBTRANS;
    config.flags = SLRU_CREATE | SLRU_TEMPORARY;
    const test_log parents = test_log_open(&config);
    expect_call(parents.client, slru_backup(parents.client, scratch_path("copy")), SLRU_EINVAL);
    test_log_close(parents);
}
END_TEST

typedef struct rival {
    slru_log *log;
    bool has_tried;
    int result;
} rival;

/*
 * Lets another backup into the directory that the first has just found empty, and fails the first.
 */
static int list_then_meet_rival(void *context, int directory,
                                void (*visit)(void *state, const char *name), void *state)
{
    rival *other = context;
    const int result = slru_io_default()->list(NULL, directory, visit, state);

    if (other->log != NULL && !other->has_tried) {
        slru_client *client = open_client(other->log);

        other->has_tried = true;
        other->result = slru_backup(client, scratch_path("copy"));
        slru_client_close(client);
    }
    return result;
}

static int64_t write_until_rival(void *context, int file, const void *buffer, size_t bytes,
                                 uint64_t offset)
{
    const rival *other = context;

    return other->has_tried ? -ENOSPC : slru_io_default()->write(NULL, file, buffer, bytes, offset);
}

START_TEST(a_backup_that_fails_spares_one_that_succeeded)
{
    slru_config config = small_config(_i);
    rival other = {0};
    const slru_io io = {.size = sizeof io,
                        .context = &other,
                        .list = list_then_meet_rival,
                        .write = write_until_rival};

    config.timeout_ms = 50;

    const test_log second = test_log_open(&config);

    config.io = &io;

    const test_log first = test_log_open(&config);

    mark_pages(second.client, 0, 3);
    must_checkpoint(second.client);
    other.log = second.log;
    expect_call(first.client, slru_backup(first.client, scratch_path("copy")), SLRU_EIO);
    expect(other.has_tried);
    if (other.result != SLRU_OK) {
        expect_result(other.result, SLRU_EBUSY, NULL);
        expect_ok(second.client, slru_backup(second.client, scratch_path("copy")));
    }
    test_log_close(first);
    test_log_close(second);

    config = small_config(_i);
    config.directory = scratch_path("copy");
    config.flags = SLRU_RECOVER;

    const test_log copy = test_log_open(&config);

    expect_marks(copy.client, 0, 3);
    test_log_close(copy);
}
END_TEST

void add_tests(Suite *suite)
{
    add_loop_test(suite, a_backup_that_fails_spares_one_that_succeeded, FORMATS);
    add_loop_test(suite, a_backup_has_all_that_was_set_before_the_call, FORMATS);
    add_loop_test(suite, a_backup_is_whole_while_pages_are_being_overwritten, FORMATS);
    tcase_set_tags(add_test(suite, truncation_waits_for_a_backup_only_while_it_lives), "deaths");
    add_test(suite, damage_is_not_copied);
    add_loop_test(suite, a_backup_that_fails_leaves_nothing_and_can_be_repeated, FORMATS);
    add_loop_test(suite, a_copy_that_does_not_read_back_is_refused, FORMATS);
    add_test(suite, misuse_is_refused);
}
