/*
 * Starting a log whose xids we give out, and keeping the low-level calls from going behind our
 * back.
 *
 * Every start is a recovery: open the log (handle/open.c), run the engine's redo, abort what is
 * still unfinished, and go on past the lease (lease.c). Say that a crash leaves xid 10 with its
 * commit record in the WAL, and xid 11 with only a row. Redo commits 10, we abort 11, and neither
 * is given out again. Had redo's commit of 10 failed unnoticed, we would have aborted that too. So
 * every failed change is noted in the region, and fails the start before anything is aborted.
 *
 * slru_clog_open is here too, since the log that it joins may turn out to be such a log.
 */
#include <inttypes.h>

#include "cache/plan.h"
#include "clog/digest.h"
#include "handle/open.h"
#include "txn/txn.h"

static int before_sweep(slru_client *client);
static int before_checkpoint(slru_client *client);
static int admit_change(slru_client *client, slru_change change, uint64_t xid);
static void conclude_change(slru_client *client, slru_change change, uint64_t xid, int result);
static int open_as(const slru_config *config, slru_txn_mode mode, slru_log **log,
                   slru_error *error);
static int check_redo(slru_client *client, int returned);
static int start_transactions(slru_client *client, uint64_t least_next);
static int abort_the_rest(slru_client *client, uint64_t next, uint64_t *oldest_running);
static int admit_truncation(slru_client *client, uint64_t xid);
static int admit_outcome(slru_client *client, slru_change change, uint64_t xid);
static int refuse(slru_client *client, uint64_t xid, const char *reason);

/* What the cache asks of a commit log with transactions: see cache/kind.h. */
static const slru_log_kind txn_kind = {SLRU_CLOG_KIND,
                                       .admit = admit_change,
                                       .conclude = conclude_change,
                                       .close_client = slru_txn_close_client,
                                       .before_sweep = before_sweep,
                                       .before_checkpoint = before_checkpoint,
                                       .after_checkpoint = slru_lease_after_checkpoint,
                                       .before_backup = slru_no_wal_before_backup,
                                       .edit_backup = slru_no_wal_edit_backup,
                                       .after_backup = slru_no_wal_after_backup};

/* ---- Starting -------------------------------------------------------------------------------- */

int slru_txn_open(const slru_config *config, int (*redo)(void *context, slru_client *client),
                  void *context, slru_log **log, slru_error *error)
{
    slru_config copy;
    slru_client *client;

    if (log == NULL)
        return slru_fail(error, SLRU_EINVAL, "log is NULL");
    *log = NULL;
    if (slru_config_copy(&copy, config, error) < 0)
        return SLRU_EINVAL;
    if (copy.format != SLRU_FORMAT_NATIVE || (copy.flags & SLRU_READ_ONLY) != 0)
        return slru_fail(error, SLRU_EINVAL,
                         "slru_txn_open needs the native format, and excludes SLRU_READ_ONLY; a "
                         "reader joins with slru_clog_open");
    copy.flags |= SLRU_EXCLUSIVE | SLRU_RECOVER;

    int result =
        open_as(&copy, redo != NULL ? SLRU_TXN_WITH_WAL : SLRU_TXN_WITHOUT_WAL, log, error);

    if (result < 0)
        return result;
    result = slru_client_open_with_error(*log, &client, error);
    if (result == 0) {
        result = redo != NULL ? check_redo(client, redo(context, client)) : 0;
        if (result == 0)
            result = start_transactions(client, copy.next_xid);
        if (result < 0 && error != NULL)
            *error = client->error;
        slru_client_close(client);
    }
    if (result < 0) {
        slru_abandon(*log);
        *log = NULL;
    }
    return result;
}

int slru_clog_open(const slru_config *config, slru_log **log, slru_error *error)
{
    return open_as(config, SLRU_TXN_OFF, log, error);
}

/* The region is laid out alike for both descriptors, so the files can say which of them it is. */
static int open_as(const slru_config *config, slru_txn_mode mode, slru_log **log, slru_error *error)
{
    const int result = slru_log_open_as(config, &slru_clog_kind, mode, log, error);

    if (result == 0 && (*log)->parts.region->ledger.txn_mode != SLRU_TXN_OFF)
        (*log)->parts.kind = &txn_kind;
    return result;
}

/* A redo that overlooks a failed commit must not have us abort that transaction. */
static int check_redo(slru_client *client, int returned)
{
    const int failure = atomic_load(&slru_txn_of(client)->redo_failure);
    const slru_error latest = client->error;
    const int code = failure != 0                                 ? failure
                     : returned < 0 && returned >= SLRU_EUNCACHED ? returned
                                                                  : SLRU_EWAL;
    const char *reason = latest.code == code ? latest.message : slru_strerror(code);

    if (failure == 0 && returned == 0)
        return 0;
    if (failure != 0)
        slru_error_set(&client->error, code, 0, "a change failed in redo: %s", reason);
    else
        slru_error_set(&client->error, code, 0, "redo returned %d", returned);
    if (failure == 0 && latest.code == code)
        slru_error_append(&client->error, ": %s", reason);
    if (latest.code == code) {
        client->error.system_errno = latest.system_errno;
        client->error.first = latest.first;
        client->error.last = latest.last;
        slru_error_locate(&client->error, latest.file, latest.offset);
    }
    return code;
}

static int start_transactions(slru_client *client, uint64_t least_next)
{
    slru_ledger *ledger = &client->parts.region->ledger;
    slru_txn_shared *shared = slru_txn_of(client);
    const uint64_t end = atomic_load(&ledger->end_page) * SLRU_CLOG_XIDS_PER_PAGE;
    const uint64_t next = slru_max(slru_max(atomic_load(&ledger->lease), least_next),
                                   slru_max(end, atomic_load(&ledger->horizon)));
    uint64_t oldest_running;
    int result = abort_the_rest(client, next, &oldest_running);

    if (result < 0)
        return result;
    atomic_store(&ledger->oldest_running, oldest_running);
    atomic_store(&shared->oldest_running, oldest_running);
    atomic_store(&shared->oldest_needed, oldest_running);
    atomic_store(&shared->next_xid, next);
    result = slru_lease_renew(client);
    atomic_store(&shared->started, result == 0);
    return result;
}

/* Aborts what is unfinished before `next`, unless redo has detached it. */
static int abort_the_rest(slru_client *client, uint64_t next, uint64_t *oldest_running)
{
    const slru_ledger *ledger = &client->parts.region->ledger;
    const slru_txn_shared *shared = slru_txn_of(client);
    const uint64_t end = slru_min(atomic_load(&ledger->end_page) * SLRU_CLOG_XIDS_PER_PAGE, next);
    uint64_t first = slru_max(atomic_load(&ledger->oldest_running), atomic_load(&ledger->horizon));
    uint64_t prepared[SLRU_DETACHED_MAX];
    size_t count = 0;
    int result = 0;

    *oldest_running = next;
    for (uint32_t i = 0; i < SLRU_DETACHED_MAX; i++) {
        prepared[count] = atomic_load(&shared->detached[i]);
        if (prepared[count] != 0)
            *oldest_running = slru_min(*oldest_running, prepared[count++]);
    }

    /* Redo may have truncated past an xid that is still listed. */
    *oldest_running = slru_max(*oldest_running, atomic_load(&ledger->horizon));

    /* The first such start of an old log has all its history to look through, but not to write. */
    if (first < end && atomic_load(&ledger->oldest_running) == 0) {
        result = slru_clog_find(client, first, end,
                                1U << SLRU_IN_PROGRESS | 1U << SLRU_SUB_COMMITTED, &first);
        first = result == 0 ? end : first;
    }
    client->txn.phase = SLRU_TXN_STARTING;
    return result < 0
               ? result
               : slru_clog_end_recovery(client, slru_min(first, next), next, prepared, count);
}

/* ---- The low-level calls --------------------------------------------------------------------- */

static int admit_change(slru_client *client, slru_change change, uint64_t xid)
{
    const slru_region *region = client->parts.region;

    if (change == SLRU_CHANGE_END_RECOVERY && client->txn.phase != SLRU_TXN_STARTING)
        return slru_fail(&client->error, SLRU_EINVAL,
                         "slru_txn_open ends the recovery of %s itself, when redo returns",
                         client->log->store.directory.label);
    if (atomic_load(&region->recovering))
        return 0;
    if (change == SLRU_CHANGE_TRUNCATE)
        return admit_truncation(client, xid);
    if (change == SLRU_CHANGE_RESERVE)
        return client->txn.phase != SLRU_TXN_PRECOMMITTED
                   ? 0
                   : refuse(client, client->txn.xid,
                            "has this client's reservation, from slru_txn_precommit");
    if (change == SLRU_CHANGE_MANY)
        return slru_fail(
            &client->error, SLRU_EINVAL,
            "%s was started by slru_txn_open, so it has neither subtransactions nor groups",
            client->log->store.directory.label);
    if (xid >= atomic_load(&region->txn.next_xid))
        return refuse(client, xid, "has not been given out; call slru_txn_begin");
    return change == SLRU_CHANGE_EXTEND ? 0 : admit_outcome(client, change, xid);
}

static int admit_truncation(slru_client *client, uint64_t xid)
{
    uint64_t needed = atomic_load(&slru_txn_of(client)->oldest_needed);
    const int result = xid <= needed ? 0 : slru_txn_oldest_needed(client, &needed);

    return result < 0 || xid <= needed ? result
                                       : refuse(client, xid, "is past slru_txn_oldest_needed");
}

/* The engine may finish what is detached or in doubt, and repeat what is finished. */
static int admit_outcome(slru_client *client, slru_change change, uint64_t xid)
{
    const bool begun = xid != 0 && atomic_load(&client->record->begun) == xid;
    const bool detached = slru_is_detached(slru_txn_of(client), xid);
    const bool in_doubt = slru_is_in_doubt(client, xid);
    const int status = slru_clog_look_up(client, xid);

    /* Its record may be written, so this failure leaves a doubt like any other. */
    if (status < 0 && begun && change == SLRU_CHANGE_FINISH && xid != client->txn.xid)
        return slru_clog_conclude(client, xid, SLRU_IN_PROGRESS, status);
    if (status != SLRU_IN_PROGRESS)
        return status < 0 ? status : 0;
    if (xid == client->txn.xid || !slru_txn_has_wal(client) || !(detached || in_doubt))
        return refuse(client, xid,
                      "is neither detached nor in doubt; its client ends it with slru_txn_commit "
                      "or slru_txn_abort");
    if (change == SLRU_CHANGE_FINISH && !begun && !in_doubt)
        return refuse(client, xid,
                      "is detached; call slru_clog_begin_commit before writing its record");
    slru_snapshot_warn(client, xid);
    return 0;
}

static int refuse(slru_client *client, uint64_t xid, const char *reason)
{
    return slru_fail(&client->error, SLRU_EINVAL,
                     "%s was started by slru_txn_open, and xid %" PRIu64 " %s",
                     client->log->store.directory.label, xid, reason);
}

static void conclude_change(slru_client *client, slru_change change, uint64_t xid, int result)
{
    if (!slru_client_has_record(client))
        return;
    if (change != SLRU_CHANGE_RESERVE)
        slru_txn_note_result(client, result);
    if (change == SLRU_CHANGE_FINISH && result == 0)
        slru_forget_detached(slru_txn_of(client), xid);
}

/* ---- The writer and checkpoints -------------------------------------------------------------- */

static int before_sweep(slru_client *client)
{
    if (!atomic_load(&slru_txn_of(client)->started))
        return 0;

    const int result = slru_lease_renew(client);

    slru_horizon_try_advance(client);
    return result;
}

/* With no WAL, there is no record that a checkpoint could pass, so it waits for no commit. */
static int before_checkpoint(slru_client *client)
{
    slru_horizon_try_advance(client);
    client->txn.checkpoint_oldest = atomic_load(&slru_txn_of(client)->oldest_running);
    return slru_txn_has_wal(client) ? slru_await_commits(client) : 0;
}
