/* Who may reach a log's shared region. Acting as other users takes root. */
#include "support/all.h"

#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ENGINE_USER = 65532,
    OTHER_USER = 65533,
    ENGINE_GROUP = 65532,
    OTHER_GROUP = 65533
};

static void become(uid_t user, gid_t group)
{
    expect_system(setgroups(0, NULL));
    expect_system(setgid(group));
    expect_system(setuid(user));
}

static slru_config engine_directory(mode_t mode)
{
    const slru_config config = log_config();
    expect_system(mkdir(config.directory, mode));
    expect_system(chown(config.directory, ENGINE_USER, ENGINE_GROUP));
    expect_system(chmod(config.directory, mode));
    return config;
}

static void plant_region(void *directory)
{
    become(OTHER_USER, OTHER_GROUP);
    file_fill(scratch_region_path(directory), 0, 1 << 20, 0);
    expect_system(chmod(scratch_region_path(directory), 0666));
}

static void expect_engine_to_refuse(void *config)
{
    become(ENGINE_USER, ENGINE_GROUP);
    expect_open_failure(config, SLRU_EREGION, "/dev/shm/slru-");
}

START_TEST(a_region_planted_by_another_user_is_refused)
{
    slru_config config = engine_directory(0755);
    child_run(plant_region, (void *)config.directory);
    child_run(expect_engine_to_refuse, &config);
    expect_equal(directory_entries(config.directory), 0);
    expect_equal(file_byte(scratch_region_path(config.directory), 0), 0);
}
END_TEST

START_TEST(a_live_region_that_others_can_reach_is_refused)
{
    slru_config config = engine_directory(0700);
    slru_log *log = open_log(&config);
    expect_system(chmod(scratch_region_path(config.directory), 0606));
    child_run(expect_engine_to_refuse, &config);
    close_log(log);
}
END_TEST

typedef struct visitor {
    uid_t user;
    gid_t group;
    mode_t directory_mode;
    bool admitted;
} visitor;

static const visitor visitors[] = {{ENGINE_USER, OTHER_GROUP, 0700, true},
                                   {OTHER_USER, ENGINE_GROUP, 0770, true},
                                   {OTHER_USER, ENGINE_GROUP, 0750, false},
                                   {OTHER_USER, OTHER_GROUP, 0775, false}};

static void visit(void *argument)
{
    const visitor *who = argument;
    slru_config config = log_config();
    config.flags = SLRU_READ_ONLY;
    become(who->user, who->group);
    if (!who->admitted) {
        expect_open_failure(&config, SLRU_EREGION, config.directory);
        return;
    }
    const test_log test = test_log_open(&config);
    expect_marks(test.client, 0, 1);
    test_log_close(test);
}

START_TEST(only_those_who_may_change_the_directory_reach_the_region)
{
    visitor who = visitors[_i];
    const slru_config config = engine_directory(who.directory_mode);
    const test_log test = test_log_open(&config);
    mark_pages(test.client, 0, 1);
    child_run(visit, &who);
    test_log_close(test);
}
END_TEST

void add_tests(Suite *suite)
{
    if (geteuid() != 0)
        skip_program("only root can act as other users");
    add_test(suite, a_region_planted_by_another_user_is_refused);
    add_test(suite, a_live_region_that_others_can_reach_is_refused);
    add_loop_test(suite, only_those_who_may_change_the_directory_reach_the_region,
                  COUNT_OF(visitors));
}
