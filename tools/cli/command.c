/* Parsing the command line, and printing the help. */
#include "cli/command.h"

#include <ctype.h>
#include <string.h>

#include <slru/slru.h>

#include "cli/text.h"

typedef struct parsed_line {
    invocation call; /* its operands begin with the command */
    bool help;
    bool version;
} parsed_line;

static void print_options(const tool *program, uint32_t wanted)
{
    puts("\nOptions:");
    for (size_t i = 0; i < program->option_count; i++) {
        const tool_option *option = &program->options[i];
        const char *argument = option->argument != NULL ? option->argument : "";

        if ((wanted & OPTION_BIT(i)) != 0)
            printf("  %-26s%s\n", text_format("--%s %s", option->name, argument).text,
                   option->help);
    }
    printf("  %-26s%s\n", "--help", "show help, on a command if one is named");
    printf("  %-26s%s\n", "--version", "show the version");
}

static void print_help(const tool *program)
{
    printf("Usage: %s COMMAND PATH [OPTION]...\n\n%s\nCommands:\n", program->name,
           program->introduction);
    for (size_t i = 0; i < program->command_count; i++) {
        const tool_command *command = &program->commands[i];

        printf("  %-26s%s\n", text_format("%s %s", command->name, command->operands).text,
               command->summary);
    }
    print_options(program, UINT32_MAX);
    printf("\n%s", program->epilogue);
}

static void print_command_help(const tool *program, const tool_command *command)
{
    printf("Usage: %s %s %s [OPTION]...\n\n%s", program->name, command->name, command->operands,
           command->details);
    print_options(program, command->options);
}

/* Takes the option at **cursor and its value, leaving the cursor on the last word used. */
static bool take_option(const tool *program, char ***cursor, invocation *call)
{
    const char *word = **cursor;
    const size_t length = strcspn(word, "=");
    const char *value = word[length] == '=' ? word + length + 1 : NULL;

    for (size_t i = 0; i < program->option_count; i++) {
        const tool_option *option = &program->options[i];

        if (word[1] != '-' || strlen(option->name) + 2 != length ||
            strncmp(word + 2, option->name, length - 2) != 0)
            continue;
        if (option->argument == NULL && value != NULL)
            return report_failure("--%s takes no value", option->name);
        if (option->argument != NULL && value == NULL)
            value = *++*cursor;
        if (option->argument != NULL && (value == NULL || value[0] == '\0'))
            return report_failure("--%s needs a value: %s", option->name, option->argument);
        if (option == program->repeatable && call->repeated_count == TOOL_REPEATS_MAX)
            return report_failure("--%s is given more than %d times", option->name,
                                  TOOL_REPEATS_MAX);
        if (option == program->repeatable)
            call->repeated[call->repeated_count++] = value;
        else if (value != NULL && call->values[i] != NULL)
            return report_failure("--%s is given twice", option->name);
        call->values[i] = value != NULL ? value : "";
        return true;
    }
    return report_failure("unknown option '%s'; try '%s --help'", word, program->name);
}

/* Gathers the operands at the front of `words`, which ends in NULL. */
static bool parse_words(const tool *program, char **words, parsed_line *line)
{
    bool options_ended = false;

    line->call.operands = words;
    for (char **cursor = words; *cursor != NULL; cursor++) {
        char *word = *cursor;

        /* A negative number is an operand, for its own parser to refuse with a better message. */
        if (options_ended || word[0] != '-' || word[1] == '\0' || isdigit((unsigned char)word[1]))
            words[line->call.operand_count++] = word;
        else if (strcmp(word, "--") == 0)
            options_ended = true;
        else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
            line->help = true;
        else if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0)
            line->version = true;
        else if (!take_option(program, &cursor, &line->call))
            return false;
    }
    return true;
}

static const tool_command *find_command(const tool *program, const invocation *call)
{
    if (call->operand_count == 0) {
        report_failure("no command given; try '%s --help'", program->name);
        return NULL;
    }
    for (size_t i = 0; i < program->command_count; i++) {
        if (strcmp(program->commands[i].name, call->operands[0]) == 0)
            return &program->commands[i];
    }
    report_failure("unknown command '%s'; try '%s --help'", call->operands[0], program->name);
    return NULL;
}

static bool suits_command(const tool *program, const tool_command *command, const invocation *call)
{
    for (size_t i = 0; i < program->option_count; i++) {
        if (call->values[i] != NULL && (command->options & OPTION_BIT(i)) == 0)
            return report_failure("%s does not take --%s", command->name, program->options[i].name);
    }
    if (call->operand_count < command->operands_min || call->operand_count > command->operands_max)
        return report_failure("usage: %s %s %s [OPTION]...", program->name, command->name,
                              command->operands);
    return true;
}

static tool_status dispatch(const tool *program, char **words)
{
    parsed_line line = {0};

    if (!parse_words(program, words, &line))
        return TOOL_FAILED;
    if (line.version) {
        printf("%s (libslru) %s\n", program->name, SLRU_VERSION);
        return TOOL_OK;
    }
    if (line.help && line.call.operand_count == 0) {
        print_help(program);
        return TOOL_OK;
    }

    const tool_command *command = find_command(program, &line.call);
    if (command == NULL)
        return TOOL_FAILED;
    if (line.help) {
        print_command_help(program, command);
        return TOOL_OK;
    }
    line.call.operands++;
    line.call.operand_count--;
    return suits_command(program, command, &line.call) ? command->run(&line.call) : TOOL_FAILED;
}

int tool_main(const tool *program, int argc, char **argv)
{
    report_start(program->name);
    return (int)report_finish(dispatch(program, argc > 0 ? argv + 1 : argv));
}
