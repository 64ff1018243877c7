/* The server: it runs the bank's processes, flushes the WAL, checkpoints, and replaces the dead. */
#include "bank.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECKPOINT_EVERY_TRANSFERS UINT64_C(150000)
#define WAL_FLUSH_EVERY_US 20000 /* about what a crash can lose of asynchronous commits */

/* A child uses the log that it inherits, through a client of its own. */
static void spawn(bank_server *server, uint32_t number)
{
    const pid_t child = fork_dependent();
    engine_session session;

    if (child != 0) {
        server->children[number] = child;
        return;
    }
    session_open(&session, &server->engine);
    if (number == TELLERS)
        bank_run_auditor(&session, server->tally);
    else
        bank_run_teller(&session, server->tally, server->tally->committed << 8 | number);
    session_close(&session);
    engine_close(&server->engine);
    _exit(EXIT_SUCCESS);
}

static int wait_for(pid_t child, int options)
{
    int status = 0;

    must_errno("wait for a process", waitpid(child, &status, options));
    return status;
}

recovery_report server_start(bank_server *server, bank_tally *tally)
{
    *server = (bank_server){.tally = tally};

    const recovery_report report = engine_start(&server->engine);
    session_open(&server->session, &server->engine);
    return report;
}

void server_open_bank(bank_server *server)
{
    for (uint32_t number = 0; number <= TELLERS; number++)
        spawn(server, number);
    must_code("start a background writer", slru_writer_start(server->engine.clog));
}

void server_run_until(bank_server *server, uint64_t transfers)
{
    engine_handle *engine = &server->engine;
    shared_state *shared = engine->shared;

    for (uint64_t done; (done = server->tally->committed + server->tally->aborted) < transfers;) {
        /* A refused checkpoint is tried again on the next round. */
        if (done >= server->checkpoint_due && checkpoint_take(&server->session))
            server->checkpoint_due = done + CHECKPOINT_EVERY_TRANSFERS;
        slru_wal_flushed(engine->clog, wal_flush(&shared->wal, shared->wal.end_lsn));

        /* One that the demo did not kill has failed a check. */
        if (waitpid(-1, NULL, WNOHANG) != 0)
            die("a process of the bank has failed");
        sleep_us(WAL_FLUSH_EVERY_US);
    }
}

/* The commit that a process has begun and not finished, or NO_XID. */
static uint64_t begun_commit(const slru_log *clog, pid_t process)
{
    slru_stats stats;
    slru_client_stats client;

    must_code("read statistics", slru_stats_get(clog, &stats));
    for (uint32_t record = 0; record < stats.layout.max_clients; record++) {
        must_code("read statistics", slru_stats_client(clog, record, &client));
        if (client.pid == (uint32_t)process)
            return client.begun_xid;
    }
    return NO_XID;
}

uint64_t server_kill_in_commit(bank_server *server, uint32_t teller)
{
    const pid_t victim = server->children[teller];
    slru_client *clog = server->session.clog;
    uint64_t xid = NO_XID;

    /* Stop it wherever it is, until that is in a commit with no status set yet. */
    while (xid == NO_XID || must(clog, slru_clog_get(clog, xid)) != SLRU_IN_PROGRESS) {
        must_errno("continue a teller", kill(victim, SIGCONT));
        sleep_us(200);
        must_errno("stop a teller", kill(victim, SIGSTOP));
        if (!WIFSTOPPED(wait_for(victim, WUNTRACED)))
            die("a teller has failed");
        xid = begun_commit(server->engine.clog, victim);
    }
    must_errno("kill a teller", kill(victim, SIGKILL));
    if (!WIFSIGNALED(wait_for(victim, 0)))
        die("a teller has outlived SIGKILL");
    return xid;
}

bool server_replace(bank_server *server, uint32_t teller)
{
    slru_client *clog = server->session.clog;
    uint64_t xid;

    if (must(clog, slru_clog_in_doubt(clog, &xid, 1)) != 1)
        die("the commit of the dead teller is not listed as in doubt");

    const bool committed = transaction_settle(&server->session, xid);
    spawn(server, teller);
    return committed;
}

void server_close_bank(bank_server *server)
{
    server->tally->closing = true;
    for (uint32_t number = 0; number <= TELLERS; number++)
        if (wait_for(server->children[number], 0) != 0)
            die("a process of the bank has failed");
}

void server_stop(bank_server *server)
{
    if (!checkpoint_take(&server->session))
        die("%s", slru_client_error(server->session.clog)->message);
    session_close(&server->session);
    engine_close(&server->engine);
}
