/*
 * Telling what a crash leaves from what a disk loses. Both are xids that the log has in progress,
 * for ever, and that rows carry. The server takes them for aborted, which is right only after a
 * crash. A hint bit or a WAL record of a commit proves a loss, and WAL that covers a transaction
 * without one clears it. Where neither speaks, two things must hold.
 *
 * The run of such xids must have a crash's shape:
 *
 * - A disk loses whole sectors. A crash knows nothing of them.
 * - A crash cuts off one transaction for each session. That may have thousands of savepoints, but
 *   only one first command, and each savepoint got its xid by writing a row.
 * - An outdated file lacks the newest outcomes. A crash is seldom the last thing that a cluster
 *   lives through, so at the end of the log far fewer sessions are believed.
 *
 * And each xid needs evidence, because a copy of a full file has that very shape: it lacks the one
 * transfer that was open when it was taken. Any of these will do:
 *
 * - A row of it has a hint of an abort, so a server has seen it over and not committed.
 * - Commit times are kept, and it has none.
 * - The last checkpoint allows that it was running, and no list in the WAL says otherwise.
 * - Its file is no old copy, since it has an outcome that is in pg_wal too, or that of the newest
 *   xid to have ended.
 *
 * What no rule can tell is a loss of a crash's shape on which the server has gone on since.
 */
#ifndef TOOLS_CLUSTER_UNFINISHED_H
#define TOOLS_CLUSTER_UNFINISHED_H

#include "cluster/status_map.h"
#include "cluster/wal.h"

#define XACT_FILE_XIDS (UINT32_C(1) << 20)

typedef struct crash_judge {
    const source *log;
    const status_map *statuses;
    uint8_t *followed; /* a bit for each of the map's xids */
    uint64_t heard_lsn;
    bool has_list; /* of the transactions that were running at the checkpoint, */
    bool lists_savepoints;
    bool is_current[XID_LAP / XACT_FILE_XIDS]; /* for each file */
    bool has_times;
    source times;
} crash_judge;

/* `statuses` must not get a record's outcome before the judge has heard that record. */
void unfinished_begin(crash_judge *judge, const source *log, const status_map *statuses);
void unfinished_end(crash_judge *judge);

/* The records of pg_wal alone, so that both tools judge alike. Some may be heard twice. */
void unfinished_hear(crash_judge *judge, const wal_record *record);

/* Records are missing after those heard so far. */
void unfinished_break_off(crash_judge *judge);

/* After the WAL: takes an xid that is prepared as followed. */
void unfinished_follow(crash_judge *judge, uint64_t xid);

/* After those, and before any xid is counted. */
void unfinished_close_hearing(crash_judge *judge);

/* Whether it was running at a time from which the WAL would have its end. */
bool unfinished_is_followed(const crash_judge *judge, uint64_t xid);

/* What an xid's rows show. */
typedef struct xid_rows {
    bool exist;
    bool are_unread;         /* some have no hint, and none has one of an abort */
    bool have_first_command; /* see heap_row */
} xid_rows;

/* Of the xids in a run that the caller cannot account for. */
typedef struct run_census {
    uint64_t xids;
    uint64_t with_rows;
    uint64_t with_first_command;
    uint64_t without_evidence;
} run_census;

void unfinished_count(crash_judge *judge, run_census *census, uint64_t xid, xid_rows rows);

/* The run of xids in progress around `xid`, as far as it lies before `end`. */
slru_range unfinished_run(const status_map *statuses, uint64_t xid, uint64_t end);

/* Whether a crash would hardly have left such a run. One that no row carries does not matter. */
bool unfinished_is_misshapen(const crash_judge *judge, slru_range run, run_census census);

static inline bool unfinished_is_doubtful(const crash_judge *judge, slru_range run,
                                          run_census census)
{
    return census.without_evidence > 0 || unfinished_is_misshapen(judge, run, census);
}

#endif
