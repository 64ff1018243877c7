/* The progress bar. */
#include "cli/progress.h"

#include <string.h>
#include <time.h>

#include "cli/report.h"

#define FIRST_DRAW_SECONDS 0.5
#define REDRAW_SECONDS 0.1
#define BAR_CELLS 30

static struct {
    const char *label; /* NULL when there is no bar to draw */
    uint64_t total;
    double draw_at;
    bool visible;
} bar;

double clock_seconds(void)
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
