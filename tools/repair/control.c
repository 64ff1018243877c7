/* slru-repair rebuild-control: a native log's control file, from what its segments say. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report.h"
#include "repair/target.h"

/* More than this is a stray file or a mistyped xid rather than a loss. */
#define MISSING_PAGES_MAX SLRU_EXTEND_PAGES_MAX

/* Taking the wrong side between two logs would condemn the right one's segments as damaged. */
static bool check_one_identity(source *log)
{
    char name[SLRU_NAME_BYTES];
    bool identified = false;

    progress_begin("reading", log->listing.count);
    for (size_t i = 0; i < log->listing.count; i++) {
        slru_identity identity;
        uint64_t page;

        progress_update(i);
        slru_geometry_name(&log->geometry, log->listing.segments[i], name);
        if (!source_identify_file(log, name, &identity, &page))
            continue;
        identified = true;
        if (memcmp(identity.uuid, log->control.identity.uuid, SLRU_UUID_BYTES) != 0) {
            progress_end();
            return report_failure("%s/%s and the newest segment are of different logs; move the "
                                  "stranger away ('slru-dump info FILE' shows each one's UUID)",
                                  log->place.directory, name);
        }
    }
    progress_end();
    if (!source_was_permitted(log))
        return false;
    return identified || report_failure("no page in %s is intact enough to say which log it is; "
                                        "restore the directory from a backup",
                                        log->place.directory);
}

static bool check_range(const source *log, const slru_control *control)
{
    const uint64_t pages = control->durable_end - source_page_of(log, control->horizon);
    const uint64_t present = (uint64_t)log->listing.count * SLRU_SEGMENT_PAGES;

    if (log->range.next > log->geometry.last_entry + 1 || pages > present + MISSING_PAGES_MAX)
        return report_failure("a log from %" PRIu64 " to %" PRIu64
                              " would lack more than %u pages; "
                              "check --oldest-xid, --next-xid and the names of the files",
                              log->range.oldest, log->range.next, MISSING_PAGES_MAX);
    return !source_has_outgrown(log, control) ||
           report_failure("%s has pages past --next-xid; leave out --clean, so that recovery "
                          "decides about them",
                          log->place.directory);
}

/* No other file says how the log is started. With no oldest running xid, a start reads it all. */
static bool read_txn_mode(const repair_target *target, slru_control *control)
{
    const char *typed = target->call->values[OPTION_TXN];

    if (typed == NULL)
        return true;
    if (control->identity.kind != SLRU_KIND_CLOG || control->version < 2)
        return report_failure("--txn: slru_txn_open cannot have started this log");
    for (slru_txn_mode mode = SLRU_TXN_WITH_WAL; mode <= SLRU_TXN_WITHOUT_WAL; mode++) {
        if (strcmp(typed, txn_mode_word(mode)) == 0)
            control->txn_mode = mode;
    }
    return control->txn_mode != SLRU_TXN_OFF ||
           report_failure("--txn: '%.80s' is neither wal nor no-wal", typed);
}

static void warn_of_guesses(repair_target *target, const slru_control *control)
{
    const invocation *call = target->call;

    if (!has_option(call, OPTION_OLDEST_XID) || !has_option(call, OPTION_NEXT_XID))
        plan_warn(&target->plan,
                  "the range comes from the files, so a segment lost at either end "
                  "goes unnoticed; give --oldest-xid and --next-xid if you can. A log "
                  "of slru_txn_open has also lost its lease, and may give out an xid "
                  "again unless --next-xid is past all that rows have");
    if (has_option(call, OPTION_CLEAN))
        plan_warn(&target->plan, "if the engine did not shut down in order, --clean lets it skip "
                                 "recovery and lose its latest commits");
    if (control->txn_mode == SLRU_TXN_OFF && control->identity.kind == SLRU_KIND_CLOG)
        plan_warn(&target->plan, "if the engine starts this log with slru_txn_open, give --txn");
    if (control->txn_mode == SLRU_TXN_WITH_WAL && !control->clean)
        plan_warn(&target->plan,
                  "the lease of xids is lost; unless every xid in a row is also in the "
                  "WAL, start the engine with a config.next_xid past them all");
}

static plan_outcome write_control(repair_target *target, const slru_control *control)
{
    file_change *file = allocated(calloc(1, sizeof *file));

    strcpy(file->name, SLRU_CONTROL_NAME);
    file_image_of_control(&file->after, control);
    target_describe_control(target, control, &target->log.geometry);

    const bool planned = file_load(&target->directory, file->name, &file->before) &&
                         target_change(target, file) && plan_summarise(&target->plan);
    free(file);
    if (!planned)
        return OUTCOME_FAILED;
    warn_of_guesses(target, control);
    return target_apply(target);
}

static tool_status rebuild(repair_target *target)
{
    source *log = &target->log;
    slru_control control = {.identity = log->control.identity,
                            .version = log->control.version,
                            .checkpoint = log->control.checkpoint,
                            .horizon = log->range.oldest,
                            .durable_end = source_page_end(log, log->range.next),
                            .clean = has_option(target->call, OPTION_CLEAN)};

    if (!source_is_native(log)) {
        report_failure("%s is in PostgreSQL's format, which has no control file of its own",
                       log->place.directory);
        return TOOL_FAILED;
    }

    /* The engine empties a temporary log when it next opens it, whatever state that is in. */
    const bool needed = !log->has_control && !log->control.temporary;
    if (needed &&
        !(read_txn_mode(target, &control) && check_one_identity(log) && check_range(log, &control)))
        return TOOL_FAILED;
    target_begin_plan(target);
    return plan_end(&target->plan,
                    needed ? write_control(target, &control) : OUTCOME_NOTHING_TO_DO);
}

tool_status command_rebuild_control(const invocation *call)
{
    return target_run(call, "rebuild-control", NEED_ANY_LOG, rebuild);
}
