/* The harness's memory. */
#include "disk/arena.h"

#include "support/child.h"
#include "support/expect.h"

#include <stdalign.h>

enum {
    ARENA_BYTES = 256 << 20
};

typedef struct arena {
    size_t used;
    alignas(max_align_t) unsigned char bytes[ARENA_BYTES];
} arena;

static arena *the_arena(void)
{
    static arena *instance;
    if (!instance)
        instance = shared_memory(sizeof *instance);
    return instance;
}

void *arena_take(size_t bytes)
{
    arena *self = the_arena();
    void *taken = self->bytes + self->used;
    self->used += (bytes + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
    expect_at_most(self->used, ARENA_BYTES);
    return taken;
}

size_t arena_mark(void)
{
    return the_arena()->used;
}

void arena_release(size_t mark)
{
    the_arena()->used = mark;
}
