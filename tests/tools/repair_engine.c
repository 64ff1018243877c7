/*
 * The engine in slru-repair's tests. It knows every xid's status by formula, and uses the library.
 *
 *   repair-engine make|crash|check DIRECTORY native|postgres FIRST NEXT
 *   repair-engine hold DIRECTORY native|postgres FIRST NEXT COMMAND...
 *
 * `make` writes the statuses of [FIRST, NEXT), creating the log if need be; `crash` does the same
 * and exits without closing. `check` recovers the log, and compares them. `hold` runs a command
 * while it has the log open.
 */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <slru/clog.h>

#define EXIT_ENGINE_FAILED 99

static int status_of(uint64_t xid)
{
    return xid % 7 == 0 || xid % 1013 == 0 ? SLRU_ABORTED : SLRU_COMMITTED;
}

static void require(bool condition, const char *message)
{
    if (condition)
        return;
    fprintf(stderr, "repair-engine: %s\n", message);
    _exit(EXIT_ENGINE_FAILED);
}

static int must(const slru_client *client, int result)
{
    require(result >= 0, slru_client_error(client)->message);
    return result;
}

static void write_statuses(slru_client *client, uint64_t first, uint64_t next)
{
    for (uint64_t xid = first; xid < next; xid++) {
        if ((uint32_t)xid < 3)
            continue;
        must(client, slru_clog_extend(client, xid));
        must(client, status_of(xid) == SLRU_ABORTED ? slru_clog_abort(client, xid)
                                                    : slru_clog_commit(client, xid, 0));
    }
    must(client, slru_checkpoint(client));
}

static void check_statuses(slru_client *client, uint64_t first, uint64_t next)
{
    for (uint64_t xid = first; xid < next; xid++) {
        if ((uint32_t)xid >= 3 && must(client, slru_clog_get(client, xid)) != status_of(xid)) {
            fprintf(stderr, "repair-engine: xid %" PRIu64 " has the wrong status\n", xid);
            _exit(EXIT_ENGINE_FAILED);
        }
    }
}

static int run_command(char **words)
{
    const pid_t child = fork();
    int status = 0;

    if (child == 0) {
        execv(words[0], words);
        _exit(EXIT_ENGINE_FAILED);
    }
    require(child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status),
            "the command did not exit");
    return WEXITSTATUS(status);
}

int main(int argc, char **argv)
{
    require(argc >= 6, "too few arguments");

    const char *verb = argv[1];
    const bool checks = strcmp(verb, "check") == 0;
    const bool holds = strcmp(verb, "hold") == 0;
    const uint64_t first = strtoull(argv[4], NULL, 10);
    const uint64_t next = strtoull(argv[5], NULL, 10);
    slru_config config = SLRU_CONFIG_INIT;
    slru_client *client;
    slru_error error;
    slru_log *log;
    int status = EXIT_SUCCESS;

    config.directory = argv[2];
    config.format = strcmp(argv[3], "native") == 0 ? SLRU_FORMAT_NATIVE : SLRU_FORMAT_POSTGRES;
    config.flags = checks ? SLRU_RECOVER : SLRU_CREATE;
    config.oldest_xid = first;
    config.next_xid = checks || holds ? next : first;
    require(slru_clog_open(&config, &log, &error) == 0, error.message);
    require(slru_client_open(log, &client) == 0, "cannot open a client");

    if (checks) {
        must(client, slru_clog_end_recovery(client, next, next, NULL, 0));
        check_statuses(client, first, next);
    } else if (holds) {
        status = run_command(argv + 6);
    } else {
        write_statuses(client, first, next);
    }
    if (strcmp(verb, "crash") == 0)
        _exit(EXIT_SUCCESS);
    slru_client_close(client);
    require(slru_close(log) == 0, "cannot close the log");
    return status;
}
