/* A snapshot as JSON: one object on one line, so that repeated reports can be read as they come. */
#include "cli/emit.h"
#include "dump/live/snapshot.h"
#include "source/kind.h"

static json_t *with_flags(json_t *object, const flag_name *names, uint32_t flags)
{
    for (const flag_name *flag = names; flag->name != NULL; flag++)
        json_object_set_new(object, flag->name, json_boolean((flags & flag->flag) != 0));
    return object;
}

static json_t *slot_json(const slru_slot_stats *slot)
{
    if ((slot->state & SLRU_SLOT_USED) == 0)
        return json_null();
    return with_flags(
        json_pack("{s:o, s:o}", "page", emit_number(slot->page), "lsn", emit_number(slot->lsn)),
        slot_flags, slot->state);
}

static json_t *banks_json(const snapshot *taken)
{
    json_t *banks = json_array();

    for (uint32_t i = 0; i < taken->stats.layout.banks; i++) {
        const slru_bank_stats *bank = &taken->banks[i];
        json_t *slots = json_array();

        for (uint32_t slot = 0; slot < bank->slots; slot++)
            json_array_append_new(slots, slot_json(&taken->slots[bank->first_slot + slot]));
        json_array_append_new(banks, json_pack("{s:o, s:o, s:o}", "lock_waits",
                                               emit_number(bank->lock_waits), "lock_wait_ns",
                                               emit_number(bank->lock_wait_ns), "slots", slots));
    }
    return banks;
}

static json_t *number_or_null(uint64_t number)
{
    return number != 0 ? emit_number(number) : json_null();
}

static json_t *client_json(const slru_client_stats *client)
{
    return json_pack("{s:I, s:b, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "pid",
                     (json_int_t)client->pid, "read_only", client->read_only != 0, "begun_xid",
                     number_or_null(client->begun_xid), "lookups", emit_number(client->lookups),
                     "changes", emit_number(client->changes), "xid", number_or_null(client->xid),
                     "xid_since_unix_ms", number_or_null(client->xid_since_unix_ms), "snapshot_xid",
                     number_or_null(client->snapshot_xid), "snapshot_since_unix_ms",
                     number_or_null(client->snapshot_since_unix_ms));
}

static json_t *clients_json(const snapshot *taken)
{
    json_t *clients = json_array();

    for (uint32_t i = 0; i < taken->stats.layout.max_clients; i++) {
        if (taken->clients[i].pid != 0)
            json_array_append_new(clients, client_json(&taken->clients[i]));
    }
    return clients;
}

static json_t *transactions_json(const snapshot *taken)
{
    const slru_stats *stats = &taken->stats;

    if (stats->next_xid == 0)
        return json_null();
    return json_pack("{s:o, s:i, s:i, s:o, s:s, s:o?, s:o}", "next_xid",
                     emit_number(stats->next_xid), "running", (int)stats->running, "prepared",
                     (int)stats->prepared, "oldest_needed_xid",
                     emit_number(stats->oldest_needed_xid), "holder", holder_name(taken),
                     "holder_pid", stats->holder_pid != 0 ? json_integer(stats->holder_pid) : NULL,
                     "held_since_unix_ms", number_or_null(stats->held_since_unix_ms));
}

static json_t *writer_json(const snapshot *taken)
{
    const slru_stats *stats = &taken->stats;

    if ((stats->state & SLRU_STATE_WRITER) == 0)
        return json_null();
    return json_pack("{s:I, s:o?, s:s?, s:i}", "pid", (json_int_t)stats->writer_pid, "idle_seconds",
                     stats->writer_step_unix_ms != 0 ? json_real(writer_idle_seconds(taken)) : NULL,
                     "error", stats->writer_error != 0 ? slru_strerror(stats->writer_error) : NULL,
                     "errno", (int)stats->writer_errno);
}

static json_t *ages_json(const slru_stats *stats)
{
    json_t *ages = json_array();

    for (size_t bucket = 0; bucket < SLRU_AGE_BUCKETS; bucket++)
        json_array_append_new(
            ages,
            json_pack("{s:o?, s:o}", "age_max",
                      bucket + 1 < SLRU_AGE_BUCKETS ? emit_number(bucket_age_max(bucket)) : NULL,
                      "lookups", emit_number(stats->lookups_by_age[bucket])));
    return ages;
}

static json_t *cache_json(const slru_stats *stats)
{
    const slru_layout *layout = &stats->layout;

    return json_pack("{s:i, s:i, s:i, s:o, s:o, s:i, s:i}", "buffers", (int)layout->buffers,
                     "pinned_pages", (int)layout->pinned_pages, "max_clients",
                     (int)layout->max_clients, "summary_bytes", emit_number(layout->summary_bytes),
                     "bytes", emit_number(layout->bytes), "cached_pages", (int)stats->cached_pages,
                     "dirty_pages", (int)stats->dirty_pages);
}

void snapshot_print_json(const snapshot *taken)
{
    const slru_stats *stats = &taken->stats;
    json_t *report = json_object();
    json_t *totals = json_object();
    json_t *rates = json_object();

    for (const counter *which = counters; which->name != NULL; which++) {
        json_object_set_new(totals, which->name,
                            emit_number(counter_value(&stats->counters, which)));
        json_object_set_new(rates, which->name, json_real(counter_rate(taken, which)));
    }
    json_object_set_new(totals, "sync_ns", emit_number(stats->counters.sync_ns));
    json_object_set_new(report, "path", emit_text(taken->path));
    json_object_set_new(report, "kind", json_string(kind_facts_of((log_kind)stats->kind)->name));
    json_object_set_new(report, "unix_ms", emit_number(taken->taken_unix_ms));
    json_object_set_new(report, "since_unix_ms", emit_number(stats->since_unix_ms));
    json_object_set_new(report, "state", with_flags(json_object(), state_flags, stats->state));
    json_object_set_new(report, "oldest_xid", emit_number(stats->oldest_xid));
    json_object_set_new(report, "end_xid", emit_number(stats->end_xid));
    json_object_set_new(report, "checkpoint_number", emit_number(stats->checkpoint_number));
    json_object_set_new(report, "flushed_lsn", emit_number(stats->flushed_lsn));
    json_object_set_new(report, "in_doubt", json_integer(stats->in_doubt));
    json_object_set_new(report, "longest_sync_ns", emit_number(stats->longest_sync_ns));
    json_object_set_new(report, "cache", cache_json(stats));
    json_object_set_new(report, "counters", totals);
    json_object_set_new(report, "rate_seconds", json_real(taken->recent_seconds));
    json_object_set_new(report, "rates", rates);
    json_object_set_new(report, "hit_ratio",
                        lookups_in(&taken->recent) > 0 ? json_real(hit_ratio(taken)) : json_null());
    json_object_set_new(report, "transactions", transactions_json(taken));
    json_object_set_new(report, "writer", writer_json(taken));
    json_object_set_new(report, "banks", banks_json(taken));
    json_object_set_new(report, "clients", clients_json(taken));
    json_object_set_new(report, "lookups_by_age", ages_json(stats));
    emit_line(report);
}
