/*
 * A storage is one way to keep a log in files: a table of operations, which slru_store_open chooses
 * once, and which is built from the functions below. To add a format, write its table in a file
 * like postgres.c, list that in lib/sources.mk, give it a name in slru_format, and add a line to
 * SLRU_EACH_FORMAT in format/geometry.h. Files beside its segments need a word in listing.c.
 *
 * Its pages hold what native ones do. It has neither transactions, which need the native control
 * file and journal, nor plain pages. The tools know two formats, and would have to be taught it.
 */
#ifndef SLRU_STORE_STORAGE_H
#define SLRU_STORE_STORAGE_H

#include "store/listing.h"
#include "store/store.h"

/* Which bytes of which page are wanted, and where they go. */
typedef struct slru_wanted {
    uint64_t page;
    uint32_t offset;
    uint32_t bytes;
    uint8_t *buffer;
} slru_wanted;

/*
 * A member that shares its name with a function of store.h does that function's work. The table of
 * temporary storage has only four members, and leaves the bytes of its files to its format's.
 */
struct slru_storage {
    /* Fails if some other program owns the files. `flags` are slru_config's. May be NULL. */
    int (*check_writable)(const slru_store *store, uint32_t flags, slru_error *error);

    /* The ledger is blank, and this fills in the log's identity and bounds. */
    int (*examine)(slru_store *store, const slru_config *config, slru_origin *origin,
                   slru_error *error);
    int (*start)(slru_store *store, const slru_origin *origin, slru_error *error);

    /* Returns 1 if the log is to be empty. NULL if it always is, or is self-contained. */
    int (*take_range)(slru_store *store, slru_range range, slru_error *error);

    int (*read)(slru_store *store, slru_open_file *segment, const slru_wanted *wanted,
                slru_error *error);
    int (*write)(slru_store *store, uint64_t page, const void *data, slru_error *error);

    /* Turns a page into the geometry's stored_page_bytes. */
    void (*encode)(const slru_identity *identity, uint64_t page, uint64_t generation,
                   const void *data, uint8_t *stored);

    /* Whether what a segment has for a page shows that it is of another kind of log. */
    bool (*is_foreign)(const slru_geometry *geometry, uint64_t page, const uint8_t *stored,
                       size_t bytes);

    int (*checkpoint)(slru_store *store, uint64_t end_page, slru_error *error);

    /* Durably stores the log's state. NULL if the format has no place for it. */
    int (*record)(const slru_store *store, const slru_control *control, slru_error *error);

    /* After dead segments have gone: removes what belonged to them. May be NULL. */
    int (*tidy)(slru_store *store, const slru_listing *listing, slru_error *error);

    /* Makes a log of a directory that has a backup's synced segments, or else NULL. */
    int (*finish_copy)(const slru_directory *directory, const slru_control *control,
                       slru_error *error);

    bool is_self_contained; /* its files say what their range is, and number the checkpoints */
    bool copies_gaps;       /* a segment that SLRU_ALLOW_GAPS excuses is left out of a backup */
};

#define SLRU_DECLARE_STORAGE(name, ...) extern const slru_storage slru_##name##_storage;
SLRU_EACH_FORMAT(SLRU_DECLARE_STORAGE)
extern const slru_storage slru_temporary_storage;

/* ---- storage.c: a new log, and a log's state ------------------------------------------------ */

/* Values for the ledger's fields of the same names. */
typedef struct slru_bounds {
    uint64_t horizon;
    uint64_t durable_end;
    uint64_t end_page;
    uint64_t kept_segment;
    uint64_t first_whole_segment;
} slru_bounds;

/* Of a log that has no files yet, and gets no pages. An end that is zero defaults to the other. */
slru_bounds slru_bounds_empty(const slru_geometry *geometry, slru_range given);

/* Stores the bounds in the ledger of a log that has no pages. */
void slru_bounds_publish(slru_ledger *ledger, slru_bounds bounds);

/* Fills in the origin of a new log, whose pages slru_storage_write_new_pages is to write. */
int slru_storage_plan_new(slru_store *store, const slru_config *config, slru_origin *origin,
                          slru_error *error);

/* Writes the pages past the durable end: zeroes in a new log, and else what a crash has left. */
int slru_storage_write_new_pages(slru_store *store, bool is_new, slru_error *error);

/* The log's state as it is now, and storing it once the caller has changed what it must. */
slru_control slru_storage_state(const slru_store *store);
int slru_storage_record(const slru_store *store, slru_control state, slru_error *error);

/* These fail with SLRU_ENOTFOUND, SLRU_EFORMAT and, unless `found` is the store's, SLRU_EFORMAT. */
int slru_storage_fail_absent(const slru_store *store, slru_error *error);
int slru_storage_fail_foreign(const slru_store *store, const char *name, slru_error *error);
int slru_storage_check_kind(const slru_store *store, slru_kind found, slru_error *error);

#define SLRU_ADVICE_TO_RECOVER "close the log everywhere, open it with SLRU_RECOVER and replay WAL"

/* ---- sync.c --------------------------------------------------------------------------------- */

/* Takes one of the ledger's locks and returns the slru_grant, or fails with SLRU_EBUSY. */
int slru_store_lock(const slru_store *store, slru_lock *lock, slru_error *error);

/*
 * Around steps that sync for a checkpoint or a truncation. The first fails like the above, or like
 * slru_store_check_syncs. The second returns `result`.
 */
int slru_sync_begin(const slru_store *store, slru_error *error);
int slru_sync_end(const slru_store *store, int result);

/* Between those two, or alone in the log: syncs the file or, if that is NULL, the directory. */
int slru_sync_in_turn(const slru_store *store, const slru_file *file, slru_error *error);

/* All three. */
int slru_sync_directory(const slru_store *store, slru_error *error);

typedef enum slru_sync_manner {
    SLRU_IF_ALL_IS_WELL, /* between slru_sync_begin and slru_sync_end */

    /* Even after a mishap, for a caller that has written again all that the sync must cover. */
    SLRU_REGARDLESS,

    /*
     * Also without a turn, so that a commit never waits for a checkpoint's sync, and with no notice
     * of a death. Only for the journal, whose own lock serves both ends.
     */
    SLRU_OUT_OF_TURN
} slru_sync_manner;

/* Syncs an open file and closes it. */
int slru_sync_file(const slru_store *store, slru_file *file, slru_sync_manner manner,
                   slru_error *error);

/* Counts the syncs that have failed or lost their process. Never waits. */
uint64_t slru_sync_mishaps(const slru_store *store);

void slru_sync_drop_witness(slru_store *store);

/* ---- segment.c ------------------------------------------------------------------------------ */

#define SLRU_NO_SEGMENT UINT64_MAX

/* Opens a segment's file. A missing one is SLRU_ECORRUPT, with ENOENT and its range of entries. */
int slru_segment_open(slru_store *store, slru_file *file, uint64_t segment, slru_io_mode mode,
                      slru_error *error);

/* Fails with SLRU_ECORRUPT unless the file is long enough for its pages before `end_page`. */
int slru_segment_check_length(slru_store *store, uint64_t segment, uint64_t end_page,
                              slru_error *error);

/*
 * Returns the place among the files kept open of a segment, or of ~`number` of receipts. Its file
 * is closed unless it was opened for that number in that epoch. If the place is taken, returns
 * `own`.
 */
slru_open_file *slru_store_borrow(slru_store *store, uint64_t number, uint64_t epoch,
                                  slru_open_file *own);
void slru_store_give_back(slru_open_file *place, bool stays_open);

/* Opens the segment of `page`, which is not dead, for writing. Creates it unless it is due. */
int slru_segment_open_to_write(slru_store *store, slru_file *file, uint64_t page,
                               slru_error *error);

/*
 * Writes a page as it is stored, and closes `file`, which may be NULL. The caller sees to its sync.
 */
int slru_segment_put(slru_store *store, slru_file *file, uint64_t page, const void *stored,
                     slru_error *error);

/* Encodes a page and writes it, and leaves its sync to the next checkpoint. */
int slru_segment_write(slru_store *store, uint64_t page, uint64_t generation, const void *data,
                       slru_error *error);

/*
 * For a checkpoint up to `end_page`: syncs the segments that slru_segment_write has written, but
 * for `synced`, which the caller has synced since it wrote the checkpoint's pages.
 */
int slru_segments_sync(slru_store *store, uint64_t end_page, uint64_t synced, slru_error *error);

/* A missing segment is no failure if it `may_be_absent`, or is in a gap that the engine allowed. */
int slru_segment_sync(slru_store *store, uint64_t segment, slru_sync_manner manner,
                      bool may_be_absent, slru_error *error);

/* Shortens the segment of `end_page` to the pages before it. */
int slru_segment_shorten(slru_store *store, uint64_t end_page, slru_error *error);

/* Removes the files of segments [first, end), the oldest first, and syncs the directory. */
int slru_segments_remove(slru_store *store, uint64_t first, uint64_t end, slru_error *error);

/* How many bytes at the start of a page hold only entries below the horizon. */
uint32_t slru_segment_truncated_bytes(const slru_store *store, uint64_t page);

typedef enum slru_fault {
    SLRU_FAULT_CHECKSUM,
    SLRU_FAULT_OUTDATED,
    SLRU_FAULT_UNREADABLE, /* SLRU_EIO, like the next; the others are SLRU_ECORRUPT */
    SLRU_FAULT_DROPPED,
    SLRU_FAULT_MISSING, /* from here on, all is lost up to the end of the segment or of the log */
    SLRU_FAULT_CUT_SHORT,
    SLRU_FAULT_CUT_IN_PAGE
} slru_fault;

/* Fails, since the bytes [from, to) of a page, which begin at `file_offset`, cannot be read. */
int slru_segment_fail(const slru_store *store, slru_fault fault, uint64_t page, uint32_t from,
                      uint32_t to, uint64_t file_offset, slru_error *error);

#endif
