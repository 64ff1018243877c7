/* Finding blocks that have probably been zeroed or overwritten. */
#include "dump/verify/suspect.h"

#include "cluster/multixact.h"
#include "dump/multixact.h"
#include "dump/tally.h"

#define BLOCK_BYTES 4096u
#define BLOCK_STATUSES (BLOCK_BYTES * 4)

/* A crash in the middle of a commit leaves sub-committed xids only until the WAL is replayed. */
#define SUB_COMMITTED_PLAUSIBLE_MAX 64u

/*
 * The end of the xids that had all finished when the files were last made whole. Later ones may
 * be in progress for good reason, thousands in a row if they are one transaction's savepoints.
 */
static uint64_t finished_end(const source *log)
{
    const uint64_t end = source_checkpointed_end(log);
    const uint32_t active = log->cluster.oldest_active_xid;

    if (log->cluster.ahead_of_logs)
        return log->range.oldest;
    if (log->cluster.shut_down || active == 0)
        return end;
    return slru_min(end, source_resolve(log, (typed_xid){.value = active}));
}

/* In ASCII no byte has its top bit set, so every fourth xid would have escaped all those aborts. */
static bool looks_like_text(const uint8_t *data, size_t bytes, const tally *counts)
{
    const uint64_t many = slru_max(tally_total(counts) / 16, SOURCE_UNFINISHED_PLAUSIBLE_MAX);

    if (counts->of[ENTRY_IN_PROGRESS] < many || counts->of[ENTRY_ABORTED] < many)
        return false;
    for (size_t i = 0; i < bytes; i++) {
        if (data[i] >= 0x80)
            return false;
    }
    return true;
}

static problem judge_block(reader *input, const source_piece *piece, slru_range block)
{
    const uint64_t count = block.next - block.oldest;
    tally counts = {0};

    tally_add(&counts, input, piece, block);
    if (counts.of[ENTRY_IN_PROGRESS] == count && count > SOURCE_UNFINISHED_PLAUSIBLE_MAX)
        return PROBLEM_ZERO_BLOCK;
    if (counts.of[ENTRY_SUB_COMMITTED] > SUB_COMMITTED_PLAUSIBLE_MAX ||
        looks_like_text(piece->page->data + (block.oldest - piece->page->first) / 4,
                        (size_t)count / 4, &counts))
        return PROBLEM_IMPLAUSIBLE;
    return PROBLEM_NONE;
}

void suspect_statuses(findings *report, reader *input, const source_piece *piece)
{
    const uint64_t end = slru_min(piece->end, finished_end(&input->log));

    for (uint64_t xid = piece->first; xid < end;) {
        const slru_range block = {xid, slru_min(end, xid - xid % BLOCK_STATUSES + BLOCK_STATUSES)};
        const problem cause = judge_block(input, piece, block);

        if (cause != PROBLEM_NONE)
            findings_add(report, (finding){.cause = cause, .log = &input->log, .range = block});
        xid = block.next;
    }
}

bool suspect_ends_implausibly(reader *input, slru_range range)
{
    const uint64_t last = range.next - 1;

    if (input->log.kind == KIND_MULTIXACT) {
        const uint32_t before = multixact_start(&input->log, last - 1);

        return before != 0 && multixact_start(&input->log, last) - before - 1 >= MEMBERS_MAX;
    }

    const uint64_t page_first = source_first_entry(&input->log, source_page_of(&input->log, last));
    const uint64_t first =
        slru_max(slru_max(range.oldest, page_first), last - last % BLOCK_STATUSES);
    const source_piece piece = source_read(&input->log, first, range.next);

    return judge_block(input, &piece, (slru_range){piece.first, piece.end}) == PROBLEM_IMPLAUSIBLE;
}

static bool has_commit(reader *statuses, slru_range range)
{
    tally counts = {0};

    for (uint64_t xid = slru_max(range.oldest, statuses->log.range.oldest); xid < range.next;) {
        const source_piece piece = source_read(&statuses->log, xid, range.next);

        tally_add(&counts, statuses, &piece, (slru_range){piece.first, piece.end});
        xid = piece.end;
    }
    return counts.of[ENTRY_COMMITTED] > 0;
}

void suspect_commit_times(findings *report, reader *times, reader *statuses)
{
    source *log = &times->log;
    const uint32_t entry_bytes = kind_facts_of(KIND_COMMIT_TS)->group_bytes;
    const uint32_t block_bytes = (uint32_t)slru_min(BLOCK_BYTES, log->page_bytes);
    const slru_range range = {log->range.oldest, finished_end(log)};

    if (range.oldest >= range.next)
        return;
    for (walk path = walk_begin(log, range, "verifying"); walk_next(&path);) {
        const source_page *page = path.piece.page;

        for (uint32_t at = 0; at < log->page_bytes && path.piece.fault == FAULT_NONE;
             at += block_bytes) {
            const slru_range block = {
                slru_max(path.piece.first, page->first + slru_divide_up(at, entry_bytes)),
                slru_min(path.piece.end, page->first + (at + block_bytes) / entry_bytes)};

            if (all_zero(page->data + at, block_bytes) && has_commit(statuses, block))
                findings_add(report,
                             (finding){.cause = PROBLEM_ZERO_BLOCK, .log = log, .range = block});
        }
    }
}
