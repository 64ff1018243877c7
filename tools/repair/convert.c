/* slru-repair convert: the same commit log in the other format, in a new directory. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/report.h"
#include "cli/text.h"
#include "format/status.h"
#include "repair/statuses.h"
#include "repair/target.h"

#define STAGING_SUFFIX ".slru-repair-partial"

/* The new directory appears whole or not at all: it is filled under another name, and renamed. */
typedef struct staging {
    const open_directory *origin; /* whose owner and modes it takes */
    char destination[PATH_MAX];
    char path[PATH_MAX + sizeof STAGING_SUFFIX];
    open_directory directory;
    log_lock *lock;
} staging;

typedef struct convert_job {
    repair_target *target;
    source *log;
    staging stage;
    slru_geometry geometry; /* of the new log */
    slru_control control;   /* of whichever of the two is native */
    uint64_t first_page;    /* the live pages are [first_page, live_end) */
    uint64_t live_end;
    uint64_t end_page; /* with those that a PostgreSQL file has after them */
    file_image *file;
} convert_job;

/* ---- The new directory -------------------------------------------------------------------- */

static bool is_absent_or_empty(const char *path)
{
    const name_list list = path_names(path, "*");

    name_list_free(&list);
    if (list.error != 0 && list.error != ENOENT)
        return report_failure("cannot use the directory %s: %s", path, strerror(list.error));
    return list.count == 0 || report_failure("%s exists and is not empty", path);
}

/* Checks that `destination` is absent or empty, and not inside `origin`. Creates nothing. */
static bool staging_init(staging *stage, const open_directory *origin, const char *destination)
{
    char origin_path[PATH_MAX];

    *stage = (staging){.origin = origin};
    if (!path_resolve(origin->path, origin_path) || !path_resolve(destination, stage->destination))
        return false;
    snprintf(stage->path, sizeof stage->path, "%s" STAGING_SUFFIX, stage->destination);
    if (path_is_within(stage->destination, origin_path))
        return report_failure("%s is inside the log that it would be made from", destination);
    return is_absent_or_empty(stage->destination);
}

static bool clear_out(const staging *stage)
{
    name_list list;
    bool cleared = directory_list(&stage->directory, &list);

    for (size_t i = 0; i < list.count && cleared; i++)
        cleared = file_remove(&stage->directory, list.names[i]);
    name_list_free(&list);
    return cleared;
}

/* Only root can give files away. Anyone else gets a copy of their own, with the same modes. */
static void keep_owner_if_possible(struct stat *ownership)
{
    if (geteuid() == 0)
        return;
    ownership->st_uid = (uid_t)-1;
    ownership->st_gid = (gid_t)-1;
}

/* Makes the directory, or clears out what a killed run left in it. */
static bool staging_open(staging *stage)
{
    if (!directory_open(&stage->directory, stage->path, true))
        return false;

    /* What a link leads to must not be cleared out, nor a running server's files added to. */
    if (directory_is_at_path(&stage->directory))
        stage->lock = lock_take(stage->path);
    if (stage->lock != NULL && clear_out(stage))
        return true;
    lock_release(stage->lock);
    directory_close(&stage->directory);
    rmdir(stage->path); /* only if it is empty */
    return false;
}

/* Adds a file, with the owner and mode of the origin's file `model`. */
static bool staging_store(const staging *stage, const char *name, const file_image *image,
                          const char *model)
{
    struct stat ownership;

    if (!file_ownership(stage->origin, model, &ownership))
        return false;
    keep_owner_if_possible(&ownership);
    return file_store(&stage->directory, name, image, &ownership);
}

static bool move_into_place(const staging *stage)
{
    struct stat ownership;

    /* An empty directory that was made for the purpose keeps its owner and mode. */
    if (stat(stage->destination, &ownership) != 0 &&
        fstat(stage->origin->descriptor, &ownership) != 0)
        return report_failure("cannot read %s: %s", stage->origin->path, strerror(errno));
    keep_owner_if_possible(&ownership);
    ownership.st_mode |= S_IRWXU;
    if (!file_adopt(stage->directory.descriptor, &ownership, stage->path) ||
        !directory_sync(&stage->directory))
        return false;
    if (rename(stage->path, stage->destination) != 0)
        return report_failure("cannot rename %s to %s: %s", stage->path, stage->destination,
                              strerror(errno));
    return true;
}

/* After staging_open has succeeded: puts the directory in place if `complete`, else removes it. */
static bool staging_finish(staging *stage, bool complete)
{
    const bool moved = complete && move_into_place(stage);

    if (!moved && clear_out(stage))
        rmdir(stage->path);

    const bool durable = moved && directory_sync_name(&stage->directory);
    lock_release(stage->lock);
    directory_close(&stage->directory);
    return durable;
}

/* ---- Its pages ---------------------------------------------------------------------------- */

static uint64_t existing_end(const source *log, uint64_t segment)
{
    return source_segment_bytes(log, segment) < 0 ? 0 : source_file_end(log, segment);
}

static void measure(convert_job *job)
{
    const source *log = job->log;
    const slru_range range = log->range;

    job->first_page = source_page_of(log, range.oldest);
    job->live_end = range.oldest < range.next ? source_page_end(log, range.next) : job->first_page;
    job->end_page = job->live_end;
    if (!source_is_native(log)) {
        const uint64_t last = source_page_of(log, range.next - 1) / SLRU_SEGMENT_PAGES;

        job->end_page = slru_max(job->end_page, existing_end(log, last));
    }
}

/*
 * Calls `visit` with each segment to convert and the end of its pages. Those that truncation has
 * left behind come too, so that the way back gives the same files.
 */
static bool each_segment(convert_job *job, const char *label,
                         bool (*visit)(convert_job *job, uint64_t segment, uint64_t end_page))
{
    const source_listing *listing = &job->log->listing;
    const uint64_t first = job->first_page / SLRU_SEGMENT_PAGES;
    const uint64_t end = slru_divide_up(job->end_page, SLRU_SEGMENT_PAGES);
    const uint64_t lap = XID_LAP / PAGE_XIDS / SLRU_SEGMENT_PAGES;
    bool going = true;

    for (size_t i = 0; going && i < listing->count && listing->segments[i] < first; i++) {
        if (end - listing->segments[i] < lap)
            going = visit(job, listing->segments[i], existing_end(job->log, listing->segments[i]));
    }
    progress_begin(label, end - first);
    for (uint64_t segment = first; going && segment < end; segment++) {
        progress_update(segment - first);
        going = visit(job, segment, slru_min((segment + 1) * SLRU_SEGMENT_PAGES, job->end_page));
    }
    progress_end();
    return going;
}

/* Lists what the other format could not hold faithfully. */
static void check_page(convert_job *job, const source_page *page, zero_page_rule rule)
{
    const source *log = job->log;
    repair_plan *plan = &job->target->plan;
    uint8_t statuses[PAGE_XIDS];

    if (statuses_are_sound(log, page, rule) && page->end <= log->range.next &&
        !slru_xid_is_reserved(page->first))
        return;
    statuses_unpack(log, page, rule, statuses);
    for (uint32_t i = 0; i < PAGE_XIDS; i++) {
        const uint64_t xid = page->first + i;
        const uint8_t status = statuses[i];

        if (!xid_is_live(log, xid)) {
            /* Recovery erases what a crash left beyond the next xid. */
            if (xid >= log->range.next && status != SLRU_IN_PROGRESS && status != STATUS_LOST)
                job->control.clean = false;
        } else if (status == STATUS_LOST) {
            plan_xid(plan, ACTION_LEAVE_LOST, xid, status, status);
        } else if (status == SLRU_ABORTED && slru_xid_is_reserved(xid) &&
                   rule == ZERO_PAGE_IS_LOST) {
            plan_xid(plan, ACTION_CONFLICT, xid, status, SLRU_COMMITTED);
        }
    }
}

static bool plan_segment(convert_job *job, uint64_t segment, uint64_t end_page)
{
    const bool force = has_option(job->target->call, OPTION_FORCE);
    char name[SLRU_NAME_BYTES];

    for (uint64_t number = slru_max(segment * SLRU_SEGMENT_PAGES, job->first_page);
         number < end_page; number++)
        check_page(job, statuses_read(job->log, number),
                   force ? ZERO_PAGE_IS_UNFINISHED : ZERO_PAGE_IS_LOST);
    slru_geometry_name(&job->geometry, segment, name);
    plan_file(&job->target->plan, name, "create");
    return source_was_permitted(job->log);
}

static bool write_segment(convert_job *job, uint64_t segment, uint64_t end_page)
{
    const uint64_t first = segment * SLRU_SEGMENT_PAGES;
    file_image *file = job->file;
    char model[SLRU_NAME_BYTES];
    char name[SLRU_NAME_BYTES];

    memset(file, 0, sizeof *file);
    file->exists = true;
    file->length = (size_t)(slru_max(end_page, first) - first) * job->geometry.stored_page_bytes;
    for (uint64_t number = first; number < end_page; number++) {
        const source_page *page = statuses_read(job->log, number);
        uint8_t *stored = file->bytes + slru_geometry_offset(&job->geometry, number);

        if (page->fault == FAULT_UNREADABLE)
            return report_failure("cannot read page %" PRIu64 " of %s: %s", number,
                                  job->log->place.directory, strerror(page->system_errno));
        if (job->geometry.format == SLRU_FORMAT_POSTGRES)
            memcpy(stored, page->data, SLRU_PAGE_BYTES);
        else if (number >= job->first_page || !all_zero(page->data, SLRU_PAGE_BYTES))
            slru_image_encode(&job->control.identity, number, 1, page->data, stored);
    }
    slru_geometry_name(&job->log->geometry, segment, model);
    slru_geometry_name(&job->geometry, segment, name);
    return staging_store(&job->stage, name, file, model);
}

static bool write_log(convert_job *job)
{
    if (!each_segment(job, "writing", write_segment))
        return false;
    if (job->geometry.format == SLRU_FORMAT_POSTGRES)
        return true;
    file_image_of_control(job->file, &job->control);
    return staging_store(&job->stage, SLRU_CONTROL_NAME, job->file, SLRU_CONTROL_NAME);
}

static void warn_of_losses(convert_job *job)
{
    const source *log = job->log;
    const source_listing *listing = &log->listing;
    repair_plan *plan = &job->target->plan;

    if (log->state == SOURCE_CRASHED)
        plan_warn(plan, "the log was not shut down cleanly, so the new one needs recovery too");
    if (listing->count > 0 &&
        listing->segments[listing->count - 1] >= slru_divide_up(job->end_page, SLRU_SEGMENT_PAGES))
        plan_warn(plan, "the files that lie wholly past the end of the log are left out");
    if (source_is_native(log))
        report_note("PostgreSQL's format keeps no range or UUID; to get the same log back, "
                    "convert with --oldest-xid %" PRIu64 " --next-xid %" PRIu64 " and --uuid",
                    log->range.oldest, log->range.next);
    else if (!log->epoch_known)
        report_note("the files do not tell their epoch, so it is taken as 0; if it is another, "
                    "give --next-xid EPOCH:XID");
}

static plan_outcome convert_log(convert_job *job)
{
    repair_plan *plan = &job->target->plan;
    const slru_geometry native = slru_geometry_of(SLRU_FORMAT_NATIVE, SLRU_KIND_CLOG);

    plan_detail(plan, "destination", job->stage.destination);
    plan_detail(plan, "format", format_word(job->geometry.format));
    if (!each_segment(job, "planning", plan_segment))
        return OUTCOME_FAILED;
    if (job->geometry.format == SLRU_FORMAT_NATIVE)
        plan_file(plan, SLRU_CONTROL_NAME, "create");
    target_describe_control(job->target, &job->control, &native);
    if (!plan_summarise(plan))
        return OUTCOME_FAILED;
    if (plan->xids[ACTION_LEAVE_LOST] > 0) {
        report_failure("converting would hide the damage, so merge or fill first; --force accepts "
                       "PostgreSQL pages that are merely all zeroes");
        return OUTCOME_REFUSED;
    }
    if (plan->xids[ACTION_CONFLICT] > 0) {
        report_failure("PostgreSQL keeps these xids for itself, and would not see them as aborted; "
                       "--force accepts that");
        return OUTCOME_REFUSED;
    }
    warn_of_losses(job);
    if (!has_option(job->target->call, OPTION_APPLY))
        return OUTCOME_PLANNED;
    return staging_open(&job->stage) && staging_finish(&job->stage, write_log(job))
               ? OUTCOME_APPLIED
               : OUTCOME_FAILED;
}

/* Takes 32 hex digits, with or without dashes. Reports a failure. */
static bool uuid_argument(const char *text, uint8_t uuid[SLRU_UUID_BYTES])
{
    const char *at = text;
    size_t digits = 0;

    memset(uuid, 0, SLRU_UUID_BYTES);
    for (; *at == '-' || (isxdigit((unsigned char)*at) && digits < 2 * SLRU_UUID_BYTES); at++) {
        const int digit = tolower((unsigned char)*at);

        if (digit == '-')
            continue;
        uuid[digits / 2] =
            (uint8_t)(uuid[digits / 2] << 4 | (isdigit(digit) ? digit - '0' : digit - 'a' + 10));
        digits++;
    }
    return (*at == '\0' && digits == 2 * SLRU_UUID_BYTES) ||
           report_failure("--uuid: '%s' is not 32 hex digits", text);
}

static bool prepare_native(convert_job *job, const char *uuid)
{
    const source *log = job->log;

    job->control = (slru_control){.identity.kind = SLRU_KIND_CLOG,
                                  .version = SLRU_FORMAT_VERSION,
                                  .horizon = log->range.oldest,
                                  .durable_end = job->end_page,
                                  .clean = log->state != SOURCE_CRASHED};
    if (uuid != NULL)
        return uuid_argument(uuid, job->control.identity.uuid);
    return getentropy(job->control.identity.uuid, SLRU_UUID_BYTES) == 0 ||
           report_failure("cannot make a UUID: %s", strerror(errno));
}

static bool prepare(convert_job *job, const invocation *call)
{
    const source *log = job->log;
    const char *wanted = call->values[OPTION_TO];

    job->geometry = slru_geometry_of(
        source_is_native(log) ? SLRU_FORMAT_POSTGRES : SLRU_FORMAT_NATIVE, SLRU_KIND_CLOG);
    if (wanted != NULL && strcmp(wanted, format_word(job->geometry.format)) != 0)
        return report_failure("%s is in the %s format, so it converts only --to %s",
                              log->place.directory, format_word(log->geometry.format),
                              format_word(job->geometry.format));
    measure(job);
    if (!source_is_native(log))
        return prepare_native(job, call->values[OPTION_UUID]);
    if (has_option(call, OPTION_UUID) || has_option(call, OPTION_NEXT_XID))
        return report_failure("--uuid and --next-xid apply only when converting to native");
    if (log->range.next - log->range.oldest > XID_LAP / 2)
        return report_failure("%s has %s, and PostgreSQL's format holds 2^31; truncate it first",
                              log->place.directory,
                              text_amount(log->range.next - log->range.oldest, "live xid").text);
    job->control = log->control;
    return true;
}

static tool_status convert(repair_target *target)
{
    convert_job job = {.target = target, .log = &target->log};

    if (!prepare(&job, target->call) ||
        !staging_init(&job.stage, &target->directory, target->call->operands[1]))
        return TOOL_FAILED;
    job.file = file_image_new();
    target_begin_plan(target);

    const plan_outcome outcome = convert_log(&job);
    free(job.file);
    return plan_end(&target->plan, outcome);
}

tool_status command_convert(const invocation *call)
{
    return target_run(call, "convert", NEED_ORIGINAL, convert);
}
