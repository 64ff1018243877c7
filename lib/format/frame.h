/*
 * The bytes of the journal's file: a header of notes, and then frames, each the place for one
 * page's image. docs/formats.md has the layout, and store/journal.c the rules.
 */
#ifndef SLRU_FORMAT_FRAME_H
#define SLRU_FORMAT_FRAME_H

#include "format/sector.h"

#define SLRU_JOURNAL_NAME "journal"
#define SLRU_JOURNAL_HEADER_BYTES 1024u
#define SLRU_JOURNAL_FRAMES 256u /* the most that the file holds */

#define SLRU_RECEIPT_NOTES 8u /* file number n of receipts has note n modulo this */

typedef struct slru_receipt {
    uint64_t page;
    uint64_t generation;
} slru_receipt;

/* The generation in the note on the file that has the receipt of `page`, or 0 if there is none. */
uint64_t slru_noted_generation(const slru_receipt notes[SLRU_RECEIPT_NOTES], uint64_t page);

/* What the header says. A note that is damaged, or was never written, reads as 0. */
typedef struct slru_notes {
    uint64_t checkpoint;
    uint64_t durable_end;
    uint64_t frames; /* with no WAL, the file has durable room for at least so many */
    slru_receipt receipts[SLRU_RECEIPT_NOTES];
} slru_notes;

slru_notes slru_notes_decode(const slru_identity *identity,
                             const uint8_t header[SLRU_JOURNAL_HEADER_BYTES]);

typedef enum slru_note {
    SLRU_NOTE_CHECKPOINT,
    SLRU_NOTE_DURABLE_END,
    SLRU_NOTE_FRAMES
} slru_note;

/* These encode one note, and return its offset in the file. */
uint64_t slru_note_number(const slru_identity *identity, slru_note which, uint64_t number,
                          uint8_t note[SLRU_NUMBER_BYTES]);
uint64_t slru_note_receipt(const slru_identity *identity, slru_receipt receipt,
                           uint8_t note[2 * SLRU_NUMBER_BYTES]);

uint64_t slru_frame_offset(uint32_t frame);

/* How many frames a file of that length has room for. */
uint32_t slru_frames_in(uint64_t file_bytes);

/* Whether a frame holds one whole image of a page of this log, and if so, which. */
bool slru_frame_decode(const slru_identity *identity, const uint8_t frame[SLRU_IMAGE_BYTES],
                       uint64_t *page, uint64_t *generation);

#endif
