/* Wraps the library's own I/O table. */
#include "watch.h"

#include "arena.h"

static _Thread_local struct io_counts counts;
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

struct io_counts watched_counts(void)
{
    return counts;
}

void watched_set_delay(uint64_t delay_ns)
{
    atomic_store(&added_delay_ns, delay_ns);
}
