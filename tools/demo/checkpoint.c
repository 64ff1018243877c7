/* Checkpoints, which bound the WAL that recovery needs, and truncation, which bounds the log. */
#include "engine.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TABLE_FILE "table"
#define TABLE_DRAFT_FILE "table.new"

/* Younger xids stay in their rows, so lookups reach back far beyond what the cache holds. */
#define FREEZE_AGE_XIDS UINT64_C(400000)

typedef struct stored_version {
    uint64_t xid;
    int64_t balance;
} stored_version;

typedef struct table_image {
    checkpoint_header header;
    stored_version versions[ACCOUNTS][ROW_VERSIONS];
} table_image;

static table_image *allocate_image(void)
{
    table_image *image = malloc(sizeof *image);

    if (image == NULL)
        die("out of memory");
    return image;
}

static void replace_table_file(int directory, const table_image *image)
{
    const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
    const int file =
        must_errno("create the table", openat(directory, TABLE_DRAFT_FILE, flags, 0600));

    write_fully(file, image, sizeof *image, 0);
    must_errno("sync the table", fsync(file));
    must_errno("close the table", close(file));
    must_errno("rename the table", renameat(directory, TABLE_DRAFT_FILE, directory, TABLE_FILE));
    must_errno("sync the directory", fsync(directory));
}

void checkpoint_save(engine_handle *engine, checkpoint_header header)
{
    shared_state *shared = engine->shared;
    table_image *image = allocate_image();

    image->header = header;
    for (uint32_t account = 0; account < ACCOUNTS; account++) {
        table_row *row = &shared->rows[account];

        lock(&row->lock);
        for (uint32_t slot = 0; slot < ROW_VERSIONS; slot++) {
            stored_version *stored = &image->versions[account][slot];

            stored->xid = row->versions[slot].xid;
            stored->balance = row->versions[slot].balance;
        }
        unlock(&row->lock);
    }

    /* The copy relies on versions and asynchronous commits whose records may be in memory only. */
    wal_flush(&shared->wal, shared->wal.end_lsn);
    replace_table_file(engine->directory, image);
    engine->checkpoint = header;
    free(image);
}

void checkpoint_load(engine_handle *engine)
{
    table_image *image = allocate_image();
    const int file =
        must_errno("open the table", openat(engine->directory, TABLE_FILE, O_RDONLY | O_CLOEXEC));

    if (read_fully(file, image, sizeof *image, 0) != sizeof *image)
        die("the table's file is too short");
    must_errno("close the table", close(file));

    engine->checkpoint = image->header;
    for (uint32_t account = 0; account < ACCOUNTS; account++) {
        table_row *row = &engine->shared->rows[account];

        for (uint32_t slot = 0; slot < ROW_VERSIONS; slot++) {
            const stored_version *stored = &image->versions[account][slot];

            row->versions[slot].xid = stored->xid;
            row->versions[slot].balance = stored->balance;
        }
    }
    free(image);
}

bool checkpoint_take(engine_session *server)
{
    shared_state *shared = server->engine->shared;
    checkpoint_header header;
    uint64_t horizon;

    /* 1. Rid the table of old xids. The WAL from here on has none either. */
    must(server->clog, slru_txn_oldest_needed(server->clog, &horizon));
    const uint64_t oldest_kept =
        horizon > FIRST_XID + FREEZE_AGE_XIDS ? horizon - FREEZE_AGE_XIDS : FIRST_XID;
    table_freeze(server, oldest_kept);

    /* 2. Choose where redo will start. */
    header.redo_lsn = shared->wal.end_lsn;

    /* 3. Make the statuses durable. This waits for commits that have written only their record. */
    const int result = slru_checkpoint(server->clog);
    if (result == SLRU_EINDOUBT || result == SLRU_EBUSY)
        return false;
    must(server->clog, result);

    /* 4. Record the checkpoint. */
    header.log_number = engine_stats(server->engine).checkpoint_number;
    checkpoint_save(server->engine, header);

    /* 5. Only now can no recovery need the older WAL, or the statuses of the frozen xids. */
    wal_discard(&shared->wal, header.redo_lsn);
    must(server->clog, slru_clog_truncate(server->clog, oldest_kept));
    return true;
}
