/* The library's file access, as the server wants it: the default table, with its bookkeeping. */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/wait_event.h"

#include "adapter.h"

/* The server closes files of its own to stay within max_files_per_process. */
static int counted_open(void *context, int directory, const char *name, slru_io_mode mode)
{
    ReserveExternalFD();

    const int file = slru_io_default()->open(context, directory, name, mode);

    if (file < 0)
        ReleaseExternalFD();
    return file;
}

static int counted_close(void *context, int file)
{
    ReleaseExternalFD();
    return slru_io_default()->close(context, file);
}

static int64_t end_wait(int64_t result)
{
    pgstat_report_wait_end();
    return result;
}

static int64_t watched_read(void *context, int file, void *buffer, size_t bytes, uint64_t offset)
{
    pgstat_report_wait_start(WAIT_EVENT_SLRU_READ);
    return end_wait(slru_io_default()->read(context, file, buffer, bytes, offset));
}

static int64_t watched_write(void *context, int file, const void *buffer, size_t bytes,
                             uint64_t offset)
{
    pgstat_report_wait_start(WAIT_EVENT_SLRU_WRITE);
    return end_wait(slru_io_default()->write(context, file, buffer, bytes, offset));
}

/* `fsync` can change while the server runs, which SLRU_NO_SYNC cannot. */
static int watched_sync(void *context, int file)
{
    pgstat_report_wait_start(WAIT_EVENT_SLRU_FLUSH_SYNC);
    return (int)end_wait(enableFsync ? slru_io_default()->sync(context, file) : 0);
}

static int watched_sync_directory(void *context, int directory)
{
    pgstat_report_wait_start(WAIT_EVENT_SLRU_FLUSH_SYNC);
    return (int)end_wait(enableFsync ? slru_io_default()->sync_directory(context, directory) : 0);
}

slru_io adapter_io(void)
{
    slru_io io = SLRU_IO_INIT;

    io.open = counted_open;
    io.close = counted_close;
    io.read = watched_read;
    io.write = watched_write;
    io.sync = watched_sync;
    io.sync_directory = watched_sync_directory;
    return io;
}
