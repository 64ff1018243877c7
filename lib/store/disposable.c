/* Making sure that the segments which a temporary log is about to remove are not another log's. */
#include "store/disposable.h"

#include <string.h>
#include <sys/stat.h>

#include "os/error.h"
#include "store/segment.h"

/* Whether the directory is the one at `path`, which is relative to it. */
static bool directory_is(const slru_directory *directory, const char *path)
{
    struct stat own;
    struct stat other;

    return fstat(directory->descriptor, &own) == 0 &&
           fstatat(directory->descriptor, path, &other, 0) == 0 && own.st_dev == other.st_dev &&
           own.st_ino == other.st_ino;
}

/*
 * A page in PostgreSQL's format does not say what it is. But a parent is an ordinary xid, older
 * than its child by less than 2^31, and most words of statuses are no such number.
 */
static bool could_hold_parents(const uint8_t *image, size_t bytes, uint64_t first_xid)
{
    for (size_t i = 0; i < bytes / sizeof(uint32_t); i++) {
        uint32_t parent;

        memcpy(&parent, image + i * sizeof parent, sizeof parent);

        const uint32_t distance = (uint32_t)(first_xid + i) - parent;

        if (parent != 0 && (parent < 3 || distance == 0 || distance > INT32_MAX))
            return false;
    }
    return true;
}

/* A native page without a readable label is no evidence, since a temporary log is never synced. */
static bool page_is_foreign(const slru_geometry *geometry, uint64_t page, const uint8_t *image,
                            size_t bytes)
{
    slru_identity identity;
    uint64_t labelled_page;

    if (geometry->format == SLRU_FORMAT_POSTGRES)
        return !could_hold_parents(image, bytes, page * geometry->page_entries);
    return bytes == SLRU_IMAGE_BYTES && slru_image_identify(image, &identity, &labelled_page) &&
           identity.kind != geometry->kind;
}

static int check_segment_disposable(slru_store *store, uint64_t segment, slru_error *error)
{
    const slru_geometry *geometry = &store->geometry;
    slru_file file;
    int result = slru_store_open_segment(store, &file, segment, SLRU_IO_READ, error);

    for (uint64_t i = 0; result == 0 && i < SLRU_SEGMENT_PAGES; i++) {
        const uint64_t page = segment * SLRU_SEGMENT_PAGES + i;
        const uint64_t offset = slru_geometry_offset(geometry, page);
        uint8_t image[SLRU_IMAGE_BYTES];
        const int64_t got =
            slru_file_read(&file, image, geometry->stored_page_bytes, offset, error);

        if (got <= 0)
            return slru_file_finish(&file, (int)got, error);
        if (page_is_foreign(geometry, page, image, (size_t)got)) {
            result = slru_fail(error, SLRU_EFORMAT,
                               "%s/%s is not part of a %s, and SLRU_TEMPORARY would remove it",
                               store->directory.label, file.name, geometry->kind_noun);
            slru_error_locate(error, file.name, offset);
        }
    }
    return slru_file_finish(&file, result, error);
}

int slru_store_check_disposable(slru_store *store, const slru_listing *listing, slru_error *error)
{
    static const char *const durable[] = {"../pg_xact", "../pg_clog", "../pg_commit_ts",
                                          "../../pg_multixact/offsets",
                                          "../../pg_multixact/members"};
    int result = 0;

    /* A server needs nothing of what is in there, so junk in it must not keep one from starting. */
    if (directory_is(&store->directory, "../pg_subtrans"))
        return 0;
    for (size_t i = 0; i < sizeof durable / sizeof *durable; i++) {
        if (directory_is(&store->directory, durable[i]))
            return slru_fail(error, SLRU_EFORMAT,
                             "%s is PostgreSQL's %s, and SLRU_TEMPORARY would empty it",
                             store->directory.label, durable[i] + strspn(durable[i], "./"));
    }
    for (size_t i = 0; result == 0 && i < listing->count; i++)
        result = check_segment_disposable(store, listing->segments[i], error);
    return result;
}
