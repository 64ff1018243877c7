/* The three ways in which processes share a cache, and the rules of fork. */
#include "api/tests.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

typedef struct meeting {
    slru_config config;
    slru_log *log; /* for a child that inherits it */
    gate to_child;
    gate to_parent;
    int memory_file;
    pid_t *grandchild;
    child_body *grandchild_body;
    bool out_of_descriptors; /* at the grandchild's fork */
} meeting;

static meeting arrange_meeting(void)
{
    return (meeting){.config = log_config(), .to_child = gate_create(), .to_parent = gate_create()};
}

/* Nothing has been written when either side looks, so only a shared cache can pass this. */
static void answer_parent(slru_log *log)
{
    slru_client *client = open_client(log);
    expect_equal(stats_of(log).layout.buffers, 13);
    expect_marks(client, 0, 2);
    mark_pages(client, 2, 4);
    slru_client_close(client);
    close_log(log);
}

static void hear_from_child(const meeting *plan, test_log test, pid_t child)
{
    mark_pages(test.client, 0, 2);
    gate_open(&plan->to_child);
    child_finish(child);
    expect_marks(test.client, 0, 4);
    expect_equal(stats_of(test.log).dirty_pages, 4);
    test_log_reopen(&test, &plan->config);
    expect_marks(test.client, 0, 4);
    test_log_close(test);
    expect(!file_exists(scratch_region_path(plan->config.directory)));
}

static void open_by_another_path(void *argument)
{
    meeting *plan = argument;
    gate_wait(&plan->to_child);
    plan->config.directory = scratch_path("alias");
    plan->config.buffers = 100;
    answer_parent(open_log(&plan->config));
}

START_TEST(strangers_share_by_opening_one_directory)
{
    meeting plan = arrange_meeting();
    plan.config.format = (slru_format)_i;
    plan.config.buffers = 13;
    expect_system(symlink("log", scratch_path("alias")));
    const pid_t child = child_start(open_by_another_path, &plan);
    hear_from_child(&plan, test_log_open(&plan.config), child);
}
END_TEST

static void use_inherited_log(void *argument)
{
    const meeting *plan = argument;
    gate_wait(&plan->to_child);
    answer_parent(plan->log);
}

START_TEST(a_child_shares_by_inheriting_the_log)
{
    meeting plan = arrange_meeting();
    plan.config.buffers = 13;
    const test_log test = test_log_open(&plan.config);
    plan.log = test.log;
    hear_from_child(&plan, test, child_start(use_inherited_log, &plan));
}
END_TEST

static void map_engine_memory(meeting *plan)
{
    plan->config.memory = mmap(NULL, plan->config.memory_size, PROT_READ | PROT_WRITE, MAP_SHARED,
                               plan->memory_file, 0);
    expect(plan->config.memory != MAP_FAILED);
}

static meeting arrange_engine_memory(void)
{
    meeting plan = arrange_meeting();
    plan.config.buffers = 13;
    slru_layout layout;
    expect_result(slru_plan(&plan.config, &layout, NULL), SLRU_OK, NULL);
    plan.config.memory_size = (size_t)layout.bytes;
    plan.memory_file = expect_system(memfd_create("engine", 0));
    expect_system(ftruncate(plan.memory_file, (off_t)layout.bytes));
    map_engine_memory(&plan);
    memset(plan.config.memory, 0xA5, plan.config.memory_size);
    return plan;
}

static void map_elsewhere(void *argument)
{
    meeting *plan = argument;
    expect_system(mprotect(plan->config.memory, plan->config.memory_size, PROT_NONE));
    map_engine_memory(plan);
    gate_wait(&plan->to_child);
    expect(!file_exists(scratch_region_path(plan->config.directory)));
    answer_parent(open_log(&plan->config));
}

START_TEST(an_engine_shares_its_own_memory_at_any_address)
{
    meeting plan = arrange_engine_memory();
    const pid_t child = child_start(map_elsewhere, &plan);
    hear_from_child(&plan, test_log_open(&plan.config), child);
}
END_TEST

START_TEST(an_opener_without_the_live_region_is_refused)
{
    const meeting plan = arrange_engine_memory();
    slru_config other = arrange_engine_memory().config;
    slru_log *log = open_log(&plan.config);
    expect_open_failure(&other, SLRU_EREGION, other.directory);
    other = log_config();
    expect_open_failure(&other, SLRU_EREGION, other.directory);
    close_log(log);

    log = open_log(&other);
    expect_open_failure(&plan.config, SLRU_EREGION, other.directory);
    expect_system(unlink(scratch_region_path(other.directory)));
    expect_open_failure(&other, SLRU_EREGION, other.directory);
    other.flags = SLRU_READ_ONLY;
    expect_open_failure(&other, SLRU_EREGION, other.directory);
    close_log(log);
}
END_TEST

START_TEST(a_live_region_that_is_cut_or_overwritten_is_refused)
{
    const slru_config config = log_config();
    slru_log *log = open_log(&config);
    const char *path = scratch_region_path(config.directory);
    const uint64_t bytes = file_length(path);
    for (uint64_t offset = 0; offset < 16; offset += 4) {
        const uint8_t original = file_byte(path, offset);
        file_fill(path, original ^ 1, 1, offset);
        expect_open_failure(&config, SLRU_EREGION, config.directory);
        file_fill(path, original, 1, offset);
    }
    expect_system(truncate(path, (off_t)bytes - 4096));
    expect_open_failure(&config, SLRU_EREGION, config.directory);
    expect_system(truncate(path, (off_t)bytes));
    close_log(log);
}
END_TEST

static void outlive_parent(void *argument)
{
    const meeting *plan = argument;
    slru_client *client = open_client(plan->log);
    gate_open(&plan->to_parent);
    gate_wait(&plan->to_child);
    mark_pages(client, 0, 3);
    slru_client_close(client);
    close_log(plan->log);
}

START_TEST(the_last_one_out_closes_the_log_even_if_it_is_the_child)
{
    meeting plan = arrange_meeting();
    plan.log = open_log(&plan.config);
    const pid_t child = child_start(outlive_parent, &plan);
    gate_wait(&plan.to_parent);
    close_log(plan.log);
    gate_open(&plan.to_child);
    child_finish(child);

    expect(!file_exists(scratch_region_path(plan.config.directory)));
    const test_log test = test_log_open(&plan.config);
    expect_marks(test.client, 0, 3);
    test_log_close(test);
}
END_TEST

static void close_unused(void *log)
{
    close_log(log);
}

START_TEST(a_child_that_only_closes_disturbs_nothing)
{
    const slru_config config = log_config();
    const test_log test = test_log_open(&config);
    mark_pages(test.client, 0, 1);
    child_run(close_unused, test.log);
    const test_log later = test_log_open(&config);
    expect_marks(later.client, 0, 1);
    expect_equal(stats_of(later.log).dirty_pages, 1);
    test_log_close(later);
    test_log_close(test);
}
END_TEST

static void idle_and_then_join(void *argument)
{
    const meeting *plan = argument;
    slru_client *client;
    gate_open(&plan->to_parent);
    gate_wait(&plan->to_child);
    expect_result(slru_client_open(plan->log, &client), SLRU_ESTALE, NULL);
    close_log(plan->log);
}

static void start_grandchild(void *argument)
{
    const meeting *plan = argument;
    unlimit_descriptors();
    plan->grandchild_body(argument);
}

static void open_fork_and_die(void *argument)
{
    meeting *plan = argument;
    plan->log = open_log(&plan->config);
    mark_pages(open_client(plan->log), 0, 1);
    if (plan->out_of_descriptors)
        limit_descriptors(0);
    *plan->grandchild = child_start(start_grandchild, plan);
}

/* Returns a process, ours to wait for, that inherited the log from a parent who has died. */
static pid_t make_orphan(meeting *plan, child_body *body)
{
    plan->grandchild = shared_memory(sizeof(pid_t));
    plan->grandchild_body = body;
    expect_system(prctl(PR_SET_CHILD_SUBREAPER, 1));
    child_run(open_fork_and_die, plan);
    return *plan->grandchild;
}

START_TEST(an_idle_child_does_not_keep_its_dead_parent_alive)
{
    meeting plan = arrange_meeting();
    plan.out_of_descriptors = _i;
    const pid_t grandchild = make_orphan(&plan, idle_and_then_join);
    gate_wait(&plan.to_parent);
    expect_open_failure(&plan.config, SLRU_ENEEDRECOVERY, plan.config.directory);

    plan.config.flags = SLRU_RECOVER;
    slru_log *log = open_log(&plan.config);
    expect(stats_of(log).state & SLRU_STATE_RECOVERING);
    gate_open(&plan.to_child);
    child_finish(grandchild);
    expect(file_exists(scratch_region_path(plan.config.directory)));
    close_log(log);
}
END_TEST

static void carry_on(void *argument)
{
    const meeting *plan = argument;
    gate_wait(&plan->to_child);
    const test_log test = {plan->log, open_client(plan->log)};
    expect_marks(test.client, 0, 1);
    test_log_close(test);
}

/* This is how a daemon starts. */
START_TEST(a_child_carries_on_after_its_parent_dies)
{
    meeting plan = arrange_meeting();
    const pid_t grandchild = make_orphan(&plan, carry_on);
    gate_open(&plan.to_child);
    child_finish(grandchild);
    const test_log test = test_log_open(&plan.config);
    expect_marks(test.client, 0, 1);
    test_log_close(test);
}
END_TEST

START_TEST(a_child_cannot_join_a_log_that_was_closed)
{
    meeting plan = _i ? arrange_engine_memory() : arrange_meeting();
    plan.log = open_log(&plan.config);
    const pid_t child = child_start(idle_and_then_join, &plan);
    close_log(plan.log);
    gate_open(&plan.to_child);
    child_finish(child);
    close_log(open_log(&plan.config));
}
END_TEST

START_TEST(engine_memory_is_not_rebuilt_under_a_reader)
{
    const meeting plan = arrange_engine_memory();
    slru_config read_only = plan.config;
    read_only.flags = SLRU_READ_ONLY;
    const test_log engine = test_log_open(&plan.config);
    const test_log reader = test_log_open(&read_only);
    mark_pages(engine.client, 0, 2);
    expect_marks(reader.client, 0, 2);
    test_log_close(engine);
    expect_status(reader.client, mark_of(1), SLRU_ESTALE);
    expect_open_failure(&plan.config, SLRU_EBUSY, "read-only");
    test_log_close(reader);
    close_log(open_log(&plan.config));
}
END_TEST

void add_sharing_tests(Suite *suite)
{
    add_loop_test(suite, strangers_share_by_opening_one_directory, FORMATS);
    add_test(suite, a_child_shares_by_inheriting_the_log);
    add_test(suite, an_engine_shares_its_own_memory_at_any_address);
    add_test(suite, an_opener_without_the_live_region_is_refused);
    add_test(suite, a_live_region_that_is_cut_or_overwritten_is_refused);
    add_test(suite, the_last_one_out_closes_the_log_even_if_it_is_the_child);
    add_test(suite, a_child_that_only_closes_disturbs_nothing);
    tcase_set_tags(add_loop_test(suite, an_idle_child_does_not_keep_its_dead_parent_alive, 2),
                   "deaths");
    tcase_set_tags(add_test(suite, a_child_carries_on_after_its_parent_dies), "deaths");
    add_loop_test(suite, a_child_cannot_join_a_log_that_was_closed, 2);
    add_test(suite, engine_memory_is_not_rebuilt_under_a_reader);
}
