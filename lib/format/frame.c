/* The bytes of the journal's file. */
#include "format/frame.h"

#include "format/receipt.h"

/* Checkpoints write two notes in turn, so that a torn write leaves the previous number readable. */
enum {
    CHECKPOINT_NOTES = 2,
    DURABLE_END_NOTE_AT = SLRU_NUMBER_BYTES,
    FRAMES_NOTE_AT = 2 * SLRU_NUMBER_BYTES,
    RECEIPT_NOTES_AT = 256,
    RECEIPT_NOTE_BYTES = 2 * SLRU_NUMBER_BYTES
};

_Static_assert(SLRU_JOURNAL_HEADER_BYTES == CHECKPOINT_NOTES * SLRU_SECTOR_BYTES, "a sector each");

/* For the notes' checksums. No page has these numbers. */
#define CHECKPOINT_PLACE UINT64_MAX
#define DURABLE_END_PLACE (UINT64_MAX - 1)
#define RECEIPT_PAGE_PLACE (UINT64_MAX - 2)
#define FRAMES_PLACE (UINT64_MAX - 3)
#define RECEIPT_PLACE(page) (UINT64_C(1) << 63 | (page))

slru_notes slru_notes_decode(const slru_identity *identity,
                             const uint8_t header[SLRU_JOURNAL_HEADER_BYTES])
{
    slru_notes notes = {
        .durable_end =
            slru_number_decode(identity, DURABLE_END_PLACE, header + DURABLE_END_NOTE_AT),
        .frames = slru_number_decode(identity, FRAMES_PLACE, header + FRAMES_NOTE_AT)};

    for (size_t at = 0; at < SLRU_JOURNAL_HEADER_BYTES; at += SLRU_SECTOR_BYTES)
        notes.checkpoint =
            slru_max(notes.checkpoint, slru_number_decode(identity, CHECKPOINT_PLACE, header + at));
    for (size_t i = 0; i < SLRU_RECEIPT_NOTES; i++) {
        const uint8_t *note = header + RECEIPT_NOTES_AT + i * RECEIPT_NOTE_BYTES;
        const uint64_t page = slru_number_decode(identity, RECEIPT_PAGE_PLACE, note);

        notes.receipts[i] =
            (slru_receipt){.page = page,
                           .generation = slru_number_decode(identity, RECEIPT_PLACE(page),
                                                            note + SLRU_NUMBER_BYTES)};
    }
    return notes;
}

uint64_t slru_noted_generation(const slru_receipt notes[SLRU_RECEIPT_NOTES], uint64_t page)
{
    const uint64_t file = page / SLRU_RECEIPTS_PER_FILE;
    const slru_receipt *note = &notes[file % SLRU_RECEIPT_NOTES];

    return note->page / SLRU_RECEIPTS_PER_FILE == file ? note->generation : 0;
}

uint64_t slru_note_number(const slru_identity *identity, slru_note which, uint64_t number,
                          uint8_t note[SLRU_NUMBER_BYTES])
{
    static const uint64_t places[] = {CHECKPOINT_PLACE, DURABLE_END_PLACE, FRAMES_PLACE};
    const uint64_t offsets[] = {number % CHECKPOINT_NOTES * SLRU_SECTOR_BYTES, DURABLE_END_NOTE_AT,
                                FRAMES_NOTE_AT};

    slru_number_encode(identity, places[which], number, note);
    return offsets[which];
}

uint64_t slru_note_receipt(const slru_identity *identity, slru_receipt receipt,
                           uint8_t note[2 * SLRU_NUMBER_BYTES])
{
    slru_number_encode(identity, RECEIPT_PAGE_PLACE, receipt.page, note);
    slru_number_encode(identity, RECEIPT_PLACE(receipt.page), receipt.generation,
                       note + SLRU_NUMBER_BYTES);
    return RECEIPT_NOTES_AT +
           receipt.page / SLRU_RECEIPTS_PER_FILE % SLRU_RECEIPT_NOTES * RECEIPT_NOTE_BYTES;
}

uint64_t slru_frame_offset(uint32_t frame)
{
    return SLRU_JOURNAL_HEADER_BYTES + (uint64_t)frame * SLRU_IMAGE_BYTES;
}

uint32_t slru_frames_in(uint64_t file_bytes)
{
    const uint64_t frame_bytes = file_bytes - slru_min(file_bytes, SLRU_JOURNAL_HEADER_BYTES);

    return (uint32_t)slru_min(frame_bytes / SLRU_IMAGE_BYTES, SLRU_JOURNAL_FRAMES);
}

bool slru_frame_decode(const slru_identity *identity, const uint8_t frame[SLRU_IMAGE_BYTES],
                       uint64_t *page, uint64_t *generation)
{
    slru_identity labelled;

    *generation = slru_sector_generation(frame);
    if (*generation >= SLRU_GENERATION_MAX || !slru_image_identify(frame, &labelled, page))
        return false;

    /* A power cut can leave a frame with valid sectors from two images of the same page. */
    return slru_image_is_one_write(frame) &&
           slru_image_lacks(identity, *page, frame, SLRU_IMAGE_BYTES, *generation) == 0;
}
