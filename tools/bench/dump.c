/* The scenario that times slru-dump against cat over the same cached files. */
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "draw.h"
#include "entrant.h"
#include "table.h"

#define HISTORIES 20 /* the log is this many times as long as the history */
#define ASKED_XIDS 1000000
#define SEGMENT_XIDS (SEGMENT_BYTES * 4)

struct usage {
    double ms;
    double peak_mib;
};

/* Writes a pg_xact whose segments are all alike, with 1% aborts. Returns its number of xids. */
static uint64_t write_postgres_log(const char *directory)
{
    const uint64_t wanted = HISTORIES * options.history_xids / SEGMENT_XIDS;
    const uint64_t most = (UINT64_C(1) << 31) / SEGMENT_XIDS - 1; /* PostgreSQL's own limit */
    const uint64_t segments = wanted < most ? wanted : most;
    const struct history history = history_of(2 * SEGMENT_XIDS, 1);
    size_t bytes;
    const uint8_t *statuses = packed_history(&history, &bytes);

    if (mkdir(directory, 0700) != 0)
        fail("cannot create %s: %m", directory);
    for (uint64_t segment = 0; segment < segments; segment++) {
        check_interrupt();
        write_file(path_of("%s/%04" PRIX64, directory, segment).text,
                   statuses + (segment > 0 ? SEGMENT_BYTES : 0), SEGMENT_BYTES);
    }
    return segments * SEGMENT_XIDS;
}

static void write_xids(uint64_t end)
{
    const struct path path = scratch_path("xids");
    FILE *file = create_file(path.text);
    uint64_t state = 0;

    for (uint32_t i = 0; i < ASKED_XIDS; i++)
        fprintf(file, "%" PRIu64 "\n", draw_between(&state, FIRST_XID, end));
    close_file(file, path.text);
}

/* Runs a program with the xids as its input, and throws its output away. */
static struct usage run_once(const char *const *arguments)
{
    const uint64_t began_ns = now_ns();
    const pid_t child = start_child(SIGKILL);

    if (child == 0) {
        capture_output();
        if (dup2(open(scratch_path("xids").text, O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0 ||
            dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO) < 0)
            fail("cannot redirect %s: %m", arguments[0]);
        execute(arguments);
    }

    const struct rusage used = finish_command(child, arguments[0]);
    return (struct usage){(double)(now_ns() - began_ns) / NS_PER_MS, (double)used.ru_maxrss / 1024};
}

static void time_commands(struct table *table, const char *format, const char *log)
{
    glob_t cat;

    /* The command line: the word `cat`, which stands for itself, and then the log's files. */
    if (glob("cat", GLOB_NOCHECK, NULL, &cat) != 0 ||
        glob(path_of("%s/*", log).text, GLOB_APPEND, NULL, &cat) != 0)
        fail("cannot list %s", log);

    const struct {
        const char *name;
        const char *const *arguments;
    } commands[] = {
        {"cat", (const char *const *)cat.gl_pathv},
        {"verify", (const char *[]){"slru-dump", "verify", log, NULL}},
        {"info", (const char *[]){"slru-dump", "info", log, NULL}},
        {"status, 1M random xids", (const char *[]){"slru-dump", "status", log, "-", NULL}}};
    double times_ms[COUNT_OF(commands)][ROUNDS_MAX];
    double peaks_mib[COUNT_OF(commands)] = {0};

    for (uint32_t round = 0; round < options.rounds; round++) {
        for (size_t i = 0; i < COUNT_OF(commands); i++) {
            const struct usage usage = run_once(commands[i].arguments);

            times_ms[i][round] = usage.ms;
            peaks_mib[i] = usage.peak_mib;
        }
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const double ms = median(times_ms[i], options.rounds);

        table_text(table, "format", "Format", format);
        table_text(table, "command", "Command", commands[i].name);
        table_number(table, "ms", "ms", ms);
        table_number(table, "over_cat", "Over cat", ms / median(times_ms[0], options.rounds));
        table_number(table, "peak_mib", "Peak MiB", peaks_mib[i]);
        table_end_row(table);
    }
    globfree(&cat);
}

void scenario_dump(void)
{
    struct table *table = table_open("dump", "slru-dump on 20 times the history, 1% aborted");
    const struct path postgres = scratch_path("pg_xact");
    const struct path native = scratch_path("native");

    write_xids(write_postgres_log(postgres.text));
    run_command(
        (const char *[]){"slru-repair", "convert", postgres.text, native.text, "--apply", NULL});
    scratch_sync();
    time_commands(table, "native", native.text);
    time_commands(table, "postgres", postgres.text);
    remove_tree(native.text);
    remove_tree(postgres.text);
    table_close(table);
}
