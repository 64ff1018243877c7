/* Finding and comparing the history files of clusters. */
#include "cluster/lineage.h"

#include <errno.h>
#include <inttypes.h>

#include "cli/report.h"

/* A standby, also one that was promoted a moment ago, may be past its checkpoint's timeline. */
uint32_t lineage_timeline(const cluster_control *cluster)
{
    return (uint32_t)slru_max(cluster->timeline, cluster->min_recovery_timeline);
}

static bool load_file(timeline_history *history, uint32_t timeline, const char *path)
{
    file_bytes file;
    const int loaded = path_load(path, HISTORY_BYTES_MAX, &file);

    if (loaded < 0)
        return loaded == -ENOENT || report_failure("cannot read %s: %s", path, file.problem.text);

    const char *problem = history_parse(history, timeline, (const char *)file.data, file.bytes);
    free(file.data);
    return problem == NULL || report_failure("%s is damaged: %s", path, problem);
}

bool lineage_load(timeline_history *history, const source *log, const wal_files *archives)
{
    const uint32_t timeline = lineage_timeline(&log->cluster);
    const short_text name =
        text_format("%s/%08" PRIX32 ".history", wal_directory_name(&log->cluster), timeline);

    *history = (timeline_history){0};
    if (timeline <= 1)
        return history_parse(history, timeline, "", 0) == NULL;

    bool going = load_file(history, timeline, path_join(log->place.cluster, name.text).text);
    for (size_t i = 0; going && history->count == 0 && archives != NULL && i < archives->count;
         i++) {
        const wal_file *file = &archives->items[i];

        if (file->segment == WAL_HISTORY && file->timeline == timeline)
            going = load_file(history, timeline, file->path);
    }
    return going;
}

/* For a cluster that has no history file, as a base backup need not. */
static uint64_t fork_from_ancestor(const timeline_history *history, uint32_t timeline)
{
    for (size_t i = 0; i < history->count; i++) {
        if (history->spans[i].timeline == timeline)
            return history->spans[i].end;
    }
    return 0;
}

bool lineage_fork(const source *one, const source *other, const wal_files *archives, uint64_t *fork)
{
    const uint32_t our_timeline = lineage_timeline(&one->cluster);
    const uint32_t their_timeline = lineage_timeline(&other->cluster);
    timeline_history ours = {0};
    timeline_history theirs = {0};
    const bool loaded =
        lineage_load(&ours, one, archives) && lineage_load(&theirs, other, archives);

    /* Two standbys that are promoted may take the same number, which only their files show. */
    if (ours.count > 0 && theirs.count > 0)
        *fork = history_fork(&ours, &theirs);
    else if (our_timeline == their_timeline)
        *fork = NO_FORK;
    else if (ours.count > 0)
        *fork = fork_from_ancestor(&ours, their_timeline);
    else
        *fork = fork_from_ancestor(&theirs, our_timeline);
    free(ours.spans);
    free(theirs.spans);
    return loaded;
}
