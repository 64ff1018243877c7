/* Messages, colour, output errors and the progress bar. */
#include "cli/report.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "cli/text.h"

static const char *program_name = "slru";
static bool colour_wanted;
static int output_errno;

void report_start(const char *program)
{
    const char *no_colour = getenv("NO_COLOR");

    program_name = program;
    colour_wanted = is_terminal(stdout) && (no_colour == NULL || no_colour[0] == '\0');
    signal(SIGPIPE, SIG_DFL); /* the parent may have left it ignored */
}

bool output_failed(void)
{
    if (output_errno == 0 && ferror_unlocked(stdout))
        output_errno = errno != 0 ? errno : EIO;
    return output_errno != 0;
}

tool_status report_finish(tool_status status)
{
    fflush(stdout);
    if (!output_failed())
        return status;
    if (output_errno != EPIPE)
        report_failure("cannot write the output: %s", strerror(output_errno));
    return TOOL_FAILED;
}

__attribute__((format(printf, 2, 0))) static void say(const char *label, const char *format,
                                                      va_list arguments)
{
    char message[TEXT_BYTES];

    vsnprintf(message, sizeof message, format, arguments);
    progress_hide();
    fflush(stdout); /* keeps the order where both streams go to one place */
    output_failed();
    fprintf(stderr, "%s: %s%s\n", program_name, label, text_safe(message).text);
}

void report_note(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say("note: ", format, arguments);
    va_end(arguments);
}

void report_warning(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say("warning: ", format, arguments);
    va_end(arguments);
}

bool report_failure(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say("", format, arguments);
    va_end(arguments);
    return false;
}

const char *paint(colour wanted)
{
    static const char *const sequences[] = {
        [COLOUR_OFF] = "\033[0m",    [COLOUR_BOLD] = "\033[1m",   [COLOUR_DIM] = "\033[2m",
        [COLOUR_RED] = "\033[1;31m", [COLOUR_GREEN] = "\033[32m", [COLOUR_YELLOW] = "\033[33m",
        [COLOUR_BLUE] = "\033[36m",
    };

    return colour_wanted ? sequences[wanted] : "";
}

bool is_terminal(FILE *stream)
{
    const char *type = getenv("TERM");

    return isatty(fileno(stream)) && (type == NULL || strcmp(type, "dumb") != 0);
}

unsigned terminal_columns(FILE *stream)
{
    struct winsize size;
    const char *variable = getenv("COLUMNS");
    const unsigned long columns = variable != NULL ? strtoul(variable, NULL, 10) : 0;

    if (ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
        return size.ws_col;
    return columns > 0 && columns <= UINT16_MAX ? (unsigned)columns : 80;
}

void *allocated(void *memory)
{
    if (memory == NULL) {
        report_failure("out of memory");
        exit(TOOL_FAILED);
    }
    return memory;
}

/* ---- The progress bar ---------------------------------------------------------------------- */

#define FIRST_DRAW_SECONDS 0.5
#define REDRAW_SECONDS 0.1
#define BAR_CELLS 30

static struct {
    const char *label; /* NULL when there is no bar to draw */
    uint64_t total;
    double draw_at;
    bool visible;
} bar;

static double clock_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void progress_begin(const char *label, uint64_t total)
{
    bar.label = total > 0 && is_terminal(stderr) ? label : NULL;
    bar.total = total;
    bar.draw_at = clock_seconds() + FIRST_DRAW_SECONDS;
}

void progress_update(uint64_t done)
{
    if (bar.label == NULL || clock_seconds() < bar.draw_at)
        return;

    const double share = done < bar.total ? (double)done / (double)bar.total : 1;
    char cells[BAR_CELLS + 1] = {0};
    char line[128];

    memset(cells, '#', (size_t)(share * BAR_CELLS));
    snprintf(line, sizeof line, "%s %3.0f%% [%-*s]", bar.label, share * 100, BAR_CELLS, cells);
    fprintf(stderr, "\r%.*s\033[K", (int)terminal_columns(stderr) - 1, line);
    bar.visible = true;
    bar.draw_at = clock_seconds() + REDRAW_SECONDS;
}

void progress_hide(void)
{
    if (bar.visible)
        fputs("\r\033[K", stderr);
    bar.visible = false;
}

void progress_end(void)
{
    progress_hide();
    bar.label = NULL;
}
