/* The journal: a second copy of each page that is being overwritten. journal.c has the rules. */
#ifndef SLRU_STORE_JOURNAL_H
#define SLRU_STORE_JOURNAL_H

#include "format/frame.h"
#include "format/receipt.h"
#include "os/directory.h"
#include "os/lock.h"

#define SLRU_NO_FRAME UINT32_MAX
#define SLRU_OVERWRITES_MAX 8u /* of segments at once, outside the journal's lock */

typedef struct slru_store slru_store;

/* How far a frame's image has got towards its segment. */
typedef enum slru_frame_state {
    SLRU_FRAME_FREE,
    SLRU_FRAME_SAVED,   /* the segment has not been touched, so the image can be dropped */
    SLRU_FRAME_STARTED, /* the segment may have none, some or all of it */
    SLRU_FRAME_APPLIED  /* the segment has all of it, though perhaps not durably */
} slru_frame_state;

/* Whether recovery would find a frame's image after a power cut. */
typedef enum slru_frame_safety {
    SLRU_FRAME_UNSYNCED, /* after the journal's next sync */
    SLRU_FRAME_DURABLE,
    SLRU_FRAME_UNSAFE /* perhaps never, whatever is synced */
} slru_frame_safety;

/* A write of a segment that is under way. Its writer holds `lock`. */
typedef struct slru_overwrite {
    slru_lock lock;
    uint32_t frame;
} slru_overwrite;

/*
 * The index of the file. Guard: `lock`, for writing, but an overwrite marks its own frame as
 * applied. Readers take no lock: a frame is free while its page and generation change.
 */
typedef struct slru_journal {
    slru_lock lock;
    _Atomic uint32_t used;  /* the frames from here on are free */
    uint32_t capacity;      /* the file has room for this many frames */
    uint64_t noted_frames;  /* the most that the header may say it has room for */
    bool unnumbered;        /* the log has changed since a checkpoint last noted its number */
    bool receipts_unsynced; /* a drain has written some, and not finished */
    uint64_t starts;        /* how often a frame has been marked as started */
    uint64_t checkpoint;    /* the number that was noted last */
    bool existed;           /* when it was examined */
    bool lacks_commits;     /* it was gone or cut short, after a crash with no WAL */
    slru_notes found;       /* what the file said when it was examined */
    slru_receipt floors[SLRU_RECEIPT_NOTES]; /* the notes that the files fell short of then */
    _Atomic uint64_t pages[SLRU_JOURNAL_FRAMES];
    _Atomic uint64_t generations[SLRU_JOURNAL_FRAMES];
    _Atomic uint8_t states[SLRU_JOURNAL_FRAMES]; /* slru_frame_state */
    uint8_t safety[SLRU_JOURNAL_FRAMES];         /* slru_frame_safety */
    slru_overwrite overwrites[SLRU_OVERWRITES_MAX];
} slru_journal;

/* ---- Reading, which the tools do too ------------------------------------------------------ */

/* Reads the length and the notes. Fails with SLRU_ENOTFOUND or SLRU_EIO, like the next. */
int slru_journal_examine(const slru_store *store, slru_error *error);

/*
 * Indexes what a crash has left: every whole image from `first_generation` on, of a page before
 * `durable_end`. Each counts as started. The ledger's generation rises to the highest.
 */
int slru_journal_load(const slru_store *store, uint64_t first_generation, uint64_t durable_end,
                      slru_error *error);

/* The frame with the page's newest image that is at least started, or SLRU_NO_FRAME. */
uint32_t slru_journal_find(const slru_journal *journal, uint64_t page, uint64_t *generation);

/* A page as its segment has it, with its receipt. */
typedef struct slru_stored_page {
    uint64_t page;
    uint64_t receipt;
    size_t bytes;        /* fewer than SLRU_IMAGE_BYTES if the file is short */
    uint32_t unreadable; /* a mask of sectors, which are zeroes in the image */
    uint8_t image[SLRU_IMAGE_BYTES];
} slru_stored_page;

/*
 * Makes `stored` what it would be if its last write had been completed. If the journal has an image
 * that is no older than the receipt, its generation becomes the receipt, and its sectors replace
 * those that are absent, invalid or older. Fails with SLRU_EIO.
 */
int slru_journal_mend(const slru_store *store, slru_stored_page *stored, slru_error *error);

/* ---- For the cache ------------------------------------------------------------------------ */

/* Whoever saves a page holds its slot's I/O lock, and has flushed the WAL for it. */

/* Whether the page is protected and the journal has no image of it. It is only a guess. */
bool slru_store_write_would_sync(const slru_store *store, uint64_t page);

/* Whether the page is protected and someone has the journal right now. */
bool slru_store_write_would_wait(const slru_store *store, uint64_t page);

/* Only adds an image of a protected page to the journal, so that one sync can serve many writes. */
int slru_store_save(slru_store *store, uint64_t page, const void *data, slru_error *error);

/*
 * Makes a page before the durable end outlast a crash, with one sync, of the journal. Its segment
 * stays as it is, so the caller keeps the page dirty. It can be repeated after any failure.
 */
int slru_store_save_durably(slru_store *store, uint64_t page, const void *data, slru_error *error);

/* The next three are steps of a checkpoint, under the maintenance lock. */

/* A checkpoint saves this many pages in the journal at most, and then writes them. */
#define SLRU_SAVES_PER_ROUND (SLRU_JOURNAL_FRAMES / 2)

/*
 * From now on, every write of a page before `end_page` goes through the journal (I15). Returns
 * false if the log has none, and then there is nothing to save either.
 */
bool slru_store_protect(slru_store *store, uint64_t end_page);

/* Before a round of saves: makes room for that many. */
int slru_store_begin_saves(slru_store *store, uint32_t count, slru_error *error);

/* After a round of a checkpoint up to `end_page`: makes every image in the journal durable. */
int slru_store_end_saves(slru_store *store, uint64_t end_page, bool is_last_round,
                         slru_error *error);

/* ---- For the rest of the store ------------------------------------------------------------ */

/* Creates or lengthens the file so that it has room for one frame, even once the disk is full. */
int slru_journal_provide(const slru_store *store, slru_error *error);

/* With no WAL, before the log is marked not clean: makes that room durable, and notes it. */
int slru_journal_secure(slru_store *store, slru_error *error);

/* Overwrites a protected page. */
int slru_journal_write(slru_store *store, uint64_t page, const void *data, slru_error *error);

typedef enum slru_drain_aim {
    SLRU_DRAIN_FOR_ROOM,      /* pass over the pages that are being overwritten */
    SLRU_DRAIN_ALL,           /* wait for them */
    SLRU_DRAIN_FOR_CHECKPOINT /* and fail if a segment is gone */
} slru_drain_aim;

/*
 * Makes the images unnecessary, and frees their frames. Unless `newest` is NULL, stores there the
 * highest page whose segment and receipts it has synced, or UINT64_MAX.
 */
int slru_journal_drain(slru_store *store, slru_drain_aim aim, uint64_t *newest, slru_error *error);

/* A number for a checkpoint that is about to store it. No file has had that number before. */
uint64_t slru_journal_draw_number(slru_store *store);

/* After the control file has been replaced: notes what would expose an older one. */
void slru_journal_note_control(slru_store *store);

/* The rest do nothing in a log without a journal. */

/* Before dead segments are removed. */
int slru_journal_await_drain(slru_store *store, slru_error *error);

/* Before the pages from `end_page` on are erased. */
int slru_journal_forget_from(slru_store *store, uint64_t end_page, slru_error *error);

/* Before the log is marked clean. */
int slru_journal_close(slru_store *store, slru_error *error);

#endif
