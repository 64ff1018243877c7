/* The model of a log. */
#include "disk/model.h"

#include "support/expect.h"

#include <endian.h>
#include <slru/clog.h>
#include <string.h>

enum {
    XIDS_PER_BYTE = 4,
    XIDS_PER_WORD = 32,
    PARENT_BYTES = 4
};

static size_t page_index(const log_model *model, uint64_t entry)
{
    const uint64_t index = entry / model->geometry.page_entries - model->first_page;
    expect_at_most(index, MODEL_PAGES_MAX - 1);
    return (size_t)index;
}

uint64_t model_end_page(const log_model *model)
{
    return slru_divide_up(model->next, model->geometry.page_entries);
}

const uint8_t *model_page(const log_model *model, uint64_t page)
{
    return model->pages[page_index(model, page * model->geometry.page_entries)];
}

bool model_is_reserved(const log_model *model, uint64_t xid)
{
    return model->geometry.format == SLRU_FORMAT_POSTGRES && (uint32_t)xid < 3;
}

int model_status(const log_model *model, uint64_t xid)
{
    const uint8_t *page = model->pages[page_index(model, xid)];
    return page[xid / XIDS_PER_BYTE % SLRU_PAGE_BYTES] >> xid % XIDS_PER_BYTE * 2 & 3;
}

static void set_status(log_model *model, uint64_t xid, slru_status status)
{
    expect_equal(model_status(model, xid), SLRU_IN_PROGRESS);
    uint8_t *page = model->pages[page_index(model, xid)];
    page[xid / XIDS_PER_BYTE % SLRU_PAGE_BYTES] |= (uint8_t)(status << xid % XIDS_PER_BYTE * 2);
    if (xid == model->prepared)
        model->prepared = 0;
}

uint64_t model_parent(const log_model *model, uint64_t xid)
{
    uint32_t stored;
    memcpy(&stored, &model->pages[page_index(model, xid)][xid * PARENT_BYTES % SLRU_PAGE_BYTES],
           sizeof stored);
    if (stored == 0)
        return 0;
    return xid - (model->geometry.format == SLRU_FORMAT_NATIVE ? le32toh(stored)
                                                               : (uint32_t)xid - stored);
}

static void set_parent(log_model *model, uint64_t xid, uint32_t distance)
{
    const uint32_t stored =
        model->geometry.format == SLRU_FORMAT_NATIVE ? htole32(distance) : (uint32_t)xid - distance;
    memcpy(&model->pages[page_index(model, xid)][xid * PARENT_BYTES % SLRU_PAGE_BYTES], &stored,
           sizeof stored);
}

static void abort_if_running(log_model *model, uint64_t xid)
{
    if (model_status(model, xid) == SLRU_IN_PROGRESS)
        set_status(model, xid, SLRU_ABORTED);
}

/* Whole words at a time, since there may be a million. Reserved xids are never compared. */
static void abort_unfinished(log_model *model, uint64_t first)
{
    const uint64_t prepared = model->prepared;
    uint64_t end = model->next;
    for (first = slru_max(first, model->horizon); first < end && first % XIDS_PER_WORD; first++)
        abort_if_running(model, first);
    for (; first < end && end % XIDS_PER_WORD; end--)
        abort_if_running(model, end - 1);

    uint8_t *bytes = (uint8_t *)model->pages;
    const uint64_t base = model->first_page * SLRU_CLOG_XIDS_PER_PAGE;
    for (uint64_t xid = first; xid < end; xid += XIDS_PER_WORD) {
        uint64_t word;
        memcpy(&word, bytes + (xid - base) / XIDS_PER_BYTE, sizeof word);
        word |= (~(word | word >> 1) & UINT64_C(0x5555555555555555)) << 1;
        memcpy(bytes + (xid - base) / XIDS_PER_BYTE, &word, sizeof word);
    }
    if (prepared != 0)
        bytes[(prepared - base) / XIDS_PER_BYTE] &= (uint8_t) ~(3 << prepared % XIDS_PER_BYTE * 2);
    model->prepared = prepared;
}

static void extend(log_model *model, uint64_t next)
{
    const uint64_t old_end = model_end_page(model);
    model->next = next;
    for (uint64_t page = old_end; page < model_end_page(model); page++)
        memset(model->pages[page_index(model, page * model->geometry.page_entries)], 0,
               SLRU_PAGE_BYTES);
}

void model_apply(log_model *model, const wal_record *record)
{
    extend(model, record->next);
    switch (record->type) {
    case RECORD_COMMIT:
    case RECORD_COMMIT_TREE:
    case RECORD_ABORT:
        for (uint32_t i = 0; i < record->count; i++)
            set_status(model, record_member(record, i),
                       record->type == RECORD_ABORT ? SLRU_ABORTED : SLRU_COMMITTED);
        break;
    case RECORD_PREPARE:
        model->prepared = record->entry;
        break;
    case RECORD_PARENT:
        set_parent(model, record->entry, (uint32_t)record->value);
        break;
    case RECORD_WRITE:
        for (uint32_t i = 0; i < record->bytes; i++)
            model->pages[page_index(model, record->entry)][record->offset + i] =
                record_byte(record, i);
        break;
    case RECORD_TRUNCATE:
        model->horizon = record->entry;
        model->oldest_running = slru_max(model->oldest_running, model->horizon);
        break;
    case RECORD_CHECKPOINT:
        model->oldest_running = record->entry;
        break;
    case RECORD_RECOVERED:
        if (model->geometry.kind == SLRU_KIND_CLOG)
            abort_unfinished(model, record->entry);
        model->oldest_running = model->next;
        break;
    case RECORD_EXTEND:
        break;
    }
}

void model_rebuild(log_model *model, const slru_geometry *geometry, uint64_t start,
                   const sim_wal *wal)
{
    model->geometry = *geometry;
    model->first_page = start / geometry->page_entries;
    model->horizon = model->oldest_running = model->next = start;
    model->prepared = 0;
    memset(model->pages[0], 0, SLRU_PAGE_BYTES);
    for (uint32_t i = 0; i < wal->written; i++)
        model_apply(model, &wal->records[i]);
}
