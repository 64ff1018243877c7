/* The bytes of the journal's file. */
#include "format/frame.h"

/* Checkpoints write two notes in turn, so that a torn write leaves the previous number readable. */
enum {
    CHECKPOINT_NOTES = 2,
    DURABLE_END_NOTE_AT = SLRU_NUMBER_BYTES
};

_Static_assert(SLRU_JOURNAL_HEADER_BYTES == CHECKPOINT_NOTES * SLRU_SECTOR_BYTES, "a sector each");

/* For the notes' checksums. No page has these numbers. */
#define CHECKPOINT_PLACE UINT64_MAX
#define DURABLE_END_PLACE (UINT64_MAX - 1)

slru_notes slru_notes_decode(const slru_identity *identity,
                             const uint8_t header[SLRU_JOURNAL_HEADER_BYTES])
{
    slru_notes notes = {.durable_end = slru_number_decode(identity, DURABLE_END_PLACE,
                                                          header + DURABLE_END_NOTE_AT)};

    for (size_t at = 0; at < SLRU_JOURNAL_HEADER_BYTES; at += SLRU_SECTOR_BYTES)
        notes.checkpoint =
            slru_max(notes.checkpoint, slru_number_decode(identity, CHECKPOINT_PLACE, header + at));
    return notes;
}

uint64_t slru_note_checkpoint(const slru_identity *identity, uint64_t checkpoint,
                              uint8_t note[SLRU_NUMBER_BYTES])
{
    slru_number_encode(identity, CHECKPOINT_PLACE, checkpoint, note);
    return checkpoint % CHECKPOINT_NOTES * SLRU_SECTOR_BYTES;
}

uint64_t slru_note_durable_end(const slru_identity *identity, uint64_t durable_end,
                               uint8_t note[SLRU_NUMBER_BYTES])
{
    slru_number_encode(identity, DURABLE_END_PLACE, durable_end, note);
    return DURABLE_END_NOTE_AT;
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
    for (size_t at = 0; at < SLRU_IMAGE_BYTES; at += SLRU_SECTOR_BYTES) {
        if (slru_sector_generation(frame + at) != *generation)
            return false;
    }
    return slru_image_lacks(identity, *page, frame, SLRU_IMAGE_BYTES, *generation) == 0;
}
