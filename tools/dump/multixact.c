/* Finding a multixact's members through its offset and its successor's. */
#include "dump/multixact.h"

#include <string.h>

#define MEMBERS_MAX (UINT32_C(1) << 20) /* more is taken for a damaged offset */
#define MODE_BITS 8u
#define DIGEST_MULTIPLIER UINT64_C(0x9E3779B97F4A7C15)

static const char *const mode_words[] = {"keysh", "sh", "fornokeyupd", "forupd", "nokeyupd", "upd"};

const char *member_mode_word(uint32_t mode)
{
    return mode_words[mode];
}

/* A group is a word of four modes, in the host's byte order, and then the four xids. */
entry member_in_page(const source_page *page, uint64_t offset)
{
    const kind_facts *facts = kind_facts_of(KIND_MEMBERS);
    const uint32_t slot = (uint32_t)offset % facts->group_entries;
    uint32_t group[5];

    memcpy(group, page->data + kind_group_offset(facts, offset - page->first), sizeof group);

    const uint32_t mode = (uint8_t)(group[0] >> slot * MODE_BITS);
    const uint32_t xid = group[1 + slot];

    if (xid == 0)
        return (entry){.state = ENTRY_NONE};
    if (mode >= sizeof mode_words / sizeof mode_words[0])
        return entry_damaged(PROBLEM_BAD_VALUE);
    return (entry){.state = ENTRY_RECORDED, .value = xid, .detail = mode};
}

/* Goes by the files rather than the members' range, which only the offsets can bound. */
static entry member_at(reader *input, uint32_t offset)
{
    if (!input->has_members)
        return entry_damaged(PROBLEM_BAD_MEMBERS);

    const uint64_t number = source_resolve(&input->members, (typed_xid){.value = offset});
    const source_piece piece = source_read(&input->members, number, number + 1);

    return piece.fault == FAULT_NONE ? member_in_page(piece.page, number)
                                     : entry_damaged(PROBLEM_BAD_MEMBERS);
}

entry multixact_member(reader *input, const entry *multixact, uint32_t index)
{
    return member_at(input, multixact->first_member + index);
}

/* The stored offset, or 0 if it is not set or cannot be read. */
static uint32_t offset_of(source *log, uint64_t id)
{
    const source_piece piece = source_read(log, id, id + 1);
    uint32_t offset = 0;

    if (piece.fault == FAULT_NONE)
        memcpy(&offset, piece.page->data + (id - piece.page->first) * sizeof offset, sizeof offset);
    return offset;
}

static uint32_t end_of(source *log, uint64_t id)
{
    const uint64_t successor = skip_reserved(log, id + 1);

    if (log->has_cluster && (uint32_t)successor == slru_max(log->cluster.next_multixact, 1))
        return (uint32_t)slru_max(log->cluster.next_member, 1);
    return offset_of(log, successor);
}

entry multixact_read(reader *input, uint64_t id)
{
    const uint32_t end = end_of(&input->log, id);
    const uint32_t start = offset_of(&input->log, id);
    entry multixact = {.state = ENTRY_RECORDED, .detail = end - start, .first_member = start};

    if (start == 0)
        return entry_damaged(PROBLEM_NO_OFFSET);
    if (end == 0)
        return (entry){.state = ENTRY_END_UNKNOWN, .cause = PROBLEM_END_UNKNOWN};
    if (multixact.detail == 0 || multixact.detail > MEMBERS_MAX)
        return entry_damaged(PROBLEM_BAD_MEMBERS);
    for (uint32_t i = 0; i < multixact.detail; i++) {
        const entry member = multixact_member(input, &multixact, i);

        if (member.state != ENTRY_RECORDED && !(member.state == ENTRY_NONE && start + i == 0))
            return entry_damaged(PROBLEM_BAD_MEMBERS);
        multixact.value =
            (multixact.value + (member.value << MODE_BITS | member.detail)) * DIGEST_MULTIPLIER;
    }
    return multixact;
}

void multixact_drop_unborn(reader *input)
{
    source *log = &input->log;
    const uint64_t last = log->range.next - 1;

    if (log->range.oldest == log->range.next || source_is_lone(log) ||
        multixact_read(input, last).state != ENTRY_END_UNKNOWN)
        return;

    const uint32_t start = offset_of(log, last);
    const bool follows_members = start == 1 || member_at(input, start - 1).state == ENTRY_RECORDED;

    if (follows_members && member_at(input, start).state != ENTRY_RECORDED)
        log->range.next = last;
}
