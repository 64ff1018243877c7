/* Reading and comparing timeline histories. */
#include "cluster/timeline.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report.h"
#include "source/path.h"

/* Reads "16/B374D848" and moves past it. */
static bool take_lsn(char **text, uint64_t *lsn)
{
    if (!isxdigit((unsigned char)**text))
        return false;

    const uint64_t high = strtoull(*text, text, 16);
    if (**text != '/' || !isxdigit((unsigned char)(*text)[1]))
        return false;

    const uint64_t low = strtoull(*text + 1, text, 16);
    *lsn = high << 32 | low;
    return high <= UINT32_MAX && low <= UINT32_MAX;
}

/* A line has a parent timeline, the LSN at which it was left, and a reason for people to read. */
static const char *parse_line(timeline_history *history, uint32_t timeline, char *line)
{
    const timeline_span *last = history->count > 0 ? &history->spans[history->count - 1] : NULL;
    timeline_span span;

    line += strspn(line, " \t\r");
    if (line[0] == '\0' || line[0] == '#')
        return NULL;

    const unsigned long parent = strtoul(line, &line, 10);
    line += strspn(line, " \t");
    if (!take_lsn(&line, &span.end))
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

/* The server keeps the label under this name, and later backups of it have a copy. */
uint64_t timeline_cloned_at(const char *data_directory, const cluster_control *cluster)
{
    static const char start[] = "START WAL LOCATION: ";
    const short_text file = text_format(" (file %08X", timeline_of(cluster));
    uint64_t lsn = NO_FORK;
    file_bytes label;

    if (is_standby(cluster) || path_load(path_join(data_directory, "backup_label.old").text,
                                         HISTORY_BYTES_MAX, &label) < 0)
        return NO_FORK;

    char *at = strstr((char *)label.data, start);
    at = at != NULL ? at + strlen(start) : NULL;

    const bool cloned =
        at != NULL && take_lsn(&at, &lsn) && strncmp(at, file.text, strlen(file.text)) == 0;
    free(label.data);
    return cloned ? lsn : NO_FORK;
}
