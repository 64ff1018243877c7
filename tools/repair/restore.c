/*
 * slru-repair restore, merge, fill and set, which are one repair: each xid gets the status that the
 * evidence gives it, and the commands differ only in what the user says about the rest.
 *
 * A damaged cluster fails loudly, and its owner still has every choice. Writing a zero for an xid
 * that nothing decides would take that away: the server starts, takes the xid for aborted, and
 * marks its rows dead for good. So a lost xid is left in progress only if
 *
 *   - it is prepared, or the WAL shows that it has not committed, or
 *   - no row needs it, and every row could be read.
 *
 * Any other is undecided, and then nothing at all is written to a cluster, unless the user names a
 * status. That is listed as a guess, and later runs treat the xid as lost again. A log on its own
 * has no rows to look at, so every xid is needed; there the parts that are undecided stay damaged.
 */
#include <inttypes.h>
#include <string.h>

#include "cli/array.h"
#include "repair/choice.h"
#include "repair/findings.h"
#include "repair/vacuumed.h"

typedef struct restore_job {
    repair_target *target;
    source *log;
    bool force;
    choice chosen;
    assigned_end assigned;
    entry_repair entries;
    evidence facts;
    findings found;
    bool ends_prepared;        /* `set` names a prepared transaction */
    uint8_t copied[PAGE_XIDS]; /* the copy's statuses, for the page in hand */
} restore_job;

/* One xid, on the page in hand. */
typedef struct xid_case {
    uint64_t xid;
    uint32_t index;
    unsigned marks;
    bool was_guessed;
    bool is_discredited; /* the log has a status for it, on a page that has false ones */
    bool is_lost;
    bool was_readable; /* so a server may have run on its loss, and left hints that repeat it */
} xid_case;

/* ---- One xid ------------------------------------------------------------------------------ */

static void decide(page_edit *page, const xid_case *it, uint8_t status, plan_action action)
{
    page->after[it->index] = status;
    page->action[it->index] = (uint8_t)action;
}

static void show_rows_of(restore_job *job, const xid_case *it)
{
    if ((it->marks & MARKS_OF_ROWS) != 0) {
        evidence_mark(&job->facts, it->xid, MARK_SHOWN);
        job->found.shown++;
    }
}

/* Whether the WAL would have the xid's commit, and the xid can no longer have one. */
static bool never_commits(const evidence *facts, const xid_case *it)
{
    return it->xid >= facts->complete_from && it->xid < facts->running_from &&
           (it->marks & MARKS_OF_RECOVERY) == 0;
}

static testimony hear_sources(const restore_job *job, const page_edit *page, const xid_case *it)
{
    const uint8_t before = page->before[it->index];
    const uint8_t copied = job->copied[it->index];
    testimony said = {.wal = (it->marks & MARK_WAL) >> MARK_WAL_SHIFT,
                      .hints = it->marks & MARK_HINTS};

    if (slru_status_is_final(before) && !it->was_guessed)
        said.log = before;
    if (slru_status_is_final(copied) && (it->marks & MARKS_OF_RECOVERY) == 0 &&
        !(job->assigned.exact && it->xid >= job->assigned.end))
        said.copy = copied;
    if ((it->was_guessed || (it->is_discredited && said.log == SLRU_COMMITTED)) && said.wal == 0 &&
        never_commits(&job->facts, it))
        said.wal = SLRU_ABORTED;

    /*
     * Hints may only repeat a guess. One of an abort may repeat a zero, whether that is a loss or
     * what a crash left. Such hints can contradict another source, but decide nothing alone.
     */
    if ((said.wal | said.copy) == 0 && (said.log == 0 || it->is_discredited) &&
        (it->was_guessed || ((said.hints & SLRU_COMMITTED) == 0 && it->was_readable)))
        said.hints = said.log = 0;
    return said;
}

/* The server would take the log's word, though no record says that the transaction has ended. */
static bool drops_prepared(const evidence *facts, const xid_case *it, testimony said)
{
    return (it->marks & MARK_PREPARED) != 0 && said.log != 0 && said.wal == 0 &&
           facts->past != NULL && (facts->log->cluster.shut_down || facts->past->replays_all);
}

/* A copy that is as new as the cluster, and has the outcome, was taken before any loss. */
static bool may_be_misread(const restore_job *job, const page_edit *page, const xid_case *it,
                           testimony said)
{
    const log_copy *copy = job->facts.copy;

    return it->is_lost && it->was_readable &&
           (page->before[it->index] == SLRU_COMMITTED) !=
               (testimony_verdict(said) == SLRU_COMMITTED) &&
           !(said.copy != 0 && copy->log.has_cluster &&
             copy->log.cluster.checkpoint_lsn >= job->log->cluster.checkpoint_lsn);
}

static void follow_sources(restore_job *job, page_edit *page, const xid_case *it, testimony said)
{
    findings *found = &job->found;
    const slru_status status = testimony_verdict(said);

    found->from_wal += said.log == 0 && said.wal != 0;
    found->from_copy += said.log == 0 && said.copy != 0;
    found->from_hints += said.log == 0 && said.hints != 0;
    if (may_be_misread(job, page, it, said))
        evidence_mark(&job->facts, it->xid, MARK_MISREAD);
    status_map_set(&job->facts.known, it->xid, status);
    if (!testimony_conflicts(said)) {
        decide(page, it, (uint8_t)status, said.log == 0 ? ACTION_RESTORE : ACTION_NONE);
        return;
    }
    decide(page, it, (uint8_t)status, job->force ? ACTION_OVERRULE : ACTION_CONFLICT);
    show_rows_of(job, it);
    found->overruled_hints += (said.hints & ~(unsigned)status) != 0;
    if (found->conflict_count < CONFLICTS_LISTED_MAX)
        ARRAY_APPEND(found->conflicts, found->conflict_count,
                     (conflict){.xid = it->xid, .said = said});
}

/*
 * One that may be running gets no final status, or recovery would drop it if it is prepared. Nor
 * does one that may be unused, since the engine will use it. Reports a failure.
 */
static bool fill_xid(const restore_job *job, page_edit *page, const xid_case *it)
{
    uint8_t status = job->chosen.fill;

    if (it->xid >= job->assigned.end && status != SLRU_IN_PROGRESS)
        return report_failure("the damage reaches the end of the log, where xids from %" PRIu64
                              " up may not have been used yet; give the engine's --next-xid",
                              source_shown(job->log, it->xid));
    if (it->is_discredited && !it->was_guessed && slru_status_is_final(page->before[it->index]))
        status = page->before[it->index]; /* it is still the likeliest */
    else if (it->xid >= job->facts.running_from)
        status = SLRU_IN_PROGRESS;
    else if (status == SLRU_COMMITTED && (it->marks & MARK_HINTS) == SLRU_ABORTED)
        status = SLRU_ABORTED; /* some of its rows are marked dead, and half of it must not show */
    decide(page, it, (uint8_t)status, ACTION_FILL);
    return true;
}

/* For an xid that rows need and nothing decides. Reports a failure. */
static bool leave_to_user(restore_job *job, page_edit *page, const xid_case *it)
{
    const uint8_t before = page->before[it->index];
    const bool has_guess = it->was_guessed && before != STATUS_LOST;

    show_rows_of(job, it);
    page->guessed[it->index] = it->was_guessed;
    if (choice_fills(&job->chosen, it->xid) &&
        (!has_guess || before == SLRU_IN_PROGRESS || job->force)) {
        page->guessed[it->index] = true;
        return fill_xid(job, page, it);
    }
    if (has_guess)
        decide(page, it, before, ACTION_KEEP_GUESS);
    else if (job->facts.in_cluster)
        decide(page, it, SLRU_IN_PROGRESS, ACTION_UNDECIDED);
    else
        decide(page, it, before, ACTION_LEAVE_LOST);
    return true;
}

/* For a lost xid that no source gives an outcome. Reports a failure. */
static bool leave_open(restore_job *job, page_edit *page, const xid_case *it)
{
    const evidence *facts = &job->facts;
    const bool has_rows = (it->marks & MARKS_OF_ROWS) != 0;

    if ((it->marks & MARK_PREPARED) != 0)
        decide(page, it, SLRU_IN_PROGRESS, ACTION_KEEP_PREPARED);
    else if (job->assigned.exact && it->xid >= job->assigned.end)
        decide(page, it, SLRU_IN_PROGRESS, ACTION_UNUSED);
    else if (it->xid >= facts->complete_from || (it->marks & MARK_RUNNING) != 0)
        decide(page, it, has_rows && never_commits(facts, it) ? SLRU_ABORTED : SLRU_IN_PROGRESS,
               ACTION_UNCOMMITTED);
    else if (!has_rows && !it->was_guessed && !evidence_lacks_rows(facts))
        decide(page, it, SLRU_IN_PROGRESS, ACTION_UNNEEDED);
    else
        return leave_to_user(job, page, it);

    /* A zero that stays a zero is no news. */
    if (page->before[it->index] == page->after[it->index] && !it->was_guessed)
        page->action[it->index] = ACTION_NONE;
    return true;
}

/* The user's word yields to what is known, unless it is forced. */
static void set_xid(restore_job *job, page_edit *page, const xid_case *it)
{
    const uint8_t status = job->chosen.status;
    const plan_action action = page->action[it->index];
    const bool is_open =
        page->guessed[it->index] || action == ACTION_UNDECIDED || action == ACTION_LEAVE_LOST;
    const bool ends_prepared = (it->marks & MARK_PREPARED) != 0 && status != SLRU_IN_PROGRESS;

    if (action == ACTION_CONFLICT ||
        (page->after[it->index] == status && (!is_open || action == ACTION_KEEP_GUESS)))
        return;

    const bool overturns =
        !is_open && (ends_prepared || slru_status_is_final(page->after[it->index]) ||
                     it->xid >= job->facts.complete_from);
    job->ends_prepared |= ends_prepared;
    page->guessed[it->index] = is_open || (!overturns && (it->marks & MARKS_OF_ROWS) != 0);
    decide(page, it, (uint8_t)status, overturns && !job->force ? ACTION_CONFLICT : ACTION_SET);
}

static bool restore_xid(restore_job *job, page_edit *page, uint32_t index)
{
    const evidence *facts = &job->facts;
    const uint8_t before = page->before[index];
    xid_case it = {page->first + index, index, evidence_marks(facts, page->first + index),
                   .was_guessed = guesses_have(&facts->guesses, page->first + index),
                   .was_readable = before != STATUS_LOST || page->wiped};
    const unsigned page_marks = evidence_page_marks(facts, it.xid);

    it.is_discredited = (page_marks & PAGE_DISCREDITED) != 0 && before != STATUS_LOST;
    it.is_lost = before == STATUS_LOST || it.was_guessed || it.is_discredited ||
                 (!slru_status_is_final(before) &&
                  ((it.marks & MARK_DOUBTED) != 0 || (page_marks & PAGE_OUTDATED) != 0));

    const testimony said = hear_sources(job, page, &it);
    if (drops_prepared(facts, &it, said))
        decide(page, &it, SLRU_IN_PROGRESS, job->force ? ACTION_OVERRULE : ACTION_CONFLICT);
    else if (testimony_verdict(said) != SLRU_IN_PROGRESS)
        follow_sources(job, page, &it, said);
    else if (it.is_lost && !leave_open(job, page, &it))
        return false;
    if (choice_names(&job->chosen, it.xid, it.xid + 1))
        set_xid(job, page, &it);
    return true;
}

/* ---- The commit log ----------------------------------------------------------------------- */

static bool wants_page(void *state, const source_page *page, bool sound)
{
    const restore_job *job = state;
    const evidence *facts = &job->facts;
    const guessed_run *guessed = guesses_from(&facts->guesses, page->first);

    if (!sound || evidence_page_marks(facts, page->first) != 0 ||
        (guessed != NULL && guessed->first < page->end) ||
        choice_names(&job->chosen, page->first, page->end))
        return true;
    return facts->copy != NULL && copy_has_page(facts->copy, page->number) &&
           memcmp(page->data, statuses_read(&facts->copy->log, page->number)->data,
                  SLRU_PAGE_BYTES) != 0;
}

static bool restore_page(void *state, page_edit *page)
{
    restore_job *job = state;
    const bool clears_tail =
        (evidence_page_marks(&job->facts, page->first) & PAGE_DISCREDITED) != 0 &&
        job->facts.too_new.distance == 0;

    memset(job->copied, STATUS_LOST, sizeof job->copied);
    if (job->facts.copy != NULL && !copy_statuses(job->facts.copy, page->number, job->copied))
        return false;
    for (uint32_t i = 0; i < PAGE_XIDS; i++) {
        if (page->first + i < job->log->range.oldest && page->before[i] == STATUS_LOST)
            page->after[i] = job->copied[i];
        if (page->first + i >= job->log->range.next && clears_tail)
            page->after[i] = SLRU_IN_PROGRESS;
        if (xid_is_live(job->log, page->first + i) && !restore_xid(job, page, i))
            return false;
    }
    return true;
}

/* ---- How it ends -------------------------------------------------------------------------- */

static void warn_of_guess(repair_plan *plan, uint8_t status)
{
    plan_warn(plan,
              "%s. Once the engine has acted on a status, undo cannot take that back: copy "
              "the whole data directory first",
              status == SLRU_COMMITTED
                  ? "if any of these had in fact aborted, the rows that it wrote appear, "
                    "half-finished or as duplicates, and those that it deleted vanish"
                  : "an engine takes these for aborted: if any had in fact committed, the rows "
                    "that it wrote vanish and those that it deleted come back");
}

static void warn_of_limits(const restore_job *job, repair_plan *plan)
{
    const choice *chosen = &job->chosen;

    entries_warn(plan);
    if (job->log->state == SOURCE_CRASHED && plan->file_count > 0)
        plan_warn(plan, "the log was not shut down cleanly, so its newest statuses are in the WAL "
                        "only; let the engine recover after the repair");
    if (plan->xids[ACTION_FILL] > 0)
        warn_of_guess(plan, chosen->fill);
    if (plan->xids[ACTION_SET] > 0)
        warn_of_guess(plan, chosen->status);
    if (chosen->status != SLRU_IN_PROGRESS && choice_names(chosen, job->assigned.end, UINT64_MAX))
        plan_warn(plan,
                  "nothing shows that the xids from %" PRIu64 " up were ever assigned; if the "
                  "engine has yet to use one, that transaction will find its outcome decided",
                  source_shown(job->log, job->assigned.end));
    if (plan->xids[ACTION_KEEP_GUESS] > 0)
        plan_warn(plan,
                  "%s an earlier repair's guess. More --wal or a newer copy may decide them; to "
                  "accept the guess, delete %s/" GUESSES_NAME,
                  text_format("the status of %s is",
                              text_amount(plan->xids[ACTION_KEEP_GUESS], "xid").text)
                      .text,
                  job->log->place.directory);
    if (job->found.overruled_hints > 0)
        plan_warn(plan, "the server has marked rows by a wrong status, and no repair of the log "
                        "takes that back. It may have removed others. Take the tables named above "
                        "from a backup, and do not vacuum them meanwhile");
    plan->incomplete |=
        job->found.overruled_hints > 0 ||
        (plan->xids[ACTION_KEEP_GUESS] > 0 && chosen->count == 0 && chosen->fill_range.next == 0);
}

static void advise_on_damage(const restore_job *job, repair_plan *plan)
{
    if (job->log->origin == RANGE_FROM_FILES || !job->assigned.exact)
        plan_warn(plan, "if the damage is at an end of the log, give the engine's --oldest-xid and "
                        "--next-xid, since the xids outside those need no status");
    plan_advise(plan,
                "An xid that a copy has in progress may have committed later. Take a newer copy:\n"
                "  slru-repair restore DATA --from COPY --apply\n"
                "or keep what this one has and guess the rest, which is recorded:\n"
                "  slru-repair restore DATA [--from COPY] --fill in-progress --apply\n");
}

static void advise_on_undecided(const repair_plan *plan)
{
    report_failure("nothing decides %s that rows need, which the server would take for aborted "
                   "without an error. It is left as it was: keep it stopped",
                   text_amount(plan->xids[ACTION_UNDECIDED], "xid").text);
    plan_advise(plan,
                "Look for more of the WAL, or for a newer backup or a replica:\n"
                "  slru-repair restore DATA [--wal ARCHIVE] [--from COPY] --apply\n"
                "or say what becomes of these xids, which is recorded as a guess:\n"
                "  slru-repair restore DATA [--wal ARCHIVE] [--from COPY] --fill aborted --apply\n"
                "'set' takes the same options, and those that you know to have committed.\n");
}

static void advise_on_conflict(const restore_job *job, const repair_plan *plan)
{
    if (job->ends_prepared) {
        report_failure("the server would drop a prepared transaction; end it with COMMIT PREPARED "
                       "or ROLLBACK PREPARED instead, or add --force");
    } else if (job->facts.ends_foreign) {
        report_failure("the log's last block has some other file's bytes; add --force to take its "
                       "page for lost");
    } else if (job->chosen.count > 0 && job->found.conflict_count == 0) {
        report_failure("an outcome that is known is overturned only with --force");
    } else {
        report_failure("the sources contradict each other. Leave out a copy or an archive that has "
                       "another history");
        plan_advise(plan,
                    "If the log has false contents, or the server has run on the damage, follow\n"
                    "the WAL, then the copy, then hints of commits, then the log:\n"
                    "  slru-repair restore DATA [--wal ARCHIVE] [--from COPY] --force --apply\n");
    }
}

static void advise_on_vacuumed(const repair_plan *plan)
{
    report_failure("no status brings vacuumed rows back, and with the right ones the cluster would "
                   "pass for sound. Keep the server stopped");
    plan_advise(plan,
                "Restore a backup, or give more of the WAL. To mend the log all the same, and "
                "then hold the\ntables against a backup yourself:\n"
                "  slru-repair restore DATA [--wal ARCHIVE] [--from COPY] --force --apply\n");
}

/* Reports a file that was filled with commits, unless --force has taken all of it for lost. */
static bool refuses_filled(const restore_job *job, const repair_plan *plan)
{
    const evidence *facts = &job->facts;

    if (job->log->kind != KIND_XACT || facts->past == NULL || facts->too_new.distance != 0 ||
        !(job->log->cluster.shut_down ||
          (facts->past->replays_all && past_is_replayable(facts->past))))
        return false;

    const slru_range filled = status_map_filled_end(job->log, facts->unused_from);
    if (filled.oldest == filled.next ||
        (filled.next - filled.oldest <= PAGE_XIDS &&
         (evidence_page_marks(facts, filled.oldest) & PAGE_DISCREDITED) != 0))
        return false;
    report_failure("the log has commits for %s that no transaction has used",
                   text_amount(filled.next - filled.oldest, "xid").text);
    plan_advise(plan, status_map_advice_on_filled(job->log, filled).text);
    plan_advise(plan, "\n");
    return true;
}

static plan_outcome conclude(restore_job *job)
{
    repair_plan *plan = &job->target->plan;
    const bool rows_are_amiss = findings_warn_of_rows(&job->facts, plan);
    const bool rows_are_gone = job->facts.has_tables && vacuumed_find(&job->facts, plan);

    if (job->facts.copy != NULL)
        copy_warn(job->facts.copy, job->log, plan);
    if (plan_total(plan, ACTION_CONFLICT) > 0 || (job->facts.ends_foreign && !job->force)) {
        advise_on_conflict(job, plan);
        return OUTCOME_REFUSED;
    }
    if (refuses_filled(job, plan))
        return OUTCOME_REFUSED;
    if (plan->xids[ACTION_UNDECIDED] > 0) {
        advise_on_undecided(plan);
        return OUTCOME_REFUSED;
    }
    if (rows_are_amiss && plan->file_count > 0 && job->chosen.fill_range.next == 0) {
        report_failure("no status mends those rows, so the server is left failing until they are "
                       "dealt with; to restore the rest all the same, add --fill in-progress");
        return OUTCOME_REFUSED;
    }
    if (rows_are_gone && !job->force) {
        advise_on_vacuumed(plan);
        return OUTCOME_REFUSED;
    }
    plan->incomplete |= rows_are_amiss || rows_are_gone;
    warn_of_limits(job, plan);
    if (plan->xids[ACTION_LEAVE_LOST] > 0)
        advise_on_damage(job, plan);
    else if (job->facts.has_tables)
        plan_advise(plan,
                    "Afterwards, ask whether it is safe to start:\n  slru-dump verify DATA\n");

    /* A plan that was not shown is not applied. */
    fflush(stdout);
    return output_failed() ? OUTCOME_FAILED : target_apply(job->target);
}

/* ---- The commands ------------------------------------------------------------------------- */

static plan_outcome restore_logs(restore_job *job)
{
    const page_editor editor = {&job->facts.guesses, job, wants_page, restore_page};
    const bool has_statuses = job->log->kind == KIND_XACT;
    repair_plan *plan = &job->target->plan;
    evidence *facts = &job->facts;

    if (facts->copy != NULL)
        plan_detail(plan, "copy", job->target->call->values[OPTION_FROM]);
    if ((has_statuses && !evidence_hear_wal(facts)) || !entries_plan(&job->entries) ||
        (has_statuses && !evidence_hear_rest(facts)))
        return OUTCOME_FAILED;
    if (facts->past != NULL && (has_statuses || job->entries.logged.is_read) &&
        !findings_show_wal(facts->past, plan))
        return OUTCOME_REFUSED;
    if (has_statuses && !statuses_rewrite(job->target, &editor))
        return OUTCOME_FAILED;
    findings_show_sources(&job->found, facts, plan);
    if (!plan_summarise(plan) || !findings_show_rows(&job->found, facts, plan))
        return OUTCOME_FAILED;
    return conclude(job);
}

static tool_status restore_from(restore_job *job, cluster_past *past, log_copy *copy)
{
    repair_target *target = job->target;

    job->assigned = job->log->kind == KIND_XACT
                        ? statuses_assigned(job->log, target->call->values[OPTION_NEXT_XID])
                        : (assigned_end){job->log->range.next, true};
    if (!job->assigned.exact && copy != NULL && copy->twin_end != 0)
        job->assigned = (assigned_end){copy->twin_end, true};
    job->entries = (entry_repair){.target = target, .logged.past = past, .copy = copy};
    job->facts = (evidence){.log = job->log,
                            .past = past,
                            .copy = copy,
                            .multixacts = &job->entries,
                            .overrules = job->force};
    target_begin_plan(target);

    const tool_status status = plan_end(&target->plan, restore_logs(job));
    free(job->found.conflicts);
    evidence_free(&job->facts);
    entries_free(&job->entries);
    return status;
}

static tool_status restore(repair_target *target, choice_operands operands)
{
    const invocation *call = target->call;
    source *log = &target->log;
    restore_job job = {.target = target, .log = log, .force = has_option(call, OPTION_FORCE)};
    const bool has_copy = has_option(call, OPTION_FROM);
    tool_status status = TOOL_FAILED;
    cluster_past opened = {0};
    cluster_past *past = log->has_cluster ? &opened : NULL;
    log_copy copy;

    if (past == NULL && call->repeated_count > 0) {
        report_failure("--wal needs a PostgreSQL data directory with a sound pg_control");
    } else if ((past == NULL || past_open(past, log, call->repeated, call->repeated_count)) &&
               (!has_copy || copy_open(&copy, log, past, call))) {
        if (choice_read(&job.chosen, log, call, operands))
            status = restore_from(&job, past, has_copy ? &copy : NULL);
        if (has_copy)
            copy_close(&copy);
    }
    free(job.chosen.ranges);
    past_close(&opened);
    return status;
}

static tool_status restore_alone(repair_target *target)
{
    return restore(target, OPERANDS_NONE);
}

static tool_status restore_and_fill(repair_target *target)
{
    return restore(target, OPERANDS_FILL);
}

static tool_status restore_and_set(repair_target *target)
{
    return restore(target, OPERANDS_SET);
}

tool_status command_restore(const invocation *call)
{
    return target_run(call, "restore", NEED_DURABLE_LOG, restore_alone);
}

tool_status command_merge(const invocation *call)
{
    if (has_option(call, OPTION_FROM))
        return target_run(call, "merge", NEED_DURABLE_LOG, restore_alone);
    report_failure("merge needs --from COPY");
    return TOOL_FAILED;
}

tool_status command_fill(const invocation *call)
{
    return target_run(call, "fill", NEED_COMMIT_LOG, restore_and_fill);
}

tool_status command_set(const invocation *call)
{
    return target_run(call, "set", NEED_COMMIT_LOG, restore_and_set);
}
