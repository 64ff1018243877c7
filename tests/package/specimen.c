/*
 * Writes and reads a set of small native logs with known contents. The sets in format-1/ and
 * format-2/ were written by versions 1.0.0 and 1.1.0, so what `read` expects must never change.
 * Builds for different platforms also exchange sets, and try to share a region.
 */
#include <slru/subtrans.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    XID_COUNT = 40000,                      /* into a second page */
    LATE_XID = 7 * SLRU_CLOG_XIDS_PER_PAGE, /* far enough to evict pages that are never synced */
    HORIZON = 32 * SLRU_CLOG_XIDS_PER_PAGE + 100, /* just inside the second segment */
    PARENT_COUNT = 2000,
    TEXT_OFFSET = 490 /* across two sectors */
};

static const char text[] = "the bytes of a plain page";

typedef int open_function(const slru_config *config, slru_log **log, slru_error *error);

typedef struct session {
    slru_log *log;
    slru_client *client;
} session;

#define EXPECT(actual, wanted) expect(#actual, (int64_t)(actual), (int64_t)(wanted), __LINE__)

static void expect(const char *what, int64_t actual, int64_t wanted, int line)
{
    if (actual == wanted)
        return;
    fprintf(stderr, "line %d: %s is %" PRId64 ", not %" PRId64 "\n", line, what, actual, wanted);
    exit(EXIT_FAILURE);
}

static int try_open(open_function *open_log, const char *directory, uint32_t flags, slru_log **log)
{
    slru_config config = SLRU_CONFIG_INIT;
    config.directory = directory;
    config.flags = flags;
    config.buffers = SLRU_BUFFERS_MIN;
    slru_error error;
    int result = open_log(&config, log, &error);
    if (result < 0)
        fprintf(stderr, "%s: %s\n", directory, error.message);
    return result;
}

static session begin(open_function *open_log, const char *directory, uint32_t flags)
{
    session opened;
    EXPECT(try_open(open_log, directory, flags, &opened.log), 0);
    EXPECT(slru_client_open(opened.log, &opened.client), 0);
    return opened;
}

static void end(session opened)
{
    slru_client_close(opened.client);
    EXPECT(slru_close(opened.log), 0);
}

static int status_of(uint64_t xid)
{
    if (xid % 11 == 0)
        return SLRU_IN_PROGRESS;
    return xid % 7 == 0 ? SLRU_ABORTED : SLRU_COMMITTED;
}

static void set_statuses(slru_client *client, uint64_t first)
{
    EXPECT(slru_clog_extend(client, first + XID_COUNT), 0);
    for (uint64_t xid = first; xid < first + XID_COUNT; xid++) {
        if (status_of(xid) == SLRU_COMMITTED)
            EXPECT(slru_clog_commit(client, xid, 0), 0);
        if (status_of(xid) == SLRU_ABORTED)
            EXPECT(slru_clog_abort(client, xid), 0);
    }
}

static void expect_statuses(slru_client *client, uint64_t first)
{
    for (uint64_t xid = first; xid < first + XID_COUNT; xid++)
        EXPECT(slru_clog_get(client, xid), status_of(xid));
}

static void write_crashed(void)
{
    pid_t child = fork();
    if (child == 0) {
        session crashed = begin(slru_clog_open, "crashed", SLRU_CREATE);
        set_statuses(crashed.client, 1);
        EXPECT(slru_checkpoint(crashed.client), 0);
        EXPECT(slru_clog_extend(crashed.client, LATE_XID), 0);
        EXPECT(slru_clog_commit(crashed.client, LATE_XID, 0), 0);
        _exit(EXIT_SUCCESS);
    }
    int status = -1;
    EXPECT(waitpid(child, &status, 0), child);
    EXPECT(status, 0);
}

static void write_set(void)
{
    write_crashed();

    session clean = begin(slru_clog_open, "clean", SLRU_CREATE);
    set_statuses(clean.client, 1);
    end(clean);

    session truncated = begin(slru_clog_open, "truncated", SLRU_CREATE);
    set_statuses(truncated.client, HORIZON);
    EXPECT(slru_clog_truncate(truncated.client, HORIZON), 0);
    end(truncated);

    session parents = begin(slru_subtrans_open, "subtrans", SLRU_CREATE);
    EXPECT(slru_subtrans_extend(parents.client, PARENT_COUNT), 0);
    for (uint64_t xid = 2; xid <= PARENT_COUNT; xid++)
        EXPECT(slru_subtrans_set_parent(parents.client, xid, xid / 2), 0);
    end(parents);

    session pages = begin(slru_pages_open, "pages", SLRU_CREATE);
    EXPECT(slru_pages_extend(pages.client, 0), 0);
    EXPECT(slru_pages_write(pages.client, 0, TEXT_OFFSET, text, sizeof text, 0), 0);
    end(pages);
}

static void read_crashed(void)
{
    slru_log *refused;
    EXPECT(try_open(slru_clog_open, "crashed", 0, &refused), SLRU_ENEEDRECOVERY);

    session redo = begin(slru_clog_open, "crashed", SLRU_RECOVER);
    expect_statuses(redo.client, 1);
    EXPECT(slru_clog_extend(redo.client, LATE_XID), 0);
    EXPECT(slru_clog_commit(redo.client, LATE_XID, 0), 0);
    EXPECT(slru_clog_end_recovery(redo.client, XID_COUNT + 1, LATE_XID + 1, NULL, 0), 0);
    end(redo);

    session recovered = begin(slru_clog_open, "crashed", 0);
    expect_statuses(recovered.client, 1);
    EXPECT(slru_clog_get(recovered.client, LATE_XID - 1), SLRU_ABORTED);
    EXPECT(slru_clog_get(recovered.client, LATE_XID), SLRU_COMMITTED);
    end(recovered);
}

static void read_set(void)
{
    read_crashed();

    session clean = begin(slru_clog_open, "clean", 0);
    expect_statuses(clean.client, 1);
    EXPECT(slru_clog_get(clean.client, LATE_XID), SLRU_EUNASSIGNED);
    end(clean);

    session truncated = begin(slru_clog_open, "truncated", 0);
    expect_statuses(truncated.client, HORIZON);
    EXPECT(slru_clog_get(truncated.client, HORIZON - 1), SLRU_ETRUNCATED);
    end(truncated);

    session parents = begin(slru_subtrans_open, "subtrans", 0);
    for (uint64_t xid = 1; xid <= PARENT_COUNT; xid++) {
        uint64_t parent = UINT64_MAX;
        EXPECT(slru_subtrans_get_parent(parents.client, xid, &parent), 0);
        EXPECT(parent, xid / 2);
    }
    end(parents);

    session pages = begin(slru_pages_open, "pages", 0);
    char found[sizeof text];
    EXPECT(slru_pages_read(pages.client, 0, TEXT_OFFSET, found, sizeof found), 0);
    EXPECT(memcmp(found, text, sizeof text), 0);
    end(pages);
}

/* Keeps the clean log open until standard input ends, and checks that it is none the worse. */
static void hold(void)
{
    session clean = begin(slru_clog_open, "clean", 0);
    puts("holding");
    EXPECT(fflush(stdout), 0);
    while (getchar() != EOF) {
    }
    expect_statuses(clean.client, 1);
    end(clean);
}

static void be_refused(void)
{
    slru_log *log;
    EXPECT(try_open(slru_clog_open, "clean", 0, &log), SLRU_EREGION);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } commands[] = {
        {"write", write_set}, {"read", read_set}, {"hold", hold}, {"be-refused", be_refused}};

    for (size_t i = 0; argc == 3 && i < sizeof commands / sizeof commands[0]; i++) {
        if (strcmp(argv[1], commands[i].name) == 0) {
            EXPECT(chdir(argv[2]), 0);
            commands[i].run();
            return EXIT_SUCCESS;
        }
    }
    fputs("usage: specimen write|read|hold|be-refused DIRECTORY\n", stderr);
    return 2;
}
