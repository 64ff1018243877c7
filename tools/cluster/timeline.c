/* Reading and comparing timeline histories. */
#include "cluster/timeline.h"

#include <string.h>

#include "cli/report.h"
#include "cluster/wal_line.h"

/* A line has a parent timeline, the LSN at which it was left, and a reason for people to read. */
static const char *parse_line(timeline_history *history, uint32_t timeline, char *line)
{
    const timeline_span *last = history->count > 0 ? &history->spans[history->count - 1] : NULL;
    timeline_span span;

    line += strspn(line, " \t\r");
    if (line[0] == '\0' || line[0] == '#')
        return NULL;

    const unsigned long parent = strtoul(line, &line, 10);
    const char *at = line + strspn(line, " \t");
    if (!lsn_parse(&at, &span.end))
        return "a line is not a timeline and an LSN";
    if (parent == 0 || parent >= timeline || (last != NULL && parent <= last->timeline))
        return "its timelines are out of order";
    span.timeline = (uint32_t)parent;

    /*
     * A recovery that follows a timeline can stop before that has forked from its parent. The new
     * timeline then has nothing of the parent from that point on.
     */
    for (size_t i = history->count; i-- > 0 && history->spans[i].end > span.end;)
        history->spans[i].end = span.end;
    history->spans[history->count++] = span;
    return NULL;
}

const char *history_parse(timeline_history *history, uint32_t timeline, const char *text,
                          size_t bytes)
{
    char *copy = allocated(strndup(text, bytes));
    const char *problem = strlen(copy) < bytes ? "it is not text" : NULL;

    *history = (timeline_history){allocated(calloc(bytes / 4 + 2, sizeof *history->spans)), 0};
    for (char *rest = copy; problem == NULL && rest != NULL;)
        problem = parse_line(history, timeline, strsep(&rest, "\n"));
    free(copy);
    if (problem == NULL && timeline > 1 && history->count == 0)
        problem = "it names no parent";
    history->spans[history->count++] = (timeline_span){timeline, NO_FORK};
    if (problem != NULL) {
        free(history->spans);
        *history = (timeline_history){0};
    }
    return problem;
}

uint64_t history_fork(const timeline_history *one, const timeline_history *other)
{
    uint64_t shared = 0;

    for (size_t i = 0; i < one->count && i < other->count; i++) {
        const timeline_span *ours = &one->spans[i];
        const timeline_span *theirs = &other->spans[i];

        if (ours->timeline != theirs->timeline)
            break;
        shared = slru_min(ours->end, theirs->end);
        if (ours->end != theirs->end)
            break;
    }
    return shared;
}
