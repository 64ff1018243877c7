/* What is particular to a native log: whose it is, where it ends, its journal and its receipts. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report.h"
#include "source/internal.h"
#include "store/native.h"

typedef struct source_native {
    slru_view view; /* its journal is empty for a live log, whose segments are current */
    slru_file receipts_file;
    bool lacks_receipts_file; /* as in a converted log; seeking it for every page would be slow */
    uint64_t receipts[SLRU_SEGMENT_PAGES]; /* of the pages in the buffer */
    slru_stored_page mended;
} source_native;

/* ---- Recognising it ----------------------------------------------------------------------- */

bool source_identify_file(source *log, const char *name, slru_identity *identity, uint64_t *page)
{
    uint8_t image[SLRU_IMAGE_BYTES];
    slru_error error;
    slru_file file;
    bool found = false;

    if (slru_file_open(&file, source_directory(log), name, SLRU_IO_READ, &error) < 0) {
        source_note_denial(log, error.system_errno);
        return false;
    }
    for (uint64_t i = 0; i < SLRU_SEGMENT_PAGES && !found; i++) {
        found = slru_file_read(&file, image, sizeof image, i * sizeof image, NULL) ==
                    (int64_t)sizeof image &&
                slru_image_identify(image, identity, page);
    }
    slru_file_finish(&file, 0, NULL);
    return found;
}

/* A lone file is native if its name or contents say so. A control file beside it may be its own. */
static bool detect_native_segment(source *log)
{
    slru_identity identity = {0};
    uint64_t page = 0;
    uint64_t segment = 0;

    strcpy(log->lone_alias, "segment");

    const bool identified = source_identify_file(log, log->lone_alias, &identity, &page);
    const short_text stem =
        text_format("%.*s", (int)packed_stem_length(log->place.lone_name), log->place.lone_name);
    if (!slru_geometry_parse(&log->geometry, stem.text, &segment)) {
        if (!identified)
            return false;
        segment = page / SLRU_SEGMENT_PAGES;
    }
    slru_geometry_name(&log->geometry, segment, log->lone_alias);
    log->has_control =
        slru_control_load(source_directory(log), &log->control, NULL) == 0 &&
        (!identified || memcmp(identity.uuid, log->control.identity.uuid, SLRU_UUID_BYTES) == 0);
    if (!log->has_control)
        log->control = (slru_control){.identity = identity};
    return true;
}

static void identify_from_segments(source *log)
{
    log->control = (slru_control){.temporary = log->listing.has_temporary};
    for (size_t i = log->listing.count; i-- > 0;) {
        char name[SLRU_NAME_BYTES];
        slru_identity identity;
        uint64_t page;

        slru_geometry_name(&log->geometry, log->listing.segments[i], name);
        if (source_identify_file(log, name, &identity, &page)) {
            log->control.identity = identity;
            return;
        }
    }
}

/* The control file is read first, so that every page that it promises is in the listing. */
bool native_detect(source *log, bool *is_native)
{
    const slru_error *error = &log->control_error;

    log->geometry = slru_geometry_of(SLRU_FORMAT_NATIVE, SLRU_KIND_PAGES);
    if (source_is_lone(log)) {
        *is_native = detect_native_segment(log);
        return true;
    }
    log->has_control =
        slru_control_load(source_directory(log), &log->control, &log->control_error) == 0;
    if (log->has_control)
        log->control_error = (slru_error){0};
    if (error->code == SLRU_EFORMAT || error->system_errno == EACCES)
        return report_failure("%s", error->message);
    if (!directory_take_listing(log))
        return false;
    *is_native = log->has_control || log->listing.count > 0;
    if (*is_native && !log->has_control)
        identify_from_segments(log);
    return true;
}

/* ---- Opening it --------------------------------------------------------------------------- */

/* Without a control file, every image that the receipts do not show to be drained may be needed. */
static void examine_without_control(source *log)
{
    slru_view *view = &log->native->view;
    const bool has_journal = slru_journal_examine(&view->store, NULL) == 0;

    log->control.version = has_journal || log->listing.has_receipts ? SLRU_FORMAT_VERSION : 1;
    log->control.checkpoint = view->ledger.journal.checkpoint;
    if (has_journal && !log->has_writer)
        (void)slru_journal_load(&view->store, 0, UINT64_MAX, NULL);
}

/* A control file that proves outdated counts as lost from here on. */
static void examine(source *log)
{
    slru_view *view = &log->native->view;
    const slru_journal *journal = &view->ledger.journal;
    slru_error error;

    slru_view_init(view, source_directory(log), &log->control.identity);
    if (log->has_control) {
        const bool is_live = log->has_writer || log->control.temporary;
        const int result = slru_native_survey(&view->store, &log->control, is_live, &error);

        /* If a file cannot be read, the caller takes all to be written, and finds that damage. */
        log->written_end = result == 0 ? atomic_load(&view->ledger.end_page) : UINT64_MAX;
        log->control.checkpoint = atomic_load(&view->ledger.checkpoint);
        log->keeps_receipts = log->control.version > 1 && !source_is_lone(log) &&
                              (journal->existed || log->listing.has_receipts);
        log->lacks_commits = result == 0 && !source_is_lone(log) && journal->lacks_commits;
        if (result == 0)
            log->control.durable_end = atomic_load(&view->ledger.durable_end);
        if (result != SLRU_ECORRUPT)
            return;
        log->has_control = false;
        log->control_error = error;
        if (source_is_lone(log))
            log->control_error = (slru_error){0};
        log->control = (slru_control){.identity = log->control.identity};
    }
    examine_without_control(log);
}

bool native_open(source *log, const source_options *options, const given_range *given)
{
    log->native = allocated(aligned_alloc(_Alignof(source_native), sizeof *log->native));
    memset(log->native, 0, sizeof *log->native);
    log->native->receipts_file.number = -1;
    log->kind = (log_kind)log->control.identity.kind;
    log->geometry = kind_geometry(log->kind, SLRU_FORMAT_NATIVE, SLRU_PAGE_BYTES);
    log->page_bytes = SLRU_PAGE_BYTES;
    if (options->kind != NULL && log->place.kind != log->kind)
        return report_failure("%s is a %s, which is not what --kind says", log->place.directory,
                              kind_facts_of(log->kind)->description);
    if (!directory_take_listing(log))
        return false;
    examine(log);
    if (log->has_writer)
        log->state = SOURCE_LIVE;
    else if (log->has_control)
        log->state = log->control.clean ? SOURCE_CLEAN : SOURCE_CRASHED;
    if (log->listing.count == 0 && !log->has_control)
        return report_failure("%s has no segment that a %s can have", log->place.directory,
                              kind_facts_of(log->kind)->description);
    return range_of_native(log, given);
}

void native_close(source *log)
{
    if (log->native != NULL)
        slru_file_finish(&log->native->receipts_file, 0, NULL);
    free(log->native);
}

/* ---- Reading it --------------------------------------------------------------------------- */

/* A receipt is written after its page, so with it read first a live log never looks outdated. */
void native_fetch_receipts(source *log, uint64_t first, uint64_t pages)
{
    source_native *native = log->native;
    slru_error error;

    if (first / SLRU_RECEIPTS_PER_FILE != log->buffer.first_page / SLRU_RECEIPTS_PER_FILE) {
        slru_file_finish(&native->receipts_file, 0, NULL);
        native->lacks_receipts_file = false;
    }
    memset(native->receipts, 0, sizeof native->receipts);
    if (log->control.version <= 1 || log->control.temporary || native->lacks_receipts_file)
        return;
    if (slru_receipts_read_through(&native->view.store, &native->receipts_file, first,
                                   (uint32_t)pages, native->receipts, &error) < 0)
        source_note_denial(log, error.system_errno);
    else
        native->lacks_receipts_file = native->receipts_file.number < 0;
}

/* Shows the page as recovery will leave it. Returns the receipt to judge it by. */
static uint64_t mend_from_journal(source *log, source_page *page, uint64_t receipt)
{
    slru_stored_page *mended = &log->native->mended;
    uint64_t generation;

    if (page->fault == FAULT_MISSING || page->fault == FAULT_UNREADABLE ||
        slru_journal_find(&log->native->view.ledger.journal, page->number, &generation) ==
            SLRU_NO_FRAME)
        return receipt;
    *mended =
        (slru_stored_page){.page = page->number, .receipt = receipt, .bytes = page->stored_bytes};
    memcpy(mended->image, page->stored, page->stored_bytes);
    (void)slru_journal_mend(&log->native->view.store, mended, NULL);
    page->stored = mended->image;
    page->stored_bytes = mended->bytes;
    return mended->receipt;
}

uint32_t native_decode(source *log, source_page *page)
{
    const uint64_t stored = log->native->receipts[page->number - log->buffer.first_page];

    page->receipt = mend_from_journal(
        log, page, slru_receipt_raised(&log->native->view.ledger.journal, page->number, stored));

    slru_standard standard = {.receipt = page->receipt,
                              .is_new = page->number >= log->durable_end,
                              .first_generation = log->control.first_generation};

    for (size_t i = 0; i < SLRU_CUTS_MAX; i++)
        standard.erased_before = slru_max(
            standard.erased_before, slru_cut_erased_before(log->control.cuts[i], page->number));

    const slru_bad_sectors faults =
        slru_page_judge(&log->control.identity, page->number, page->stored, page->stored_bytes,
                        &standard, log->buffer.decoded);

    page->outdated = faults.outdated;
    if (faults.invalid == 0 && faults.outdated != 0)
        page->fault = FAULT_OUTDATED;
    return faults.invalid | faults.outdated;
}

uint64_t source_generation_for(const source *log, const source_page *page)
{
    uint64_t generation = slru_max(slru_receipt_generation(page->receipt), 1);

    if (log->control.version == 1)
        return 0;
    if (page->number >= log->durable_end)
        return slru_max(generation, log->control.first_generation);
    return generation;
}

bool native_is_truncated(const source *log, uint64_t segment)
{
    slru_control control;

    return slru_control_load(source_directory(log), &control, NULL) == 0 &&
           segment < source_page_of(log, control.horizon) / SLRU_SEGMENT_PAGES;
}

bool source_has_outgrown(const source *log, const slru_control *control)
{
    slru_view view;

    slru_view_init(&view, source_directory(log), &control->identity);
    return slru_native_survey(&view.store, control, false, NULL) == SLRU_ECORRUPT;
}
