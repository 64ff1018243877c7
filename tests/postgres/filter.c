/*
 * The library's side of agreement.sh: reads or writes a directory in PostgreSQL's format, whose
 * live range is [OLDEST, NEXT), for the lines of its standard input.
 *
 *     filter get-status  DIRECTORY OLDEST NEXT    XID         gives  XID STATUS
 *     filter set-status  DIRECTORY OLDEST NEXT    XID STATUS
 *     filter get-parent  DIRECTORY OLDEST NEXT    XID         gives  XID PARENT TOPMOST
 *     filter set-parent  DIRECTORY OLDEST NEXT    XID PARENT
 */
#include <slru/subtrans.h>

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int get_status(slru_client *client, uint64_t xid, const char *rest)
{
    static const char *const words[] = {"in progress", "committed", "aborted", "sub-committed"};
    (void)rest;
    const int status = slru_clog_get(client, xid);
    if (status >= 0)
        printf("%" PRIu64 "\t%s\n", xid, words[status]);
    return status;
}

static int set_status(slru_client *client, uint64_t xid, const char *rest)
{
    const int result = slru_clog_extend(client, xid);
    if (result < 0)
        return result;
    return strstr(rest, "committed") ? slru_clog_commit(client, xid, 0)
                                     : slru_clog_abort(client, xid);
}

static int get_parent(slru_client *client, uint64_t xid, const char *rest)
{
    uint64_t parent;
    uint64_t topmost;
    (void)rest;
    int result = slru_subtrans_get_parent(client, xid, &parent);
    if (result == SLRU_OK)
        result = slru_subtrans_get_topmost(client, xid, &topmost);
    if (result == SLRU_OK)
        printf("%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\n", xid, parent, topmost);
    return result;
}

static int set_parent(slru_client *client, uint64_t xid, const char *rest)
{
    const int result = slru_subtrans_extend(client, xid);
    return result < 0 ? result : slru_subtrans_set_parent(client, xid, strtoull(rest, NULL, 10));
}

typedef struct command {
    const char *name;
    int (*open)(const slru_config *config, slru_log **log, slru_error *error);
    uint32_t flags;
    int (*handle)(slru_client *client, uint64_t xid, const char *rest);
} command;

static const command commands[] = {{"get-status", slru_clog_open, SLRU_READ_ONLY, get_status},
                                   {"set-status", slru_clog_open, SLRU_CREATE, set_status},
                                   {"get-parent", slru_subtrans_open, SLRU_READ_ONLY, get_parent},
                                   {"set-parent", slru_subtrans_open, SLRU_CREATE, set_parent}};

static bool handle_lines(const command *chosen, slru_log *log)
{
    slru_client *client;
    if (slru_client_open(log, &client) < 0)
        return false;
    int result = SLRU_OK;
    char line[128];
    while (result >= 0 && fgets(line, sizeof line, stdin)) {
        char *rest;
        const uint64_t xid = strtoull(line, &rest, 10);
        result = chosen->handle(client, xid, rest);
    }
    if (result < 0)
        fprintf(stderr, "%s\n", slru_client_error(client)->message);
    slru_client_close(client);
    return result >= 0;
}

static int run(const command *chosen, char **arguments)
{
    slru_config config = SLRU_CONFIG_INIT;
    config.format = SLRU_FORMAT_POSTGRES;
    config.flags = chosen->flags;
    config.buffers = SLRU_BUFFERS_MIN;
    config.directory = arguments[0];
    config.oldest_xid = strtoull(arguments[1], NULL, 10);
    config.next_xid = strtoull(arguments[2], NULL, 10);
    slru_log *log;
    slru_error error;
    if (chosen->open(&config, &log, &error) < 0) {
        fprintf(stderr, "%s\n", error.message);
        return EXIT_FAILURE;
    }
    const bool handled = handle_lines(chosen, log);
    return slru_close(log) == SLRU_OK && handled ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 5 && i < sizeof commands / sizeof commands[0]; i++) {
        if (strcmp(argv[1], commands[i].name) == 0)
            return run(&commands[i], argv + 2);
    }
    fputs("usage: filter COMMAND DIRECTORY OLDEST NEXT\n", stderr);
    return 2;
}
