/*
 * An engine for the shell tests to drive: `engine DIRECTORY [WORD]...` opens a log, and then obeys
 * a command on each line of standard input, answering "ok". At the end of input it closes the log.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <slru/subtrans.h>
#include <slru/txn.h>

#define OWN_MEMORY_BYTES (1U << 20)
#define FIRST_XID_OF_EPOCH 3 /* PostgreSQL keeps those before it for itself */

typedef struct engine {
    slru_log *log;
    slru_client *client;
} engine;

/* The tests work out the same statuses for themselves. */
static int filled_status(uint64_t xid)
{
    if (xid % 1000 == 999)
        return SLRU_IN_PROGRESS;
    return xid % 10 == 7 ? SLRU_ABORTED : SLRU_COMMITTED;
}

/* With nothing left in progress, so that a zero can only be a loss. */
static int settled_status(uint64_t xid)
{
    return xid % 7 == 0 || xid % 1013 == 0 ? SLRU_ABORTED : SLRU_COMMITTED;
}

static int record(slru_client *client, uint64_t first, uint64_t last, int (*status_of)(uint64_t))
{
    int result = slru_clog_extend(client, last);

    for (uint64_t xid = first; xid <= last && result == 0; xid++) {
        if ((uint32_t)xid < FIRST_XID_OF_EPOCH || status_of(xid) == SLRU_IN_PROGRESS)
            continue;
        result = status_of(xid) == SLRU_ABORTED ? slru_clog_abort(client, xid)
                                                : slru_clog_commit(client, xid, 0);
    }
    return result;
}

/* Ends recovery, and compares each status with the one that `settle` gave. */
static int audit(slru_client *client, uint64_t first, uint64_t last)
{
    int result = slru_clog_end_recovery(client, last + 1, last + 1, NULL, 0);

    for (uint64_t xid = first; xid <= last && result >= 0; xid++) {
        if ((uint32_t)xid < FIRST_XID_OF_EPOCH)
            continue;
        result = slru_clog_get(client, xid);
        if (result >= 0 && result != settled_status(xid)) {
            fprintf(stderr, "engine: xid %" PRIu64 " has the wrong status\n", xid);
            return SLRU_ECORRUPT;
        }
    }
    return result;
}

/* Goes round the pages from `first` to `last` in a scattered order. */
static int look_up(slru_client *client, uint64_t first, uint64_t last)
{
    int result = 0;

    for (uint64_t i = 0; i < 300000 && result >= 0; i++)
        result = slru_clog_get(client, first + i * 2654435761U % (last - first + 1));
    return result;
}

static int look_up_parents(slru_client *client, uint64_t first, uint64_t last)
{
    uint64_t parent;
    int result = 0;

    for (uint64_t i = 0; i < 100000 && result == 0; i++)
        result =
            slru_subtrans_get_parent(client, first + i * 2654435761U % (last - first + 1), &parent);
    return result;
}

static int set_parent(slru_client *client, uint64_t xid, uint64_t parent)
{
    const int result = slru_subtrans_extend(client, xid);

    return result < 0 ? result : slru_subtrans_set_parent(client, xid, parent);
}

static int write_greeting(slru_client *client, uint64_t page, uint64_t offset)
{
    const int result = slru_pages_extend(client, page);

    return result < 0 ? result : slru_pages_write(client, page, (uint32_t)offset, "hello", 5, 0);
}

static int transact(slru_client *client, uint64_t count)
{
    uint64_t xid;
    int result = 0;

    for (; result == 0 && count > 0; count--) {
        result = slru_txn_begin(client, &xid);
        if (result == 0)
            result = slru_txn_precommit(client);
        if (result == 0)
            result = slru_txn_commit(client, 0);
    }
    return result;
}

/* Leaves a transaction running, which must have at least that xid. */
static int run_from(slru_client *client, uint64_t least)
{
    uint64_t xid;
    const int result = slru_txn_begin(client, &xid);

    return result == 0 && xid < least ? SLRU_ECONFLICT : result;
}

static int redo_nothing(void *context, slru_client *client)
{
    (void)context;
    (void)client;
    return 0;
}

static int start_with_wal(const slru_config *config, slru_log **log, slru_error *error)
{
    return slru_txn_open(config, redo_nothing, NULL, log, error);
}

static int start_without_wal(const slru_config *config, slru_log **log, slru_error *error)
{
    return slru_txn_open(config, NULL, NULL, log, error);
}

static int obey(const engine *running, const char *verb, uint64_t first, uint64_t second)
{
    slru_client *client = running->client;

    if (strcmp(verb, "fill") == 0)
        return record(client, first, second, filled_status);
    if (strcmp(verb, "settle") == 0)
        return record(client, first, second, settled_status);
    if (strcmp(verb, "audit") == 0)
        return audit(client, first, second);
    if (strcmp(verb, "lookups") == 0)
        return look_up(client, first, second);
    if (strcmp(verb, "parent-lookups") == 0)
        return look_up_parents(client, first, second);
    if (strcmp(verb, "transact") == 0)
        return transact(client, first);
    if (strcmp(verb, "run") == 0)
        return run_from(client, first);
    if (strcmp(verb, "begin") == 0)
        return slru_clog_begin_commit(client, first);
    if (strcmp(verb, "commit") == 0)
        return slru_clog_commit(client, first, 0);
    if (strcmp(verb, "abort") == 0)
        return slru_clog_abort(client, first);
    if (strcmp(verb, "truncate") == 0)
        return slru_clog_truncate(client, first);
    if (strcmp(verb, "parent") == 0)
        return set_parent(client, first, second);
    if (strcmp(verb, "greet") == 0)
        return write_greeting(client, first, second);
    if (strcmp(verb, "checkpoint") == 0)
        return slru_checkpoint(client);
    if (strcmp(verb, "writer") == 0)
        return slru_writer_start(running->log);
    if (strcmp(verb, "crash") == 0)
        raise(SIGKILL);
    return SLRU_EINVAL;
}

/* A number among the words is the oldest xid, and the next too unless a second one follows. */
static int open_log(char **words, slru_log **log, slru_error *error)
{
    static _Alignas(64) char own_memory[OWN_MEMORY_BYTES];
    int (*open)(const slru_config *, slru_log **, slru_error *) = slru_clog_open;
    slru_config config = SLRU_CONFIG_INIT;

    config.directory = *words++;
    config.flags = SLRU_CREATE;
    config.buffers = 8;
    for (; *words != NULL; words++) {
        if (strcmp(*words, "native") == 0) {
            config.format = SLRU_FORMAT_NATIVE;
        } else if (strcmp(*words, "postgres") == 0) {
            config.format = SLRU_FORMAT_POSTGRES;
        } else if (strcmp(*words, "recover") == 0) {
            config.flags = SLRU_RECOVER;
        } else if (strcmp(*words, "wal") == 0 || strcmp(*words, "no-wal") == 0) {
            open = strcmp(*words, "wal") == 0 ? start_with_wal : start_without_wal;
        } else if (strcmp(*words, "subtrans") == 0) {
            open = slru_subtrans_open;
        } else if (strcmp(*words, "pages") == 0) {
            open = slru_pages_open;
        } else if (strcmp(*words, "temporary") == 0) {
            config.flags |= SLRU_TEMPORARY;
        } else if (strcmp(*words, "no-summary") == 0) {
            config.summary_bytes = SLRU_NONE;
        } else if (strcmp(*words, "own-memory") == 0) {
            config.memory = own_memory;
            config.memory_size = sizeof own_memory;
        } else {
            config.next_xid = strtoull(*words, NULL, 10);
            config.oldest_xid = config.oldest_xid != 0 ? config.oldest_xid : config.next_xid;
        }
    }
    return open(&config, log, error);
}

int main(int argc, char **argv)
{
    engine running = {0};
    slru_error error = {.message = "usage: engine DIRECTORY [WORD]..."};
    char line[128];

    if (argc < 2 || open_log(argv + 1, &running.log, &error) < 0) {
        fprintf(stderr, "engine: %s\n", error.message);
        return 1;
    }

    int result = slru_client_open(running.log, &running.client);
    while (result >= 0 && fgets(line, sizeof line, stdin) != NULL) {
        const size_t length = strcspn(line, " \n");
        char *rest = line + length;
        const uint64_t first = strtoull(rest, &rest, 10);
        const uint64_t second = strtoull(rest, &rest, 10);

        line[length] = '\0';
        result = obey(&running, line, first, second);
        puts(result < 0 ? slru_client_error(running.client)->message : "ok");
        fflush(stdout);
    }
    slru_client_close(running.client);
    return slru_close(running.log) < 0 || result < 0;
}
