/* Failure with cleanup, the scratch directory, and child processes. */
#include "host.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/report.h"

#define TMPFS_MAGIC 0x01021994 /* musl has no <linux/magic.h> */

static const int stop_signals[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
static volatile sig_atomic_t interrupted;

static struct cleanup {
    void (*undo)(void *subject);
    void *subject;
} cleanups[32];
static size_t cleanup_count;

static struct path scratch;

void fail(const char *format, ...)
{
    long_text message;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message.text, sizeof message.text, format, arguments);
    va_end(arguments);
    report_failure("%s", message.text);
    while (cleanup_count > 0)
        cleanup_run(cleanups[cleanup_count - 1].subject);
    _exit(EXIT_FAILURE);
}

static void note_interrupt(int signal_number)
{
    interrupted = signal_number;
}

static void handle_stop_signals(void (*handler)(int signal_number))
{
    const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};

    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        sigaction(stop_signals[i], &action, NULL);
}

void check_interrupt(void)
{
    if (interrupted)
        fail("interrupted");
}

void cleanup_add(void (*undo)(void *subject), void *subject)
{
    if (cleanup_count == COUNT_OF(cleanups))
        abort();
    cleanups[cleanup_count++] = (struct cleanup){undo, subject};
}

void cleanup_run(const void *subject)
{
    for (size_t i = cleanup_count; i-- > 0;) {
        const struct cleanup cleanup = cleanups[i];

        if (cleanup.subject == subject) {
            memmove(&cleanups[i], &cleanups[i + 1], (--cleanup_count - i) * sizeof cleanup);
            cleanup.undo(cleanup.subject);
            return;
        }
    }
}

void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes);

    if (!memory)
        fail("no memory for %zu bytes", bytes);
    return memory;
}

struct path path_of(const char *format, ...)
{
    struct path path;
    va_list arguments;

    va_start(arguments, format);
    const int length = vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    if (length < 0 || (size_t)length >= sizeof path.text)
        fail("the path %.60s... is too long", path.text);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

void remove_tree(const char *path)
{
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT)
        fail("cannot remove %s: %m", path);
}

static void remove_scratch(void *path)
{
    remove_tree(path);
}

void scratch_open(const char *parent)
{
    struct path absolute;

    handle_stop_signals(note_interrupt);
    if (!realpath(parent, absolute.text))
        fail("cannot use the directory %s: %m", parent);
    scratch = path_of("%s/slru-bench-XXXXXX", absolute.text);
    if (!mkdtemp(scratch.text))
        fail("cannot make a directory in %s: %m", parent);
    cleanup_add(remove_scratch, scratch.text);
}

void scratch_close(void)
{
    cleanup_run(scratch.text);
}

struct path scratch_path(const char *name)
{
    return path_of("%s/%s", scratch.text, name);
}

bool scratch_is_on_disk(void)
{
    struct statfs system;

    if (statfs(scratch.text, &system) != 0)
        fail("cannot examine %s: %m", scratch.text);
    return system.f_type != TMPFS_MAGIC;
}

void scratch_sync(void)
{
    const int directory = open(scratch.text, O_RDONLY | O_CLOEXEC);

    if (directory < 0 || syncfs(directory) != 0)
        fail("cannot sync %s: %m", scratch.text);
    close(directory);
}

FILE *create_file(const char *path)
{
    FILE *file = fopen(path, "we");

    if (!file)
        fail("cannot create %s: %m", path);
    return file;
}

void close_file(FILE *file, const char *path)
{
    const bool damaged = ferror(file) != 0;

    if (fclose(file) != 0 || damaged)
        fail("cannot write %s: %m", path);
}

void write_file(const char *path, const void *contents, size_t bytes)
{
    FILE *file = create_file(path);

    fwrite(contents, 1, bytes, file);
    close_file(file, path);
}

static bool append_file(const char *path, FILE *destination)
{
    char buffer[1 << 16];
    FILE *source = fopen(path, "re");

    if (!source)
        return false;
    while (!feof(source) && !ferror(source)) {
        const size_t bytes = fread(buffer, 1, sizeof buffer, source);

        fwrite(buffer, 1, bytes, destination);
    }

    const bool whole = !ferror(source);
    fclose(source);
    return whole;
}

void copy_directory(const char *from, const char *to)
{
    DIR *directory = opendir(from);

    if (!directory || mkdir(to, 0700) != 0)
        fail("cannot copy %s to %s: %m", from, to);
    /* cppcheck-suppress readdirCalled ; no other thread has this stream */
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (entry->d_name[0] == '.')
            continue;

        const struct path target = path_of("%s/%s", to, entry->d_name);
        FILE *copy = create_file(target.text);
        if (!append_file(path_of("%s/%s", from, entry->d_name).text, copy))
            fail("cannot read %s/%s: %m", from, entry->d_name);
        close_file(copy, target.text);
    }
    closedir(directory);
}

struct path find_line(const char *path, const char *prefix)
{
    struct path found = {""};
    char line[PATH_MAX];
    FILE *file = fopen(path, "re");

    if (!file)
        return found;
    while (!found.text[0] && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        if (strncmp(line, prefix, strlen(prefix)) == 0)
            found = path_of("%s", line + strlen(prefix));
    }
    fclose(file);
    return found;
}

pid_t start_child(int orphan_signal)
{
    const pid_t parent = getpid();
    const pid_t child = fork();

    if (child < 0)
        fail("cannot start a process: %m");
    if (child == 0) {
        cleanup_count = 0;
        handle_stop_signals(SIG_DFL);
        if (prctl(PR_SET_PDEATHSIG, orphan_signal) != 0 || getppid() != parent)
            _exit(EXIT_FAILURE);
    }
    return child;
}

struct path command_output(void)
{
    return scratch_path("output");
}

void capture_output(void)
{
    const int file = open(command_output().text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    if (file < 0 || dup2(file, STDOUT_FILENO) < 0 || dup2(file, STDERR_FILENO) < 0)
        fail("cannot write %s: %m", command_output().text);
    close(file);
}

void show_command_output(void)
{
    append_file(command_output().text, stderr);
}

void execute(const char *const *arguments)
{
    /* execvp changes nothing; its prototype is older than const. */
    execvp(arguments[0], (char *const *)arguments);
    fail("cannot run %s: %m", arguments[0]);
}

struct rusage finish_command(pid_t child, const char *name)
{
    struct rusage used;
    int status;

    if (wait4(child, &status, 0, &used) != child)
        fail("cannot wait for %s: %m", name);
    check_interrupt();
    if (!WIFEXITED(status) || WEXITSTATUS(status) != 0) {
        show_command_output();
        fail("%s failed", name);
    }
    return used;
}

void run_command(const char *const *arguments)
{
    const pid_t child = start_child(SIGKILL);

    if (child == 0) {
        capture_output();
        execute(arguments);
    }
    finish_command(child, arguments[0]);
}
