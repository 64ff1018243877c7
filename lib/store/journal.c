/* The journal's bytes, and its index. */
#include "store/journal.h"

#include <string.h>

#include "store/failure.h"
#include "store/receipts.h"

/*
 * The file begins with two notes of a checkpoint's number, and one of the durable end. Checkpoints
 * write the two in turn, so that a torn write leaves the previous number readable.
 */
enum {
    NOTES = 2,
    JOURNAL_DURABLE_END_AT = SLRU_NUMBER_BYTES,
    FRAMES_AT = NOTES * SLRU_SECTOR_BYTES
};

/* For the notes' checksums. No page has these numbers. */
#define NOTE_PLACE UINT64_MAX
#define DURABLE_END_PLACE (UINT64_MAX - 1)

static uint64_t frame_offset(uint32_t frame)
{
    return FRAMES_AT + (uint64_t)frame * SLRU_IMAGE_BYTES;
}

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
    uint8_t notes[FRAMES_AT] = {0};
    slru_file file;
    int64_t length = slru_file_open(&file, directory, SLRU_JOURNAL_NAME, SLRU_IO_READ, error);

    if (length == 0)
        length = slru_file_read(&file, notes, sizeof notes, 0, error);
    if (length >= 0)
        length = slru_file_length(&file, error);
    (void)slru_file_finish(&file, 0, NULL);
    if (length < 0)
        return (int)length;
    journal->capacity =
        (uint32_t)slru_min((slru_max((uint64_t)length, FRAMES_AT) - FRAMES_AT) / SLRU_IMAGE_BYTES,
                           SLRU_JOURNAL_FRAMES);
    journal->durable_end =
        slru_number_decode(identity, DURABLE_END_PLACE, notes + JOURNAL_DURABLE_END_AT);
    for (size_t i = 0; i < NOTES; i++)
        journal->checkpoint =
            slru_max(journal->checkpoint,
                     slru_number_decode(identity, NOTE_PLACE, notes + i * SLRU_SECTOR_BYTES));
    return 0;
}

/* A power cut can leave a frame with valid sectors from two images of the same page. */
static bool is_whole_image(const slru_identity *identity, uint64_t page, uint64_t generation,
                           const uint8_t *image)
{
    for (size_t at = 0; at < SLRU_IMAGE_BYTES; at += SLRU_SECTOR_BYTES) {
        if (slru_sector_generation(image + at) != generation)
            return false;
    }
    return slru_image_lacks(identity, page, image, SLRU_IMAGE_BYTES, generation) == 0;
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
        const int64_t got = slru_file_read(&file, image, sizeof image, frame_offset(frame), error);
        const uint64_t generation = slru_sector_generation(image);
        slru_identity labelled;
        uint64_t page;

        result = got < 0 ? (int)got : 0;
        if (got < 0 || generation >= SLRU_GENERATION_MAX ||
            !slru_image_identify(image, &labelled, &page) ||
            !is_whole_image(identity, page, generation, image))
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
    slru_error failure;
    const int64_t got =
        read_journal(directory, image, SLRU_IMAGE_BYTES, frame_offset(frame), &failure);

    if (got == SLRU_EIO)
        return slru_pass_on(SLRU_EIO, &failure, error);
    return got == SLRU_IMAGE_BYTES && is_whole_image(identity, page, generation, image);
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
                                     frame_offset(frame), error);

    if (result == 0 && frame >= journal->capacity)
        journal->capacity = frame + 1;
    return result;
}

int slru_journal_note_checkpoint(slru_journal *journal, const slru_directory *directory,
                                 const slru_identity *identity, uint64_t checkpoint,
                                 slru_error *error)
{
    uint8_t note[SLRU_NUMBER_BYTES];

    slru_number_encode(identity, NOTE_PLACE, checkpoint, note);

    /* First, since even a write that fails may have put the number in the file. */
    journal->checkpoint = checkpoint;
    return write_journal(directory, SLRU_IO_WRITE, note, sizeof note,
                         checkpoint % NOTES * SLRU_SECTOR_BYTES, error);
}

int slru_journal_note_durable_end(const slru_directory *directory, const slru_identity *identity,
                                  uint64_t durable_end, slru_error *error)
{
    uint8_t note[SLRU_NUMBER_BYTES];

    slru_number_encode(identity, DURABLE_END_PLACE, durable_end, note);
    return write_journal(directory, SLRU_IO_WRITE, note, sizeof note, JOURNAL_DURABLE_END_AT,
                         error);
}

/* By writing zeroes, since the I/O table's way to lengthen a file may allocate nothing. */
int slru_journal_reserve(slru_journal *journal, const slru_directory *directory, uint32_t frames,
                         slru_error *error)
{
    static const uint8_t blank[SLRU_IMAGE_BYTES];
    int result = 0;

    if (journal->capacity == 0 && journal->checkpoint == 0)
        result = write_journal(directory, SLRU_IO_CREATE, blank, FRAMES_AT, 0, error);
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
        result = slru_file_resize(&file, frame_offset(frames), error);
    return slru_file_finish(&file, result, error);
}
