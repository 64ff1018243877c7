/* Comparisons of a log with its model. */
#include "disk/audit.h"

#include "disk/arena.h"
#include "disk/story.h"
#include "format/status.h"
#include "store/native.h"
#include "support/fixture.h"
#include "support/suite.h"

#include <string.h>

/* ---- Through the library ---- */

/* Stores a status, a parent, or the hash of a plain page. */
static int look_up(const sim_engine *engine, uint64_t entry, uint64_t *value)
{
    if (engine->geometry.kind == SLRU_KIND_SUBTRANS)
        return slru_subtrans_get_parent(engine->client, entry, value);
    if (engine->geometry.kind == SLRU_KIND_CLOG) {
        const int status = slru_clog_get(engine->client, entry);
        *value = (uint64_t)status;
        return status < 0 ? status : SLRU_OK;
    }
    uint8_t page[SLRU_PAGE_BYTES];
    const int result = slru_pages_read(engine->client, entry, 0, page, sizeof page);
    if (result == SLRU_OK)
        *value = slru_checksum(page, sizeof page);
    return result;
}

static uint64_t modelled_value(const log_model *model, uint64_t entry)
{
    if (model->geometry.kind == SLRU_KIND_SUBTRANS)
        return model_parent(model, entry);
    if (model->geometry.kind == SLRU_KIND_CLOG)
        return (uint64_t)model_status(model, entry);
    return slru_checksum(model_page(model, entry), SLRU_PAGE_BYTES);
}

static void audit_entry(sim_engine *engine, uint64_t entry)
{
    const log_model *model = &engine->model;
    if (entry < model->geometry.first_entry || entry > model->geometry.last_entry ||
        model_is_reserved(model, entry))
        return;

    uint64_t value = 0;
    int result;
    do
        result = look_up(engine, entry, &value);
    while (result < 0 && result != SLRU_ETRUNCATED && result != SLRU_EUNASSIGNED &&
           engine_endure(engine, result, slru_client_error(engine->client)));

    /* A log with no live entry need not have the page that its next one will be on. */
    if (result == SLRU_EUNASSIGNED && entry >= model->next && model->horizon == model->next)
        return;
    const int wanted = entry < model->horizon ? SLRU_ETRUNCATED
                       : entry / model->geometry.page_entries >= model_end_page(model)
                           ? SLRU_EUNASSIGNED
                           : SLRU_OK;
    insist(result == wanted, "entry %" PRIu64 " gave code %d, not %d", entry, result, wanted);
    insist(result < 0 || value == modelled_value(model, entry),
           "entry %" PRIu64 " is %" PRIu64 ", not %" PRIu64, entry, value,
           modelled_value(model, entry));
}

void audit_record(sim_engine *engine, const wal_record *record)
{
    const uint64_t entry = record->entry;
    audit_entry(engine, record->type == RECORD_EXTEND ? record->next - 1 : entry);
    if (record->count > 1) {
        audit_entry(engine, record_member(record, record->count / 2));
        audit_entry(engine, record_member(record, record->count - 1));
        audit_entry(engine, record_member(record, record->count - 1) + 1);
    }
}

void audit_lookups(sim_engine *engine)
{
    const log_model *model = &engine->model;
    const uint64_t edges[] = {model->horizon - 1, model->horizon, model->next - 1, model->next,
                              model_end_page(model) * model->geometry.page_entries};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        audit_entry(engine, edges[i]);
    for (uint32_t i = 0; i < engine->wal.ever_written; i++)
        audit_record(engine, &engine->wal.records[i]);
}

/* ---- In the files ---- */

static bool read_control(const sim_disk *disk, slru_control *control)
{
    const sim_file *file = disk_find(disk, SLRU_CONTROL_NAME);
    if (!file)
        return false;
    uint8_t stored[SLRU_CONTROL_BYTES];
    slru_error error;
    const size_t bytes = sim_file_read(file, stored, sizeof stored, 0);
    insist(slru_control_decode(stored, bytes, control, &error) == SLRU_OK, "the control file %s",
           error.message);
    return true;
}

static void audit_page(const log_model *model, const sim_disk *disk, const slru_identity *identity,
                       uint64_t page)
{
    const slru_geometry *geometry = &model->geometry;
    const sim_file *file = disk_segment(disk, geometry, page);
    uint8_t image[SLRU_IMAGE_BYTES];
    insist(file &&
               sim_file_read(file, image, geometry->stored_page_bytes,
                             slru_geometry_offset(geometry, page)) == geometry->stored_page_bytes,
           "page %" PRIu64 " is not on the disk", page);
    uint8_t decoded[SLRU_PAGE_BYTES];
    insist(!identity || slru_image_decode(identity, page, image, sizeof image, decoded) == 0,
           "page %" PRIu64 " has invalid sectors", page);

    /* Entries below the horizon may hold anything, and so may PostgreSQL's reserved xids. */
    uint64_t first = slru_max(model->horizon, page * geometry->page_entries);
    while (model_is_reserved(model, first))
        first++;
    size_t at = (size_t)slru_divide_up((first - page * geometry->page_entries) * SLRU_PAGE_BYTES,
                                       geometry->page_entries);
    const uint8_t *actual = identity ? decoded : image;
    const uint8_t *wanted = model_page(model, page);
    if (memcmp(actual + at, wanted + at, SLRU_PAGE_BYTES - at) == 0)
        return;
    while (actual[at] == wanted[at])
        at++;
    insist(false, "byte %zu of page %" PRIu64 " is %02X on the disk, not %02X", at, page,
           actual[at], wanted[at]);
}

void audit_durable(sim_engine *engine)
{
    if (engine->temporary)
        return;
    const log_model *model = &engine->model;
    const size_t mark = arena_mark();
    const sim_disk *disk = disk_cut(engine->disk, &fate_lose_all, &engine->random);
    slru_control control;
    const bool native = model->geometry.format == SLRU_FORMAT_NATIVE;
    insist(read_control(disk, &control) == native, "the control file is missing or out of place");
    insist(!native || control.horizon == model->horizon, "the horizon is %" PRIu64,
           control.horizon);
    for (uint64_t page = model->horizon / model->geometry.page_entries;
         model->horizon < model->next && page < model_end_page(model); page++)
        audit_page(model, disk, native ? &control.identity : NULL, page);
    arena_release(mark);
}

void audit_segments(const sim_engine *engine)
{
    const log_model *model = &engine->model;
    const uint64_t first = model->horizon / model->geometry.page_entries / SLRU_SEGMENT_PAGES;
    const uint64_t end = slru_divide_up(model_end_page(model), SLRU_SEGMENT_PAGES);
    const disk_listing *listing = engine->temporary ? &engine->disk->cached : &engine->disk->synced;
    for (size_t i = 0; i < DISK_NAMES_MAX; i++) {
        const disk_entry *entry = &listing->entries[i];
        uint64_t number;
        if (!entry->file || !slru_geometry_parse(&model->geometry, entry->name, &number))
            continue;
        number = slru_geometry_unwrap(&model->geometry, number, first);
        insist(number >= first && number < end, "segment %s is left over", entry->name);
    }
}

static bool holds_write(const uint8_t *page, const wal_record *record, uint32_t from)
{
    for (uint32_t i = from; i < from + sizeof record->value; i++)
        if (page[record->offset + i] != record_byte(record, i))
            return false;
    return true;
}

/* Whether a version of a page shows any part of the record's change. */
static bool shows_change(const slru_geometry *geometry, uint64_t page, const uint8_t *data,
                         const wal_record *record)
{
    if (record->type == RECORD_WRITE)
        return page == record->entry &&
               (holds_write(data, record, 0) ||
                holds_write(data, record, record->bytes - (uint32_t)sizeof record->value));
    for (uint32_t i = 0; i < record->count; i++) {
        const uint64_t xid = record_member(record, i);
        if (xid / geometry->page_entries == page &&
            slru_status_in_page(data, xid % geometry->page_entries) == SLRU_COMMITTED)
            return true;
    }
    return false;
}

static bool has_reached_segment(const sim_engine *engine, const wal_record *record)
{
    const slru_geometry *geometry = &engine->geometry;
    uint64_t loaded = UINT64_MAX;
    for (uint32_t i = 0; i < slru_max(record->count, 1); i++) {
        const uint64_t page = record_member(record, i) / geometry->page_entries;
        uint8_t data[SLRU_PAGE_BYTES];
        if (page == loaded)
            continue;
        loaded = page;
        disk_read_payload(engine->disk, geometry, page, data);
        if (shows_change(geometry, page, data, record))
            return true;
    }
    return false;
}

static bool has_reached_journal(const sim_engine *engine, const wal_record *record)
{
    const sim_file *journal = disk_find(engine->disk, SLRU_JOURNAL_NAME);
    uint8_t image[SLRU_IMAGE_BYTES];
    for (uint64_t at = 2 * SLRU_SECTOR_BYTES;
         journal && sim_file_read(journal, image, sizeof image, at) == sizeof image;
         at += sizeof image) {
        slru_identity identity;
        uint64_t page;
        uint8_t data[SLRU_PAGE_BYTES];
        if (slru_image_identify(image, &identity, &page) &&
            slru_image_decode(&identity, page, image, sizeof image, data) == 0 &&
            shows_change(&engine->geometry, page, data, record))
            return true;
    }
    return false;
}

static bool has_reached_file(const sim_engine *engine, const wal_record *record)
{
    return (record->type == RECORD_WRITE || record->type == RECORD_COMMIT ||
            record->type == RECORD_COMMIT_TREE) &&
           (has_reached_segment(engine, record) || has_reached_journal(engine, record));
}

void audit_write_ahead(const sim_engine *engine)
{
    const sim_wal *wal = &engine->wal;
    for (uint32_t i = wal->flushed; i < wal->written; i++)
        insist(!has_reached_file(engine, &wal->records[i]),
               "a file holds the change at LSN %u, but the WAL is flushed only to %u", i + 1,
               wal->flushed);
}

/* ---- Before recovery ---- */

static void audit_crashed_status(const sim_engine *engine, slru_client *reader, uint64_t xid,
                                 bool checkpointed)
{
    const log_model *model = &engine->model;
    const int status = slru_clog_get(reader, xid);
    insist(status >= 0 || status == SLRU_ETRUNCATED || status == SLRU_EUNASSIGNED,
           "before recovery: %s", slru_client_error(reader)->message);
    if (xid < model->horizon)
        return;
    const int wanted = xid < model->next ? model_status(model, xid) : SLRU_IN_PROGRESS;
    const bool contradicts = slru_status_is_final((slru_status)status) &&
                             (status == SLRU_COMMITTED) != (wanted == SLRU_COMMITTED);
    insist(checkpointed ? status == wanted : !contradicts,
           "before recovery, xid %" PRIu64 " is %d and not %d", xid, status, wanted);
}

void audit_crashed(sim_engine *engine)
{
    slru_control control;
    if (!read_control(engine->disk, &control))
        return;
    if (control.clean)
        audit_durable(engine);
    if (engine->geometry.kind != SLRU_KIND_CLOG)
        return;

    const slru_config config = engine_config(engine, SLRU_READ_ONLY);
    slru_log *log;
    slru_error error;
    insist(try_open(&config, &log, &error) == SLRU_OK, "before recovery: %s", error.message);
    const test_log reader = {log, open_client(log)};
    const uint32_t checkpoint_lsn = engine_checkpoint_lsn(engine);
    for (uint32_t i = 0; i < engine->wal.ever_written; i++) {
        const wal_record *record = &engine->wal.records[i];
        if (record->count > 0)
            audit_crashed_status(engine, reader.client, record_member(record, record->count - 1),
                                 i < checkpoint_lsn);
    }
    test_log_close(reader);
    insist(engine->disk->changes == 0, "a reader changed the disk");
}
