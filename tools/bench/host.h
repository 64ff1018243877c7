/* What the benchmark needs of the machine: a clean exit, scratch files and child processes. */
#ifndef BENCH_HOST_H
#define BENCH_HOST_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/types.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))
#define NO_RETURN __attribute__((noreturn)) /* cppcheck does not know _Noreturn */

/* Prints the message, runs the cleanups that are pending, and exits with status 1. */
NO_RETURN PRINTF_LIKE void fail(const char *format, ...);

/* Fails if a signal has asked the program to stop. Everything that takes long calls it. */
void check_interrupt(void);

/* Registers what a failure has to undo. A forked child inherits none of it. */
void cleanup_add(void (*undo)(void *subject), void *subject);

/* Runs and forgets the latest cleanup of `subject`. */
void cleanup_run(const void *subject);

/* Zeroed memory, or failure. */
void *allocate(size_t bytes);

struct path {
    char text[PATH_MAX];
};

PRINTF_LIKE struct path path_of(const char *format, ...);

/* Makes the scratch directory inside `parent`; it goes at scratch_close, failure or a signal. */
void scratch_open(const char *parent);
void scratch_close(void);
struct path scratch_path(const char *name);

/* If it is not, a sync costs nothing there. */
bool scratch_is_on_disk(void);

/* Writes out its file system, so that a timed sync does not pay for earlier work. */
void scratch_sync(void);

void remove_tree(const char *path);

/* Copies a directory of plain files. */
void copy_directory(const char *from, const char *to);

FILE *create_file(const char *path);
void close_file(FILE *file, const char *path);
void write_file(const char *path, const void *contents, size_t bytes);

/* What follows `prefix` on the first line of the file that has it; empty if there is none. */
struct path find_line(const char *path, const char *prefix);

/* Forks a child, which gets `orphan_signal` if this process dies. */
pid_t start_child(int orphan_signal);

/* In a child: sends all further output to the file that command_output names. */
void capture_output(void);
struct path command_output(void);
void show_command_output(void);

/* In a child: becomes the program arguments[0]. */
NO_RETURN void execute(const char *const *arguments);

/*
 * Waits for a child that captures its output, and fails, showing that, unless it succeeds. Returns
 * what the child used; its peak memory is at least what it inherited from this process.
 */
struct rusage finish_command(pid_t child, const char *name);

/* Runs a program to its successful end, with its output captured. */
void run_command(const char *const *arguments);

#endif
