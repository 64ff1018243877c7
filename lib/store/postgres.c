/* What a PostgreSQL directory does not say for itself: its live range, and whether it is in use. */
#include "store/postgres.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "os/error.h"
#include "os/host.h"

static int open_segment(slru_file *file, const slru_directory *directory,
                        const slru_geometry *geometry, uint64_t segment, slru_error *error)
{
    char name[SLRU_NAME_BYTES];

    slru_geometry_name(geometry, segment, name);
    return slru_file_open(file, directory, name, SLRU_IO_READ, error);
}

static int find_end_page(const slru_directory *directory, const slru_geometry *geometry,
                         uint64_t segment, uint64_t *end_page, slru_error *error)
{
    slru_file file;
    const int result = open_segment(&file, directory, geometry, segment, error);
    const int64_t length = result < 0 ? result : slru_file_length(&file, error);

    if (length < 0)
        return slru_file_finish(&file, (int)length, error);

    const uint64_t pages = slru_divide_up((uint64_t)length, geometry->stored_page_bytes);

    *end_page = segment * SLRU_SEGMENT_PAGES + slru_min(pages, SLRU_SEGMENT_PAGES);
    return slru_file_finish(&file, 0, error);
}

/*
 * Finds the segment's first page that is not all zeroes, or failing that its last. A log that began
 * in the middle of a segment has a hole before its first page. In segment 0, where a new cluster
 * begins, the first page is always taken.
 */
static int find_first_page(const slru_directory *directory, const slru_geometry *geometry,
                           uint64_t segment, uint64_t *first_page, slru_error *error)
{
    static const uint8_t zeroes[1024]; /* the smallest page that PostgreSQL can be built with */
    const uint64_t segment_bytes = (uint64_t)SLRU_SEGMENT_PAGES * geometry->stored_page_bytes;
    slru_file file;
    int result = open_segment(&file, directory, geometry, segment, error);

    *first_page = segment * SLRU_SEGMENT_PAGES;
    for (uint64_t at = 0; result == 0 && segment != 0 && at < segment_bytes; at += sizeof zeroes) {
        uint8_t chunk[sizeof zeroes];
        const int64_t bytes = slru_file_read(&file, chunk, sizeof chunk, at, error);

        if (bytes <= 0)
            return slru_file_finish(&file, (int)bytes, error);
        *first_page = segment * SLRU_SEGMENT_PAGES + at / geometry->stored_page_bytes;
        if (memcmp(chunk, zeroes, (size_t)bytes) != 0)
            break;
    }
    return slru_file_finish(&file, result, error);
}

/*
 * A file's name gives its segment only modulo a lap of 2^32 xids, so this uses a known end of the
 * range to tell which lap each file is in. PostgreSQL keeps its live xids within half a lap. So a
 * file that seems further than that before `next` really lies after it. If only `oldest` is known,
 * a file up to a quarter of a lap before it is taken to be awaiting removal, and all others to be
 * newer.
 */
static void place_listing(slru_listing *listing, const slru_geometry *geometry,
                          const slru_range *range)
{
    const uint64_t segment_entries = (uint64_t)geometry->page_entries * SLRU_SEGMENT_PAGES;
    const uint64_t lap = geometry->wrap_segments;
    const uint64_t known = (range->next != 0 ? range->next : range->oldest) / segment_entries;
    const uint64_t behind = range->next != 0 ? lap / 2 + 1 : lap / 4;
    uint64_t base = known - slru_min(known, behind);

    if (range->oldest != 0)
        base = slru_min(base, range->oldest / segment_entries);
    if (range->oldest != 0 || range->next != 0)
        slru_listing_rebase(listing, geometry, base);
}

int slru_postgres_infer_range(const slru_directory *directory, const slru_geometry *geometry,
                              slru_listing *listing, slru_range *range, slru_error *error)
{
    uint64_t page = 0;
    int result = 0;

    place_listing(listing, geometry, range);
    if (range->next == 0) {
        result =
            find_end_page(directory, geometry, listing->segments[listing->count - 1], &page, error);
        range->next = slru_max(page * geometry->page_entries, range->oldest);
        range->next = slru_max(range->next, geometry->first_entry);
    }
    if (result == 0 && range->oldest == 0) {
        result = find_first_page(directory, geometry, listing->segments[0], &page, error);
        range->oldest = slru_max(page * geometry->page_entries, geometry->first_entry);
        range->oldest = slru_min(range->oldest, range->next);
    }
    return result;
}

/* The process named in a server's lock file, or 0 if there is no such file or process. */
static pid_t running_server(int directory, const char *path)
{
    char line[32] = "";
    const int descriptor = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (descriptor < 0)
        return 0;

    const ssize_t bytes = read(descriptor, line, sizeof line - 1);

    (void)close(descriptor);

    /* A server in single-user mode negates its pid. */
    const unsigned long pid = bytes > 0 ? strtoul(line + (line[0] == '-'), NULL, 10) : 0;

    return pid != 0 && pid <= INT_MAX && slru_host_process_exists((uint32_t)pid) ? (pid_t)pid : 0;
}

/* The directory may be a symbolic link out of the data directory, whose ".." leads elsewhere. */
static pid_t running_server_beside_link(const char *path)
{
    char lock_path[PATH_MAX];
    size_t length = strlen(path);

    while (length > 0 && path[length - 1] == '/')
        length--;
    while (length > 0 && path[length - 1] != '/')
        length--;
    (void)snprintf(lock_path, sizeof lock_path, "%.*spostmaster.pid", (int)length, path);
    return running_server(AT_FDCWD, lock_path);
}

static pid_t server_of(const slru_directory *directory)
{
    const pid_t pid = running_server(directory->descriptor, "../postmaster.pid");

    return pid != 0 ? pid : running_server_beside_link(directory->path);
}

int slru_postgres_check_writable(const slru_directory *directory, uint32_t flags, slru_error *error)
{
    /*
     * A matching pid is no proof that we are the server, since a server and a tool can each be
     * process 1 of a container. So the caller must say so as well.
     */
    if ((flags & SLRU_POSTMASTER) != 0 && server_of(directory) == getpid())
        return 0;
    return slru_postgres_check_stopped(directory, error);
}

int slru_postgres_check_stopped(const slru_directory *directory, slru_error *error)
{
    const pid_t pid = server_of(directory);

    if (pid == 0)
        return 0;
    return slru_fail(
        error, SLRU_EBUSY,
        "%s belongs to a running PostgreSQL server (postmaster.pid names process %ld); "
        "stop it first",
        directory->label, (long)pid);
}
