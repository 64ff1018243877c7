/* Keeping and weighing the evidence. */
#include "repair/evidence/evidence.h"

#include <string.h>
#include <sys/mman.h>

#include "cli/report.h"

#define PAGE_GROUP_BYTES (PAGE_XIDS / GROUP_XIDS / 8)

/* Only the parts that are written take memory. One more byte follows, which stays zero. */
static uint8_t *reserve(uint64_t bytes)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    /* cppcheck-suppress invalidFunctionArg */
    void *memory = mmap(NULL, (size_t)bytes + 1, PROT_READ | PROT_WRITE, flags, -1, 0);

    if (memory == MAP_FAILED)
        return allocated(NULL);
    return memory;
}

static void load_page(source *log, uint64_t number, uint8_t packed[SLRU_PAGE_BYTES])
{
    const source_page *page = statuses_read(log, number);

    /* What is left of a page that was cut short still counts. Sub-committed becomes in progress. */
    memcpy(packed, page->stored, page->stored_bytes);
    for (size_t at = 0; at < page->stored_bytes; at += sizeof(uint64_t)) {
        uint64_t word;

        memcpy(&word, packed + at, sizeof word);
        word &= ~((word & word >> 1 & SLRU_WORD_ALL_COMMITTED) * 3);
        memcpy(packed + at, &word, sizeof word);
    }
}

static void note_committed_groups(const uint8_t packed[SLRU_PAGE_BYTES],
                                  uint8_t bits[PAGE_GROUP_BYTES])
{
    for (size_t group = 0; group < PAGE_XIDS / GROUP_XIDS; group++) {
        uint64_t words[2];

        memcpy(words, packed + group * sizeof words, sizeof words);
        bits[group / 8] |=
            (uint8_t)((words[0] == SLRU_WORD_ALL_COMMITTED && words[1] == SLRU_WORD_ALL_COMMITTED)
                      << group % 8);
    }
}

bool evidence_open(evidence *facts, source *log)
{
    const uint64_t first_page = source_page_of(log, log->range.oldest);

    *facts = (evidence){.range = log->range,
                        .first = first_page * PAGE_XIDS,
                        .pages = source_page_end(log, log->range.next) - first_page,
                        .complete_from = UINT64_MAX};
    facts->statuses = reserve(facts->pages * SLRU_PAGE_BYTES);
    facts->all_committed = reserve(facts->pages * PAGE_GROUP_BYTES);
    facts->marks = reserve(facts->pages * PAGE_XIDS);
    facts->page_is_marked = allocated(calloc((size_t)facts->pages + 1, sizeof(bool)));
    for (uint64_t i = 0; i < facts->pages; i++) {
        uint8_t *packed = facts->statuses + i * SLRU_PAGE_BYTES;

        load_page(log, first_page + i, packed);
        note_committed_groups(packed, facts->all_committed + i * PAGE_GROUP_BYTES);
    }
    if (source_was_permitted(log))
        return true;
    evidence_close(facts);
    return false;
}

void evidence_close(evidence *facts)
{
    munmap(facts->statuses, (size_t)(facts->pages * SLRU_PAGE_BYTES) + 1);
    munmap(facts->all_committed, (size_t)(facts->pages * PAGE_GROUP_BYTES) + 1);
    munmap(facts->marks, (size_t)(facts->pages * PAGE_XIDS) + 1);
    free(facts->page_is_marked);
}

void evidence_testify(evidence *facts, witness who, uint64_t xid, slru_status status)
{
    if (xid >= facts->range.oldest && xid < facts->range.next && !slru_xid_is_reserved(xid) &&
        (evidence_logged(facts, xid) != status || facts->keeps_agreement))
        evidence_mark(facts, xid, mark_of(who, status));
}

/*
 * The WAL is the record from which all else is made, and a copy was taken before the damage. The
 * log may have been filled with a guess. A server that ran on a damaged log took every lost xid for
 * aborted and left hints that say so, which makes those the weakest word of all.
 */
ruling evidence_rule(const evidence *facts, uint64_t xid)
{
    const uint8_t marks = evidence_marks(facts, xid);
    const unsigned hints = marks_by(marks, WITNESS_HINTS);
    const unsigned most_reliable_first[] = {marks_by(marks, WITNESS_WAL),
                                            marks_by(marks, WITNESS_COPY), hints & SLRU_COMMITTED,
                                            evidence_logged(facts, xid), hints & SLRU_ABORTED};
    unsigned chosen = 0;
    unsigned all = 0;

    if (marks == 0)
        return (ruling){evidence_logged(facts, xid), false};
    for (size_t i = 0; i < sizeof most_reliable_first / sizeof *most_reliable_first; i++) {
        chosen = chosen != 0 ? chosen : most_reliable_first[i];
        all |= most_reliable_first[i];
    }
    return (ruling){(chosen & SLRU_COMMITTED) != 0 ? SLRU_COMMITTED : (slru_status)chosen,
                    all == (SLRU_COMMITTED | SLRU_ABORTED)};
}
