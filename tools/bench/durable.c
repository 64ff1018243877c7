/*
 * Durable commits with no WAL, beside those of LMDB and SQLite on the same disk. It is a program of
 * its own, so that slru-bench needs neither library: `make bench-durable` runs it.
 *
 * Their commits store a row, and libslru's only a status. So it is also measured with what an
 * engine would add: a row that is written and synced first.
 */
#include <err.h>
#include <fcntl.h>
#include <lmdb.h>
#include <slru/txn.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "arena.h"

enum {
    COMMITTERS_MAX = 16,
    ROW_BYTES = 4096,
    SECONDS = 2
};

typedef struct committer {
    pthread_t thread;
    void (*run)(struct committer *self);
    uint64_t number;
    uint64_t commits;
} committer;

static uint64_t deadline_ns;
static _Atomic uint64_t syncs;
static slru_log *status_log;
static int rows;
static MDB_env *lmdb;

static bool goes_on(committer *self)
{
    return now_ns() < deadline_ns && ++self->commits;
}

static int count_sync(void *context, int file)
{
    syncs++;
    return slru_io_default()->sync(context, file);
}

static void commit_in_libslru(committer *self, bool with_row)
{
    slru_client *client;
    uint64_t xid;

    if (slru_client_open(status_log, &client) < 0)
        errx(1, "cannot open a client");
    while (goes_on(self)) {
        if (slru_txn_begin(client, &xid) < 0)
            errx(1, "%s", slru_client_error(client)->message);
        if (with_row && (pwrite(rows, &xid, sizeof xid, (off_t)(self->number * ROW_BYTES)) < 0 ||
                         fdatasync(rows) != 0))
            err(1, "cannot store a row");
        syncs += with_row;
        if (slru_txn_commit(client, 0) < 0)
            errx(1, "%s", slru_client_error(client)->message);
    }
    slru_client_close(client);
}

static void run_status_only(committer *self)
{
    commit_in_libslru(self, false);
}

static void run_with_row(committer *self)
{
    commit_in_libslru(self, true);
}

static void run_lmdb(committer *self)
{
    while (goes_on(self)) {
        MDB_val key = {sizeof self->number, &self->number};
        MDB_val value = {sizeof self->commits, &self->commits};
        MDB_txn *transaction;
        MDB_dbi table;

        if (mdb_txn_begin(lmdb, NULL, 0, &transaction) != 0 ||
            mdb_dbi_open(transaction, NULL, 0, &table) != 0 ||
            mdb_put(transaction, table, &key, &value, 0) != 0 || mdb_txn_commit(transaction) != 0)
            errx(1, "a commit of LMDB failed");
    }
}

static sqlite3 *open_sqlite(const char *statements)
{
    sqlite3 *database;

    if (sqlite3_open("sqlite", &database) != SQLITE_OK ||
        sqlite3_busy_timeout(database, 60000) != SQLITE_OK ||
        sqlite3_exec(database, statements, NULL, NULL, NULL) != SQLITE_OK)
        errx(1, "SQLite: %s", sqlite3_errmsg(database));
    return database;
}

static void run_sqlite(committer *self)
{
    sqlite3 *database = open_sqlite("PRAGMA synchronous = FULL");

    while (goes_on(self))
        if (sqlite3_exec(database, "UPDATE row SET value = value + 1", NULL, NULL, NULL) !=
            SQLITE_OK)
            errx(1, "SQLite: %s", sqlite3_errmsg(database));
    sqlite3_close(database);
}

static void *run_committer(void *argument)
{
    committer *self = argument;

    self->run(self);
    return NULL;
}

static void measure(const char *name, void (*run)(committer *), size_t count)
{
    committer committers[COMMITTERS_MAX];
    const uint64_t began_ns = now_ns();
    uint64_t commits = 0;

    syncs = 0;
    deadline_ns = began_ns + SECONDS * NS_PER_SECOND;
    for (size_t i = 0; i < count; i++) {
        committers[i] = (committer){.run = run, .number = i};
        if (pthread_create(&committers[i].thread, NULL, run_committer, &committers[i]) != 0)
            errx(1, "cannot start a thread");
    }
    for (size_t i = 0; i < count; i++) {
        pthread_join(committers[i].thread, NULL);
        commits += committers[i].commits;
    }
    printf("| %s | %zu | %.0f | ", name, count,
           (double)commits * NS_PER_SECOND / (double)(now_ns() - began_ns));
    if (syncs > 0)
        printf("%.2f ", (double)syncs / (double)commits);
    puts("|");
}

static void open_all(void)
{
    slru_config config = SLRU_CONFIG_INIT;
    slru_io io = SLRU_IO_INIT;
    slru_error error;

    io.sync = count_sync;
    config.directory = "xact";
    config.flags = SLRU_CREATE | SLRU_PRIVATE;
    config.io = &io;
    if (slru_txn_open(&config, NULL, NULL, &status_log, &error) < 0)
        errx(1, "%s", error.message);
    rows = open("rows", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (rows < 0)
        err(1, "cannot create a file of rows");
    if (mdb_env_create(&lmdb) != 0 || mdb_env_open(lmdb, ".", 0, 0600) != 0)
        errx(1, "cannot open LMDB");
    sqlite3_close(open_sqlite("PRAGMA journal_mode = WAL; CREATE TABLE row AS SELECT 0 AS value"));
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: durable EMPTY-DIRECTORY");
    if (chdir(argv[1]) != 0)
        err(1, "cannot enter %s", argv[1]);
    open_all();
    puts("| Durable commits | Threads | A second | Syncs each |\n|---|---:|---:|---:|");
    for (size_t count = 1; count <= COMMITTERS_MAX; count *= COMMITTERS_MAX) {
        measure("libslru, the status alone", run_status_only, count);
        measure("libslru, after syncing a row", run_with_row, count);
        measure("LMDB", run_lmdb, count);
        measure("SQLite, in WAL mode", run_sqlite, count);
    }
    mdb_env_close(lmdb);
    return slru_close(status_log) < 0 || close(rows) != 0;
}
