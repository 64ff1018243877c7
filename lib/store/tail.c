/* What a native log's files hold beyond what its control file says. */
#include "store/tail.h"

#include "os/error.h"
#include "store/failure.h"
#include "store/listing.h"

/*
 * After a crash, the log's end is found by trying the names of segments upwards, until this many in
 * a row are missing. Some can be missing because all their pages were still dirty in the cache, and
 * a power cut may lose a few names more. Pages beyond an even wider gap are overlooked, which is
 * safe: no checkpoint has vouched for them, and their old generation makes later recoveries ignore
 * them.
 */
uint32_t slru_tail_widest_gap(uint32_t buffers)
{
    return buffers / SLRU_SEGMENT_PAGES + 4;
}

/* Raises the tail over a segment's written pages. Returns 1 if the file exists, 0 or SLRU_EIO. */
static int extend_over_segment(const slru_directory *directory, const slru_control *control,
                               uint64_t segment, slru_tail *tail, slru_error *error)
{
    const slru_geometry geometry = slru_geometry_of(SLRU_FORMAT_NATIVE, control->identity.kind);
    const uint64_t first_page = segment * SLRU_SEGMENT_PAGES;
    char name[SLRU_NAME_BYTES];
    slru_error failure;
    slru_file file;

    slru_geometry_name(&geometry, segment, name);

    int64_t got = slru_file_open(&file, directory, name, SLRU_IO_READ, &failure);

    if (got == SLRU_ENOTFOUND)
        return 0;
    if (got == 0 && first_page + SLRU_SEGMENT_PAGES > tail->end_page)
        got = slru_file_length(&file, &failure);

    const uint64_t pages = got < 0 ? 0 : slru_divide_up((uint64_t)got, SLRU_IMAGE_BYTES);

    for (uint64_t end = first_page + slru_min(pages, SLRU_SEGMENT_PAGES);
         got >= 0 && end > slru_max(first_page, tail->end_page); end--) {
        uint8_t image[SLRU_IMAGE_BYTES];

        got = slru_file_read(&file, image, sizeof image, slru_geometry_offset(&geometry, end - 1),
                             &failure);
        if (got >= 0 && slru_image_lacks(&control->identity, end - 1, image, (size_t)got,
                                         control->first_generation) != SLRU_ALL_SECTORS)
            tail->end_page = end;
    }
    (void)slru_file_finish(&file, 0, NULL);
    tail->files_end = slru_max(tail->files_end, segment + 1);
    return slru_pass_on(got < 0 ? (int)got : 1, &failure, error);
}

static int find_by_listing(const slru_directory *directory, const slru_control *control,
                           slru_tail *tail, slru_error *error)
{
    const slru_geometry geometry = slru_geometry_of(SLRU_FORMAT_NATIVE, control->identity.kind);
    slru_listing listing;
    int result = slru_listing_take(&listing, directory, &geometry, error);

    for (size_t i = listing.count;
         result >= 0 && i > 0 && listing.segments[i - 1] >= tail->end_page / SLRU_SEGMENT_PAGES;
         i--)
        result = extend_over_segment(directory, control, listing.segments[i - 1], tail, error);
    slru_listing_free(&listing);
    return result < 0 ? result : 0;
}

/*
 * Tries names upwards from the last durable page's, since listing the directory takes longer the
 * more history there is. If that first segment is gone, the control file may be an old copy and the
 * log may have moved on by any distance, so the directory is listed after all. The same goes for a
 * crashed log of format 1, which did not record how wide a gap it could leave.
 */
static int find_end(const slru_directory *directory, const slru_control *control, slru_tail *tail,
                    slru_error *error)
{
    const uint32_t widest_gap = (uint32_t)slru_max(control->widest_gap, slru_tail_widest_gap(0));
    uint64_t segment = (tail->durable_end - 1) / SLRU_SEGMENT_PAGES;
    int found = tail->durable_end > 0 && (control->version > 1 || control->clean)
                    ? extend_over_segment(directory, control, segment, tail, error)
                    : 0;

    if (found == 0)
        return find_by_listing(directory, control, tail, error);
    for (uint32_t gap = 0; found >= 0 && gap <= widest_gap; gap = found > 0 ? 0 : gap + 1)
        found = extend_over_segment(directory, control, ++segment, tail, error);
    return found < 0 ? found : 0;
}

static int fail_outdated_control(const slru_directory *directory, slru_error *error)
{
    slru_error_set(error, SLRU_ECORRUPT, 0,
                   "%s/%s is outdated: other files were written after it; put the current one "
                   "back, or slru-repair can rebuild it",
                   directory->label, SLRU_CONTROL_NAME);
    slru_error_locate(error, SLRU_CONTROL_NAME, 0);
    return SLRU_ECORRUPT;
}

int slru_tail_find(const slru_directory *directory, const slru_control *control, bool is_live,
                   slru_tail *tail, slru_journal *journal, slru_error *error)
{
    slru_error failure;
    int result = slru_journal_examine(journal, directory, &control->identity, &failure);
    const uint64_t durable_end = slru_max(control->durable_end, journal->durable_end);

    *tail = (slru_tail){.durable_end = durable_end,
                        .end_page = durable_end,
                        .checkpoint = slru_max(control->checkpoint, journal->checkpoint),
                        .has_journal = result == 0};
    if (result == SLRU_ENOTFOUND)
        result = 0;
    if (result == 0 && tail->has_journal && control->version > 1 && !control->clean && !is_live)
        result =
            slru_journal_load(journal, directory, &control->identity, control->first_generation,
                              durable_end, &tail->generation, &failure);
    tail->generation =
        slru_max(tail->generation, slru_max(control->first_generation, control->next_generation));
    if (result == 0)
        result = find_end(directory, control, tail, &failure);
    if (result < 0)
        return slru_pass_on(result, &failure, error);
    if (control->clean && !is_live &&
        (tail->end_page > control->durable_end || tail->checkpoint > control->checkpoint))
        return fail_outdated_control(directory, error);
    return 0;
}
