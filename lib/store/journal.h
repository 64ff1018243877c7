/*
 * The journal: a second copy of each page that is being overwritten.
 *
 * No write is atomic. The kernel may hand a sector to the device while we are changing it, and a
 * power cut may leave noise in whatever was not synced. So a page that a checkpoint has vouched for
 * is overwritten only while the journal holds a durable image of it (I15). Every version of such a
 * page goes into the journal before it goes into its segment, but only the first needs a sync.
 *
 * This file knows the journal's bytes and its index. write.c fills it, and retire.c empties it.
 */
#ifndef SLRU_STORE_JOURNAL_H
#define SLRU_STORE_JOURNAL_H

#include "format/frame.h"
#include "os/directory.h"

#define SLRU_JOURNAL_FRAMES_MIN 1u /* the file always has room for so many, for a full disk */
#define SLRU_NO_FRAME UINT32_MAX

/* How far a frame's image has got towards its segment. */
typedef enum slru_frame_state {
    SLRU_FRAME_SAVED,   /* the segment has not been touched, so the image can be dropped */
    SLRU_FRAME_STARTED, /* the segment may have none, some or all of it */
    SLRU_FRAME_APPLIED  /* the segment has all of it, though perhaps not durably */
} slru_frame_state;

/*
 * What frames [0, used) hold. Guard: the ledger's journal lock, for writing. Readers take no lock:
 * a frame is SLRU_FRAME_SAVED while its page and generation change.
 */
typedef struct slru_journal {
    _Atomic uint32_t used;
    uint32_t capacity;    /* the file has room for this many frames */
    uint64_t checkpoint;  /* the highest checkpoint number that is noted in the file */
    uint64_t durable_end; /* as it was noted in the file when that was examined */
    _Atomic uint64_t pages[SLRU_JOURNAL_FRAMES];
    _Atomic uint64_t generations[SLRU_JOURNAL_FRAMES];
    _Atomic uint8_t states[SLRU_JOURNAL_FRAMES]; /* slru_frame_state */
    bool durable[SLRU_JOURNAL_FRAMES];
} slru_journal;

/* Reads the length and the notes. Fails with SLRU_ENOTFOUND or SLRU_EIO, like the next. */
int slru_journal_examine(slru_journal *journal, const slru_directory *directory,
                         const slru_identity *identity, slru_error *error);

/*
 * Indexes what a crash has left: every whole image from `first_generation` on, of a page before
 * `durable_end`. Each counts as started. Stores the highest generation that it saw in *highest.
 */
int slru_journal_load(slru_journal *journal, const slru_directory *directory,
                      const slru_identity *identity, uint64_t first_generation,
                      uint64_t durable_end, uint64_t *highest, slru_error *error);

/* The frame with the page's newest image that is at least started, or SLRU_NO_FRAME. */
uint32_t slru_journal_find(const slru_journal *journal, uint64_t page, uint64_t *generation);

/* Returns 1 if the frame holds that image, whole, and otherwise 0 or SLRU_EIO. */
int slru_journal_read(const slru_directory *directory, const slru_identity *identity,
                      uint32_t frame, uint64_t page, uint64_t generation,
                      uint8_t image[SLRU_IMAGE_BYTES], slru_error *error);

/* A page as its segment has it, with its receipt. */
typedef struct slru_stored_page {
    uint64_t page;
    uint64_t receipt;
    size_t bytes; /* fewer than SLRU_IMAGE_BYTES if the file is short */
    uint8_t image[SLRU_IMAGE_BYTES];
} slru_stored_page;

/*
 * Makes `stored` what it would be if its last write had been completed. If the journal has an image
 * that is newer than the receipt, its generation becomes the receipt, and its sectors replace those
 * that are absent, invalid or older. Fails with SLRU_EIO.
 */
int slru_journal_mend(const slru_journal *journal, const slru_directory *directory,
                      const slru_identity *identity, slru_stored_page *stored, slru_error *error);

/* The rest change the file. None syncs it. */

int slru_journal_write(slru_journal *journal, const slru_directory *directory, uint32_t frame,
                       const uint8_t image[SLRU_IMAGE_BYTES], slru_error *error);

int slru_journal_note_checkpoint(slru_journal *journal, const slru_directory *directory,
                                 const slru_identity *identity, uint64_t checkpoint,
                                 slru_error *error);

/*
 * The control file has the durable end too. But if an older control file is put back, the pages
 * added since would pass for a crash's tail, in which whatever is missing reads as zeroes.
 */
int slru_journal_note_durable_end(const slru_directory *directory, const slru_identity *identity,
                                  uint64_t durable_end, slru_error *error);

/* Opens the file, so that the caller can sync it. */
int slru_journal_open(slru_file *file, const slru_directory *directory, slru_error *error);

/* Creates or lengthens the file so that it has room for `frames`, even once the disk is full. */
int slru_journal_reserve(slru_journal *journal, const slru_directory *directory, uint32_t frames,
                         slru_error *error);

/* Gives back the room beyond `frames`. The journal is empty. */
int slru_journal_shrink(slru_journal *journal, const slru_directory *directory, uint32_t frames,
                        slru_error *error);

#endif
