/* The journal's bytes, and its index. */
#include "store/journal.h"

#include <string.h>

#include "store/failure.h"
#include "store/receipts.h"

static int64_t read_journal(const slru_directory *directory, void *buffer, size_t bytes,
                            uint64_t offset, slru_error *error)
{
    slru_file file;
    int64_t got = slru_file_open(&file, directory, SLRU_JOURNAL_NAME, SLRU_IO_READ, error);

    if (got == 0)
        got = slru_file_read(&file, buffer, bytes, offset, error);
    (void)slru_file_finish(&file, 0, NULL);
    return got;
}

/* A journal that was removed under an open log is an I/O error, and not a log that is absent. */
static int open_to_change(slru_file *file, const slru_directory *directory, slru_io_mode mode,
                          slru_error *error)
{
    const int result = slru_file_open(file, directory, SLRU_JOURNAL_NAME, mode, error);

    if (result == SLRU_ENOTFOUND && error != NULL)
        error->code = SLRU_EIO;
    return result == SLRU_ENOTFOUND ? SLRU_EIO : result;
}

int slru_journal_open(slru_file *file, const slru_directory *directory, slru_error *error)
{
    return open_to_change(file, directory, SLRU_IO_WRITE, error);
}

static int write_journal(const slru_directory *directory, slru_io_mode mode, const void *buffer,
                         size_t bytes, uint64_t offset, slru_error *error)
{
    slru_file file;
    int result = open_to_change(&file, directory, mode, error);

    if (result == 0)
        result = slru_file_write(&file, buffer, bytes, offset, error);
    return slru_file_finish(&file, result, error);
}

int slru_journal_examine(slru_journal *journal, const slru_directory *directory,
                         const slru_identity *identity, slru_error *error)
{
    uint8_t notes[SLRU_JOURNAL_HEADER_BYTES] = {0};
    slru_file file;
    int64_t length = slru_file_open(&file, directory, SLRU_JOURNAL_NAME, SLRU_IO_READ, error);

    if (length == 0)
        length = slru_file_read(&file, notes, sizeof notes, 0, error);
    if (length >= 0)
        length = slru_file_length(&file, error);
    (void)slru_file_finish(&file, 0, NULL);
    if (length < 0)
        return (int)length;

    const slru_notes noted = slru_notes_decode(identity, notes);

    journal->capacity = slru_frames_in((uint64_t)length);
    journal->durable_end = noted.durable_end;
    journal->checkpoint = noted.checkpoint;
    return 0;
}

int slru_journal_load(slru_journal *journal, const slru_directory *directory,
                      const slru_identity *identity, uint64_t first_generation,
                      uint64_t durable_end, uint64_t *highest, slru_error *error)
{
    slru_file file;
    int result = slru_file_open(&file, directory, SLRU_JOURNAL_NAME, SLRU_IO_READ, error);

    *highest = 0;
    for (uint32_t frame = 0; result == 0 && frame < journal->capacity; frame++) {
        uint8_t image[SLRU_IMAGE_BYTES] = {0};
        const int64_t got =
            slru_file_read(&file, image, sizeof image, slru_frame_offset(frame), error);
        uint64_t generation;
        uint64_t page;

        result = got < 0 ? (int)got : 0;
        if (got < 0 || !slru_frame_decode(identity, image, &page, &generation))
            continue;
        *highest = slru_max(*highest, generation);
        if (generation < first_generation || page >= durable_end)
            continue;
        atomic_store(&journal->pages[frame], page);
        atomic_store(&journal->generations[frame], generation);
        atomic_store(&journal->states[frame], SLRU_FRAME_STARTED);
        atomic_store(&journal->used, frame + 1);
    }
    (void)slru_file_finish(&file, 0, NULL);
    return result;
}

static bool has_started_image(const slru_journal *journal, uint32_t frame, uint64_t page)
{
    return atomic_load(&journal->pages[frame]) == page &&
           atomic_load(&journal->states[frame]) != SLRU_FRAME_SAVED;
}

/*
 * A frame may be reused between our look at its page and our look at its generation, so we look at
 * the page again. If it was reused for the same page and that write has started too, the caller
 * hears of the write and reads again (I6).
 */
uint32_t slru_journal_find(const slru_journal *journal, uint64_t page, uint64_t *generation)
{
    const uint32_t used = atomic_load(&journal->used);
    uint32_t newest = SLRU_NO_FRAME;

    *generation = 0;
    for (uint32_t frame = 0; frame < used; frame++) {
        if (!has_started_image(journal, frame, page))
            continue;

        const uint64_t found = atomic_load(&journal->generations[frame]);

        if (found > *generation && has_started_image(journal, frame, page)) {
            newest = frame;
            *generation = found;
        }
    }
    return newest;
}

int slru_journal_read(const slru_directory *directory, const slru_identity *identity,
                      uint32_t frame, uint64_t page, uint64_t generation,
                      uint8_t image[SLRU_IMAGE_BYTES], slru_error *error)
{
    uint64_t found_page;
    uint64_t found_generation;
    slru_error failure;
    const int64_t got =
        read_journal(directory, image, SLRU_IMAGE_BYTES, slru_frame_offset(frame), &failure);

    if (got == SLRU_EIO)
        return slru_pass_on(SLRU_EIO, &failure, error);
    return got == SLRU_IMAGE_BYTES &&
           slru_frame_decode(identity, image, &found_page, &found_generation) &&
           found_page == page && found_generation == generation;
}

/*
 * An image that is no newer than the receipt was retired, and later versions of its page may have
 * come and gone since. Mending with it would turn damage into statuses that are silently outdated.
 */
int slru_journal_mend(const slru_journal *journal, const slru_directory *directory,
                      const slru_identity *identity, slru_stored_page *stored, slru_error *error)
{
    uint8_t saved[SLRU_IMAGE_BYTES];
    uint64_t generation;
    const uint32_t frame = slru_journal_find(journal, stored->page, &generation);

    if (generation <= slru_receipt_generation(stored->receipt))
        return 0;
    stored->receipt = generation;

    const uint32_t lacking =
        slru_image_lacks(identity, stored->page, stored->image, stored->bytes, generation);
    const int found = lacking == 0 ? 0
                                   : slru_journal_read(directory, identity, frame, stored->page,
                                                       generation, saved, error);

    if (found <= 0)
        return found;
    for (size_t sector = 0; sector < SLRU_PAGE_SECTORS; sector++) {
        const size_t at = sector * SLRU_SECTOR_BYTES;

        if ((lacking >> sector & 1) != 0)
            memcpy(stored->image + at, saved + at, SLRU_SECTOR_BYTES);
    }
    stored->bytes = SLRU_IMAGE_BYTES;
    return 0;
}

int slru_journal_write(slru_journal *journal, const slru_directory *directory, uint32_t frame,
                       const uint8_t image[SLRU_IMAGE_BYTES], slru_error *error)
{
    const int result = write_journal(directory, SLRU_IO_WRITE, image, SLRU_IMAGE_BYTES,
                                     slru_frame_offset(frame), error);

    if (result == 0 && frame >= journal->capacity)
        journal->capacity = frame + 1;
    return result;
}

int slru_journal_note_checkpoint(slru_journal *journal, const slru_directory *directory,
                                 const slru_identity *identity, uint64_t checkpoint,
                                 slru_error *error)
{
    uint8_t note[SLRU_NUMBER_BYTES];
    const uint64_t offset = slru_note_checkpoint(identity, checkpoint, note);

    /* First, since even a write that fails may have put the number in the file. */
    journal->checkpoint = checkpoint;
    return write_journal(directory, SLRU_IO_WRITE, note, sizeof note, offset, error);
}

int slru_journal_note_durable_end(const slru_directory *directory, const slru_identity *identity,
                                  uint64_t durable_end, slru_error *error)
{
    uint8_t note[SLRU_NUMBER_BYTES];
    const uint64_t offset = slru_note_durable_end(identity, durable_end, note);

    return write_journal(directory, SLRU_IO_WRITE, note, sizeof note, offset, error);
}

/* By writing zeroes, since the I/O table's way to lengthen a file may allocate nothing. */
int slru_journal_reserve(slru_journal *journal, const slru_directory *directory, uint32_t frames,
                         slru_error *error)
{
    static const uint8_t blank[SLRU_IMAGE_BYTES];
    int result = 0;

    if (journal->capacity == 0 && journal->checkpoint == 0)
        result =
            write_journal(directory, SLRU_IO_CREATE, blank, SLRU_JOURNAL_HEADER_BYTES, 0, error);
    while (result == 0 && journal->capacity < slru_min(frames, SLRU_JOURNAL_FRAMES))
        result = slru_journal_write(journal, directory, journal->capacity, blank, error);
    return result;
}

int slru_journal_shrink(slru_journal *journal, const slru_directory *directory, uint32_t frames,
                        slru_error *error)
{
    slru_file file;

    SLRU_ASSERT(atomic_load(&journal->used) == 0);
    if (journal->capacity <= frames)
        return 0;
    journal->capacity = frames;

    int result = open_to_change(&file, directory, SLRU_IO_WRITE, error);

    if (result == 0)
        result = slru_file_resize(&file, slru_frame_offset(frames), error);
    return slru_file_finish(&file, result, error);
}
