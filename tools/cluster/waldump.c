/* pg_waldump as a child process. */
#include "cluster/waldump.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/report.h"
#include "cli/text.h"

typedef struct child_process {
    pid_t pid;
    FILE *output;
    FILE *errors; /* a file, so that it can neither fill up nor break into a line of the output */
} child_process;

/* Returns 0 or an errno. */
static int child_start(child_process *child, char *const *words)
{
    posix_spawn_file_actions_t actions;
    int ends[2];

    child->errors = tmpfile();
    if (child->errors == NULL || pipe2(ends, O_CLOEXEC) != 0) {
        const int cause = errno;

        if (child->errors != NULL)
            fclose(child->errors);
        return cause != 0 ? cause : EIO;
    }
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(child->errors), STDERR_FILENO);

    const int result = posix_spawnp(&child->pid, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    child->output = allocated(fdopen(ends[0], "r"));
    if (result != 0) {
        fclose(child->output);
        fclose(child->errors);
    }
    return result;
}

/* Keeps its last line of errors. Returns its exit status, or -1 if it has none. */
static int child_finish(child_process *child, waldump *dumper)
{
    char line[sizeof dumper->complaint];
    int status = 0;

    fclose(child->output);

    const bool exited = waitpid(child->pid, &status, 0) == child->pid && WIFEXITED(status);
    snprintf(dumper->complaint, sizeof dumper->complaint, "%s",
             WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it did not say why");
    rewind(child->errors);
    while (exited && fgets(line, sizeof line, child->errors) != NULL) {
        if (line[0] != '\n')
            snprintf(dumper->complaint, sizeof dumper->complaint, "%.*s", (int)strcspn(line, "\n"),
                     line);
    }
    fclose(child->errors);
    return exited ? WEXITSTATUS(status) : -1;
}

/* Returns NULL, or why the program will not do. Another version would take all WAL for invalid. */
static const char *try_program(waldump *dumper, const char *program)
{
    static const char banner[] = "(PostgreSQL) ";
    char version[] = "--version";
    char line[256] = "";
    child_process child;

    snprintf(dumper->program, sizeof dumper->program, "%s", program);

    const int cause = child_start(&child, (char *[]){dumper->program, version, NULL});
    if (cause != 0)
        return strerror(cause);

    const char *found =
        fgets(line, sizeof line, child.output) != NULL ? strstr(line, banner) : NULL;
    if (child_finish(&child, dumper) != 0 || found == NULL)
        return "it does not answer --version as pg_waldump does";

    char *rest = NULL;
    unsigned long major = strtoul(found + strlen(banner), &rest, 10) * 100;
    if (major < 1000 && rest[0] == '.')
        major += strtoul(rest + 1, NULL, 10);
    return major == dumper->major ? NULL : "it is of another version";
}

static bool prepare_environment(waldump *dumper)
{
    uint8_t random[sizeof dumper->zone - 1];

    if (getentropy(random, sizeof random) != 0)
        return report_failure("cannot get random bytes: %s", strerror(errno));
    for (size_t i = 0; i < sizeof random; i++)
        dumper->zone[i] = (char)('A' + random[i] % 26);
    return (setenv("TZ", text_format("%s0", dumper->zone).text, 1) == 0 &&
            setenv("LC_ALL", "C", 1) == 0) ||
           report_failure("cannot set the environment: %s", strerror(errno));
}

bool waldump_find(waldump *dumper, const cluster_control *cluster, const char *chosen)
{
    const char *name = cluster->major < 1000 ? "pg_xlogdump" : "pg_waldump";
    const short_text version = cluster_major_text(cluster->major);

    *dumper = (waldump){.major = cluster->major};
    if (!prepare_environment(dumper))
        return false;
    if (chosen != NULL) {
        const char *problem = try_program(dumper, chosen);

        return problem == NULL ||
               report_failure("--pg-waldump: cannot use %s for PostgreSQL %s: %s", chosen,
                              version.text, problem);
    }

    /* Debian's packages and the PostgreSQL project's RPMs keep it out of the PATH. */
    return try_program(dumper, name) == NULL ||
           try_program(dumper,
                       text_format("/usr/lib/postgresql/%s/bin/%s", version.text, name).text) ==
               NULL ||
           try_program(dumper, text_format("/usr/pgsql-%s/bin/%s", version.text, name).text) ==
               NULL ||
           report_failure("cannot find the %s of PostgreSQL %s; name it with --pg-waldump", name,
                          version.text);
}

static bool read_records(const waldump *dumper, FILE *output, const waldump_request *request,
                         uint64_t *reached)
{
    wal_parser parser = {.zone = dumper->zone};
    bool understood = true;
    size_t capacity = 0;
    char *line = NULL;

    /* A last line without its end is from a child that was killed, which its status will show. */
    for (ssize_t length; understood && (length = getline(&line, &capacity, output)) > 0 &&
                         line[length - 1] == '\n';) {
        wal_record record = wal_parse_line(&parser, line);

        if (record.kind == WAL_GARBLED) {
            understood = report_failure("%s printed a line that is not understood: %.200s",
                                        dumper->program, line);
        } else if (record.kind != WAL_NO_RECORD) {
            *reached = slru_max(*reached, record.lsn);
            request->visit(request->state, &record);
        }
    }
    free(line);
    return understood && (feof(output) || report_failure("cannot read the output of %s: %s",
                                                         dumper->program, strerror(errno)));
}

/* `second_filter` may be NULL. */
static waldump_result run_once(waldump *dumper, const waldump_request *request, uint64_t *reached,
                               char *filter, char *second_filter)
{
    static const char preamble[] = "error in WAL record at ";
    short_text start = text_format("--start=" LSN_FORMAT, LSN_HALVES(request->start));
    short_text end = text_format("--end=" LSN_FORMAT, LSN_HALVES(request->end));
    short_text timeline = text_format("--timeline=%" PRIu32, request->timeline);
    char path[PATH_MAX + sizeof "--path="];
    child_process child;

    snprintf(path, sizeof path, "--path=%s", request->directory);

    const int cause =
        child_start(&child, (char *[]){dumper->program, path, timeline.text, start.text, end.text,
                                       filter, second_filter, NULL});
    if (cause != 0) {
        report_failure("cannot run %s: %s", dumper->program, strerror(cause));
        return WALDUMP_FAILED;
    }

    const bool understood = read_records(dumper, child.output, request, reached);
    const int status = child_finish(&child, dumper);
    const char *at = strstr(dumper->complaint, preamble);
    uint64_t last_valid = 0;

    if (!understood)
        return WALDUMP_FAILED;
    if (status == 0)
        return WALDUMP_FINISHED;
    if (status != 1 || (at == NULL && strstr(dumper->complaint, "valid record") == NULL)) {
        report_failure("%s failed: %s", dumper->program, dumper->complaint);
        return WALDUMP_FAILED;
    }
    if (at != NULL && lsn_parse(&(const char *){at + strlen(preamble)}, &last_valid))
        *reached = slru_max(*reached, last_valid);
    return WALDUMP_STOPPED;
}

waldump_result waldump_run(waldump *dumper, const waldump_request *request, uint64_t *reached)
{
    char checkpoints[] = "--rmgr=XLOG";
    char transactions[] = "--rmgr=Transaction";

    *reached = request->start;
    if (dumper->major >= 1500)
        return run_once(dumper, request, reached, checkpoints, transactions);

    /* Older ones take one filter only. */
    if (run_once(dumper, request, reached, checkpoints, NULL) == WALDUMP_FAILED)
        return WALDUMP_FAILED;
    return run_once(dumper, request, reached, transactions, NULL);
}
