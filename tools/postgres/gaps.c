/*
 * Segments of pg_xact that are missing when redo wants them.
 *
 * That can be sound. Redo starts at a checkpoint, the server may have truncated pg_xact since, and
 * a crash or a base backup can catch any part of that done. A stock server makes such a segment
 * anew, of zeroes, and so also starts quietly over one that was lost. Here redo passes over it, but
 * no checkpoint is taken and recovery does not end until the truncation has been replayed. So the
 * WAL that fills in a restored copy is still there if it was a loss.
 */
#include "postgres.h"

#include <unistd.h>

#include "port/atomics.h"
#include "storage/shmem.h"

#include "adapter.h"

/* The newest xid that redo has passed over and no truncation has explained, or 0. */
static pg_atomic_uint64 *passed_over;

Size adapter_gaps_bytes(void)
{
    return CACHELINEALIGN(sizeof *passed_over);
}

void adapter_gaps_init(void)
{
    bool found;

    passed_over = ShmemInitStruct("libslru gap", sizeof *passed_over, &found);
    pg_atomic_init_u64(passed_over, 0);
}

typedef struct segment_path {
    char text[32];
} segment_path;

static segment_path path_of(uint64_t xid)
{
    segment_path path;

    (void)snprintf(path.text, sizeof path.text, "%s/%04X", adapter_commit_log.directory,
                   (unsigned)((TransactionId)xid / ADAPTER_SEGMENT_XIDS));
    return path;
}

bool adapter_is_in_gap(uint64_t xid)
{
    const segment_path path = path_of(xid);

    return access(path.text, F_OK) != 0 && errno == ENOENT;
}

void adapter_pass_over(uint64_t xid)
{
    if (xid > pg_atomic_read_u64(passed_over))
        pg_atomic_write_u64(passed_over, xid);
}

bool adapter_explain_gaps(uint64_t horizon)
{
    if (horizon <= pg_atomic_read_u64(passed_over))
        return false;
    pg_atomic_write_u64(passed_over, 0);
    return true;
}

void adapter_check_gaps(void)
{
    const uint64_t xid = pg_atomic_read_u64(passed_over);
    const segment_path path = path_of(xid);

    if (xid != 0)
        ereport(
            ERROR, errcode(ERRCODE_DATA_CORRUPTED),
            errmsg_internal("%s is missing, and the WAL so far does not truncate it", path.text),
            errhint("Stop the server, and restore the file or run slru-repair restore."));
}
