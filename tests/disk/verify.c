/* Running slru-dump verify. SLRU_DUMP is its path, if the tools are built. */
#include "disk/verify.h"

#include "disk/story.h"
#include "support/scratch.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns the wait status, and the start of what it printed. */
static int run(char *const arguments[], char *output, size_t capacity)
{
    int pipe_ends[2];
    expect_system(pipe2(pipe_ends, O_CLOEXEC));
    posix_spawn_file_actions_t actions;
    expect_equal(posix_spawn_file_actions_init(&actions), 0);
    expect_equal(posix_spawn_file_actions_adddup2(&actions, pipe_ends[1], STDOUT_FILENO), 0);
    expect_equal(posix_spawn_file_actions_adddup2(&actions, pipe_ends[1], STDERR_FILENO), 0);
    pid_t child;
    expect_equal(posix_spawn(&child, arguments[0], &actions, NULL, arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    expect_system(close(pipe_ends[1]));

    FILE *printed = fdopen(pipe_ends[0], "r");
    expect(printed != NULL);
    output[fread(output, 1, capacity - 1, printed)] = '\0';
    while (fgetc(printed) != EOF)
        continue;
    expect_system(fclose(printed));
    int status;
    expect_system(waitpid(child, &status, 0));
    return status;
}

/* Real histories have no page without an outcome, so in PostgreSQL's format one is suspected. */
static bool has_blank_page(const sim_engine *engine, const slru_config *range)
{
    static const uint8_t blank[SLRU_PAGE_BYTES];
    const slru_geometry *geometry = &engine->geometry;
    for (uint64_t page = range->oldest_xid / geometry->page_entries;
         page < slru_divide_up(range->next_xid, geometry->page_entries); page++) {
        uint8_t data[SLRU_PAGE_BYTES];
        disk_read_payload(engine->disk, geometry, page, data);
        if (memcmp(data, blank, sizeof data) == 0)
            return true;
    }
    return false;
}

bool verify_copy(const sim_engine *engine, const char *path, const char *when)
{
    const bool is_clog = engine->geometry.kind == SLRU_KIND_CLOG;
    const slru_config range = engine_config(engine, 0);
    char oldest[24];
    char next[24];
    snprintf(oldest, sizeof oldest, "%" PRIu64, range.oldest_xid);
    snprintf(next, sizeof next, "%" PRIu64, range.next_xid);
    char *arguments[] = {
        getenv("SLRU_DUMP"), "verify", (char *)path, "--kind", is_clog ? "xact" : "subtrans",
        "--oldest-xid",      oldest,   "--next-xid", next,     NULL};
    if (!arguments[0])
        return false;
    if (engine->geometry.format == SLRU_FORMAT_NATIVE)
        arguments[3] = NULL; /* it knows its own kind and range */
    else if (range.oldest_xid == range.next_xid || (is_clog && has_blank_page(engine, &range)))
        return false;

    disk_materialise(engine->disk, path);
    char output[600];
    const int status = run(arguments, output, sizeof output);
    insist(status == 0, "%s, slru-dump verify ended with wait status %d: %s", when, status, output);
    scratch_remove(path);
    return true;
}
