/* Decoding the entries of each kind of log. */
#include "dump/entry.h"

#include <string.h>

#include "dump/multixact.h"
#include "format/parent.h"
#include "format/status.h"

/* The years 1970 to 9999, in microseconds since 2000. No clock gives a commit time outside them. */
#define COMMIT_TIME_MIN_US INT64_C(-946684800000000)
#define COMMIT_TIME_END_US INT64_C(252455616000000000)

bool entry_equal(const entry *one, const entry *other)
{
    return one->state == other->state && one->value == other->value &&
           one->detail == other->detail && one->cause == other->cause;
}

unsigned entry_states_of(log_kind kind)
{
    const unsigned damaged = STATE_BIT(ENTRY_DAMAGED);

    if (kind == KIND_XACT)
        return STATE_BIT(ENTRY_IN_PROGRESS) | STATE_BIT(ENTRY_COMMITTED) |
               STATE_BIT(ENTRY_ABORTED) | STATE_BIT(ENTRY_SUB_COMMITTED) | damaged;
    return STATE_BIT(kind == KIND_MULTIXACT ? ENTRY_END_UNKNOWN : ENTRY_NONE) |
           STATE_BIT(ENTRY_RECORDED) | damaged;
}

static entry recorded_if(bool present, uint64_t value, uint32_t detail)
{
    if (!present)
        return (entry){.state = ENTRY_NONE};
    return (entry){.state = ENTRY_RECORDED, .value = value, .detail = detail};
}

static entry read_parent(const source *log, const uint8_t *stored, uint64_t xid)
{
    /* Where the epoch is unknown, a parent may be in the one before. */
    const uint64_t assumed = log->epoch_known ? 0 : XID_LAP;
    uint32_t word;
    uint64_t parent;

    memcpy(&word, stored, sizeof word);
    if (!slru_parent_decode(log->geometry.format, xid + assumed, word, &parent))
        return entry_damaged(PROBLEM_BAD_PARENT);
    return recorded_if(parent != 0, source_shown(log, parent), 0);
}

static entry read_commit_time(const uint8_t *stored)
{
    int64_t time_us;
    uint16_t origin;

    memcpy(&time_us, stored, sizeof time_us);
    memcpy(&origin, stored + sizeof time_us, sizeof origin);
    if (time_us < COMMIT_TIME_MIN_US || time_us >= COMMIT_TIME_END_US)
        return entry_damaged(PROBLEM_BAD_VALUE);
    return recorded_if(time_us != 0, (uint64_t)time_us, origin);
}

entry entry_read(reader *input, const source_piece *piece, uint64_t number)
{
    const source *log = &input->log;
    const source_page *page = piece->page;

    if (piece->fault == FAULT_TRUNCATED)
        return (entry){.state = ENTRY_TRUNCATED};
    if (piece->fault != FAULT_NONE)
        return entry_damaged(problem_of_fault(piece->fault));

    const uint64_t index = number - page->first;
    if (log->kind == KIND_XACT)
        return (entry){.state = (entry_state)slru_status_in_page(page->data, index)};

    const uint8_t *stored = page->data + kind_group_offset(kind_facts_of(log->kind), index);
    switch (log->kind) {
    case KIND_SUBTRANS:
        return read_parent(log, stored, number);
    case KIND_COMMIT_TS:
        return read_commit_time(stored);
    case KIND_MULTIXACT:
        return multixact_read(input, number);
    case KIND_MEMBERS:
        return member_in_page(page, number);
    default:
        return recorded_if(!all_zero(stored, log->page_bytes),
                           slru_checksum(stored, log->page_bytes), 0);
    }
}

/* Finds where a run of statuses ends a word at a time, since most are long. */
static uint64_t status_run_end(const source_piece *piece, uint64_t xid, entry_state status)
{
    const uint64_t pattern = SLRU_WORD_ALL_COMMITTED * status;

    while (xid < piece->end) {
        uint64_t word;

        memcpy(&word, piece->page->data + (xid - piece->page->first) / SLRU_STATUSES_PER_WORD * 8,
               8);

        const uint64_t different = (le64toh(word) ^ pattern) >> slru_status_shift(xid);
        if (different != 0)
            return slru_min(xid + (uint64_t)__builtin_ctzll(different) / SLRU_STATUS_BITS,
                            piece->end);
        xid += SLRU_STATUSES_PER_WORD - xid % SLRU_STATUSES_PER_WORD;
    }
    return piece->end;
}

entry_run entry_read_run(reader *input, const source_piece *piece, uint64_t first)
{
    entry_run run = {{first, first + 1}, entry_read(input, piece, first)};

    if (piece->fault != FAULT_NONE) {
        run.range.next = piece->end;
    } else if (input->log.kind == KIND_XACT) {
        run.range.next = status_run_end(piece, first, run.value.state);
    } else if (input->log.kind != KIND_MULTIXACT) {
        for (; run.range.next < piece->end; run.range.next++) {
            const entry following = entry_read(input, piece, run.range.next);

            if (!entry_equal(&following, &run.value))
                break;
        }
    }
    return run;
}

uint64_t file_offset_of(const source *log, uint64_t page, uint32_t byte)
{
    if (source_is_native(log))
        byte =
            byte / SLRU_SECTOR_PAYLOAD_BYTES * SLRU_SECTOR_BYTES + byte % SLRU_SECTOR_PAYLOAD_BYTES;
    return slru_geometry_offset(&log->geometry, page) + byte;
}
