/*
 * slru-demo: runs a bank on the engine of engine.h, and does its best to lose money.
 *
 * This process only directs. The server is its child, and the bank's processes are the server's.
 */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bank.h"

#define XIDS_DEFAULT 2000000
#define XIDS_MIN 100000
#define XIDS_MAX 1000000000
#define STEPS UINT64_C(10) /* lines of progress */
#define CRASH_STEP UINT64_C(6)
#define EXIT_USAGE 2

/* Shared with the server, and kept across its crash. */
typedef struct demo_state {
    uint64_t xids;
    uint64_t closing_digest;
    bank_tally tally;
} demo_state;

/* ---- What it shows ------------------------------------------------------------------------- */

static void report_heading(const char *text)
{
    printf("\n== %s\n", text);
}

static void report_progress_columns(void)
{
    printf("%12s %11s %9s %8s %12s %12s\n", "next xid", "committed", "aborted", "audits",
           "checkpoints", "oldest xid");
}

static void report_progress(const bank_server *server)
{
    const bank_tally *tally = server->tally;
    const slru_stats stats = engine_stats(&server->engine);

    printf("%12" PRIu64 " %11" PRIu64 " %9" PRIu64 " %8" PRIu64 " %12" PRIu64 " %12" PRIu64 "\n",
           stats.next_xid, atomic_load(&tally->committed), atomic_load(&tally->aborted),
           atomic_load(&tally->audits), stats.counters.checkpoints, stats.oldest_xid);
}

static void print_count(const char *label, uint64_t count)
{
    printf("  %-38s %12" PRIu64 "\n", label, count);
}

static void report_cache(const engine_handle *engine)
{
    const slru_stats stats = engine_stats(engine);
    const slru_counters *counters = &stats.counters;
    char text[4096];

    must_code("write a report", slru_stats_report(engine->clog, text, sizeof text));
    printf("\n%s\nsince this start\n", text);
    print_count("times the cache turned over", counters->evictions / stats.layout.buffers);
    print_count("lookups answered from a buffer", counters->hits);
    print_count("                 from the summary", counters->summary_hits);
    print_count("                 from a file", counters->cold_reads + counters->page_misses);
    print_count("pages written in the background", counters->background_writes);
    print_count("              by a checkpoint", counters->checkpoint_writes);
    print_count("              by a waiting teller", counters->foreground_writes);
    print_count("calls of the WAL hook", counters->wal_flushes);
    print_count("dead clients reaped", counters->reaped_clients);
}

/* ---- What it does -------------------------------------------------------------------------- */

static void run_step(bank_server *server, const demo_state *demo, uint64_t step)
{
    server_run_until(server, demo->xids * step / STEPS);
    report_progress(server);
}

static void kill_a_teller(bank_server *server, uint32_t teller)
{
    const uint64_t xid = server_kill_in_commit(server, teller);

    if (checkpoint_take(&server->session))
        die("a checkpoint passed xid %" PRIu64 ", which is in doubt", xid);
    printf("  killed teller %" PRIu32 " with xid %" PRIu64 " in doubt: %s\n", teller + 1, xid,
           server_replace(server, teller) ? "its record is in the WAL, so it is committed"
                                          : "the WAL has no record, so it is aborted");
}

static void run_until_crash(demo_state *demo)
{
    bank_server server;

    report_heading("Tellers move money, an auditor adds up snapshots, and some tellers get killed");
    server_start(&server, &demo->tally);
    server_open_bank(&server);
    report_progress_columns();
    for (uint64_t step = 1; step <= CRASH_STEP; step++) {
        run_step(&server, demo, step);
        if (step % 2 == 1)
            kill_a_teller(&server, (uint32_t)(step / 2 % TELLERS));
    }
    report_cache(&server.engine);

    /* The others go with it, at whatever instruction they have reached. */
    report_heading("Every process is killed, and shared memory is lost");
    (void)raise(SIGKILL);
}

static void check_promise(engine_session *session, uint64_t xid)
{
    if (xid == NO_XID)
        die("no transfer was committed synchronously");
    if (must(session->clog, slru_clog_get(session->clog, xid)) != SLRU_COMMITTED)
        die("the crash lost xid %" PRIu64 ", which was committed synchronously", xid);
    printf("  xid %" PRIu64 ", a synchronous commit from just before, is still committed\n", xid);
}

static void recover_and_finish(demo_state *demo)
{
    bank_server server;
    const recovery_report redone = server_start(&server, &demo->tally);

    printf("  recovery redid %" PRIu64 " row versions and %" PRIu64 " commits from the WAL\n",
           redone.versions, redone.commits);
    check_promise(&server.session, demo->tally.promised_xid);
    bank_audit(&server.session);
    printf("  the accounts still add up to %" PRId64 "\n", TOTAL_MONEY);

    report_heading("The bank carries on, and then shuts down");
    server_open_bank(&server);
    report_progress_columns();
    for (uint64_t step = CRASH_STEP + 1; step <= STEPS; step++)
        run_step(&server, demo, step);
    server_close_bank(&server);
    report_cache(&server.engine);
    demo->closing_digest = bank_audit(&server.session);
    server_stop(&server);
}

static void reopen(demo_state *demo)
{
    bank_server server;

    report_heading("The log is opened again");

    const recovery_report redone = server_start(&server, &demo->tally);
    if (redone.versions != 0 || redone.commits != 0)
        die("the shutdown left work for recovery");
    if (bank_audit(&server.session) != demo->closing_digest)
        die("the balances differ from those at the shutdown");
    server_stop(&server);
    printf("  there is nothing to redo, and every account has the balance that it had at the "
           "shutdown\n");
}

/* Runs `act` as the server, and returns its wait status once every process is gone. */
static int run_server(void (*act)(demo_state *), demo_state *demo)
{
    const pid_t server = fork_dependent();
    int status;
    int orphan_status;

    if (server == 0) {
        act(demo);
        _exit(EXIT_SUCCESS);
    }
    must_errno("wait for the server", waitpid(server, &status, 0));
    while (wait(&orphan_status) > 0)
        if (!WIFSIGNALED(orphan_status) || WTERMSIG(orphan_status) != SIGKILL)
            die("a process of the bank has failed");
    return status;
}

static void direct(demo_state *demo)
{
    /* Inherit the server's orphans, so as to know when the last has let go of the log. */
    must_errno("adopt orphans", prctl(PR_SET_CHILD_SUBREAPER, 1));
    engine_create(OPENING_BALANCE);
    printf("%u accounts hold %" PRId64 " in all, and %u tellers will use %" PRIu64 " xids.\n",
           ACCOUNTS, TOTAL_MONEY, TELLERS, demo->xids);

    const int status = run_server(run_until_crash, demo);
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
        die("the server has failed");
    if (run_server(recover_and_finish, demo) != 0)
        die("the server has failed");
    reopen(demo);
    printf("\nAll %" PRIu64 " audits added up, and every check passed.\n",
           atomic_load(&demo->tally.audits));
}

static int usage(FILE *stream, int status)
{
    (void)fprintf(stream,
                  "Usage: slru-demo DIRECTORY [XIDS]\n"
                  "Runs a bank on a small MVCC engine, through kills and a crash.\n\n"
                  "  DIRECTORY  for the engine's files; it must not exist yet\n"
                  "  XIDS       how long to run, from %d to %d (default %d)\n",
                  XIDS_MIN, XIDS_MAX, XIDS_DEFAULT);
    return status;
}

int main(int argc, char **argv)
{
    uint64_t xids = XIDS_DEFAULT;

    if (argc == 2 && strcmp(argv[1], "--help") == 0)
        return usage(stdout, EXIT_SUCCESS);
    if (argc < 2 || argc > 3 || argv[1][0] == '-')
        return usage(stderr, EXIT_USAGE);
    if (argc == 3) {
        char *end;

        xids = strtoull(argv[2], &end, 10);
        if (*end != '\0' || xids < XIDS_MIN || xids > XIDS_MAX)
            return usage(stderr, EXIT_USAGE);
    }

    /* Nothing is left in the buffer for a fork to repeat or a kill to lose. */
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    if (mkdir(argv[1], 0700) != 0 || chdir(argv[1]) != 0)
        die("cannot create the directory: %s", strerror(errno));

    demo_state *demo = share_memory(sizeof *demo);
    demo->xids = xids;
    direct(demo);
    return EXIT_SUCCESS;
}
