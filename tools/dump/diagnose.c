/*
 * slru-dump diagnose: from a server's log to the causes of its errors, and the next command. Only
 * an error that was understood, and whose cause is gone from the files, counts as nothing wrong.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cli/array.h"
#include "dump/entry.h"
#include "dump/message.h"
#include "dump/verify/server.h"

#define DIAGNOSES_LISTED_MAX 20u

/* In order of gravity. */
typedef enum outcome {
    OUTCOME_SOUND,
    OUTCOME_UNEXPLAINED,
    OUTCOME_EXPLAINED
} outcome;

typedef struct diagnosis {
    server_message message;
    const char *noun; /* what the message's id is; NULL if it has none that means anything */
    short_text file;  /* from the data directory */
    outcome outcome;
    const char *problem_name;
    long_text finding;
    long_text next;
    uint64_t count; /* of the messages that have this file and problem */
} diagnosis;

typedef struct inquiry {
    const invocation *call;
    char cluster[PATH_MAX];
    reader *logs[KIND_COUNT]; /* each is opened when a message first needs it */
    bool has_failed;
    uint64_t other_errors;

    /* Those of the gravest outcome so far. A cause makes the rest of the log beside the point. */
    diagnosis *listed;
    size_t listed_count;
    uint64_t unlisted_count;
} inquiry;

/* ---- One message -------------------------------------------------------------------------- */

static void conclude(diagnosis *result, const char *name, const char *text, const char *next)
{
    result->outcome = OUTCOME_EXPLAINED;
    result->problem_name = name;
    snprintf(result->finding.text, sizeof result->finding.text, "%s", text);
    snprintf(result->next.text, sizeof result->next.text, "%s", next);
}

static void conclude_problem(diagnosis *result, problem cause, const source *log)
{
    conclude(result, problem_name(cause), problem_description(cause), problem_advice(cause, log));
}

/* The server looks up whatever number a row has, so one outside the log says more about the row. */
static void conclude_outside(diagnosis *result, const source *log, uint64_t number)
{
    const bool older = number < log->range.oldest;

    result->outcome = OUTCOME_EXPLAINED;
    result->problem_name = older ? "truncated" : "unassigned";
    snprintf(result->finding.text, sizeof result->finding.text, "it is %s the live range, %s",
             older ? "older than" : "past", describe_range(log, log->range).text);
    if (!older)
        snprintf(
            result->next.text, sizeof result->next.text, "%s",
            "No file is lost, and making one would not help. Either a row's header is corrupt,\n"
            "which pg_amcheck finds, or pg_control is older than the tables, which this shows:\n"
            "    slru-dump verify DATA");
    else
        snprintf(
            result->next.text, sizeof result->next.text,
            "A row was left unfrozen when the log was truncated, or its header is corrupt, which\n"
            "pg_amcheck finds. Stop the server and, if an old backup has the file, take it back:\n"
            "    slru-repair merge DATA --from COPY --kind %s --oldest-xid %" PRIu32,
            kind_facts_of(log->kind)->name, (uint32_t)number);
}

static void conclude_unexplained(diagnosis *result, const char *text)
{
    conclude(result, "unexplained", text_format("%s, which does not explain it", text).text,
             "Check the whole cluster, and look for a corrupt row with pg_amcheck:\n"
             "    slru-dump verify DATA");
    result->outcome = OUTCOME_UNEXPLAINED;
}

static void conclude_sound(diagnosis *result, const char *text)
{
    const bool was_write = result->message.has_id && result->message.id == 0;

    if (result->message.complaint == COMPLAINT_OTHER) {
        conclude_unexplained(result, text);
        return;
    }
    conclude(result, problem_name(PROBLEM_NONE), text,
             was_write
                 ? "The server says \"transaction 0\" when it fails to write or sync a page. Look "
                   "for a\n"
                   "full disk, and in the kernel's log for errors of the device."
                 : "If the error goes on, make sure that this is the same server, and look for a\n"
                   "corrupt row with pg_amcheck. To check the rest: slru-dump verify DATA");
    result->outcome = OUTCOME_SOUND;
}

/* A status can be read and still be wrong: a file of zeroes may have taken the lost one's place. */
static void conclude_readable(diagnosis *result, const source *log, entry_state state)
{
    const complaint said = result->message.complaint;
    const short_text reads = text_format("it reads as %s", entry_word(state));

    if ((said == COMPLAINT_NOT_COMMITTED && state != ENTRY_COMMITTED) ||
        (said == COMPLAINT_COMMITTED && state == ENTRY_COMMITTED))
        conclude(result, "contradiction",
                 text_format("%s, and a row's hint says otherwise", reads.text).text,
                 problem_advice(PROBLEM_MISSING, log));
    else if (log->kind == KIND_XACT && state != ENTRY_COMMITTED && state != ENTRY_ABORTED)
        conclude_unexplained(result, reads.text);
    else
        conclude_sound(result, reads.text);
}

static bool holds(const source *log, uint32_t segment, uint32_t number)
{
    return source_page_of(log, number) / SLRU_SEGMENT_PAGES == segment;
}

/* Whether a segment, numbered as its name is, has entries of the live range. */
static bool is_live(const source *log, uint32_t stored_segment)
{
    const uint64_t low = source_first_entry(log, (uint64_t)stored_segment * SLRU_SEGMENT_PAGES);
    const uint64_t page = source_page_of(log, source_resolve(log, (typed_xid){.value = low}));

    return source_first_entry(log, page + SLRU_SEGMENT_PAGES) > log->range.oldest;
}

/* What keeps the server from reading the live pages of a segment, if anything does. */
static problem examine_segment(source *log, uint32_t stored_segment)
{
    const uint64_t low = source_first_entry(log, (uint64_t)stored_segment * SLRU_SEGMENT_PAGES);
    const uint64_t page = source_page_of(log, source_resolve(log, (typed_xid){.value = low}));
    const uint64_t end =
        slru_min(source_first_entry(log, page + SLRU_SEGMENT_PAGES), log->range.next);
    const problem access = server_segment_problem(log, page / SLRU_SEGMENT_PAGES);

    for (uint64_t number = slru_max(source_first_entry(log, page), log->range.oldest);
         number < end && access == PROBLEM_NONE;) {
        const source_piece piece = source_read(log, number, end);

        if (piece.fault != FAULT_NONE)
            return problem_of_fault(piece.fault);
        if (source_page_is_zeroed(log, piece.page))
            return PROBLEM_ZERO_PAGE;
        number = piece.end;
    }
    return access;
}

/* The server reads the page of the next entry when it starts, so that one is needed too. */
static void examine_entry(diagnosis *result, reader *input)
{
    source *log = &input->log;
    const uint64_t number = source_resolve(log, (typed_xid){.value = result->message.id});
    const bool may_be_newer =
        log->state != SOURCE_CLEAN && number - log->range.next < XID_LAP / 4096;

    if (number < log->range.oldest || (number > log->range.next && !may_be_newer)) {
        conclude_outside(result, log, number);
        return;
    }

    const source_piece piece = source_read(log, number, number + 1);
    const entry value = entry_read(input, &piece, number);

    if (piece.fault != FAULT_NONE || (number < log->range.next && value.cause != PROBLEM_NONE))
        conclude_problem(result, value.cause, log);
    else if (number > log->range.next)
        conclude(result, "unassigned", "it is newer than the files",
                 "The files lag behind the WAL. Once the server has made a checkpoint, ask again.");
    else if (source_page_is_zeroed(log, source_read(log, number, number + 1).page))
        conclude_problem(result, PROBLEM_ZERO_PAGE, log);
    else if (number == log->range.next)
        conclude_sound(result, "it is the next to be assigned, and its page can be read");
    else
        conclude_readable(result, log, value.state);
}

/*
 * In a file of members, "transaction N" is the multixact that was being read, except when the
 * server starts: then it is the offset of the next member.
 */
static const char *noun_of(const server_message *message, const source *named)
{
    if (!message->has_id || (message->has_segment && message->id == 0))
        return NULL;
    if (named->kind != KIND_MEMBERS)
        return !message->has_segment || holds(named, message->segment, message->id)
                   ? kind_facts_of(named->kind)->entry_noun
                   : NULL;
    return named->has_cluster && named->state != SOURCE_LIVE &&
                   message->id == named->cluster.next_member
               ? "member"
               : "multixact";
}

static void examine(diagnosis *result, reader *input, source *named)
{
    const server_message *message = &result->message;
    const problem cause =
        message->has_segment ? examine_segment(named, message->segment) : PROBLEM_NONE;

    result->noun = noun_of(message, named);

    const bool is_entry = result->noun != NULL && strcmp(result->noun, "member") != 0;
    if (is_entry)
        examine_entry(result, input);
    if (cause == PROBLEM_NONE && message->complaint == COMPLAINT_READ_AS_ZEROES &&
        is_live(named, message->segment))
        conclude(result, "read-as-zeroes", "recovery found the file missing, and put zeroes there",
                 problem_advice(PROBLEM_MISSING, named));
    else if (cause == PROBLEM_NONE && !is_entry)
        conclude_sound(result, "its live pages can be read");
    else if (cause != PROBLEM_NONE && (!is_entry || named->kind == KIND_MEMBERS ||
                                       cause == PROBLEM_NO_ACCESS || cause == PROBLEM_COMPRESSED))
        conclude_problem(result, cause, named);
}

/* Returns NULL after reporting a failure. */
static reader *log_of(inquiry *job, log_kind kind)
{
    const source_options options = {.kind = kind_facts_of(kind)->name,
                                    .page_size = job->call->values[OPTION_PAGE_SIZE]};

    if (job->logs[kind] != NULL)
        return job->logs[kind];
    job->logs[kind] = reader_open_path(job->cluster, &options);
    if (job->logs[kind] != NULL) {
        reader_note_state(job->logs[kind]);
        multixact_bound_members(job->logs[kind]);
    }
    return job->logs[kind];
}

/* Reports a failure. */
static bool diagnose(diagnosis *result, inquiry *job)
{
    const server_message *message = &result->message;
    const problem cause = message->directory[0] != '\0'
                              ? server_directory_problem(job->cluster, message->directory)
                              : PROBLEM_NONE;

    result->file = message->has_segment
                       ? text_format("%s/%04" PRIX32, message->directory, message->segment)
                       : text_format("%s", message->directory);
    if (cause != PROBLEM_NONE) {
        conclude_problem(result, cause, NULL);
        return true;
    }
    if (message->kind == KIND_COUNT && message->has_segment) {
        conclude_unexplained(result, "the directory is in order");
        return true;
    }
    if (!message->has_segment && !message->has_id) {
        conclude_sound(result, "the directory is in order");
        return true;
    }

    reader *input = log_of(job, message->kind == KIND_MEMBERS ? KIND_MULTIXACT : message->kind);
    if (input != NULL)
        examine(result, input,
                message->kind == KIND_MEMBERS && input->has_members ? &input->members
                                                                    : &input->log);
    return input != NULL;
}

/* ---- All the messages --------------------------------------------------------------------- */

static void list(inquiry *job, const diagnosis *result)
{
    if (job->listed_count > 0 && result->outcome < job->listed[0].outcome)
        return;
    if (job->listed_count > 0 && result->outcome > job->listed[0].outcome)
        job->listed_count = job->unlisted_count = 0;
    for (size_t i = 0; i < job->listed_count; i++) {
        diagnosis *earlier = &job->listed[i];

        if (earlier->message.kind == result->message.kind &&
            strcmp(earlier->file.text, result->file.text) == 0 &&
            strcmp(earlier->problem_name, result->problem_name) == 0) {
            earlier->count++;
            return;
        }
    }
    if (job->listed_count < DIAGNOSES_LISTED_MAX)
        ARRAY_APPEND(job->listed, job->listed_count, *result);
    else
        job->unlisted_count++;
}

static void take_message(void *state, const server_message *message)
{
    inquiry *job = state;
    diagnosis result = {.message = *message, .count = 1};

    job->has_failed = job->has_failed || !diagnose(&result, job);
    if (!job->has_failed)
        list(job, &result);
}

/* Closes the stream, which is NULL if it could not be opened. Reports a failure. */
static bool read_stream(inquiry *job, FILE *stream, const char *name)
{
    const int error =
        stream != NULL ? messages_find(stream, take_message, job, &job->other_errors) : errno;

    if (stream != NULL)
        fclose(stream);
    return error == 0 ? !job->has_failed
                      : report_failure("cannot read %s: %s", name, strerror(error));
}

static ssize_t read_expanded(void *stream, char *data, size_t bytes)
{
    const int64_t result = packed_read(stream, data, bytes);

    if (result < 0)
        errno = EBADMSG;
    return (ssize_t)result;
}

/* An old log is often compressed. */
static bool read_file(inquiry *job, const char *path)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    packed_stream stream;

    if (file < 0)
        return report_failure("cannot read %s: %s", path, strerror(errno));

    const cookie_io_functions_t functions = {.read = read_expanded};
    const bool read = packed_open(&stream, file)
                          ? read_stream(job, fopencookie(&stream, "r", functions), path)
                          : report_failure("cannot read %s: %s", path, stream.problem.text);
    packed_close(&stream);
    close(file);
    return read;
}

static bool read_words(inquiry *job)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *joined = allocated(open_memstream(&text, &bytes));

    for (size_t i = 1; i < job->call->operand_count; i++)
        fprintf(joined, "%s ", job->call->operands[i]);
    fclose(joined);

    const bool read = read_stream(job, fmemopen(text, bytes, "r"), "the message");
    free(text);
    return read;
}

/* In the data directory, pg_xact/0000 is a file too, but it is meant as a message. */
static bool is_log_file(const char *operand)
{
    const char *name = path_last_name(operand);

    return path_type(operand) == S_IFREG && name[strspn(name, "0123456789ABCDEF")] != '\0';
}

static bool read_input(inquiry *job)
{
    const invocation *call = job->call;
    bool read = true;

    if (call->operand_count == 1 || strcmp(call->operands[1], "-") == 0) {
        if (is_terminal(stdin))
            report_note("paste the error and its DETAIL line, then press Ctrl-D");
        return read_stream(job, stdin, "standard input");
    }
    if (!is_log_file(call->operands[1]))
        return read_words(job);
    for (size_t i = 1; i < call->operand_count && read; i++)
        read = read_file(job, call->operands[i]);
    return read;
}

/* ---- The report --------------------------------------------------------------------------- */

static void print_diagnosis(const diagnosis *result)
{
    const server_message *message = &result->message;
    const bool is_xid = result->noun != NULL && strcmp(result->noun, "xid") == 0;

    printf("%-9sline %" PRIu64, "message", message->line);
    if (result->count > 1)
        printf(", and %s like it", text_count(result->count - 1).text);
    putchar('\n');
    if (message->kind != KIND_COUNT)
        printf("%-9s%s\n", "log", kind_facts_of(message->kind)->description);
    if (result->file.text[0] != '\0')
        printf("%-9s%s\n", "file", result->file.text);
    if (result->noun != NULL)
        printf("%-9s%s %" PRIu32 "%s\n", "id", result->noun, message->id,
               is_xid ? "" : ", which is not an xid");
    printf("%-9s%s\n\n", "finding", result->finding.text);
}

static void print_report(const inquiry *job)
{
    for (size_t i = 0; i < job->listed_count; i++)
        print_diagnosis(&job->listed[i]);
    if (job->unlisted_count > 0)
        printf("Not listed: %s.\n\n", text_amount(job->unlisted_count, "more message").text);
    if (job->other_errors > 0)
        printf("Not understood, and so not checked: %s.\n\n",
               text_amount(job->other_errors, "other message").text);
    printf("%sWhat to do next:%s\n", paint(COLOUR_BOLD), paint(COLOUR_OFF));
    for (size_t i = 0; i < job->listed_count; i++) {
        size_t first = 0;

        while (strcmp(job->listed[first].next.text, job->listed[i].next.text) != 0)
            first++;
        if (first == i)
            printf("\n%s\n", job->listed[i].next.text);
    }
}

static json_t *diagnosis_json(const diagnosis *result)
{
    const server_message *message = &result->message;

    return json_pack("{s:o, s:o, s:s?, s:s?, s:o?, s:s?, s:s, s:s, s:[s]}", "line",
                     emit_number(message->line), "count", emit_number(result->count), "kind",
                     message->kind != KIND_COUNT ? kind_facts_of(message->kind)->name : NULL,
                     "file", result->file.text[0] != '\0' ? result->file.text : NULL, "id",
                     result->noun != NULL ? emit_number(message->id) : NULL, "id_is", result->noun,
                     "problem", result->problem_name, "description", result->finding.text, "advice",
                     result->next.text);
}

static void emit_report(const inquiry *job)
{
    json_t *first = diagnosis_json(&job->listed[0]);

    json_object_set_new(first, "path", emit_text(job->call->operands[0]));
    emit_begin(first);
    emit_array_begin("further");
    for (size_t i = 1; i < job->listed_count; i++)
        emit_item(diagnosis_json(&job->listed[i]));
    emit_array_end();
    emit_end(json_pack("{s:o, s:o}", "not_listed", emit_number(job->unlisted_count),
                       "not_understood", emit_number(job->other_errors)));
}

static tool_status report(const inquiry *job)
{
    if (job->listed_count == 0) {
        report_failure("no message names a file, xid or multixact that is known here, which is no "
                       "all-clear: run slru-dump verify DATA. \"could not access status of "
                       "transaction\" needs its DETAIL line, since every log says that");
        return TOOL_FAILED;
    }
    if (has_option(job->call, OPTION_JSON))
        emit_report(job);
    else
        print_report(job);
    return job->listed[0].outcome == OUTCOME_SOUND && job->other_errors == 0 ? TOOL_OK
                                                                             : TOOL_FINDINGS;
}

tool_status run_diagnose(const invocation *call)
{
    inquiry job = {.call = call};

    if (!location_find_cluster(job.cluster, call->operands[0]) ||
        (job.cluster[0] == '\0' &&
         !report_failure("%s is not a PostgreSQL data directory", call->operands[0])))
        return TOOL_FAILED;

    tool_status status = read_input(&job) ? report(&job) : TOOL_FAILED;
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        if (job.logs[kind] != NULL)
            status = reader_close(job.logs[kind], status);
    }
    free(job.listed);
    return status;
}
