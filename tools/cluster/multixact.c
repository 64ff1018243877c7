/* Reading a multixact's offsets and members. */
#include "cluster/multixact.h"

#include <string.h>

#define MODE_BITS 8u
#define CRASH_GAP_MAX 8u

bool cluster_log_open(source *log, const char *cluster, log_kind kind)
{
    return cluster[0] != '\0' &&
           path_type(path_join(cluster, kind_facts_of(kind)->directory).text) == S_IFDIR &&
           source_open(log, cluster, &(source_options){.kind = kind_facts_of(kind)->name});
}

bool multixact_files_open(multixact_files *files, const char *cluster)
{
    if (!files->is_tried && cluster_log_open(&files->offsets, cluster, KIND_MULTIXACT)) {
        files->is_open = cluster_log_open(&files->members, cluster, KIND_MEMBERS);
        if (!files->is_open)
            source_close(&files->offsets);
    }
    files->is_tried = true;
    return files->is_open;
}

void multixact_files_close(multixact_files *files)
{
    if (files->is_open) {
        source_close(&files->offsets);
        source_close(&files->members);
    }
}

uint32_t multixact_start(source *offsets, uint64_t id)
{
    const source_piece piece = source_read(offsets, id, id + 1);
    uint32_t offset = 0;

    if (piece.fault == FAULT_NONE)
        memcpy(&offset, piece.page->data + (id - piece.page->first) * sizeof offset, sizeof offset);
    return offset;
}

uint32_t multixact_end(source *offsets, uint64_t id)
{
    const cluster_control *cluster = &offsets->cluster;
    const uint64_t successor = (uint32_t)id == UINT32_MAX ? id + 2 : id + 1;

    if (offsets->has_cluster && (uint32_t)successor == slru_max(cluster->next_multixact, 1))
        return (uint32_t)slru_max(cluster->next_member, 1);
    return multixact_start(offsets, successor);
}

static bool is_unborn(source *offsets, source *members, uint64_t id)
{
    const uint32_t start = multixact_start(offsets, id);
    const uint32_t end = multixact_end(offsets, id);
    stored_member member;

    if (start == 0 || !multixact_may_span(start, end))
        return start == 0;
    for (uint32_t offset = start; offset != (end != 0 ? end : start + 1); offset++) {
        if (!multixact_member_at(members, offset, &member) || member.xid != 0)
            return false;
    }
    return true;
}

slru_range multixact_crash_gap(source *offsets, source *members, uint64_t id)
{
    const uint64_t end = source_checkpointed_end(offsets);
    slru_range gap = {id, id};

    while (gap.next < end && gap.next - id <= CRASH_GAP_MAX &&
           is_unborn(offsets, members, gap.next))
        gap.next++;
    while (gap.next > id && gap.oldest > 0 && gap.next - gap.oldest <= CRASH_GAP_MAX &&
           is_unborn(offsets, members, gap.oldest - 1))
        gap.oldest--;

    if (gap.next >= end || gap.oldest == 0 || gap.oldest == gap.next ||
        gap.next - gap.oldest > CRASH_GAP_MAX)
        return (slru_range){0};

    /* If only offsets are lost, the members are there. An old file lacks them to its very end. */
    const uint32_t after = multixact_start(offsets, gap.next);
    const uint64_t entry = source_resolve(members, (typed_xid){.value = after});
    stored_member last;

    return multixact_member_at(members, after - 1, &last) && last.xid == 0 &&
                   source_first_entry(members, source_page_of(members, entry)) != entry
               ? gap
               : (slru_range){0};
}

/* A group is a word of four modes, in the host's byte order, and then the four xids. */
stored_member multixact_member_in_page(const source_page *page, uint64_t offset)
{
    const kind_facts *facts = kind_facts_of(KIND_MEMBERS);
    const uint32_t slot = (uint32_t)offset % facts->group_entries;
    uint32_t group[5];

    memcpy(group, page->data + kind_group_offset(facts, offset - page->first), sizeof group);
    return (stored_member){group[1 + slot], (uint8_t)(group[0] >> slot * MODE_BITS)};
}

/* Goes by the files rather than the members' range, which only the offsets can bound. */
bool multixact_member_at(source *members, uint32_t offset, stored_member *member)
{
    const uint64_t number = source_resolve(members, (typed_xid){.value = offset});
    const source_piece piece = source_read(members, number, number + 1);

    if (piece.fault == FAULT_NONE)
        *member = multixact_member_in_page(piece.page, number);
    return piece.fault == FAULT_NONE;
}

/* ---- Updaters ----------------------------------------------------------------------------- */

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
