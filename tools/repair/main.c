/* slru-repair: its command line and its help. */
#include "repair/repair.h"

#define RANGE_OPTIONS (OPTION_BIT(OPTION_OLDEST_XID) | OPTION_BIT(OPTION_NEXT_XID))
#define EVERY_COMMAND (OPTION_BIT(OPTION_APPLY) | OPTION_BIT(OPTION_JSON))
#define IN_PLACE (EVERY_COMMAND | OPTION_BIT(OPTION_UNDO_DIR))
#define RESTORING                                                                                  \
    (IN_PLACE | RANGE_OPTIONS | OPTION_BIT(OPTION_FROM) | OPTION_BIT(OPTION_TRUST_COPY) |          \
     OPTION_BIT(OPTION_WAL) | OPTION_BIT(OPTION_FORCE))

static const tool_option options[OPTION_COUNT] = {
    [OPTION_APPLY] = {"apply", NULL, "carry the plan out"},
    [OPTION_FROM] = {"from", "COPY", "a backup or replica, compressed or as a tar file too"},
    [OPTION_TRUST_COPY] = {"trust-copy", NULL, "vouch for a copy whose history cannot be shown"},
    [OPTION_WAL] = {"wal", "DIRECTORY", "a WAL archive; may be repeated"},
    [OPTION_FILL] = {"fill", "STATUS", "guess this for needed xids that nothing decides"},
    [OPTION_FORCE] = {"force", NULL, "settle conflicts; convert doubtful pages"},
    [OPTION_KIND] = {"kind", "KIND", "xact, multixact, members or commit_ts"},
    [OPTION_OLDEST_XID] = {"oldest-xid", "XID", "where the log begins, if no file says"},
    [OPTION_NEXT_XID] = {"next-xid", "XID", "the first xid that the engine has not assigned"},
    [OPTION_CLEAN] = {"clean", NULL, "the engine shut down in order and needs no recovery"},
    [OPTION_TXN] = {"txn", "MODE", "slru_txn_open starts the log: wal or no-wal"},
    [OPTION_TO] = {"to", "FORMAT", "native or postgres (default: the other one)"},
    [OPTION_UUID] = {"uuid", "HEX", "the UUID of a new native log (default: random)"},
    [OPTION_UNDO_DIR] = {"undo-dir", "DIR", "where undo data is kept (default: beside the log)"},
    [OPTION_JSON] = {"json", NULL, "print one JSON object"},
};

static const tool_command commands[] = {
    {"restore", "PATH", "find what is lost in the WAL, the tables and a copy",
     "Gives the lost xids of PATH their true outcomes: from pg_wal and each --wal\n"
     "archive, from a copy, and from the tables' hint bits. In a data directory it\n"
     "restores multixacts and commit times too. While a row needs an xid that nothing\n"
     "decides, it lists the tables and writes nothing, unless --fill gives a status.\n"
     "That is recorded as a guess. Sources that contradict each other stop it.\n\n"
     "  slru-repair restore data --wal archive --from base.tar.gz --apply\n",
     1, 1, RESTORING | OPTION_BIT(OPTION_FILL) | OPTION_BIT(OPTION_KIND), command_restore},
    {"merge", "PATH", "restore, --from a copy",
     "The same as restore, but --from is required.\n\n"
     "  slru-repair merge data --from backup --apply\n",
     1, 1, RESTORING | OPTION_BIT(OPTION_FILL) | OPTION_BIT(OPTION_KIND), command_merge},
    {"fill", "PATH STATUS [RANGE]", "restore, and guess one status for the rest",
     "Restores what it can, and gives STATUS (committed, aborted or in-progress) to the\n"
     "xids that stay undecided, or to those of them in RANGE (FIRST-LAST). It is\n"
     "recorded as a guess, and a wrong one corrupts data.\n\n"
     "  slru-repair fill data aborted 1048576-2097151\n",
     2, 3, RESTORING, command_fill},
    {"set", "PATH STATUS XID...", "restore, and give xids the status that you know",
     "Restores what it can, and gives STATUS (committed, aborted or in-progress) to\n"
     "each XID or FIRST-LAST range, and for - to those on standard input, one a line.\n"
     "Name a transaction's subtransactions too. For a lost xid it is recorded as a\n"
     "guess. An outcome that is known yields only to --force.\n\n"
     "  slru-repair set data committed 7001 7005-7009 --fill aborted\n",
     3, SIZE_MAX, RESTORING | OPTION_BIT(OPTION_FILL), command_set},
    {"rebuild-control", "PATH", "replace a native log's lost control file",
     "Writes a new control file from what the segments say about themselves. The log\n"
     "then needs recovery, unless you vouch for it with --clean.\n\n"
     "  slru-repair rebuild-control data/xact --oldest-xid 1000 --next-xid 5000000\n",
     1, 1, IN_PLACE | RANGE_OPTIONS | OPTION_BIT(OPTION_CLEAN) | OPTION_BIT(OPTION_TXN),
     command_rebuild_control},
    {"undo", "PATH", "take back the latest repair",
     "Puts back the files that the latest repair changed, unless they have changed\n"
     "again since. Repeat it to take back the repair before that.\n\n"
     "  slru-repair undo data/pg_xact --apply\n",
     1, 1, IN_PLACE | OPTION_BIT(OPTION_KIND), command_undo},
    {"convert", "PATH NEW", "write the log in the other format",
     "Writes the commit log at PATH into the new directory NEW, in the other format.\n"
     "PATH is not changed, and converting back gives the same bytes.\n\n"
     "  slru-repair convert data/pg_xact native-copy --apply\n",
     2, 2,
     EVERY_COMMAND | RANGE_OPTIONS | OPTION_BIT(OPTION_FORCE) | OPTION_BIT(OPTION_TO) |
         OPTION_BIT(OPTION_UUID),
     command_convert},
    {"orphans", "", "remove the caches that crashed engines left behind",
     "Lists libslru's regions in /dev/shm, and with --apply removes those that no\n"
     "process has mapped. That loses nothing, and is safe while engines run.\n\n"
     "  slru-repair orphans --apply\n",
     0, 0, EVERY_COMMAND, command_orphans},
};

static const tool program = {
    .name = "slru-repair",
    .introduction =
        "Repairs a commit log: a libslru directory, pg_xact, or a PostgreSQL data\n"
        "directory. It prints its plan, and changes nothing without --apply. It refuses\n"
        "a log that is in use, and saves undo data before it writes.\n",
    .epilogue =
        "Examples:\n"
        "  slru-repair restore data --wal archive          see what can be found\n"
        "  slru-repair restore data --wal archive --apply  write it\n"
        "  slru-repair merge data --from backup --apply    take what a backup has\n"
        "  slru-repair set data committed 7001 --apply     record what you know\n"
        "  slru-repair fill data aborted                   plan the last resort\n"
        "  slru-repair undo data --apply                   go back one repair\n\n"
        "Exit status: 0 every row is right, or as you have just said; 1 a conflict, damage\n"
        "or an earlier guess remains; 2 failure.\n",
    .commands = commands,
    .command_count = sizeof commands / sizeof *commands,
    .options = options,
    .option_count = OPTION_COUNT,
    .repeatable = &options[OPTION_WAL],
};

int main(int argc, char **argv)
{
    return tool_main(&program, argc, argv);
}
