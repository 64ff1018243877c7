/* The life cycle without /proc or /dev/shm, across two of the latter, and what is left in one. */
#include "support/all.h"
#include "support/container.h"

#include "handle/stale.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The scratch directory may be under /dev/shm, so the log is reached by a relative path. */
static slru_config relative_config(void)
{
    slru_config config = log_config();

    config.directory = "log";
    expect_system(chdir(scratch_path(".")));
    return config;
}

static void hide(const char *path)
{
    expect(enter_mount_namespace());
    expect_system(mount("tmpfs", path, "tmpfs", 0, NULL));
}

static void enter_empty_root(void)
{
    expect(enter_mount_namespace());
    expect_system(chroot("."));
}

/* As on a kernel before 6.11, where only /proc names a PID namespace. */
static void forbid_pidfds(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pidfd_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};

    expect_system(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    expect_system(
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(rules), rules}));
}

static void work_in_empty_root(void *log)
{
    enter_empty_root();
    forbid_pidfds();
    mark_pages(open_client(log), 0, 40);
}

START_TEST(a_forked_worker_may_chroot)
{
    const slru_config config = log_config();
    const test_log test = test_log_open(&config);

    expect_system(chdir(config.directory));
    child_run(work_in_empty_root, test.log);
    expect_marks(test.client, 0, 40);
    test_log_close(test);
}
END_TEST

static void expect_namespace_refusal(void *config)
{
    expect_open_failure(config, SLRU_EREGION, "PID namespace");
}

static void open_from_new_namespace(void *config)
{
    expect_system(unshare(CLONE_NEWPID));
    child_run(expect_namespace_refusal, config);
}

static void share_without_proc(void *old_kernel)
{
    slru_config config = relative_config();

    hide("/proc");
    if (*(const bool *)old_kernel)
        forbid_pidfds();

    slru_log *log = open_log(&config);

    child_run(open_from_new_namespace, &config);
    close_log(open_log(&config));
    close_log(log);
}

START_TEST(without_proc_another_pid_namespace_is_still_refused)
{
    child_run(share_without_proc, &(bool){_i});
}
END_TEST

static void run_in_empty_root(void *argument)
{
    slru_config config = relative_config();

    (void)argument;
    enter_empty_root();
    expect_contains(expect_open_failure(&config, SLRU_EREGION, "SLRU_PRIVATE").message, "memory");
    config.flags |= SLRU_PRIVATE;

    test_log test = test_log_open(&config);

    expect_result(slru_writer_start(test.log), SLRU_OK, NULL);
    mark_pages(test.client, 0, 40);
    must_checkpoint(test.client);
    slru_abandon(test.log);
    slru_client_close(test.client);
    config.flags |= SLRU_RECOVER;
    test = test_log_open(&config);
    expect_marks(test.client, 0, 40);
    test_log_close(test);
}

START_TEST(a_private_log_needs_neither_dev_shm_nor_proc)
{
    child_run(run_in_empty_root, NULL);
}
END_TEST

typedef struct attempt {
    slru_config config;
    const char *refusal; /* or NULL if it must open */
} attempt;

static void open_with_another_dev_shm(void *argument)
{
    const attempt *plan = argument;

    hide("/dev/shm");
    if (plan->refusal != NULL)
        expect_open_failure(&plan->config, SLRU_EBUSY, plan->refusal);
    else
        close_log(open_log(&plan->config));
}

static void idle(void *wake)
{
    gate_wait(wake);
}

START_TEST(an_engine_with_another_dev_shm_outdates_nobody)
{
    slru_config config = relative_config();
    attempt plan = {config, "forked"};
    gate wake = gate_create();
    slru_log *log = open_log(&config);
    const pid_t worker = child_start(idle, &wake);

    plan.config.flags = SLRU_RECOVER;
    slru_abandon(log);
    child_run(open_with_another_dev_shm, &plan);
    gate_open(&wake);
    child_finish(worker);

    config.flags = SLRU_READ_ONLY;
    log = open_log(&config);
    plan.refusal = "read-only";
    child_run(open_with_another_dev_shm, &plan);
    close_log(log);
    plan.refusal = NULL;
    child_run(open_with_another_dev_shm, &plan);

    /* After a clean close, idle children are in nobody's way. */
    log = open_log(&plan.config);

    const pid_t harmless = child_start(idle, &wake);

    close_log(log);
    child_run(open_with_another_dev_shm, &plan);
    gate_open(&wake);
    child_finish(harmless);
}
END_TEST

static void count_use(void *state, const slru_region_report *report)
{
    unsigned *counts = state;

    expect_equal(report->system_errno, 0);
    counts[report->use]++;
}

static void expect_regions(bool remove_them, unsigned in_use, unsigned orphans)
{
    unsigned counts[SLRU_REGION_UNKNOWN + 1] = {0};
    slru_error error;

    expect_result(slru_orphans_visit(remove_them, count_use, counts, &error), SLRU_OK, &error);
    expect_equal(counts[SLRU_REGION_IN_USE], in_use);
    expect_equal(counts[remove_them ? SLRU_REGION_REMOVED : SLRU_REGION_ORPHANED], orphans);
    expect_equal(counts[SLRU_REGION_UNKNOWN], 1);
}

static void leave_orphans(void *argument)
{
    static const char old_stamp[128] = "libslru region 1, x86";
    slru_config config = relative_config();
    gate wake = gate_create();
    char name[16];

    (void)argument;
    hide("/dev/shm");
    file_write("/dev/shm/slru-1-2-3", old_stamp, sizeof old_stamp, 0);
    file_fill("/dev/shm/slru-notes", 'x', 1000, 0);

    /* This region is mapped only by an idle child, which may yet carry on with it. */
    slru_log *inherited = open_log(&config);
    const pid_t worker = child_start(idle, &wake);

    slru_abandon(inherited);
    config.directory = name;
    for (int i = 0; i <= 20; i++) {
        expect(snprintf(name, sizeof name, "log%d", i) > 0);
        crash_after(&config, NULL);
    }
    config.flags = SLRU_RECOVER;

    slru_log *live = open_log(&config);

    expect_regions(false, 2, 20);
    expect_regions(true, 2, 20);
    expect_equal(directory_entries("/dev/shm"), 4);
    close_log(open_log(&config));
    close_log(live);
    gate_open(&wake);
    child_finish(worker);
    expect_regions(true, 0, 1);
}

START_TEST(only_regions_that_nobody_maps_are_orphans)
{
    child_run(leave_orphans, NULL);
}
END_TEST

void add_tests(Suite *suite)
{
    if (!may_use_namespaces())
        skip_program("the kernel refuses this user new mount and PID namespaces");
    tcase_set_tags(add_test(suite, a_forked_worker_may_chroot), "prctl");
    tcase_set_tags(add_loop_test(suite, without_proc_another_pid_namespace_is_still_refused, 2),
                   "prctl");
    add_test(suite, a_private_log_needs_neither_dev_shm_nor_proc);
    add_test(suite, an_engine_with_another_dev_shm_outdates_nobody);
    add_test(suite, only_regions_that_nobody_maps_are_orphans);
}
