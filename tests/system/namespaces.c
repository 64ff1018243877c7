/* What a container can do to a log: a full /dev/shm, a private one, and another PID namespace. */
#include "support/all.h"
#include "support/container.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

/* The scratch directory may be under /dev/shm, so the log is reached by a relative path. */
static slru_config hide_shared_memory(const char *options)
{
    slru_config config = log_config();
    config.directory = "log";
    expect_system(chdir(scratch_path(".")));
    expect(enter_namespaces());
    expect_system(mount("tmpfs", "/dev/shm", "tmpfs", 0, options));
    return config;
}

static void open_in_little_memory(void *argument)
{
    (void)argument;
    slru_config config = hide_shared_memory("size=256k");
    expect_equal(expect_open_failure(&config, SLRU_ENOMEM, "/dev/shm").system_errno, ENOSPC);
    expect_equal(directory_entries("/dev/shm"), 0);

    /* A log that does open has all its memory, whatever is left afterwards. */
    config.buffers = 4;
    const test_log test = test_log_open(&config);
    const int filler = expect_system(open("/dev/shm/filler", O_WRONLY | O_CREAT, 0600));
    static const char block[4096];
    while (write(filler, block, sizeof block) > 0)
        continue;
    expect_equal(errno, ENOSPC);
    mark_pages(test.client, 0, 600);
    expect_marks(test.client, 0, 600);
    test_log_close(test);
}

START_TEST(a_full_dev_shm_is_an_error_at_open_and_never_later)
{
    child_run(open_in_little_memory, NULL);
}
END_TEST

static void open_with_another_dev_shm(void *argument)
{
    (void)argument;
    slru_config config = hide_shared_memory("size=4m");
    expect_open_failure(&config, SLRU_EREGION, "log");
    config.flags = SLRU_RECOVER;
    expect_open_failure(&config, SLRU_EREGION, "log");
    expect_equal(directory_entries("/dev/shm"), 0);
}

static void open_and_inherit(void *log)
{
    slru_config config = log_config();
    slru_client *client;
    expect_open_failure(&config, SLRU_EREGION, "PID namespace");
    config.flags = SLRU_READ_ONLY;
    expect_open_failure(&config, SLRU_EREGION, "PID namespace");
    expect_result(slru_client_open(log, &client), SLRU_EREGION, NULL);
}

static void open_in_another_pid_namespace(void *log)
{
    expect(enter_namespaces());
    child_run(open_and_inherit, log);
}

START_TEST(an_opener_in_other_namespaces_is_refused)
{
    const slru_config config = log_config();
    const test_log test = test_log_open(&config);
    mark_pages(test.client, 0, 3);
    child_run(_i ? open_in_another_pid_namespace : open_with_another_dev_shm, test.log);
    expect_marks(test.client, 0, 3);
    test_log_close(test);
}
END_TEST

void add_tests(Suite *suite)
{
    if (!may_use_namespaces())
        skip_program("the kernel refuses this user new mount and PID namespaces");
    add_test(suite, a_full_dev_shm_is_an_error_at_open_and_never_later);
    add_loop_test(suite, an_opener_in_other_namespaces_is_refused, 2);
}
