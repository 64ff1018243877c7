/* Wraps the library's own I/O table. */
#include "watch.h"

#include "arena.h"

static _Thread_local struct io_counts counts;
static _Thread_local uint64_t read_delay_ns;
static _Atomic uint64_t added_delay_ns;

static void delay(void)
{
    const uint64_t delay_ns = atomic_load(&added_delay_ns);

    if (delay_ns > 0)
        sleep_until(now_ns() + delay_ns);
}

static int64_t watched_read(void *context, int file, void *buffer, size_t bytes, uint64_t offset)
{
    counts.reads++;
    counts.read_bytes += bytes;
    if (read_delay_ns > 0)
        sleep_until(now_ns() + read_delay_ns);
    return slru_io_default()->read(context, file, buffer, bytes, offset);
}

static int64_t watched_write(void *context, int file, const void *buffer, size_t bytes,
                             uint64_t offset)
{
    counts.writes++;
    delay();
    return slru_io_default()->write(context, file, buffer, bytes, offset);
}

static int watched_sync(void *context, int file)
{
    counts.syncs++;
    delay();
    return slru_io_default()->sync(context, file);
}

static int watched_sync_directory(void *context, int directory)
{
    counts.syncs++;
    delay();
    return slru_io_default()->sync_directory(context, directory);
}

const slru_io *watched_io(void)
{
    static const slru_io io = {.size = sizeof io,
                               .read = watched_read,
                               .write = watched_write,
                               .sync = watched_sync,
                               .sync_directory = watched_sync_directory};

    return &io;
}

struct stopwatch stopwatch_start(void)
{
    return (struct stopwatch){counts, now_ns()};
}

struct timing stopwatch_read(struct stopwatch watch, uint64_t operations)
{
    return (struct timing){.ns = (double)(now_ns() - watch.began_ns) / (double)operations,
                           .io = {.reads = counts.reads - watch.io.reads,
                                  .writes = counts.writes - watch.io.writes,
                                  .syncs = counts.syncs - watch.io.syncs,
                                  .read_bytes = counts.read_bytes - watch.io.read_bytes}};
}

void watched_set_delay(uint64_t delay_ns)
{
    atomic_store(&added_delay_ns, delay_ns);
}

void watched_set_read_delay(uint64_t delay_ns)
{
    read_delay_ns = delay_ns;
}

static int skip_sync(void *context, int file)
{
    (void)context;
    (void)file;
    return 0;
}

const slru_io *unsynced_io(void)
{
    static const slru_io io = {.size = sizeof io, .sync = skip_sync, .sync_directory = skip_sync};

    return &io;
}
