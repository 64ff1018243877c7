/* The contestant libslru: the shared library, in the native format. */
#include <string.h>

#include <slru/txn.h>

#include "entrant.h"
#include "worker.h"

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

/* One that stays open keeps its client, so the worker goes on with another. */
static int library_bare_transaction(struct worker *worker, bool stays_open)
{
    slru_client *client = worker->context;
    uint64_t xid;
    int result = slru_txn_begin(client, &xid);

    if (result == 0 && stays_open) {
        if (slru_client_open(worker_log->log, &client) < 0)
            fail("cannot open another client");
        worker->context = client;
        return 0;
    }
    if (result == 0)
        result = slru_txn_precommit(client);
    return result < 0 ? result : slru_txn_commit(client, 0);
}

static inline int library_transaction(void *client, const uint32_t *ages)
{
    slru_snapshot *snapshot = NULL;
    uint64_t xid = 0;
    int count = 0;
    int result = slru_txn_begin(client, &xid) | slru_snapshot_take(client, &snapshot);

    for (size_t i = 0; i < TRANSACTION_CHECKS; i++) {
        bool seen;

        result |= slru_snapshot_sees(snapshot, xid - 1 - ages[i], &seen);
        count += seen;
    }
    result |= slru_txn_precommit(client);
    result |= slru_txn_commit(client, 0);
    slru_snapshot_release(snapshot);
    return result < 0 ? result : count;
}

static LINE_ALIGNED bool library_transactions(struct worker *worker, const uint32_t *ages,
                                              uint32_t count)
{
    return run_transactions(worker, library_transaction, ages, count);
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
    .transactions = library_transactions,
    .bare_transaction = library_bare_transaction,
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
    } else if (setup->workload == WORKLOAD_TRANSACTIONS) {
        config.max_clients = setup->history.open_transactions + setup->processes;
        log_create_for_transactions(log, config);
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
    if (entrant->setup.workload == WORKLOAD_TRANSACTIONS && slru_writer_start(log->log) < 0)
        fail("cannot start the background writer");
}
