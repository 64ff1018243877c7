/* Reading multixacts for the rows that name them. */
#include "cluster/updaters.h"

void updaters_init(updaters *finder, const source *log)
{
    *finder = (updaters){.log = log};
}

void updaters_close(updaters *finder)
{
    multixact_files_close(&finder->files);
}

static bool read_updater(updaters *finder, uint32_t multixact, uint32_t *xid)
{
    const uint64_t id = source_resolve(&finder->files.offsets, (typed_xid){.value = multixact});
    const uint32_t start = multixact_start(&finder->files.offsets, id);
    const uint32_t end = multixact_end(&finder->files.offsets, id);

    if (start == 0 || end == 0 || !multixact_may_span(start, end))
        return false;
    for (uint32_t offset = start; offset != end; offset++) {
        stored_member member;

        if (!multixact_member_at(&finder->files.members, offset, &member) ||
            member.mode >= MEMBER_MODES || (member.xid == 0 && offset != 0))
            return false;
        if (member.mode >= MEMBER_NO_KEY_UPDATE)
            *xid = member.xid;
    }
    return true;
}

bool updaters_find(updaters *finder, uint32_t multixact, uint32_t *xid)
{
    const cluster_control *cluster = &finder->log->cluster;
    const size_t slot = multixact % UPDATERS_CACHED;

    *xid = 0;
    if (finder->cache[slot].multixact == multixact) {
        *xid = finder->cache[slot].xid;
        return true;
    }

    /* After a crash, a multixact that is newer than the checkpoint may be in the WAL only. */
    if (!multixact_files_open(&finder->files, finder->log->place.cluster) ||
        !read_updater(finder, multixact, xid))
        return finder->log->has_cluster && !cluster->shut_down &&
               (int32_t)(multixact - cluster->next_multixact) >= 0;
    finder->cache[slot].multixact = multixact;
    finder->cache[slot].xid = *xid;
    return true;
}
