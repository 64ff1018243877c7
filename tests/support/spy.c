/* An I/O table that counts and intercepts. */
#include "support/spy.h"

#include "support/expect.h"

#include <stdio.h>
#include <string.h>

enum {
    FILES_MAX = 8192
};

/* By descriptor, so it is per process even when the spy is shared. */
static char file_names[FILES_MAX][32];

/* Orders the uses of a name by two threads that get one descriptor in turn. */
static _Atomic unsigned handovers;

static int observe(void *context, spy_call call)
{
    io_spy *spy = context;
    spy->calls[call.operation]++;
    return spy->intercept ? spy->intercept(spy->context, &call) : 0;
}

static int observe_name(void *context, spy_operation operation, const char *name)
{
    return observe(context, (spy_call){.operation = operation, .name = name});
}

static int spy_open(void *context, int directory, const char *name, slru_io_mode mode)
{
    int refusal = observe_name(context, SPY_OPEN, name);
    int file = refusal ? refusal : slru_io_default()->open(NULL, directory, name, mode);
    expect(file < FILES_MAX);
    handovers++;
    if (file >= 0)
        (void)snprintf(file_names[file], sizeof file_names[file], "%s", name);
    return file;
}

/* As with close(2), the file is gone even if the call fails. */
static int spy_close(void *context, int file)
{
    int refusal = observe_name(context, SPY_CLOSE, file_names[file]);
    handovers++;
    int result = slru_io_default()->close(NULL, file);
    return refusal ? refusal : result;
}

static int64_t spy_read(void *context, int file, void *buffer, size_t bytes, uint64_t offset)
{
    int refusal = observe(context, (spy_call){SPY_READ, file_names[file], NULL, bytes, offset});
    int64_t result = refusal ? refusal : slru_io_default()->read(NULL, file, buffer, bytes, offset);
    ((io_spy *)context)->page_reads += !strstr(file_names[file], ".receipts");
    if (result > 0)
        ((io_spy *)context)->bytes_read += (uint64_t)result;
    return result;
}

static int64_t spy_write(void *context, int file, const void *buffer, size_t bytes, uint64_t offset)
{
    int refusal = observe(context, (spy_call){SPY_WRITE, file_names[file], buffer, bytes, offset});
    return refusal ? refusal : slru_io_default()->write(NULL, file, buffer, bytes, offset);
}

static int64_t spy_length(void *context, int file)
{
    int refusal = observe_name(context, SPY_LENGTH, file_names[file]);
    return refusal ? refusal : slru_io_default()->length(NULL, file);
}

static int spy_resize(void *context, int file, uint64_t bytes)
{
    int refusal = observe(context, (spy_call){SPY_RESIZE, file_names[file], NULL, bytes, 0});
    return refusal ? refusal : slru_io_default()->resize(NULL, file, bytes);
}

static int spy_sync(void *context, int file)
{
    int refusal = observe_name(context, SPY_SYNC, file_names[file]);
    return refusal ? refusal : slru_io_default()->sync(NULL, file);
}

static int spy_rename(void *context, int directory, const char *from, const char *to)
{
    int refusal = observe_name(context, SPY_RENAME, to);
    return refusal ? refusal : slru_io_default()->rename(NULL, directory, from, to);
}

static int spy_remove(void *context, int directory, const char *name)
{
    int refusal = observe_name(context, SPY_REMOVE, name);
    return refusal ? refusal : slru_io_default()->remove(NULL, directory, name);
}

static int spy_list(void *context, int directory, void (*visit)(void *, const char *), void *state)
{
    int refusal = observe_name(context, SPY_LIST, "");
    return refusal ? refusal : slru_io_default()->list(NULL, directory, visit, state);
}

static int spy_sync_directory(void *context, int directory)
{
    int refusal = observe_name(context, SPY_SYNC_DIRECTORY, "");
    return refusal ? refusal : slru_io_default()->sync_directory(NULL, directory);
}

void spy_init(io_spy *spy)
{
    *spy = (io_spy){.io = {.size = sizeof(slru_io),
                           .context = spy,
                           .open = spy_open,
                           .close = spy_close,
                           .read = spy_read,
                           .write = spy_write,
                           .length = spy_length,
                           .resize = spy_resize,
                           .sync = spy_sync,
                           .rename = spy_rename,
                           .remove = spy_remove,
                           .list = spy_list,
                           .sync_directory = spy_sync_directory}};
}

uint64_t spy_total(const io_spy *spy)
{
    uint64_t total = 0;
    for (int operation = 0; operation < SPY_OPERATIONS; operation++)
        total += spy->calls[operation];
    return total;
}
