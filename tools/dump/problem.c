/* The names of problems, and the advice for each. */
#include "dump/problem.h"

#include "source/guesses.h"

static const struct {
    const char *name;
    const char *description;
    bool is_suspicion;
} problems[PROBLEM_COUNT] = {
    [PROBLEM_NONE] = {"none", "nothing is wrong", false},
    [PROBLEM_CONTROL] = {"control-file", "the control file is missing or damaged", false},
    [PROBLEM_MISSING] = {"missing-file", "the file is missing", false},
    [PROBLEM_SHORT] = {"short-file", "the file is too short", false},
    [PROBLEM_CHECKSUM] = {"checksum", "the checksum is wrong", false},
    [PROBLEM_OUTDATED] = {"outdated", "the data is outdated: an old copy, or a lost write", false},
    [PROBLEM_LOST_RECEIPTS] = {"lost-receipts",
                               "receipts are lost, so an old copy of a page would pass", true},
    [PROBLEM_UNREADABLE] = {"unreadable", "the file cannot be read", false},
    [PROBLEM_OVERSIZED] = {"oversized-file", "the file is oversized, longer than 32 pages", true},
    [PROBLEM_ZERO_PAGE] = {"zero-page", "the page is all zeroes", true},
    [PROBLEM_BAD_PARENT] = {"bad-parent", "the parent is not older than its child", false},
    [PROBLEM_BAD_VALUE] = {"bad-value", "the value is impossible", false},
    [PROBLEM_NO_OFFSET] = {"no-offset", "the offset of the members is not set", true},
    [PROBLEM_END_UNKNOWN] = {"end-unknown", "the end is unknown, as the next offset is not set",
                             true},
    [PROBLEM_BAD_MEMBERS] = {"bad-members", "the members are missing or invalid", false},
    [PROBLEM_ZERO_BLOCK] = {"zero-block", "a block of the page is all zeroes", true},
    [PROBLEM_IMPLAUSIBLE] = {"implausible", "the bytes look like some other file's", true},
    [PROBLEM_MAYBE_TRUNCATED] = {"missing-file", "the file is missing, or was just truncated",
                                 true},
    [PROBLEM_PAST_END] = {"past-end", "it is in use past the counter in pg_control", false},
    [PROBLEM_NO_DIRECTORY] = {"missing-directory", "the directory is missing", false},
    [PROBLEM_NO_ACCESS] = {"no-access", "the server's user may not read and write it", false},
    [PROBLEM_COMPRESSED] = {"compressed-file", "it is compressed, so the server cannot read it",
                            false},
    [PROBLEM_OPEN_MODE] = {"open-mode", "the server refuses a data directory that others may use",
                           false},
    [PROBLEM_STALE_LABEL] = {"stale-label",
                             "it is left from a backup, but pg_control was reset since", false},
    [PROBLEM_NO_WAL] = {"missing-wal", "the WAL of the last checkpoint cannot be read", false},
    [PROBLEM_WAL_ELSEWHERE] = {"missing-wal", "the WAL that recovery needs is not all here", true},
    [PROBLEM_WAL_SHORT] = {"short-wal", "the tables are newer than the end of the WAL", false},
    [PROBLEM_LATER_TIMELINE] = {"later-timeline", "it is older than a promotion that pg_wal shows",
                                false},
    [PROBLEM_WAL_RESET] = {"reset-wal",
                           "pg_resetwal has discarded WAL that recovery may have needed", true},
    [PROBLEM_LOST_COMMIT] = {"lost-commit", "commits are lost that rows or the WAL know of", false},
    [PROBLEM_UNFINISHED] =
        {"unfinished-run",
         "rows need these outcomes, and a crash would hardly have cut them all off", true},
    [PROBLEM_CRASH_OR_LOSS] = {"crash-or-loss",
                               "rows need these outcomes, which a crash cut off or an old copy of "
                               "the file lacks",
                               true},
    [PROBLEM_CONTRADICTED] = {"contradicted", "rows or the WAL give other outcomes than the log",
                              false},
    [PROBLEM_MARKED] = {"marked-rows", "rows are marked as if committed work had been rolled back",
                        false},
    [PROBLEM_PREPARED] = {"decided-prepared",
                          "the log has an outcome for a transaction that is only prepared", false},
    [PROBLEM_NO_PREPARED] = {"lost-prepared", "it is prepared, but has no file in pg_twophase",
                             false},
    [PROBLEM_BAD_PREPARED] = {"bad-prepared", "the file of a prepared transaction is damaged",
                              false},
    [PROBLEM_GUESSED] = {"guessed", "some statuses are a guess from a repair", true},
    [PROBLEM_ROW_AHEAD] = {"row-past-end", "rows have xids that pg_control says were never used",
                           false},
    [PROBLEM_ROW_TOO_OLD] = {"row-too-old", "rows need xids before pg_control's oldest", false},
    [PROBLEM_BAD_ROW] = {"bad-row", "a row has an impossible xid", false},
    [PROBLEM_NO_TABLE] = {"missing-table", "rows are missing", false},
    [PROBLEM_INCREMENTAL] = {"incremental", "no server can start on this", false},
    [PROBLEM_BAD_TABLE] = {"unreadable-rows", "rows could not be read", true},
    [PROBLEM_UNCHECKED] = {"unchecked", "no row was held against its status", true},
};

static const char advice_on_wal[] =
    "Put the WAL back, from that segment on. If it exists nowhere, restore a backup: pg_resetwal\n"
    "would start the server, but with half of the latest transactions.\n"
    "    cp ARCHIVE/SEGMENT DATA/pg_wal";

static const char *const advice_on_clusters[PROBLEM_COUNT] = {
    [PROBLEM_OPEN_MODE] = "Close it to other users:\n"
                          "    chmod 700 DATA",
    [PROBLEM_STALE_LABEL] =
        "The server would look for WAL that pg_resetwal has removed. Fetch the backup again,\n"
        "with its WAL, if you can. Otherwise:\n"
        "    rm DATA/backup_label",
    [PROBLEM_NO_WAL] = advice_on_wal,
    [PROBLEM_WAL_SHORT] = advice_on_wal,
    [PROBLEM_LATER_TIMELINE] =
        "The server would stay on the old timeline, and lose all work since the promotion. Put "
        "the\n"
        "right pg_control back, or restore a backup. Otherwise, let a standby follow the new one:\n"
        "    touch DATA/standby.signal",
    [PROBLEM_WAL_ELSEWHERE] =
        "The server will wait for it from its primary or its restore_command. To have it checked:\n"
        "    cp ARCHIVE/SEGMENT DATA/pg_wal",
    [PROBLEM_WAL_RESET] =
        "Changes that were only in the WAL are lost, perhaps half a transaction's. Restore a "
        "backup\n"
        "if you can. Otherwise start the server, dump the data, and load it into a new cluster:\n"
        "    pg_ctl start -D DATA",
    [PROBLEM_CRASH_OR_LOSS] =
        "With the server stopped, let older WAL or a copy decide:\n"
        "    slru-repair restore DATA [--wal ARCHIVE] [--from COPY]\n"
        "If no file was ever put back, it was a crash or a promotion. Record that, and accept it:\n"
        "    slru-repair fill DATA aborted --apply && rm DATA/pg_xact/" GUESSES_NAME,
    [PROBLEM_CONTRADICTED] =
        "With the server stopped, let the WAL, a copy and the tables overrule the log:\n"
        "    slru-repair restore DATA [--wal ARCHIVE] [--from COPY] --force",
    [PROBLEM_MARKED] =
        "The server has run on a damaged log, and no status brings those rows back. Restore a\n"
        "backup, or take them from a replica. This lists those that it has not yet removed:\n"
        "    slru-dump rows DATA XID",
    [PROBLEM_PREPARED] =
        "The server would drop the transaction. If the outcome was a guess, take that back:\n"
        "    slru-repair undo DATA",
    [PROBLEM_NO_PREPARED] =
        "The server would roll the transaction back. A backup or a replica has its file:\n"
        "    cp -p COPY/pg_twophase/FILE DATA/pg_twophase",
    [PROBLEM_BAD_PREPARED] =
        "Without it, the transaction is rolled back. A backup or a replica has the file:\n"
        "    cp -p COPY/pg_twophase/FILE DATA/pg_twophase",
    [PROBLEM_GUESSED] =
        "More WAL or a newer copy can replace the guesses. To accept them as they are, delete\n"
        "pg_xact/" GUESSES_NAME ".\n"
        "    slru-repair restore DATA [--wal ARCHIVE] [--from COPY]",
    [PROBLEM_ROW_AHEAD] = "Do not start the server, which would give those xids out again.",
    [PROBLEM_BAD_ROW] =
        "The row itself is damaged, which no status mends. Take the table from a backup, or\n"
        "start a copy, look at the row, and freeze or remove it with pg_surgery.\n"
        "    slru-dump rows DATA XID",
    [PROBLEM_NO_TABLE] = "Mount the tablespace, or put the files back from a backup. Then:\n"
                         "    slru-dump verify DATA",
    [PROBLEM_INCREMENTAL] = "Join it with the backups that it builds on, and verify the result:\n"
                            "    pg_combinebackup BASE DATA -o JOINED",
    [PROBLEM_BAD_TABLE] =
        "Those rows may need any status. Take their tables from a backup, or start a copy and\n"
        "see what the server makes of them:\n"
        "    pg_amcheck --all",
    [PROBLEM_UNCHECKED] =
        "Only the rows can show a lost or an outdated stretch of statuses. Read them too:\n"
        "    slru-dump verify DATA"};

problem problem_of_fault(source_fault fault)
{
    switch (fault) {
    case FAULT_MISSING:
        return PROBLEM_MISSING;
    case FAULT_SHORT:
        return PROBLEM_SHORT;
    case FAULT_CHECKSUM:
        return PROBLEM_CHECKSUM;
    case FAULT_OUTDATED:
        return PROBLEM_OUTDATED;
    case FAULT_UNREADABLE:
        return PROBLEM_UNREADABLE;
    default:
        return PROBLEM_NONE;
    }
}

const char *problem_name(problem cause)
{
    return problems[cause].name;
}

const char *problem_description(problem cause)
{
    return problems[cause].description;
}

bool problem_is_suspicion(problem cause)
{
    return problems[cause].is_suspicion;
}

static const char *advice_on_loss(const source *log)
{
    if (log->kind != KIND_SUBTRANS && log->has_cluster)
        return "With the server stopped, find what is lost in the WAL, the tables and any copy:\n"
               "    slru-repair restore DATA [--wal ARCHIVE] [--from COPY]";
    if (log->kind == KIND_XACT)
        return "Stop the engine, then restore the lost xids from a backup or a replica:\n"
               "    slru-repair merge PATH --from COPY\n"
               "For what no copy has, you must choose a status: add --fill STATUS or, with no\n"
               "copy at all, run slru-repair fill PATH STATUS";
    if (log->kind == KIND_SUBTRANS)
        return "Parents matter only while their transactions run. Restart the engine: PostgreSQL,\n"
               "and a temporary log, start afresh. Otherwise restore the files from a copy.";
    return "Stop the engine, restore the files from a backup or a replica, and verify again.";
}

const char *problem_advice(problem cause, const source *log)
{
    switch (cause) {
    case PROBLEM_CONTROL:
        return log == NULL ? NULL
                           : "Make a new control file from the segments: slru-repair "
                             "rebuild-control PATH";
    case PROBLEM_PAST_END:
        return "Do not start the server, which would erase what lies past its counters. Run\n"
               "slru-dump verify on the data directory, for safe values to give pg_resetwal.";
    case PROBLEM_NO_DIRECTORY:
        return "Make each missing directory, as the server's user and with mode 700. Then verify\n"
               "again, to see whether anything in it is needed.";
    case PROBLEM_NO_ACCESS:
        return "Give it the owner and the permissions that the rest of the data directory has:\n"
               "    chown -R --reference=DATA/global/pg_control DATA && chmod -R u+rwX DATA";
    case PROBLEM_COMPRESSED:
        return "Expand each such file under its plain name, as the server's user.";
    case PROBLEM_MAYBE_TRUNCATED:
        return "VACUUM may have removed the oldest files since the last checkpoint, which only "
               "the\n"
               "WAL would show. Let a copy recover and make a checkpoint, and verify that.";
    case PROBLEM_LOST_RECEIPTS:
        return "Make sure that no segment has been replaced by an older copy. The next opening "
               "for\n"
               "writing then rebuilds the receipts from the pages.";
    case PROBLEM_UNREADABLE:
        return "Check the files' permissions, and the kernel's log for errors of the device.";
    case PROBLEM_OVERSIZED:
        return source_is_native(log) || log->has_cluster
                   ? "Nothing reads past a file's 32nd page, but find out what wrote there."
                   : "If the server was built with larger pages, run this again with --page-size.";
    case PROBLEM_ZERO_PAGE:
    case PROBLEM_ZERO_BLOCK:
    case PROBLEM_IMPLAUSIBLE:
        if (log->kind != KIND_XACT || log->has_cluster)
            return advice_on_loss(log);
        return "Such bytes have most likely replaced real statuses, and the server takes zeroes "
               "for\n"
               "aborts. Compare them with a backup or a replica, and then merge that:\n"
               "    slru-dump diff PATH COPY\n"
               "    slru-repair merge PATH --from COPY";
    case PROBLEM_NO_OFFSET:
    case PROBLEM_END_UNKNOWN:
        if (log->has_cluster)
            return advice_on_loss(log);
        return "A crash can leave a multixact without an offset, and so the one before it without\n"
               "an end. That does harm only to rows that name them. For many in a row, take\n"
               "them from a backup or a replica: slru-repair merge DATA --from COPY";
    default:
        return advice_on_clusters[cause] != NULL ? advice_on_clusters[cause] : advice_on_loss(log);
    }
}
