/* Reading and writing a log's list of guesses. */
#include "source/guesses.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "cli/array.h"
#include "source/path.h"

#define FILE_BYTES_LIMIT ((size_t)1 << 20)
#define LINE_BYTES_LIMIT sizeof "18446744073709551615-18446744073709551615 in-progress"

static const char heading[] =
    "# These xids were lost, and slru-repair was told what status to give them. The tools report\n"
    "# them as guesses until a source decides them, or until you delete this file to accept "
    "them.\n";

static bool take_xid(const source *log, char **line, const char *ends, uint64_t *xid)
{
    const char *word = strsep(line, ends);
    typed_xid typed;

    if (*line == NULL || xid_parse(word, strlen(word), &typed) != NULL)
        return false;
    typed.has_epoch |= log->epoch_known;
    *xid = source_resolve(log, typed);
    return true;
}

static bool parse_line(guess_set *guesses, const source *log, char *line)
{
    guessed_run run = {.status = SLRU_IN_PROGRESS};
    uint64_t last;

    if (line[0] == '\0' || line[0] == '#')
        return true;
    if (!take_xid(log, &line, "-", &run.first) || !take_xid(log, &line, " ", &last) ||
        last < run.first ||
        (guesses->count > 0 && run.first < guesses->runs[guesses->count - 1].end))
        return false;
    while (run.status <= SLRU_ABORTED && strcmp(line, status_word(run.status)) != 0)
        run.status++;
    run.first = slru_max(run.first, log->range.oldest);
    run.end = last + 1;
    if (run.first < run.end)
        ARRAY_APPEND(guesses->runs, guesses->count, run);
    return run.status <= SLRU_ABORTED;
}

bool guesses_load(guess_set *guesses, const source *log)
{
    const long_text path = path_join(log->place.directory, GUESSES_NAME);

    file_bytes file;

    *guesses = (guess_set){0};
    if (log->kind != KIND_XACT)
        return true;

    const int loaded = path_load(path.text, FILE_BYTES_LIMIT, &file);
    if (loaded < 0)
        return loaded == -ENOENT ||
               report_failure("cannot read %s: %s", path.text, file.problem.text);

    bool sound = file.data[0] == '#';
    for (char *rest = (char *)file.data; sound && rest != NULL;)
        sound = parse_line(guesses, log, strsep(&rest, "\r\n"));

    free(file.data);
    if (sound)
        return true;
    free(guesses->runs);
    *guesses = (guess_set){0};
    return report_failure("%s is damaged, so it is not known which statuses are guesses; put it "
                          "back from a copy, or delete it to accept them",
                          path.text);
}

const guessed_run *guesses_from(const guess_set *guesses, uint64_t xid)
{
    size_t low = 0;

    for (size_t high = guesses->count; low < high;) {
        const size_t middle = low + (high - low) / 2;

        if (guesses->runs[middle].end <= xid)
            low = middle + 1;
        else
            high = middle;
    }
    return low < guesses->count ? &guesses->runs[low] : NULL;
}

bool guesses_have(const guess_set *guesses, uint64_t xid)
{
    const guessed_run *run = guesses_from(guesses, xid);

    return run != NULL && run->first <= xid;
}

uint64_t guesses_total(const guess_set *guesses)
{
    uint64_t total = 0;

    for (size_t i = 0; i < guesses->count; i++)
        total += guesses->runs[i].end - guesses->runs[i].first;
    return total;
}

void guesses_add(guess_set *guesses, uint64_t xid, slru_status status)
{
    guessed_run *last = guesses->count > 0 ? &guesses->runs[guesses->count - 1] : NULL;

    if (last != NULL && last->end == xid && last->status == status)
        last->end++;
    else
        ARRAY_APPEND(guesses->runs, guesses->count, (guessed_run){xid, xid + 1, status});
}

/* A joined run keeps the status of its first part. */
static void join_runs(guess_set *guesses, uint64_t gap)
{
    guessed_run *last = guesses->runs;

    for (const guessed_run *run = last + 1; run < guesses->runs + guesses->count; run++) {
        if (run->first - last->end < gap)
            last->end = run->end;
        else
            *++last = *run;
    }
    guesses->count = (size_t)(last - guesses->runs) + 1;
}

size_t guesses_format(guess_set *guesses, const source *log, char *text, size_t capacity)
{
    size_t length = (size_t)snprintf(text, capacity, "%s", heading);

    for (uint64_t gap = 1; guesses->count > (capacity - sizeof heading) / LINE_BYTES_LIMIT;
         gap *= 2)
        join_runs(guesses, gap);
    for (size_t i = 0; i < guesses->count; i++) {
        const guessed_run *run = &guesses->runs[i];

        length += (size_t)snprintf(text + length, capacity - length, "%" PRIu64 "-%" PRIu64 " %s\n",
                                   source_shown(log, run->first), source_shown(log, run->end - 1),
                                   status_word(run->status));
    }
    return length;
}
