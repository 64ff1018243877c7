/* slru-repair: its command line and its help. */
#include "repair/repair.h"

#define RANGE_OPTIONS (OPTION_BIT(OPTION_OLDEST_XID) | OPTION_BIT(OPTION_NEXT_XID))
#define COPY_OPTIONS                                                                               \
    (OPTION_BIT(OPTION_FROM) | OPTION_BIT(OPTION_TRUST_COPY) | OPTION_BIT(OPTION_FILL))
#define EVERY_COMMAND (OPTION_BIT(OPTION_APPLY) | OPTION_BIT(OPTION_JSON))
#define IN_PLACE (EVERY_COMMAND | OPTION_BIT(OPTION_UNDO_DIR))

static const tool_option options[OPTION_COUNT] = {
    [OPTION_APPLY] = {"apply", NULL, "carry the plan out"},
    [OPTION_FROM] = {"from", "COPY", "a backup or replica, compressed or as a tar file too"},
    [OPTION_TRUST_COPY] = {"trust-copy", NULL, "vouch for a copy whose origin cannot be checked"},
    [OPTION_WAL] = {"wal", "DIRECTORY", "a WAL archive; may be repeated"},
    [OPTION_PG_WALDUMP] = {"pg-waldump", "PROGRAM", "that of the cluster's version, if not found"},
    [OPTION_FILL] = {"fill", "STATUS", "guess this for the lost xids that nothing decides"},
    [OPTION_FORCE] = {"force", NULL, "overturn final statuses; convert doubtful pages"},
    [OPTION_KIND] = {"kind", "KIND", "xact, multixact, members or commit_ts"},
    [OPTION_OLDEST_XID] = {"oldest-xid", "XID", "where the log begins, if no file says"},
    [OPTION_NEXT_XID] = {"next-xid", "XID", "the first xid that the engine has not assigned"},
    [OPTION_CLEAN] = {"clean", NULL, "the engine shut down in order and needs no recovery"},
    [OPTION_TO] = {"to", "FORMAT", "native or postgres (default: the other one)"},
    [OPTION_UUID] = {"uuid", "HEX", "the UUID of a new native log (default: random)"},
    [OPTION_UNDO_DIR] = {"undo-dir", "DIR", "where undo data is kept (default: beside the log)"},
    [OPTION_JSON] = {"json", NULL, "print one JSON object"},
};

static const tool_command commands[] = {
    {"restore", "PATH", "find lost outcomes in the WAL, the tables and a copy",
     "Gives the lost xids of the PostgreSQL data directory PATH their true outcomes:\n"
     "from pg_wal and each --wal archive, from a copy, and from the tables' hint bits.\n"
     "Sources that contradict each other stop it. What nothing decides is left in\n"
     "progress, and the plan lists the rows that depend on it.\n\n"
     "  slru-repair restore data --wal archive --from base.tar.gz --apply\n",
     1, 1,
     IN_PLACE | RANGE_OPTIONS | COPY_OPTIONS | OPTION_BIT(OPTION_WAL) |
         OPTION_BIT(OPTION_PG_WALDUMP) | OPTION_BIT(OPTION_FORCE),
     command_restore},
    {"merge", "PATH", "take what is damaged or missing --from a copy",
     "Takes from COPY, a log of either format, the statuses that PATH has lost, and\n"
     "the final ones that PATH has as unfinished. Opposite final statuses stop it.\n"
     "What the copy lacks stays damaged, unless --fill gives a status for it.\n"
     "Of a whole data directory, it merges the multixacts and commit times too.\n\n"
     "  slru-repair merge data --from backup --apply\n",
     1, 1, IN_PLACE | RANGE_OPTIONS | COPY_OPTIONS | OPTION_BIT(OPTION_KIND), command_merge},
    {"fill", "PATH STATUS [RANGE]", "guess one status for whatever is damaged",
     "Gives STATUS (committed, aborted or in-progress) to every damaged xid, or to\n"
     "those in RANGE (FIRST-LAST). It is a guess, and a wrong one corrupts data: use\n"
     "it only for what no copy has. In a PostgreSQL data directory, hint bits are\n"
     "followed and prepared transactions are kept.\n\n"
     "  slru-repair fill data/pg_xact aborted 1048576-2097151\n",
     2, 3, IN_PLACE | RANGE_OPTIONS, command_fill},
    {"set", "PATH STATUS XID...", "give xids the status that you know them to have",
     "Gives STATUS (committed, aborted or in-progress) to each XID or FIRST-LAST range,\n"
     "and for - to those on standard input, one a line, all as one repair.\n"
     "Name a transaction's subtransactions too. A final status yields only to --force.\n\n"
     "  slru-repair set data/pg_xact committed 7001 7005-7009\n",
     3, SIZE_MAX, IN_PLACE | RANGE_OPTIONS | OPTION_BIT(OPTION_FORCE), command_set},
    {"rebuild-control", "PATH", "replace a native log's lost control file",
     "Writes a new control file from what the segments say about themselves. The log\n"
     "then needs recovery, unless you vouch for it with --clean.\n\n"
     "  slru-repair rebuild-control data/xact --oldest-xid 1000 --next-xid 5000000\n",
     1, 1, IN_PLACE | RANGE_OPTIONS | OPTION_BIT(OPTION_CLEAN), command_rebuild_control},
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
    .epilogue = "Examples:\n"
                "  slru-repair restore data --wal archive          see what can be found\n"
                "  slru-repair restore data --wal archive --apply  write it\n"
                "  slru-repair merge data --from backup --apply    take what a backup has\n"
                "  slru-repair set data committed 7001 --apply     record what you know\n"
                "  slru-repair fill data aborted                   plan the last resort\n"
                "  slru-repair undo data --apply                   go back one repair\n\n"
                "Exit status: 0 all is well, 1 a conflict or damage that remains, 2 failure.\n",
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
