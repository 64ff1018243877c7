/*
 * A storage is one way to keep a log in files: a table of operations, which slru_store_open chooses
 * once. To add a format:
 *
 *  1. Give it the next number in slru_format, raise SLRU_FORMATS, and add a row in
 *     format/geometry.c.
 *  2. Write its table in a file beside postgres.c, which is the example to follow.
 *  3. Declare the table below, and name it in `formats` in store.c.
 *
 * Its pages hold what native ones do. It has no transactions, since slru_txn_open needs the native
 * control file and journal, and the tools read it only once tools/source has been taught to.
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
 * temporary storage has only five members, and its format's supplies the rest.
 */
struct slru_storage {
    /* Fails if some other program owns the files. `flags` are slru_config's. May be NULL. */
    int (*check_writable)(const slru_store *store, uint32_t flags, slru_error *error);

    /* The ledger is blank, and this fills in the log's identity and bounds. */
    int (*examine)(slru_store *store, const slru_config *config, slru_origin *origin,
                   slru_error *error);
    int (*start)(slru_store *store, const slru_origin *origin, slru_error *error);

    /* NULL if the files say what their range is. */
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

    bool numbers_checkpoints;
    bool copies_gaps; /* a segment that SLRU_ALLOW_GAPS excuses is left out of a backup */
};

extern const slru_storage slru_native_storage;
extern const slru_storage slru_postgres_storage;
extern const slru_storage slru_temporary_storage;

/* ---- What the storages share -------------------------------------------------------------- */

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
void slru_bounds_publish(slru_ledger *ledger, const slru_bounds *bounds);

static inline slru_range slru_configured_range(const slru_config *config)
{
    return (slru_range){.oldest = config->oldest_xid, .next = config->next_xid};
}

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

#endif
