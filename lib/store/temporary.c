/*
 * Temporary storage: pages in either format, which are never synced, have neither journal nor
 * receipts, and are removed by the first process in. Fingerprints (ledger.h) expose a write that
 * the kernel has dropped, until a later page takes their place.
 *
 * So the log starts empty each time, while the engine's xids go on from where they were. The pages
 * before the first one that it uses are *blank*: they read as zeroes, and have no place in a file.
 * Should one be changed after all, it and the later ones get theirs. A page that has been written
 * is therefore never blank, and its loss is noticed like any other.
 */
#include "store/native.h"

#include <string.h>
#include <sys/stat.h>

static int check_unlabelled(slru_store *store, const slru_listing *listing, slru_error *error);
static bool directory_is(const slru_directory *directory, const char *path);
static int check_segment(slru_store *store, uint64_t segment, slru_error *error);
static int end_blanks_from(slru_store *store, uint64_t page, slru_error *error);
static int checkpoint_temporary(slru_store *store, uint64_t end_page, slru_error *error);

/* Starting removes the segments, so they must be known not to be another log's. */
static int examine_temporary(slru_store *store, const slru_config *config, slru_origin *origin,
                             slru_error *error)
{
    slru_listing listing;
    slru_control control;
    int result = slru_listing_take(&listing, &store->directory, &store->geometry, error);

    if (result < 0)
        return result;
    if (listing.control_name != NULL && store->format->record == NULL)
        result = slru_storage_fail_foreign(store, listing.control_name, error);
    else if (listing.has_control)
        result = slru_fail(error, SLRU_EINVAL,
                           "flags has SLRU_TEMPORARY, which would empty the durable log in %s",
                           store->directory.label);
    else if (!listing.has_temporary)
        result = check_unlabelled(store, &listing, error);
    else if (slru_control_load(&store->directory, &control, NULL) == 0)
        result = slru_storage_check_kind(store, control.identity.kind, error);
    slru_listing_free(&listing);
    store->ledger->temporary = true;
    return result < 0 ? result : slru_storage_plan_new(store, config, origin, error);
}

/* For a directory without a control file to say what it holds. */
static int check_unlabelled(slru_store *store, const slru_listing *listing, slru_error *error)
{
    static const char *const durable[] = {"../pg_xact", "../pg_clog", "../pg_commit_ts",
                                          "../../pg_multixact/offsets",
                                          "../../pg_multixact/members"};

    /* A server needs nothing of the pages in there, so junk must not keep one from starting. */
    const bool is_pg_subtrans = directory_is(&store->directory, "../pg_subtrans");
    int result = 0;

    for (size_t i = 0; !is_pg_subtrans && i < sizeof durable / sizeof *durable; i++) {
        if (directory_is(&store->directory, durable[i]))
            return slru_fail(error, SLRU_EFORMAT,
                             "%s is PostgreSQL's %s, and SLRU_TEMPORARY would empty it",
                             store->directory.label, durable[i] + strspn(durable[i], "./"));
    }
    for (size_t i = 0; !is_pg_subtrans && result == 0 && i < listing->count; i++)
        result = check_segment(store, listing->segments[i], error);
    return result == 0 && listing->stray[0] != '\0'
               ? slru_storage_fail_foreign(store, listing->stray, error)
               : result;
}

/* Whether the directory is the one at `path`, which is relative to it. */
static bool directory_is(const slru_directory *directory, const char *path)
{
    struct stat own;
    struct stat other;

    return fstat(directory->descriptor, &own) == 0 &&
           fstatat(directory->descriptor, path, &other, 0) == 0 && own.st_dev == other.st_dev &&
           own.st_ino == other.st_ino;
}

static int check_segment(slru_store *store, uint64_t segment, slru_error *error)
{
    const slru_geometry *geometry = &store->geometry;
    slru_file file;
    int result = slru_segment_open(store, &file, segment, SLRU_IO_READ, error);

    for (uint64_t i = 0; result == 0 && i < SLRU_SEGMENT_PAGES; i++) {
        const uint64_t page = segment * SLRU_SEGMENT_PAGES + i;
        const uint64_t offset = slru_geometry_offset(geometry, page);
        uint8_t stored[SLRU_IMAGE_BYTES];
        const int64_t got =
            slru_file_salvage(&file, stored, geometry->stored_page_bytes, offset, NULL, error);

        if (got <= 0)
            return slru_file_finish(&file, (int)got, error);
        if (store->format->is_foreign(geometry, page, stored, (size_t)got))
            result = slru_fail_file(error, SLRU_EFORMAT, &store->directory, file.name, offset,
                                    "is not part of a %s, and SLRU_TEMPORARY would remove it",
                                    geometry->kind_noun);
    }
    return slru_file_finish(&file, result, error);
}

/* The control file comes first, so that no segment is ever there without it. */
static int start_temporary(slru_store *store, const slru_origin *origin, slru_error *error)
{
    atomic_store(&store->ledger->generation, 1);
    atomic_store(&store->ledger->unused,
                 atomic_load(&store->ledger->end_page) <= slru_store_horizon_page(store));

    int result = slru_storage_record(store, slru_storage_state(store), error);

    if (result == 0)
        result = slru_segments_remove(store, 0, UINT64_MAX, error);
    if (result == 0)
        result = slru_storage_write_new_pages(store, origin->is_new, error);
    return result < 0 ? result
                      : checkpoint_temporary(store, atomic_load(&store->ledger->end_page), error);
}

static int write_temporary(slru_store *store, uint64_t page, const void *data, slru_error *error)
{
    const int result =
        page < atomic_load(&store->ledger->blank_end) ? end_blanks_from(store, page, error) : 0;

    return result < 0 ? result : store->format->write(store, page, data, error);
}

/* Each page is in its file before it stops being blank, so a death leaves nothing to repair. */
static int end_blanks_from(slru_store *store, uint64_t page, slru_error *error)
{
    static const uint8_t zeroes[SLRU_PAGE_BYTES];
    slru_ledger *ledger = store->ledger;
    int result = 0;

    if (slru_store_lock(store, &ledger->blank_lock, error) < 0)
        return SLRU_EBUSY;
    for (uint64_t end = atomic_load(&ledger->blank_end); result == 0 && end > page; end--) {
        result = store->format->write(store, end - 1, zeroes, error);
        if (result == 0)
            atomic_store(&ledger->blank_end, end - 1);
    }
    slru_lock_release(&ledger->blank_lock);
    return result;
}

/* Nothing is synced, but a lost segment is noticed, and the tools learn where the log ends. */
static int checkpoint_temporary(slru_store *store, uint64_t end_page, slru_error *error)
{
    slru_control state = slru_storage_state(store);
    int result = slru_segments_sync(store, end_page, SLRU_NO_SEGMENT, error);

    if (result < 0 || end_page <= state.durable_end)
        return result;
    state.durable_end = end_page;
    result = slru_storage_record(store, state, error);
    if (result == 0)
        atomic_store(&store->ledger->durable_end, end_page);
    return result;
}

/* The other members are those of its format's table. */
const slru_storage slru_temporary_storage = {
    .examine = examine_temporary,
    .start = start_temporary,
    .write = write_temporary,
    .checkpoint = checkpoint_temporary,
};
