/* Searching a native log's segments backwards for the last page that was written. */
#include "store/written.h"

static int search_segment(const slru_file *file, const slru_geometry *geometry,
                          const slru_identity *identity, uint64_t segment, uint64_t *end_page,
                          slru_error *error)
{
    const uint64_t first = slru_max(segment * SLRU_SEGMENT_PAGES, *end_page);

    for (uint64_t end = (segment + 1) * SLRU_SEGMENT_PAGES; end > first; end--) {
        uint8_t image[SLRU_IMAGE_BYTES];
        uint8_t data[SLRU_PAGE_BYTES];
        const int64_t got = slru_file_read(file, image, sizeof image,
                                           slru_geometry_offset(geometry, end - 1), error);

        if (got < 0)
            return (int)got;
        if (slru_image_decode(identity, end - 1, image, (size_t)got, data) != SLRU_ALL_SECTORS) {
            *end_page = end;
            break;
        }
    }
    return 0;
}

int slru_find_written_end(const slru_directory *directory, const slru_geometry *geometry,
                          const slru_identity *identity, const slru_listing *listing,
                          uint64_t *end_page, slru_error *error)
{
    int result = 0;

    for (size_t i = listing->count; result == 0 && i > 0; i--) {
        const uint64_t segment = listing->segments[i - 1];
        char name[SLRU_NAME_BYTES];
        slru_file file;

        if ((segment + 1) * SLRU_SEGMENT_PAGES <= *end_page)
            break;
        slru_geometry_name(geometry, segment, name);
        result = slru_file_open(&file, directory, name, SLRU_IO_READ, error);
        if (result == 0)
            result = search_segment(&file, geometry, identity, segment, end_page, error);
        result = slru_file_finish(&file, result, error);
    }
    return result;
}
