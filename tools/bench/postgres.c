/*
 * The contestant PostgreSQL: a scratch cluster that loads module.c. Nothing connects to it; its one
 * socket lies inside its own private directory.
 */
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "draw.h"
#include "entrant.h"

#define SERVER_USER "nobody" /* when run as root, which the server refuses */
#define OLDEST_MAJOR 15
#define SIZABLE_MAJOR 17 /* from here on the buffers have settings of their own */

static struct {
    struct path version;
    long major;
    struct path programs;
    uid_t user;
    gid_t group;
} server;

static struct path ask_pg_config(const char *question)
{
    run_command((const char *[]){options.pg_config, question, NULL});
    return find_line(command_output().text, "");
}

static void build_module(void)
{
    static const char locale_header[] = "#include <locale.h>\n";
    const struct path headers = ask_pg_config("--includedir-server");
    const struct path own_headers = scratch_path("");
    const struct path source = scratch_path("module.c");
    const struct path module = scratch_path("module.so");

    if (access(path_of("%s/postgres.h", headers.text).text, R_OK) != 0)
        fail("PostgreSQL's server headers are needed in %s: %m", headers.text);
    /* Servers that were built against an old glibc ask for a header which it has since dropped. */
    write_file(scratch_path("xlocale.h").text, locale_header, strlen(locale_header));
    write_file(source.text, module_source, strlen(module_source));
    run_command((const char *[]){"cc", "-O2", "-shared", "-fPIC", "-fno-strict-aliasing",
                                 "-D_GNU_SOURCE", "-I", headers.text, "-idirafter",
                                 own_headers.text, "-include", "postgres.h", "-o", module.text,
                                 source.text, NULL});
    if (chmod(module.text, 0755) != 0)
        fail("cannot share %s with the server: %m", module.text);
}

static void make_cluster_directory(void)
{
    const struct path cluster = scratch_path("cluster");

    if (mkdir(cluster.text, 0700) != 0)
        fail("cannot create %s: %m", cluster.text);
    if (geteuid() != 0)
        return;

    /* cppcheck-suppress getpwnamCalled ; the only use in the program */
    const struct passwd *account = getpwnam(SERVER_USER);
    if (!account)
        fail("PostgreSQL does not run as root, and there is no user " SERVER_USER);
    server.user = account->pw_uid;
    server.group = account->pw_gid;
    if (chown(cluster.text, server.user, server.group) != 0 ||
        chmod(scratch_path("").text, 0711) != 0)
        fail("cannot give %s to " SERVER_USER ": %m", cluster.text);
}

/* Forks a child that works in the cluster's directory, as its owner, with its output captured. */
static pid_t start_in_cluster(void)
{
    const pid_t child = start_child(SIGQUIT);

    if (child != 0)
        return child;
    capture_output();
    umask(077);
    /* A change of user clears the signal for orphans. */
    if (geteuid() == 0 && (setgroups(0, NULL) != 0 || setgid(server.group) != 0 ||
                           setuid(server.user) != 0 || prctl(PR_SET_PDEATHSIG, SIGQUIT) != 0))
        fail("cannot become " SERVER_USER ": %m");
    if (chdir(scratch_path("cluster").text) != 0)
        fail("the server's user cannot enter %s: %m", scratch_path("cluster").text);
    return 0;
}

static struct path program(const char *name)
{
    return path_of("%s/%s", server.programs.text, name);
}

static void create_cluster(void)
{
    server.version = ask_pg_config("--version");
    server.major = strtol(server.version.text + strcspn(server.version.text, " "), NULL, 10);
    if (server.major < OLDEST_MAJOR)
        fail("%s reports '%s', but PostgreSQL %d or later is needed", options.pg_config,
             server.version.text, OLDEST_MAJOR);
    server.programs = ask_pg_config("--bindir");
    build_module();
    make_cluster_directory();

    const pid_t child = start_in_cluster();
    if (child == 0)
        execute((const char *[]){program("initdb").text, "--pgdata=.", "--no-sync", "--no-locale",
                                 "--auth=reject", "--wal-segsize=1", NULL});
    finish_command(child, "initdb");
}

/* Leaves the cluster as if it had lived through `history` and then shut down cleanly. */
static void install_history(const struct history *history)
{
    size_t bytes;
    const uint8_t *statuses = packed_history(history, &bytes);
    const pid_t child = start_in_cluster();

    if (child == 0) {
        remove_tree("pg_xact");
        write_pg_xact("pg_xact", statuses, bytes);
        execute((const char *[]){program("pg_resetwal").text, "--force", "-x",
                                 path_of("%" PRIu64, history->next_xid).text, ".", NULL});
    }
    finish_command(child, "pg_resetwal");
}

static void write_settings(const struct setup *setup)
{
    const uint32_t buffers = setup->config.buffers;
    static const char name[] = "postgresql.auto.conf";
    FILE *file = create_file(name);

    fprintf(file,
            "listen_addresses = ''\n"
            "unix_socket_directories = '.'\n"
            "dynamic_shared_memory_type = mmap\n"
            "restart_after_crash = off\n"
            "autovacuum = off\n"
            "max_logical_replication_workers = 0\n"
            "shared_preload_libraries = '../module.so'\n"
            "max_worker_processes = %" PRIu32 "\n"
            "max_prepared_transactions = %" PRIu32 "\n",
            setup->processes, setup->history.open_transactions);
    if (server.major >= SIZABLE_MAJOR)
        fprintf(file, "%s = %" PRIu32 "\n",
                setup->workload == WORKLOAD_PARENTS ? "subtransaction_buffers"
                                                    : "transaction_buffers",
                buffers);
    else /* a buffer for each 4 MB, and never more than 128 */
        fprintf(file, "shared_buffers = %" PRIu32 "MB\n", 4 * (buffers < 128 ? buffers : 128));
    close_file(file, name);
}

/* SIGQUIT stops it with no checkpoint, and the next start rewrites the files. */
void postgres_start(struct entrant *entrant)
{
    if (!postgres_version())
        create_cluster();
    install_history(&entrant->setup.history);

    const pid_t child = start_in_cluster();
    if (child == 0) {
        write_settings(&entrant->setup);
        if (fcntl(entrant->arena_descriptor, F_SETFD, 0) != 0 ||
            setenv(ARENA_VARIABLE, path_of("%d", entrant->arena_descriptor).text, 1) != 0)
            fail("cannot pass the shared memory to the server: %m");
        execute((const char *[]){program("postgres").text, "-D", ".", NULL});
    }
    entrant_expect_children(entrant, SIGQUIT);
    entrant->children[entrant->child_count++] = child;
}

const char *postgres_version(void)
{
    return server.major > 0 ? server.version.text : NULL;
}
