/* A new directory that appears whole or not at all. */
#include "repair/staging.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/report.h"
#include "handle/stale.h"

static void count_name(void *count, const char *name)
{
    (void)name;
    ++*(size_t *)count;
}

static bool is_absent_or_empty(const char *path)
{
    slru_directory directory;
    slru_error error;
    size_t names = 0;

    if (access(path, F_OK) != 0 && errno == ENOENT)
        return true;
    if (!succeeded(slru_directory_open(&directory, path, NULL, false, &error), &error))
        return false;

    const int listed = slru_directory_list(&directory, count_name, &names, &error);
    slru_directory_close(&directory);
    return succeeded(listed, &error) &&
           (names == 0 || report_failure("%s exists and is not empty", path));
}

bool staging_init(staging *stage, const slru_directory *origin, const char *destination)
{
    char origin_path[PATH_MAX];

    *stage = (staging){.origin = origin};
    if (!path_resolve(origin->path, origin_path) || !path_resolve(destination, stage->destination))
        return false;
    snprintf(stage->path, sizeof stage->path, "%s" STAGING_SUFFIX, stage->destination);
    if (path_is_within(stage->destination, origin_path))
        return report_failure("%s is inside the log that it would be made from", destination);
    return is_absent_or_empty(stage->destination);
}

static void remove_file(void *directory, const char *name)
{
    slru_directory_remove(directory, name, NULL);
}

static bool clear_out(staging *stage)
{
    slru_error error;

    return succeeded(slru_directory_list(&stage->directory, remove_file, &stage->directory, &error),
                     &error);
}

/* Only root can give files away. Anyone else gets a copy of their own, with the same modes. */
static void keep_owner_if_possible(struct stat *ownership)
{
    if (geteuid() == 0)
        return;
    ownership->st_uid = (uid_t)-1;
    ownership->st_gid = (gid_t)-1;
}

bool staging_open(staging *stage)
{
    slru_error error;

    if (!succeeded(slru_directory_open(&stage->directory, stage->path, NULL, true, &error), &error))
        return false;

    /* What a link leads to must not be cleared out, nor a running server's files added to. */
    if (directory_is_at_path(&stage->directory) &&
        succeeded(slru_exclude(&stage->presence, &stage->directory, &error), &error)) {
        if (clear_out(stage))
            return true;
        slru_presence_close(&stage->presence);
    }
    slru_directory_close(&stage->directory);
    rmdir(stage->path); /* only if it is empty */
    return false;
}

bool staging_store(const staging *stage, const char *name, const file_image *image,
                   const char *model)
{
    struct stat ownership;

    if (!file_ownership(stage->origin, model, &ownership))
        return false;
    keep_owner_if_possible(&ownership);
    return file_store(&stage->directory, name, image, &ownership);
}

static bool move_into_place(const staging *stage)
{
    struct stat ownership;
    slru_error error;

    /* An empty directory that was made for the purpose keeps its owner and mode. */
    if (stat(stage->destination, &ownership) != 0 &&
        fstat(stage->origin->descriptor, &ownership) != 0)
        return report_failure("cannot read %s: %s", stage->origin->path, strerror(errno));
    keep_owner_if_possible(&ownership);
    ownership.st_mode |= S_IRWXU;
    if (!file_adopt(stage->directory.descriptor, &ownership, stage->path) ||
        !succeeded(slru_directory_sync(&stage->directory, &error), &error))
        return false;
    if (rename(stage->path, stage->destination) != 0)
        return report_failure("cannot rename %s to %s: %s", stage->path, stage->destination,
                              strerror(errno));
    return true;
}

bool staging_finish(staging *stage, bool complete)
{
    const bool moved = complete && move_into_place(stage);
    slru_error error;

    if (!moved && clear_out(stage))
        rmdir(stage->path);

    const bool durable =
        moved && succeeded(slru_directory_sync_name(&stage->directory, &error), &error);
    slru_presence_close(&stage->presence);
    slru_directory_close(&stage->directory);
    return durable;
}
