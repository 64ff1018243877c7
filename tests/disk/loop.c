/* Real ext4 file systems in image files. */
#include "disk/loop.h"

#include "support/all.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/loop.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOOP_CONTROL "/dev/loop-control"

bool loop_enter_namespace(void)
{
    return access(LOOP_CONTROL, W_OK) == 0 && unshare(CLONE_NEWNS) == 0 &&
           mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

/* Lazy initialisation would have the kernel write to the device while an image is being copied. */
static void run_mkfs(void *image)
{
    execlp("mkfs.ext4", "mkfs.ext4", "-q", "-b", "4096", "-m", "0", "-E",
           "lazy_itable_init=0,lazy_journal_init=0", (const char *)image, (const char *)NULL);
    fail_test("cannot run mkfs.ext4, which is in the package e2fsprogs");
}

void loop_make_image(const char *image, uint32_t mebibytes)
{
    file_fill(image, 0, 1, ((uint64_t)mebibytes << 20) - 1);
    child_run(run_mkfs, (void *)image);
}

void loop_copy_image(const char *image, const char *copy)
{
    const int from = expect_system(open(image, O_RDONLY | O_CLOEXEC));
    const int to = expect_system(open(copy, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    const size_t bytes = (size_t)file_length(image);

    expect_equal(sendfile(to, from, NULL, bytes), bytes);
    expect_system(close(from));
    expect_system(close(to));
}

/* Returns the device's descriptor, or -1 if another process took the free device first. */
static int attach(int control, int image, char *path, size_t path_bytes)
{
    const struct loop_config config = {.fd = (uint32_t)image, .info.lo_flags = LO_FLAGS_AUTOCLEAR};

    snprintf(path, path_bytes, "/dev/loop%d", expect_system(ioctl(control, LOOP_CTL_GET_FREE)));

    const int device = expect_system(open(path, O_RDWR | O_CLOEXEC));

    if (ioctl(device, LOOP_CONFIGURE, &config) == 0)
        return device;
    expect_equal(errno, EBUSY);
    expect_system(close(device));
    return -1;
}

void loop_mount(const char *image, const char *mount_point)
{
    const int control = expect_system(open(LOOP_CONTROL, O_RDWR | O_CLOEXEC));
    const int file = expect_system(open(image, O_RDWR | O_CLOEXEC));
    char path[32];
    int device;

    do
        device = attach(control, file, path, sizeof path);
    while (device < 0);
    expect(mkdir(mount_point, 0700) == 0 || errno == EEXIST);

    /* The journal commits only when asked to, and so never while an image is being copied. */
    expect_system(mount(path, mount_point, "ext4", MS_NOATIME, "commit=600"));
    expect_system(close(device));
    expect_system(close(file));
    expect_system(close(control));
}
