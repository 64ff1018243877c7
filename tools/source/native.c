/* What is particular to reading a native log. */
#include "source/native.h"

#include <string.h>

#include "store/receipts.h"
#include "store/startup.h"

/* Without a control file, every image that the receipts do not show to be retired may be needed. */
static void examine_without_control(source *log)
{
    const slru_identity *identity = &log->control.identity;
    const bool has_journal =
        slru_journal_examine(&log->journal, &log->directory, identity, NULL) == 0;
    uint64_t highest;

    log->control.version = has_journal || log->listing.receipt_files > 0 ? SLRU_FORMAT_VERSION : 1;
    log->control.checkpoint = log->journal.checkpoint;
    if (has_journal && !log->has_writer)
        (void)slru_journal_load(&log->journal, &log->directory, identity, 0, UINT64_MAX, &highest,
                                NULL);
}

void native_examine(source *log)
{
    slru_error error;
    slru_extent tail;

    if (log->has_control) {
        const bool is_live = log->has_writer || log->control.temporary;
        const int result =
            slru_extent_find(&log->directory, &log->control, is_live, &tail, &log->journal, &error);

        /* If a file cannot be read, the caller takes all to be written, and finds that damage. */
        log->written_end = result == 0 ? tail.end_page : UINT64_MAX;
        log->control.checkpoint = slru_max(log->control.checkpoint, log->journal.checkpoint);
        if (result == 0)
            log->control.durable_end = tail.durable_end;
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

/* A receipt is written after its page, so with it read first a live log never looks outdated. */
void native_fetch_receipts(source *log, uint64_t first, uint64_t pages)
{
    source_buffer *buffer = &log->buffer;
    slru_error error;

    if (first / SLRU_RECEIPTS_PER_FILE != buffer->first_page / SLRU_RECEIPTS_PER_FILE) {
        slru_file_finish(&buffer->receipts_file, 0, NULL);
        buffer->lacks_receipts_file = false;
    }
    memset(buffer->receipts, 0, sizeof buffer->receipts);
    if (log->control.version <= 1 || log->control.temporary || buffer->lacks_receipts_file)
        return;
    if (slru_receipts_read_through(&buffer->receipts_file, &log->directory, &log->control.identity,
                                   first, (uint32_t)pages, buffer->receipts, &error) < 0)
        source_note_denial(log, error.system_errno);
    else
        buffer->lacks_receipts_file = buffer->receipts_file.handle < 0;
}

/* Shows the page as recovery will leave it. Returns the receipt to judge it by. */
static uint64_t mend_from_journal(source *log, source_page *page, uint64_t receipt)
{
    slru_stored_page *mended = &log->buffer.mended;
    uint64_t generation;

    if (page->fault == FAULT_MISSING || page->fault == FAULT_UNREADABLE ||
        slru_journal_find(&log->journal, page->number, &generation) == SLRU_NO_FRAME)
        return receipt;
    *mended =
        (slru_stored_page){.page = page->number, .receipt = receipt, .bytes = page->stored_bytes};
    memcpy(mended->image, page->stored, page->stored_bytes);
    (void)slru_journal_mend(&log->journal, &log->directory, &log->control.identity, mended, NULL);
    page->stored = mended->image;
    page->stored_bytes = mended->bytes;
    return mended->receipt;
}

uint32_t native_decode(source *log, source_page *page)
{
    const uint64_t stored = log->buffer.receipts[page->number - log->buffer.first_page];

    page->receipt =
        mend_from_journal(log, page, slru_receipt_raised(&log->journal, page->number, stored));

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
