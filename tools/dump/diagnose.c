/* slru-dump diagnose: from a server's error message to its cause and the next command. */
#include <inttypes.h>
#include <string.h>

#include "cli/lines.h"
#include "dump/message.h"
#include "dump/multixact.h"
#include "dump/verify/server.h"

#define MESSAGE_BYTES_MAX 65536

typedef struct diagnosis {
    const char *cluster;
    server_message message;
    const char *noun; /* what the message's id is; NULL if it has none that means anything */
    short_text file;  /* from the data directory */
    const char *problem_name;
    long_text finding;
    long_text next;
} diagnosis;

static const char whole_check[] = "Check the rest of the cluster: slru-dump verify DATA";

static void conclude(diagnosis *result, const char *name, const char *text, const char *next)
{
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

static void conclude_sound(diagnosis *result, const char *text)
{
    const bool was_write = result->message.has_id && result->message.id == 0;

    conclude(result, problem_name(PROBLEM_NONE), text,
             was_write
                 ? "The server says \"transaction 0\" when it fails to write or sync a page. Look "
                   "for a\n"
                   "full disk, and in the kernel's log for errors of the device."
                 : "If the error goes on, make sure that this is the same server, and look for a\n"
                   "corrupt row with pg_amcheck. To check the rest: slru-dump verify DATA");
}

static bool holds(const source *log, uint32_t segment, uint32_t number)
{
    return source_page_of(log, number) / SLRU_SEGMENT_PAGES == segment;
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
        conclude_sound(result, text_format("it reads as %s", entry_word(value.state)).text);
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
    if (cause == PROBLEM_NONE && !is_entry)
        conclude_sound(result, "its live pages can be read");
    else if (cause != PROBLEM_NONE && (!is_entry || named->kind == KIND_MEMBERS ||
                                       cause == PROBLEM_NO_ACCESS || cause == PROBLEM_COMPRESSED))
        conclude_problem(result, cause, named);
}

/* Returns the graver of TOOL_OK and what reading has met. */
static tool_status diagnose(diagnosis *result, const invocation *call)
{
    const server_message *message = &result->message;
    const problem cause = message->directory[0] != '\0'
                              ? server_directory_problem(result->cluster, message->directory)
                              : PROBLEM_NONE;

    result->file = message->has_segment
                       ? text_format("%s/%04" PRIX32, message->directory, message->segment)
                       : text_format("%s", message->directory);
    if (cause != PROBLEM_NONE) {
        conclude_problem(result, cause, NULL);
        return TOOL_OK;
    }
    if (message->kind == KIND_COUNT || !(message->has_segment || message->has_id)) {
        conclude(result, problem_name(PROBLEM_NONE), "the directory is in order", whole_check);
        return TOOL_OK;
    }

    const log_kind kind = message->kind == KIND_MEMBERS ? KIND_MULTIXACT : message->kind;
    const source_options options = {.kind = kind_facts_of(kind)->name,
                                    .page_size = call->values[OPTION_PAGE_SIZE]};
    reader *input = reader_open_path(result->cluster, &options);
    if (input == NULL)
        return TOOL_FAILED;
    reader_note_state(input);
    multixact_bound_members(input);
    examine(result, input,
            message->kind == KIND_MEMBERS && input->has_members ? &input->members : &input->log);
    return reader_close(input, TOOL_OK);
}

static void print_diagnosis(const diagnosis *result)
{
    const server_message *message = &result->message;
    const bool is_xid = result->noun != NULL && strcmp(result->noun, "xid") == 0;

    if (message->kind != KIND_COUNT)
        printf("%-9s%s\n", "log", kind_facts_of(message->kind)->description);
    if (result->file.text[0] != '\0')
        printf("%-9s%s\n", "file", result->file.text);
    if (result->noun != NULL)
        printf("%-9s%s %" PRIu32 "%s\n", "id", result->noun, message->id,
               is_xid ? "" : ", which is not an xid");
    printf("%-9s%s\n\n%sWhat to do next:%s\n\n%s\n", "finding", result->finding.text,
           paint(COLOUR_BOLD), paint(COLOUR_OFF), result->next.text);
}

static void emit_diagnosis(const diagnosis *result, const char *path)
{
    const server_message *message = &result->message;

    emit_begin(NULL);
    emit_end(json_pack(
        "{s:o, s:s?, s:s?, s:o?, s:s?, s:s, s:s, s:[s]}", "path", emit_text(path), "kind",
        message->kind != KIND_COUNT ? kind_facts_of(message->kind)->name : NULL, "file",
        result->file.text[0] != '\0' ? result->file.text : NULL, "id",
        result->noun != NULL ? emit_number(message->id) : NULL, "id_is", result->noun, "problem",
        result->problem_name, "description", result->finding.text, "advice", result->next.text));
}

static bool append(char text[MESSAGE_BYTES_MAX], size_t *used, const char *part, char separator)
{
    *used += (size_t)snprintf(text + *used, MESSAGE_BYTES_MAX - *used, "%s%c", part, separator);
    return *used < MESSAGE_BYTES_MAX ||
           report_failure("the message is longer than %s: give one error and its DETAIL line",
                          text_bytes(MESSAGE_BYTES_MAX).text);
}

static bool gather(char text[MESSAGE_BYTES_MAX], const invocation *call)
{
    line_reader lines = {.stream = stdin};
    size_t used = 0;

    if (call->operand_count > 1 && strcmp(call->operands[1], "-") != 0) {
        for (size_t i = 1; i < call->operand_count; i++) {
            if (!append(text, &used, call->operands[i], ' '))
                return false;
        }
        return true;
    }
    if (is_terminal(stdin))
        report_note("paste the error and its DETAIL line, then press Ctrl-D");
    while (lines_next(&lines)) {
        if (!append(text, &used, lines.text, '\n'))
            return false;
    }
    return lines.error == 0 ||
           report_failure("cannot read standard input: %s", strerror(lines.error));
}

tool_status run_diagnose(const invocation *call)
{
    static char text[MESSAGE_BYTES_MAX];
    char cluster[PATH_MAX];
    diagnosis result = {.cluster = cluster};

    if (!location_find_cluster(cluster, call->operands[0]) ||
        (cluster[0] == '\0' &&
         !report_failure("%s is not a PostgreSQL data directory", call->operands[0])) ||
        !gather(text, call))
        return TOOL_FAILED;
    if (!message_parse(text, &result.message)) {
        report_failure("the message names no file, xid or multixact that is known here; \"could "
                       "not access status of transaction\" needs its DETAIL line, since every log "
                       "says that");
        return TOOL_FAILED;
    }

    const tool_status status = diagnose(&result, call);
    if (status == TOOL_FAILED)
        return status;
    if (has_option(call, OPTION_JSON))
        emit_diagnosis(&result, call->operands[0]);
    else
        print_diagnosis(&result);
    return strcmp(result.problem_name, problem_name(PROBLEM_NONE)) == 0 ? status : TOOL_FINDINGS;
}
