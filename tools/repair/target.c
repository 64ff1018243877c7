/* The log that a command works on: keeping others out, opening it, and applying a plan to it. */
#include "repair/target.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/text.h"

bool require_repairable(const source *log, log_kind kind)
{
    const char *path = log->place.directory;
    char name[SLRU_NAME_BYTES];

    if (log->kind != kind)
        return report_failure("%s is a %s, and this command needs a %s", path,
                              kind_facts_of(log->kind)->description,
                              kind_facts_of(kind)->description);
    if (log->page_bytes != SLRU_PAGE_BYTES)
        return report_failure("%s has pages of %s, and only those of 8 KiB can be repaired", path,
                              text_bytes(log->page_bytes).text);
    for (size_t i = 0; !source_is_native(log) && i < log->listing.count; i++) {
        const uint64_t segment = log->listing.segments[i];

        if (source_is_oversized(log, segment))
            return report_failure("%s/%s is longer than 32 pages of 8 KiB, and logs with larger "
                                  "pages cannot be repaired; if the excess is junk, cut it off",
                                  path, source_file_name(log, segment * SLRU_SEGMENT_PAGES, name));
    }
    return true;
}

/* A server takes the bytes of a compressed file for statuses, and so would a repair. */
static bool require_expanded(const source *log)
{
    const int64_t full_bytes = SLRU_SEGMENT_PAGES * (int64_t)log->geometry.stored_page_bytes;

    for (size_t i = 0; i < log->listing.count; i++) {
        const uint64_t segment = log->listing.segments[i];
        const int64_t bytes = source_segment_bytes(log, segment);
        const long_text path =
            path_join(log->place.directory, source_stored_name(log, segment).text);
        bool expanded = false;
        const int file = bytes > 0 && bytes < full_bytes ? path_open(path.text, &expanded) : -1;

        if (file >= 0)
            close(file);
        if (expanded)
            return report_failure("%s is compressed, which no engine can read; move it out of the "
                                  "log, and give it to --from",
                                  path.text);
    }
    return true;
}

static bool open_log(repair_target *target, target_need need)
{
    const invocation *call = target->call;
    const source_options options = {.kind = call->values[OPTION_KIND],
                                    .plain_only = need != NEED_ORIGINAL,
                                    .oldest_xid = call->values[OPTION_OLDEST_XID],
                                    .next_xid = call->values[OPTION_NEXT_XID]};
    source *log = &target->log;

    if (need == NEED_DIRECTORY)
        return true;
    target->has_log = source_open(log, call->operands[0], &options);
    if (!target->has_log || need == NEED_ANY_LOG)
        return target->has_log;
    if (source_is_native(log) && !log->has_control)
        return report_failure("%s has no usable control file; run 'slru-repair rebuild-control' "
                              "first",
                              log->place.directory);
    if (source_is_native(log) && options.oldest_xid != NULL)
        return report_failure("--oldest-xid does not apply: %s has a control file that says so",
                              log->place.directory);

    const bool other_kind = need == NEED_DURABLE_LOG && log->kind >= KIND_COMMIT_TS;
    return require_repairable(log, other_kind ? log->kind : KIND_XACT) &&
           (need == NEED_ORIGINAL || require_expanded(log));
}

static bool server_is_gone(const repair_target *target, bool will_write)
{
    return target->place.cluster[0] == '\0' || server_check_gone(target->place.cluster, will_write);
}

static bool find_target(repair_target *target, target_need need)
{
    const invocation *call = target->call;
    const char *path = call->operands[0];

    if (!location_find(&target->place, path, call->values[OPTION_KIND]))
        return false;
    if (target->place.in_archive)
        return report_failure("%s is an archive, which can only be a copy; unpack it first", path);
    if (target->place.lone_name[0] != '\0')
        return report_failure("%s is one file; name the directory of the log", path);
    return need == NEED_ORIGINAL || server_is_gone(target, has_option(call, OPTION_APPLY));
}

/* The lock is refused beside a server that cannot be seen, where a mere plan is still of use. */
static bool keep_others_out(repair_target *target, target_need need)
{
    if (target->place.cluster[0] != '\0' && need != NEED_ORIGINAL &&
        !has_option(target->call, OPTION_APPLY))
        return true;
    target->lock = lock_take(target->directory.path);
    return target->lock != NULL;
}

tool_status target_run(const invocation *call, const char *command, target_need need,
                       tool_status (*work)(repair_target *target))
{
    repair_target target = {.call = call, .command = command};
    tool_status status = TOOL_FAILED;

    if (!find_target(&target, need) ||
        !directory_open(&target.directory, target.place.directory, false))
        return TOOL_FAILED;
    if (keep_others_out(&target, need) && open_log(&target, need) &&
        undo_init(&target.undo, &target.directory, target.place.cluster,
                  call->values[OPTION_UNDO_DIR])) {
        status = work(&target);
        undo_close(&target.undo);
    }
    if (target.has_log)
        source_close(&target.log);
    lock_release(target.lock);
    directory_close(&target.directory);
    return status;
}

void target_begin_plan(repair_target *target)
{
    plan_begin(&target->plan, target->call, target->command, target->directory.path, &target->log);
}

void target_describe_control(repair_target *target, const slru_control *control,
                             const slru_geometry *geometry)
{
    repair_plan *plan = &target->plan;
    const uint64_t end = slru_max(control->durable_end * geometry->page_entries, control->horizon);

    plan_detail(plan, "kind", geometry->kind_noun);
    plan_detail(plan, "uuid", text_uuid(control->identity.uuid).text);
    plan_detail(plan, "oldest", text_format("%" PRIu64, control->horizon).text);
    plan_detail(plan, "end", text_format("%" PRIu64, end).text);
    if (control->txn_mode != SLRU_TXN_OFF)
        plan_detail(plan, "txn", txn_mode_word(control->txn_mode));
    plan_detail(plan, "state", control->clean ? "clean" : "needs recovery");
}

const char *change_verb(const file_image *from, const file_image *to)
{
    if (!to->exists)
        return "remove";
    return from->exists ? "replace" : "create";
}

bool target_change(repair_target *target, const file_change *entry)
{
    plan_file(&target->plan, entry->name, change_verb(&entry->before, &entry->after));
    return !has_option(target->call, OPTION_APPLY) || undo_add(&target->undo, entry);
}

plan_outcome target_apply(repair_target *target)
{
    undo_records *undo = &target->undo;
    char record[PATH_MAX + SLRU_NAME_BYTES];

    if (target->plan.file_count == 0)
        return OUTCOME_NOTHING_TO_DO;
    if (!has_option(target->call, OPTION_APPLY))
        return OUTCOME_PLANNED;

    /* PostgreSQL knows nothing of our lock, and may have been started during the planning. */
    if (!server_is_gone(target, true) || !lock_check_alone(target->lock) ||
        !undo_publish(undo, target->command))
        return OUTCOME_FAILED;
    snprintf(record, sizeof record, "%s/%s", undo->path, undo->record.name);
    plan_detail(&target->plan, "undo_record", record);
    if (undo_play(undo, UNDO_FORWARDS))
        return OUTCOME_APPLIED;
    report_note("every file is whole, but some may be repaired and others not: run the command "
                "again to finish, or 'slru-repair undo' to go back");
    return OUTCOME_FAILED;
}
