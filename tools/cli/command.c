/* Parsing the command line, and printing the help. */
#include "cli/command.h"

#include <getopt.h>
#include <string.h>

#include <slru/slru.h>

#include "cli/text.h"

/* What getopt_long returns for an operand, and for the first of the tool's own options. */
enum {
    OPERAND = 1,
    FIRST_OPTION = 256
};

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

static bool take_option(const tool *program, size_t index, const char *value, invocation *call)
{
    const tool_option *option = &program->options[index];

    if (option->argument != NULL && (value == NULL || value[0] == '\0'))
        return report_failure("--%s needs a value: %s", option->name, option->argument);
    if (option->argument == NULL && value != NULL)
        return report_failure("--%s takes no value", option->name);
    if (option == program->repeatable && call->repeated_count == TOOL_REPEATS_MAX)
        return report_failure("--%s is given more than %d times", option->name, TOOL_REPEATS_MAX);
    if (option == program->repeatable)
        call->repeated[call->repeated_count++] = value;
    else if (value != NULL && call->values[index] != NULL)
        return report_failure("--%s is given twice", option->name);
    call->values[index] = value != NULL ? value : "";
    return true;
}

/* `word` is the one from which getopt_long has just taken `code`. */
static bool take_word(const tool *program, int code, char *word, parsed_line *line)
{
    if (code == OPERAND || (code >= '0' && code <= '9'))
        line->call.operands[line->call.operand_count++] = word;
    else if (code == 'h')
        line->help = true;
    else if (code == 'V')
        line->version = true;
    else if (code == ':')
        return take_option(program, (size_t)(optopt - FIRST_OPTION), NULL, &line->call);
    else if (code >= FIRST_OPTION)
        return take_option(program, (size_t)(code - FIRST_OPTION), optarg, &line->call);
    else
        return report_failure("unknown option '%s'; try '%s --help'", word, program->name);
    return true;
}

/* Gathers the operands at the front of `argv`. */
static bool parse_words(const tool *program, int argc, char **argv, parsed_line *line)
{
    /* A negative number is an operand, for its own parser to refuse with a better message. */
    static const char letters[] = "-:hV0::1::2::3::4::5::6::7::8::9::";
    struct option names[TOOL_OPTIONS_MAX + 3] = {{"help", no_argument, NULL, 'h'},
                                                 {"version", no_argument, NULL, 'V'}};

    for (size_t i = 0; i < program->option_count; i++) {
        const tool_option *option = &program->options[i];

        names[2 + i] = (struct option){
            option->name, option->argument != NULL ? required_argument : optional_argument, NULL,
            FIRST_OPTION + (int)i};
    }
    line->call.operands = argv + 1;
    while (optind < argc) {
        char *word = argv[optind];
        const int code = getopt_long(argc, argv, letters, names, NULL);

        if (code < 0)
            break;
        if (!take_word(program, code, word, line))
            return false;
    }
    while (optind < argc)
        line->call.operands[line->call.operand_count++] = argv[optind++];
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

static tool_status dispatch(const tool *program, int argc, char **argv)
{
    parsed_line line = {0};

    if (!parse_words(program, argc, argv, &line))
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
    return (int)report_finish(dispatch(program, argc, argv));
}
