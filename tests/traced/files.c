/*
 * The calls on one file are ordered, as if under a lock, and so are the calls on names. A file that
 * loses its name stays as it is for those who have it open.
 */
#include "traced/files.h"

#include "support/expect.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FILES_MAX = 32,
    NAME_BYTES = 64
};

typedef struct file {
    atomic_uint calls;
    char name[NAME_BYTES]; /* empty once it is removed */
    char *bytes;
    size_t length;
    size_t capacity;
} file;

typedef struct directory {
    slru_io io;
    atomic_uint calls;
    int count;
    file files[FILES_MAX];
} directory;

/*
 * No other thread runs between this and the end of the call, which has no other atomic operation.
 */
static directory *enter_directory(void *context)
{
    directory *self = context;

    atomic_fetch_add_explicit(&self->calls, 1, memory_order_acq_rel);
    return self;
}

static file *enter_file(void *context, int number)
{
    file *self = &((directory *)context)->files[number];

    atomic_fetch_add_explicit(&self->calls, 1, memory_order_acq_rel);
    return self;
}

static int find(const directory *self, const char *name)
{
    for (int i = 0; i < self->count; i++) {
        if (strcmp(self->files[i].name, name) == 0)
            return i;
    }
    return -ENOENT;
}

static void set_name(file *self, const char *name)
{
    expect(snprintf(self->name, NAME_BYTES, "%s", name) < NAME_BYTES);
}

static void set_length(file *self, size_t length)
{
    if (length > self->capacity) {
        self->capacity = length + length / 2;
        self->bytes = realloc(self->bytes, self->capacity);
    }
    if (length > self->length)
        memset(self->bytes + self->length, 0, length - self->length);
    self->length = length;
}

static int open_file(void *context, int descriptor, const char *name, slru_io_mode mode)
{
    directory *self = enter_directory(context);
    const int number = find(self, name);

    (void)descriptor;
    if (number >= 0 || mode != SLRU_IO_CREATE)
        return number;
    expect(self->count < FILES_MAX);
    set_name(&self->files[self->count], name);
    return self->count++;
}

static int do_nothing(void *context, int number)
{
    (void)context;
    (void)number;
    return 0;
}

static int64_t read_file(void *context, int number, void *buffer, size_t bytes, uint64_t offset)
{
    const file *self = enter_file(context, number);

    if (offset >= self->length)
        return 0;
    if (bytes > self->length - offset)
        bytes = (size_t)(self->length - offset);
    memcpy(buffer, self->bytes + offset, bytes);
    return (int64_t)bytes;
}

static int64_t write_file(void *context, int number, const void *buffer, size_t bytes,
                          uint64_t offset)
{
    file *self = enter_file(context, number);

    if (offset + bytes > self->length)
        set_length(self, (size_t)offset + bytes);
    memcpy(self->bytes + offset, buffer, bytes);
    return (int64_t)bytes;
}

static int64_t length_of_file(void *context, int number)
{
    return (int64_t)enter_file(context, number)->length;
}

static int resize_file(void *context, int number, uint64_t bytes)
{
    set_length(enter_file(context, number), (size_t)bytes);
    return 0;
}

static int rename_file(void *context, int descriptor, const char *from, const char *to)
{
    directory *self = enter_directory(context);
    const int moved = find(self, from);
    const int replaced = find(self, to);

    (void)descriptor;
    if (moved < 0)
        return moved;
    if (replaced >= 0)
        set_name(&self->files[replaced], "");
    set_name(&self->files[moved], to);
    return 0;
}

static int remove_file(void *context, int descriptor, const char *name)
{
    return rename_file(context, descriptor, name, "");
}

static int list_files(void *context, int descriptor, void (*visit)(void *state, const char *name),
                      void *state)
{
    const directory *self = enter_directory(context);

    (void)descriptor;
    for (int i = 0; i < self->count; i++) {
        if (self->files[i].name[0] != '\0')
            visit(state, self->files[i].name);
    }
    return 0;
}

const slru_io *memory_files_create(void)
{
    directory *self = calloc(1, sizeof *self);

    expect(self != NULL);
    self->io = (slru_io){.size = sizeof(slru_io),
                         .context = self,
                         .open = open_file,
                         .close = do_nothing,
                         .read = read_file,
                         .write = write_file,
                         .length = length_of_file,
                         .resize = resize_file,
                         .sync = do_nothing,
                         .rename = rename_file,
                         .remove = remove_file,
                         .list = list_files,
                         .sync_directory = do_nothing};
    return &self->io;
}
