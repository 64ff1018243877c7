/* slru-dump: reads a log and never writes. This file is its command line. */
#include "dump/dump.h"

#define READING                                                                                    \
    (OPTION_BIT(OPTION_JSON) | OPTION_BIT(OPTION_KIND) | OPTION_BIT(OPTION_PAGE_SIZE) |            \
     OPTION_BIT(OPTION_OLDEST_XID) | OPTION_BIT(OPTION_NEXT_XID))
#define RANGED (READING | OPTION_BIT(OPTION_FROM) | OPTION_BIT(OPTION_TO))
#define ATTACHED (OPTION_BIT(OPTION_JSON) | OPTION_BIT(OPTION_KIND))

static const tool_option options[OPTION_COUNT] = {
    [OPTION_JSON] = {"json", NULL, "print JSON, with 64-bit values as strings"},
    [OPTION_KIND] = {"kind", "KIND", "xact, subtrans, commit_ts, multixact or members"},
    [OPTION_PAGE_SIZE] = {"page-size", "BYTES", "PostgreSQL's block size, if not 8192"},
    [OPTION_OLDEST_XID] = {"oldest-xid", "XID", "where a PostgreSQL log's live range begins"},
    [OPTION_NEXT_XID] = {"next-xid", "XID", "the first xid past it"},
    [OPTION_EXPLAIN] = {"explain", NULL, "add each xid's file, offset and bits"},
    [OPTION_SKIP_TABLES] = {"skip-tables", NULL, "do not read the rows, and so never say yes"},
    [OPTION_FROM] = {"from", "XID", "begin with this xid"},
    [OPTION_TO] = {"to", "XID", "end with this xid"},
    [OPTION_STATE] = {"state", "WORD,...", "list only xids in these states"},
    [OPTION_XID] = {"xid", "XID", "show the page that holds this xid"},
    [OPTION_SVG] = {"svg", "FILE", "draw the map into FILE (- is standard output)"},
    [OPTION_INTERVAL] = {"interval", "SECONDS", "report again and again, this far apart"},
    [OPTION_REPORTS] = {"count", "N", "stop after N reports"},
    [OPTION_PROMETHEUS] = {"prometheus", NULL, "print Prometheus text format"},
};

static const tool_command commands[] = {
    {"info", "PATH", "format, kind, live range, state, size and counts",
     "Describes a log, and counts its xids by status.\n"
     "\n  slru-dump info \"$PGDATA\"\n",
     1, 1, READING, run_info},
    {"status", "PATH XID...", "the status of each xid (- reads standard input)",
     "Prints XID<TAB>WORD for each xid, in the order given. WORD is committed, aborted,\n"
     "in-progress, sub-committed, truncated, unassigned or damaged. Other kinds of log\n"
     "give the parent, the commit time or the members instead of a status.\n"
     "\n  slru-dump status data/xact 1000 0x3E9 2:1002\n"
     "  slru-dump status \"$PGDATA\" - < xids.csv\n",
     2, SIZE_MAX, READING | OPTION_BIT(OPTION_EXPLAIN), run_status},
    {"list", "PATH", "every xid, with runs collapsed",
     "Prints FIRST-LAST<TAB>WORD for each run of xids that read alike.\n"
     "\n  slru-dump list data/xact --from 5000 --state in-progress,sub-committed\n",
     1, 1, RANGED | OPTION_BIT(OPTION_STATE), run_list},
    {"page", "PATH [PAGE]", "one page as annotated hex",
     "Shows the bytes of a page beside what they mean. The default is the newest page.\n"
     "\n  slru-dump page \"$PGDATA\" --xid 400328315\n",
     1, 2, READING | OPTION_BIT(OPTION_XID), run_page},
    {"verify", "PATH", "is it safe to start? If not, what to do",
     "Of a PostgreSQL data directory, checks all that the server will use: the logs,\n"
     "pg_control, directories, the WAL, and every row against its status. The last line\n"
     "says yes, no or cannot tell, and only yes exits 0. Of a log or a packed backup,\n"
     "reads the logs and reports damage as ranges of xids.\n"
     "\n  slru-dump verify \"$PGDATA\"\n"
     "  slru-dump verify data/xact\n"
     "  slru-dump verify backup/base.tar.gz\n",
     1, 1, READING | OPTION_BIT(OPTION_SKIP_TABLES), run_verify},
    {"rows", "DATA [XID]...", "the rows that carry these xids, by table, block and item",
     "Prints XID, inserted or deleted, the table, its file, (BLOCK,ITEM) and the row's\n"
     "hint, between tabs. An update deletes one row and inserts another.\n"
     "\n  slru-dump rows \"$PGDATA\" 400328315\n"
     "  slru-dump rows \"$PGDATA\" --from 5000 --to 7047\n",
     1, SIZE_MAX, OPTION_BIT(OPTION_JSON) | OPTION_BIT(OPTION_FROM) | OPTION_BIT(OPTION_TO),
     run_rows},
    {"diagnose", "DATA [FILE|MESSAGE]...", "from PostgreSQL's errors to the next command",
     "Takes the server's log as text, CSV or JSON, or one error with its DETAIL line;\n"
     "from standard input if neither is given. Says which log and id each error is\n"
     "about, what is wrong, and what to do next.\n"
     "\n  slru-dump diagnose \"$PGDATA\" postgresql.log\n",
     1, SIZE_MAX, OPTION_BIT(OPTION_JSON) | OPTION_BIT(OPTION_PAGE_SIZE), run_diagnose},
    {"diff", "A B", "compare two logs, telling lag from contradiction",
     "Compares two logs of one kind, in either format. One is behind where only the\n"
     "other has an outcome; they contradict each other where their outcomes differ.\n"
     "\n  slru-dump diff \"$PGDATA\" /backup/pg_xact\n",
     2, 2, RANGED, run_diff},
    {"map", "PATH", "a picture of aborts, unfinished xids and damage",
     "Draws the log along its xids, in the terminal or as SVG.\n"
     "\n  slru-dump map data/xact --svg map.svg\n",
     1, 1, RANGED | OPTION_BIT(OPTION_SVG), run_map},
    {"live", "DIR", "the cache of a running engine",
     "Shows rates, banks, clients, the writer and the ages of lookups. The first report's\n"
     "rates are averages since counting began; later ones cover the interval.\n"
     "\n  slru-dump live data/xact --interval 1\n",
     1, 1,
     ATTACHED | OPTION_BIT(OPTION_INTERVAL) | OPTION_BIT(OPTION_REPORTS) |
         OPTION_BIT(OPTION_PROMETHEUS),
     run_live},
    {"advise", "DIR", "the cache sizes that a running engine should have",
     "Charts the miss ratio expected at other sizes, and prints the settings to use.\n"
     "\n  slru-dump advise data/xact\n",
     1, 1, ATTACHED, run_advise},
};

static const tool program = {
    .name = "slru-dump",
    .introduction =
        "Reads a transaction-status log, and never changes it. PATH is a libslru log, a\n"
        "PostgreSQL data directory, its pg_xact, pg_subtrans, pg_commit_ts or\n"
        "pg_multixact, or one segment file. Files may be compressed, or in a tar archive.\n"
        "An xid is decimal, 0x hex or epoch:xid.\n",
    .epilogue = "Examples:\n"
                "  slru-dump verify \"$PGDATA\"                  is it safe to start?\n"
                "  slru-dump diagnose \"$PGDATA\" < error.txt    what does this error mean?\n"
                "  slru-dump status \"$PGDATA\" 400328315        did it commit?\n"
                "  slru-dump status \"$PGDATA/pg_multixact\" 12  who held the lock?\n"
                "  slru-dump diff \"$PGDATA\" /backup/pg_xact    does the backup agree?\n"
                "  slru-dump live data/xact --interval 1       how is the cache doing?\n"
                "\n"
                "Exit status: 0 all is well; 1 damage, differences or an xid without a status;\n"
                "2 bad usage or unreadable input.\n",
    .commands = commands,
    .command_count = sizeof commands / sizeof commands[0],
    .options = options,
    .option_count = OPTION_COUNT,
};

int main(int argc, char **argv)
{
    return tool_main(&program, argc, argv);
}
