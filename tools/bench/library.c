/* The contestant libslru: the shared library, in the native format. */
#include <string.h>

#include "entrant.h"
#include "workload.h"

#define CLIENTS_DEFAULT 128u
#define CLIENTS_BESIDES_WORKERS 2u /* this process and the writer */

static const struct scratch_log *worker_log;

/* PostgreSQL's call returns the LSN as well, so this one must. */
static int library_status(void *client, uint64_t xid)
{
    uint64_t lsn;

    return slru_clog_get_lsn(client, xid, &lsn);
}

static int library_statuses(void *client, const uint64_t *xids, int8_t *statuses)
{
    return slru_clog_get_many(client, xids, BATCH_XIDS, statuses);
}

static int library_extend(void *client, uint64_t xid)
{
    return slru_clog_extend(client, xid);
}

static int library_commit(void *client, uint64_t xid)
{
    return slru_clog_commit(client, xid, 0);
}

static int64_t library_parent(void *client, uint64_t xid)
{
    uint64_t parent;
    const int result = slru_subtrans_get_parent(client, xid, &parent);

    return result < 0 ? result : (int64_t)parent;
}

static int library_set_parent(void *client, uint64_t xid, uint64_t parent)
{
    const int result = slru_subtrans_extend(client, xid);

    return result < 0 || parent == 0 ? result : slru_subtrans_set_parent(client, xid, parent);
}

static int library_checkpoint(void *client)
{
    return slru_checkpoint(client);
}

static uint64_t library_misses(void *client)
{
    (void)client;
    return log_misses(worker_log);
}

static const char *library_last_error(void *client)
{
    return slru_client_error(client)->message;
}

/* Each worker owns one range of every page, and at the end reads back what it wrote last. */
static bool run_writes(struct worker *worker, const uint32_t *pages, uint32_t count)
{
    uint64_t range[SLRU_PAGE_BYTES / WORKERS_MAX / sizeof(uint64_t)] = {worker->random_state};
    uint64_t found[COUNT_OF(range)];
    const uint32_t offset = worker->index * (uint32_t)sizeof range;
    const uint32_t last_page = pages[count - 1];
    int result = 0;

    for (uint32_t i = 0; result == 0 && i < count; i++) {
        range[1] = i;
        result = slru_pages_write(worker->context, pages[i], offset, range, sizeof range, 0);
    }
    if (result == 0)
        result = slru_pages_read(worker->context, last_page, offset, found, sizeof found);
    if (result == 0 && memcmp(found, range, sizeof range) != 0)
        return worker_reject(worker, last_page, (int64_t)found[1], (int64_t)range[1]);
    return result == 0 || worker_reject(worker, last_page, result, 0);
}

static bool library_run(struct worker *worker, const uint32_t *entries, uint32_t count);

static const struct operations library_operations = {
    .run = library_run,
    .status = library_status,
    .statuses = library_statuses,
    .extend = library_extend,
    .commit = library_commit,
    .parent = library_parent,
    .set_parent = library_set_parent,
    .checkpoint_parents = library_checkpoint,
    .misses = library_misses,
    .last_error = library_last_error,
};

static bool library_run(struct worker *worker, const uint32_t *entries, uint32_t count)
{
    if (worker->arena->workload == WORKLOAD_WRITES)
        return run_writes(worker, entries, count);
    return workload_run(worker, &library_operations, entries, count);
}

static void create_log(struct scratch_log *log, const struct setup *setup)
{
    slru_config config = setup->config;

    if (setup->processes + CLIENTS_BESIDES_WORKERS > CLIENTS_DEFAULT)
        config.max_clients = setup->processes + CLIENTS_BESIDES_WORKERS;
    if (setup->workload == WORKLOAD_PARENTS) {
        config.kind = SLRU_KIND_SUBTRANS;
        config.flags = SLRU_TEMPORARY;
        config.oldest_xid = config.next_xid = first_child_xid(&setup->history);
        log_create(log, config, NULL);
    } else if (setup->workload == WORKLOAD_WRITES) {
        config.kind = SLRU_KIND_PAGES;
        log_create(log, config, NULL);
        log_check(log, slru_pages_extend(log->client, HOT_PAGES - 1));
    } else {
        log_create(log, config, &setup->history);
    }
}

void library_start(struct entrant *entrant)
{
    struct scratch_log *log = &entrant->log;
    uint32_t index;

    create_log(log, &entrant->setup);

    const slru_layout layout = log_stats(log).layout;
    entrant->arena->buffers = layout.buffers;
    entrant->arena->memory_bytes = layout.bytes;
    if (entrant_fork_workers(entrant, &index)) {
        const int result = slru_client_open(log->log, &log->client);

        if (result != 0)
            fail("a worker cannot open a client: %s", slru_strerror(result));
        worker_log = log;
        worker_serve(entrant->arena, index, &library_operations, log->client);
    }
    if (entrant->setup.writer)
        log_check(log, slru_writer_start(log->log));
}
