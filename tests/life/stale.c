/* No handle acts on a region that is no longer the log's, whatever happens to /dev/shm. */
#include "life/tests.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FIRST_XID = 10,
    COMMITS = 100000
};

static void unlink_region(const slru_config *config)
{
    expect_system(unlink(scratch_region_path(config->directory)));
}

/* The log's object in /dev/shm and those that were set aside. */
static size_t count_objects(const slru_config *config)
{
    char pattern[128];
    glob_t found;

    expect(snprintf(pattern, sizeof pattern, "%s*", scratch_region_path(config->directory)) > 0);
    if (glob(pattern, 0, NULL, &found) != 0)
        return 0;

    const size_t count = found.gl_pathc;

    globfree(&found);
    return count;
}

static test_log open_reader(slru_config config)
{
    config.flags = SLRU_READ_ONLY;
    return test_log_open(&config);
}

static void abort_first_xid(slru_client *client)
{
    must_extend(client, FIRST_XID);
    must_checkpoint(client);
    must_abort(client, FIRST_XID - 1);
}

/* Recovers, commits many xids and closes. */
static void run_next_engine(slru_config config, uint32_t flags)
{
    config.flags = SLRU_RECOVER | flags;

    const test_log engine = test_log_open(&config);

    expect_ok(engine.client, slru_clog_end_recovery(engine.client, FIRST_XID, FIRST_XID, NULL, 0));
    finish_xids(engine.client, FIRST_XID, FIRST_XID + COMMITS, UINT64_MAX);
    test_log_close(engine);
}

typedef struct family {
    slru_config config;
    slru_log *log;
    gate wake;
    pid_t *worker;
    int joined; /* what the worker's slru_client_open returned */
} family;

static void join_late(void *argument)
{
    family *self = argument;
    slru_client *client;

    gate_wait(&self->wake);
    self->joined = slru_client_open(self->log, &client);
    slru_client_close(client);
    close_log(self->log);
}

static void fork_worker_and_die(void *argument)
{
    family *self = argument;
    const test_log engine = test_log_open(&self->config);
    pid_t *worker = self->worker;

    abort_first_xid(engine.client);
    self->log = engine.log;
    *worker = child_start(join_late, self);
}

START_TEST(an_idle_worker_cannot_erase_a_later_engines_commits)
{
    family *self = shared_memory(sizeof *self);

    *self = (family){.config = small_config(_i % FORMATS),
                     .wake = gate_create(),
                     .worker = shared_memory(sizeof(pid_t))};
    expect_system(prctl(PR_SET_CHILD_SUBREAPER, 1));
    child_run(fork_worker_and_die, self);
    if (_i < 2 * FORMATS)
        unlink_region(&self->config);
    run_next_engine(self->config, _i < FORMATS ? 0 : SLRU_PRIVATE);
    gate_open(&self->wake);
    child_finish(*self->worker);

    const test_log check = test_log_open(&self->config);

    for (uint64_t xid = FIRST_XID; xid < FIRST_XID + COMMITS; xid++)
        expect_status(check.client, xid, SLRU_COMMITTED);
    expect_result(self->joined, SLRU_ESTALE, NULL);
    test_log_close(check);
}
END_TEST

typedef struct departure {
    family *family;
    gate forked;
    gate leave;
} departure;

static void become_daemon(void *argument)
{
    departure *plan = argument;

    fork_worker_and_die(plan->family);
    gate_open(&plan->forked);
    gate_wait(&plan->leave);
}

START_TEST(a_reader_that_closes_leaves_the_region_to_a_daemon)
{
    family *self = shared_memory(sizeof *self);

    *self = (family){
        .config = log_config(), .wake = gate_create(), .worker = shared_memory(sizeof(pid_t))};
    expect_system(prctl(PR_SET_CHILD_SUBREAPER, 1));

    departure plan = {self, gate_create(), gate_create()};
    const pid_t parent = child_start(become_daemon, &plan);

    gate_wait(&plan.forked);

    const test_log reader = open_reader(self->config);

    gate_open(&plan.leave);
    child_finish(parent);
    test_log_close(reader);
    gate_open(&self->wake);
    child_finish(*self->worker);
    expect_result(self->joined, SLRU_OK, NULL);
    expect_equal(count_objects(&self->config), 0);
}
END_TEST

START_TEST(no_engine_starts_behind_the_back_of_a_reader)
{
    slru_config config = small_config(_i);

    crash_after(&config, abort_first_xid);

    const test_log reader = open_reader(config);

    unlink_region(&config);
    config.flags = SLRU_RECOVER;
    expect_open_failure(&config, SLRU_EBUSY, "read-only");
    expect_status(reader.client, FIRST_XID, SLRU_IN_PROGRESS);
    test_log_close(reader);
    run_next_engine(config, 0);
}
END_TEST

START_TEST(the_last_engine_out_tells_readers_that_the_next_could_not)
{
    const slru_config config = log_config();
    const test_log engine = test_log_open(&config);
    const test_log reader = open_reader(config);

    abort_first_xid(engine.client);
    unlink_region(&config);
    expect_status(reader.client, FIRST_XID - 1, SLRU_ABORTED);
    test_log_close(engine);
    expect_status(reader.client, FIRST_XID - 1, SLRU_ESTALE);
    test_log_close(reader);
}
END_TEST

START_TEST(stale_readers_never_hold_up_a_restart)
{
    const slru_config config = config_with(_i ? SLRU_PRIVATE : 0);
    test_log readers[3];

    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        close_log(open_log(&config));
        readers[i] = open_reader(config);
    }
    close_log(open_log(&config));
    close_log(open_log(&config));
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        expect_status(readers[i].client, FIRST_XID, SLRU_ESTALE);
        test_log_close(readers[i]);
    }
    expect_equal(count_objects(&config), 0);
}
END_TEST

START_TEST(a_reader_removes_no_region_but_its_own)
{
    const slru_config config = log_config();

    close_log(open_log(&config));

    const test_log first = open_reader(config);

    unlink_region(&config);

    const test_log second = open_reader(config);

    test_log_close(first);
    close_log(open_log(&config));
    expect_status(second.client, FIRST_XID, SLRU_ESTALE);
    test_log_close(second);
}
END_TEST

START_TEST(a_copy_of_the_live_region_is_not_joined)
{
    const slru_config config = log_config();
    slru_log *log = open_log(&config);
    const char *path = scratch_region_path(config.directory);
    const size_t bytes = (size_t)file_length(path);
    void *copy = shared_memory(bytes);

    file_read(path, copy, bytes, 0);
    expect_system(unlink(path));
    file_write(path, copy, bytes, 0);
    expect_system(chmod(path, 0600));
    expect_open_failure(&config, SLRU_EREGION, "another shared region");
    close_log(log);
}
END_TEST

/* How earlier releases stamp a region, and the role of the lock that their readers take. */
static const struct {
    const char *stamp;
    off_t reader_role;
} earlier[] = {{"libslru region 1, x86", 1}, {"libslru region 2, x86", 2}};

static int lock_in_role(const slru_config *config, off_t role)
{
    const int directory = expect_system(open(config->directory, O_RDONLY | O_DIRECTORY));
    struct flock byte = {.l_type = F_RDLCK, .l_start = (role << 60) + 12345, .l_len = 1};

    expect_system(fcntl(directory, F_OFD_SETLK, &byte));
    return directory;
}

START_TEST(a_region_of_another_layout_is_never_joined_or_changed)
{
    slru_config config = log_config();
    uint8_t before[1024] = {0};
    uint8_t after[sizeof before];

    close_log(open_log(&config));

    const int region =
        expect_system(open(scratch_region_path(config.directory), O_RDWR | O_CREAT, 0600));
    int lock = lock_in_role(&config, 0);

    memcpy(before, earlier[_i].stamp, strlen(earlier[_i].stamp) + 1);
    expect_system(ftruncate(region, 1 << 20));
    expect_equal(write(region, before, sizeof before), sizeof before);
    for (config.flags = 0; config.flags <= SLRU_READ_ONLY; config.flags += SLRU_READ_ONLY)
        expect_open_failure(&config, SLRU_EREGION, "another version");
    expect_system(close(lock));

    /* Its reader would never learn of a change, so nobody may write until that has closed. */
    config.flags = 0;
    lock = lock_in_role(&config, earlier[_i].reader_role);
    for (int attempt = 0; attempt < 2; attempt++)
        expect_open_failure(&config, SLRU_EBUSY, "another release");
    expect_system(close(lock));
    close_log(open_log(&config));
    expect_equal(pread(region, after, sizeof after, 0), sizeof after);
    expect_equal(memcmp(before, after, sizeof after), 0);
    expect_equal(count_objects(&config), 0);
}
END_TEST

typedef struct doomed_reader {
    slru_config config;
    gate attached;
} doomed_reader;

static void read_until_killed(void *argument)
{
    const doomed_reader *reader = argument;

    (void)open_reader(reader->config);
    gate_open(&reader->attached);
    pause();
}

/* The engine removes it when it closes or, if it crashes, when it next starts. */
START_TEST(a_killed_stale_reader_leaves_nothing_behind)
{
    doomed_reader reader = {log_config(), gate_create()};

    close_log(open_log(&reader.config));

    const pid_t child = child_start(read_until_killed, &reader);

    gate_wait(&reader.attached);

    slru_log *engine = open_log(&reader.config);

    expect_equal(count_objects(&reader.config), 2);
    child_kill(child);
    if (_i == 1) {
        slru_abandon(engine);
        reader.config.flags |= SLRU_RECOVER;
        engine = open_log(&reader.config);
        expect_equal(count_objects(&reader.config), 1);
    }
    close_log(engine);
    expect_equal(count_objects(&reader.config), 0);
}
END_TEST

/* The parents in a temporary log die in a crash, while a prepared tree lives on. */
START_TEST(a_prepared_tree_needs_its_parents_set_again)
{
    const uint64_t members[] = {FIRST_XID, FIRST_XID + 1};
    slru_config config = log_config();
    slru_config parents_config = config_with(SLRU_TEMPORARY);
    uint64_t top;

    parents_config.directory = scratch_path("parents");
    parents_config.kind = SLRU_KIND_SUBTRANS;
    parents_config.oldest_xid = FIRST_XID;
    parents_config.next_xid = FIRST_XID + 2;

    test_log parents = test_log_open(&parents_config);

    expect_ok(parents.client, slru_subtrans_set_parent(parents.client, members[1], members[0]));
    slru_abandon(parents.log);
    slru_client_close(parents.client);
    crash_after(&config, abort_first_xid);

    config.flags = SLRU_RECOVER;
    parents = test_log_open(&parents_config);

    const test_log engine = test_log_open(&config);
    slru_client *client = engine.client;

    expect_ok(client, slru_clog_end_recovery(client, FIRST_XID, FIRST_XID + 2, members, 2));
    expect_ok(parents.client, slru_subtrans_get_topmost(parents.client, members[1], &top));
    expect_equal(top, members[1]);
    expect_ok(parents.client, slru_subtrans_set_parent(parents.client, members[1], members[0]));
    expect_ok(parents.client, slru_subtrans_get_topmost(parents.client, members[1], &top));
    expect_equal(top, members[0]);
    expect_ok(client, slru_clog_commit_tree(client, members[0], &members[1], 1, 0));
    expect_status(client, members[1], SLRU_COMMITTED);
    test_log_close(parents);
    test_log_close(engine);
}
END_TEST

void add_stale_tests(Suite *suite)
{
    tcase_set_tags(add_loop_test(suite, an_idle_worker_cannot_erase_a_later_engines_commits,
                                 3 * (size_t)FORMATS),
                   "prctl");
    tcase_set_tags(add_test(suite, a_reader_that_closes_leaves_the_region_to_a_daemon), "prctl");
    add_loop_test(suite, no_engine_starts_behind_the_back_of_a_reader, FORMATS);
    add_test(suite, the_last_engine_out_tells_readers_that_the_next_could_not);
    add_loop_test(suite, stale_readers_never_hold_up_a_restart, 2);
    add_test(suite, a_reader_removes_no_region_but_its_own);
    add_test(suite, a_copy_of_the_live_region_is_not_joined);
    add_loop_test(suite, a_region_of_another_layout_is_never_joined_or_changed, COUNT_OF(earlier));
    add_loop_test(suite, a_killed_stale_reader_leaves_nothing_behind, 2);
    add_test(suite, a_prepared_tree_needs_its_parents_set_again);
}
