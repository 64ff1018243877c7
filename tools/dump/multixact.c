/* Checking a multixact and its members. */
#include "dump/multixact.h"

#include "cluster/multixact.h"

#define MODE_BITS 8u
#define DIGEST_MULTIPLIER UINT64_C(0x9E3779B97F4A7C15)

static const char *const mode_words[MEMBER_MODES] = {"keysh",  "sh",       "fornokeyupd",
                                                     "forupd", "nokeyupd", "upd"};

const char *member_mode_word(uint32_t mode)
{
    return mode_words[mode];
}

static entry entry_of(stored_member member)
{
    if (member.xid == 0)
        return (entry){.state = ENTRY_NONE};
    if (member.mode >= MEMBER_MODES)
        return entry_damaged(PROBLEM_BAD_VALUE);
    return (entry){.state = ENTRY_RECORDED, .value = member.xid, .detail = member.mode};
}

entry member_in_page(const source_page *page, uint64_t offset)
{
    return entry_of(multixact_member_in_page(page, offset));
}

static entry member_at(reader *input, uint32_t offset)
{
    stored_member member;

    return input->has_members && multixact_member_at(&input->members, offset, &member)
               ? entry_of(member)
               : entry_damaged(PROBLEM_BAD_MEMBERS);
}

entry multixact_member(reader *input, const entry *multixact, uint32_t index)
{
    return member_at(input, multixact->first_member + index);
}

entry multixact_read(reader *input, uint64_t id)
{
    const uint32_t end = multixact_end(&input->log, id);
    const uint32_t start = multixact_start(&input->log, id);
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

    const uint32_t start = multixact_start(log, last);
    const bool follows_members = start == 1 || member_at(input, start - 1).state == ENTRY_RECORDED;

    if (follows_members && member_at(input, start).state != ENTRY_RECORDED)
        log->range.next = last;
}

void multixact_bound_members(reader *input)
{
    source *log = &input->log;

    if (!input->has_members || !input->members.has_cluster)
        return;

    const uint32_t next = (uint32_t)slru_max(log->cluster.next_member, 1);
    const uint32_t start = log->range.oldest < source_checkpointed_end(log)
                               ? multixact_start(log, log->range.oldest)
                               : next;
    if (start != 0)
        source_adopt_range(&input->members, (slru_range){start, (uint64_t)start + (next - start)});
}
