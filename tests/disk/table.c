/* The I/O table of a simulated disk. It fails the test if the library misuses a handle. */
#include "disk/disk.h"
#include "disk/story.h"

#include <errno.h>

enum {
    CHANGING_CALLS =
        CALL_WRITE | CALL_RESIZE | CALL_SYNC | CALL_RENAME | CALL_REMOVE | CALL_SYNC_DIRECTORY
};

/* Begins a call. Returns 0, after shortening *bytes (if given) as the fault asks, or an -errno. */
static int enter(sim_disk *disk, fault_call call, size_t *bytes)
{
    if (disk->halted)
        return -EIO;
    if (disk->observe)
        disk->observe(disk->observer);
    disk->calls++;
    disk->changes += (call & CHANGING_CALLS) != 0;

    const fault *strike = fault_meet(call);
    if (!strike)
        return 0;
    if (bytes && strike->short_bytes != 0 && *bytes > strike->short_bytes) {
        *bytes = strike->short_bytes;
        return 0;
    }
    return -strike->system_errno;
}

static sim_file *file_of(const sim_disk *disk, int handle, bool to_change)
{
    insist(handle >= 0 && handle < DISK_HANDLES_MAX && disk->handles[handle].file,
           "handle %d is not open", handle);
    insist(!to_change || disk->handles[handle].writable, "handle %d is for reading", handle);
    return disk->handles[handle].file;
}

static int table_open(void *context, int directory, const char *name, slru_io_mode mode)
{
    (void)directory;
    sim_disk *disk = context;
    const int failure = enter(disk, CALL_OPEN, NULL);
    if (failure)
        return failure;

    sim_file *file = disk_find(disk, name);
    if (!file && mode != SLRU_IO_CREATE)
        return -ENOENT;
    if (!file) {
        file = sim_file_create();
        disk_change_name(disk, file, "", name);
        disk->changes++;
    }
    insist(disk->open_handles < DISK_HANDLES_MAX, "the library has leaked handles");
    int handle = 0;
    while (disk->handles[handle].file)
        handle++;
    disk->handles[handle] = (disk_handle){.file = file, .writable = mode != SLRU_IO_READ};
    disk->open_handles++;
    return handle;
}

/* As on Linux, the handle is gone even if closing fails. */
static int table_close(void *context, int handle)
{
    sim_disk *disk = context;
    file_of(disk, handle, false);
    disk->handles[handle].file = NULL;
    disk->open_handles--;
    return enter(disk, CALL_CLOSE, NULL);
}

static int64_t table_read(void *context, int handle, void *buffer, size_t bytes, uint64_t offset)
{
    const sim_file *file = file_of(context, handle, false);
    const int failure = enter(context, CALL_READ, &bytes);
    return failure ? failure : (int64_t)sim_file_read(file, buffer, bytes, offset);
}

static int64_t table_write(void *context, int handle, const void *buffer, size_t bytes,
                           uint64_t offset)
{
    sim_file *file = file_of(context, handle, true);
    const int failure = enter(context, CALL_WRITE, &bytes);
    if (failure)
        return failure;
    if (offset + bytes > FILE_SECTORS_MAX * SLRU_SECTOR_BYTES)
        return -ENOSPC; /* only a journal gets this long, and it must then make do */
    sim_file_write(file, buffer, bytes, offset);
    return (int64_t)bytes;
}

static int64_t table_length(void *context, int handle)
{
    const sim_file *file = file_of(context, handle, false);
    const int failure = enter(context, CALL_LENGTH, NULL);
    return failure ? failure : (int64_t)file->length;
}

static int table_resize(void *context, int handle, uint64_t bytes)
{
    sim_file *file = file_of(context, handle, true);
    const int failure = enter(context, CALL_RESIZE, NULL);
    if (!failure)
        sim_file_resize(file, bytes);
    return failure;
}

static int table_sync(void *context, int handle)
{
    const sim_disk *disk = context;
    sim_file *file = file_of(disk, handle, true);
    const int failure = enter(context, CALL_SYNC, NULL);
    if (!failure)
        sim_file_sync(file);
    else if (!disk->halted && failure != -EINTR)
        sim_file_fail_sync(file, fault_struck()->drops_data);
    return failure;
}

static int change_name(sim_disk *disk, fault_call call, const char *from, const char *to)
{
    const int failure = enter(disk, call, NULL);
    if (failure)
        return failure;
    sim_file *file = disk_find(disk, from);
    if (!file)
        return -ENOENT;
    disk_change_name(disk, file, from, to);
    return 0;
}

static int table_rename(void *context, int directory, const char *from, const char *to)
{
    (void)directory;
    return change_name(context, CALL_RENAME, from, to);
}

static int table_remove(void *context, int directory, const char *name)
{
    (void)directory;
    return change_name(context, CALL_REMOVE, name, "");
}

static int table_list(void *context, int directory, void (*visit)(void *state, const char *name),
                      void *state)
{
    (void)directory;
    sim_disk *disk = context;
    const int failure = enter(disk, CALL_LIST, NULL);
    for (size_t i = 0; !failure && i < DISK_NAMES_MAX; i++)
        if (disk->cached.entries[i].file)
            visit(state, disk->cached.entries[i].name);
    return failure;
}

static int table_sync_directory(void *context, int directory)
{
    (void)directory;
    const int failure = enter(context, CALL_SYNC_DIRECTORY, NULL);
    if (!failure)
        disk_sync_names(context);
    return failure;
}

slru_io disk_table(sim_disk *disk)
{
    return (slru_io){
        .size = sizeof(slru_io),
        .context = disk,
        .open = table_open,
        .close = table_close,
        .read = table_read,
        .write = table_write,
        .length = table_length,
        .resize = table_resize,
        .sync = table_sync,
        .rename = table_rename,
        .remove = table_remove,
        .list = table_list,
        .sync_directory = table_sync_directory,
    };
}
