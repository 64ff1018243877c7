/*
 * The command line `TOOL COMMAND OPERAND... [--option VALUE]...`, driven by tables that also give
 * --help and --version. Options may stand anywhere, as `--name VALUE` or `--name=VALUE`, until
 * `--`.
 */
#ifndef TOOLS_CLI_COMMAND_H
#define TOOLS_CLI_COMMAND_H

#include "cli/report.h"

#define TOOL_OPTIONS_MAX 32
#define TOOL_REPEATS_MAX 64
#define OPTION_BIT(index) (UINT32_C(1) << (index))

typedef struct tool_option {
    const char *name;     /* without the dashes */
    const char *argument; /* what the help calls its value; NULL for a switch */
    const char *help;
} tool_option;

typedef struct invocation {
    const char *values[TOOL_OPTIONS_MAX]; /* as in the table: NULL if absent, "" if a switch */
    char **operands;                      /* those after the command */
    size_t operand_count;
    const char *repeated[TOOL_REPEATS_MAX]; /* every value of the repeatable option, in order */
    size_t repeated_count;
} invocation;

static inline bool has_option(const invocation *call, size_t option)
{
    return call->values[option] != NULL;
}

typedef struct tool_command {
    const char *name;
    const char *operands; /* for the help: "PATH XID..." */
    const char *summary;
    const char *details; /* lines for `COMMAND --help`, each ending in a newline */
    size_t operands_min;
    size_t operands_max;
    uint32_t options; /* OPTION_BIT of each that it takes; any other is refused */
    tool_status (*run)(const invocation *call);
} tool_command;

typedef struct tool {
    const char *name;
    const char *introduction; /* lines before the commands in --help */
    const char *epilogue;     /* lines after the options: examples and exit statuses */
    const tool_command *commands;
    size_t command_count;
    const tool_option *options;
    size_t option_count;
    const tool_option *repeatable; /* the one option that may be given many times, or NULL */
} tool;

/* All of main: calls report_start, runs the command and returns what report_finish does. */
int tool_main(const tool *program, int argc, char **argv);

#endif
