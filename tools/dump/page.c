/* slru-dump page: the stored bytes of one page, beside what they mean. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "dump/entry.h"
#include "format/status.h"

typedef struct display {
    reader *input;
    source_page page;
    uint8_t stored[SOURCE_PAGE_BYTES_MAX]; /* a copy, as decoding a multixact reads other pages */
    uint64_t shown_number;                 /* the page's, without laps that its file lacks too */
    uint64_t offset;
    uint32_t row_bytes;
} display;

static bool choose_page(const source *log, const invocation *call, uint64_t *page)
{
    const bool by_number = call->operand_count > 1;
    typed_xid xid;

    *page = source_page_of(log, slru_max(log->range.next, log->range.oldest + 1) - 1);
    if (by_number && has_option(call, OPTION_XID))
        return report_failure("give a page number or --xid, not both");
    if (has_option(call, OPTION_XID)) {
        if (!xid_argument("--xid", call->values[OPTION_XID], &xid))
            return false;
        *page = source_page_of(log, slru_min(source_resolve(log, xid), log->geometry.last_entry));
    } else if (by_number) {
        const uint64_t last = source_is_native(log) ? log->geometry.last_entry : UINT32_MAX;

        if (!number_argument("page", call->operands[1], 0, source_page_of(log, last), page))
            return false;
        if (!source_is_native(log)) {
            xid = (typed_xid){.value = source_first_entry(log, *page + 1) - 1};
            *page = source_page_of(log, source_resolve(log, xid));
        }
    }
    if (source_is_lone(log) && *page / SLRU_SEGMENT_PAGES != log->listing.segments[0])
        return report_failure("that page is not in this segment, which holds %s",
                              describe_range(log, log->range).text);
    return true;
}

static void print_hex(const uint8_t *bytes, size_t count, size_t room)
{
    for (size_t i = 0; i < count; i++)
        printf("%02x ", bytes[i]);
    printf("%*s", (int)(room - count) * 3 + 1, "");
}

static void print_statuses(const uint8_t *row, uint32_t bytes)
{
    static const char marks[] = {[SLRU_IN_PROGRESS] = '.',
                                 [SLRU_COMMITTED] = 'c',
                                 [SLRU_ABORTED] = 'A',
                                 [SLRU_SUB_COMMITTED] = 's'};

    for (uint32_t i = 0; i < bytes * 4; i++) {
        const slru_status status = slru_status_in_page(row, i);

        printf("%s%s%c", i % 8 == 0 ? " " : "", paint(entry_colour((entry_state)status)),
               marks[status]);
    }
    fputs(paint(COLOUR_OFF), stdout);
}

static void print_meaning(display *shown, const uint8_t *row, uint32_t byte)
{
    source *log = &shown->input->log;
    const kind_facts *facts = kind_facts_of(log->kind);
    const uint64_t first = shown->page.first + byte / facts->group_bytes * facts->group_entries;

    if (log->kind == KIND_PAGES) {
        for (uint32_t i = 0; i < shown->row_bytes; i++)
            putchar(isprint(row[i]) ? row[i] : '.');
        return;
    }
    if (first >= shown->page.end) {
        fputs("unused", stdout);
        return;
    }
    printf("%" PRIu64 " ", source_shown(log, first));
    if (log->kind == KIND_XACT) {
        print_statuses(row, shown->row_bytes);
        return;
    }
    for (uint64_t number = first; number < first + facts->group_entries; number++) {
        const source_piece piece = source_read(log, number, number + 1);
        entry value = {.state = ENTRY_UNASSIGNED};

        if (number < log->range.next && number == skip_reserved(log, number))
            value = entry_read(shown->input, &piece, number);
        putchar(' ');
        entry_print(shown->input, &value, true);
    }
}

/* Prints `bytes` of contents from `first_byte` on, which are stored together. */
static void print_rows(display *shown, uint32_t first_byte, uint32_t bytes, bool sound)
{
    const source *log = &shown->input->log;
    const uint64_t offset = file_offset_of(log, shown->page.number, first_byte);
    const size_t start = (size_t)(offset - shown->offset);
    const size_t present = shown->page.stored_bytes - slru_min(shown->page.stored_bytes, start);
    bool repeating = false;

    for (uint32_t done = 0; done < slru_min(bytes, present); done += shown->row_bytes) {
        const uint8_t *row = shown->stored + start + done;
        const size_t count = (size_t)slru_min(slru_min(bytes, present) - done, shown->row_bytes);
        const bool repeats = done > 0 && memcmp(row, row - shown->row_bytes, count) == 0;

        if (repeats && !repeating)
            puts("     *");
        repeating = repeats;
        if (repeats)
            continue;
        printf("%6" PRIu64 "  ", offset + done);
        print_hex(row, count, shown->row_bytes);
        if (sound && count == shown->row_bytes)
            print_meaning(shown, row, first_byte + done);
        putchar('\n');
    }
}

static const char *sector_word(const source_page *page, uint32_t sector)
{
    if ((page->damaged >> sector & 1) != 0)
        return (page->outdated >> sector & 1) != 0 ? "outdated" : "damaged";
    return (page->unwritten >> sector & 1) != 0 ? "unwritten" : "valid";
}

static void print_sectors(display *shown)
{
    const source_page *page = &shown->page;
    const size_t trailer_bytes = SLRU_SECTOR_BYTES - SLRU_SECTOR_PAYLOAD_BYTES;

    for (uint32_t sector = 0; sector < SLRU_PAGE_SECTORS; sector++) {
        const uint32_t first_byte = sector * SLRU_SECTOR_PAYLOAD_BYTES;
        const size_t end = (size_t)(sector + 1) * SLRU_SECTOR_BYTES;
        const bool damaged = (page->damaged >> sector & 1) != 0;

        printf("%ssector %" PRIu32 ": %s%s", paint(damaged ? COLOUR_RED : COLOUR_BOLD), sector,
               sector_word(page, sector), paint(COLOUR_OFF));
        if (end <= page->stored_bytes) {
            fputs("; its trailer is ", stdout);
            for (size_t i = end - trailer_bytes; i < end; i++)
                printf("%s%02x", i == end - trailer_bytes / 2 ? " " : "", shown->stored[i]);
        }
        putchar('\n');
        print_rows(shown, first_byte,
                   (uint32_t)slru_min(SLRU_SECTOR_PAYLOAD_BYTES, SLRU_PAGE_BYTES - first_byte),
                   ((page->damaged | page->unwritten) >> sector & 1) == 0);
    }
}

static void print_page(display *shown, const char *file)
{
    const source *log = &shown->input->log;
    const source_page *page = &shown->page;

    printf("page %" PRIu64 ": %s, in %s at offset %" PRIu64 "\n", shown->shown_number,
           describe_range(log, (slru_range){page->first, page->end}).text, text_safe(file).text,
           shown->offset);
    printf("the log has %s\n", describe_range(log, log->range).text);
    if (log->kind == KIND_XACT)
        puts("c committed, A aborted, . in progress, s sub-committed; * more of the same");
    putchar('\n');
    if (source_is_native(log))
        print_sectors(shown);
    else
        print_rows(shown, 0, log->page_bytes, page->stored_bytes == log->page_bytes);
}

static void emit_page(const display *shown, const char *file)
{
    const source *log = &shown->input->log;
    const source_page *page = &shown->page;
    char *hex = allocated(calloc(page->stored_bytes * 2 + 1, 1));
    json_t *sectors = source_is_native(log) ? json_array() : NULL;

    for (size_t i = 0; i < page->stored_bytes; i++)
        snprintf(hex + i * 2, sizeof "ff", "%02x", shown->stored[i]);
    for (uint32_t sector = 0; sectors != NULL && sector < SLRU_PAGE_SECTORS; sector++)
        json_array_append_new(sectors, json_string(sector_word(page, sector)));
    emit_begin(reader_json(shown->input));
    emit_end(json_pack("{s:o, s:o, s:o, s:o, s:o?, s:s}", "page", emit_number(shown->shown_number),
                       "holds", range_json(log, (slru_range){page->first, page->end}), "file",
                       emit_text(file), "offset", emit_number(shown->offset), "sectors", sectors,
                       "stored", hex));
    free(hex);
}

static tool_status show_page(reader *input, const invocation *call)
{
    source *log = &input->log;
    display shown = {.input = input, .row_bytes = kind_facts_of(log->kind)->group_bytes};
    char name[SLRU_NAME_BYTES];
    uint64_t number;

    if (!choose_page(log, call, &number))
        return TOOL_FAILED;
    reader_note_state(input);
    shown.page = *source_read_page(log, number, number + 1);
    memcpy(shown.stored, shown.page.stored, shown.page.stored_bytes);
    shown.shown_number =
        source_is_native(log) ? number : source_page_of(log, (uint32_t)shown.page.first);
    shown.offset = slru_geometry_offset(&log->geometry, number);
    if (log->kind == KIND_XACT || log->kind == KIND_PAGES)
        shown.row_bytes = log->kind == KIND_XACT ? 8 : 16;
    if (has_option(call, OPTION_JSON))
        emit_page(&shown, source_file_name(log, number, name));
    else
        print_page(&shown, source_file_name(log, number, name));
    if (shown.page.end <= log->range.oldest || shown.page.first >= log->range.next) {
        report_note("the page is outside the live range");
        return shown.page.stored_bytes == 0 ? TOOL_FINDINGS : TOOL_OK;
    }
    if (shown.page.damaged == 0)
        return TOOL_OK;
    report_note("page %" PRIu64 ": %s", shown.shown_number,
                problem_description(problem_of_fault(shown.page.fault)));
    return TOOL_FINDINGS;
}

tool_status run_page(const invocation *call)
{
    return with_reader(call, show_page);
}
