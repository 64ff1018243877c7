/* Writes a large commit log page by page, far faster than committing its xids would. */
#include <string.h>

#include "cli/report.h"
#include "cli/xid.h"
#include "store/control.h"
#include "store/geometry.h"
#include "xact/status.h"

#define ABORT_EVERY_BYTES 25 /* one xid in 100 */

static void fill_page(uint8_t *data, uint64_t page)
{
    memset(data, (uint8_t)SLRU_WORD_ALL_COMMITTED, SLRU_PAGE_BYTES);
    for (size_t byte = (size_t)(page % ABORT_EVERY_BYTES); byte < SLRU_PAGE_BYTES;
         byte += ABORT_EVERY_BYTES)
        data[byte] ^= SLRU_COMMITTED ^ SLRU_ABORTED;
}

static int write_segment(const slru_directory *directory, const slru_geometry *geometry,
                         const slru_control *control, uint64_t segment, slru_error *error)
{
    const bool native = geometry->format == SLRU_FORMAT_NATIVE;
    const uint64_t end = slru_min((segment + 1) * SLRU_SEGMENT_PAGES, control->durable_end);
    char name[SLRU_NAME_BYTES];
    slru_file file;

    slru_geometry_name(geometry, segment, name);

    int result = slru_file_open(&file, directory, name, SLRU_IO_CREATE, error);
    for (uint64_t page = segment * SLRU_SEGMENT_PAGES; page < end && result == 0; page++) {
        uint8_t data[SLRU_PAGE_BYTES];
        uint8_t image[SLRU_IMAGE_BYTES];

        fill_page(data, page);
        if (native)
            slru_image_encode(&control->identity, page, data, image);
        result = slru_file_write(&file, native ? image : data, geometry->stored_page_bytes,
                                 slru_geometry_offset(geometry, page), error);
    }
    return slru_file_finish(&file, result, error);
}

static int write_log(const char *path, slru_format format, uint64_t xids, slru_error *error)
{
    const slru_geometry geometry = slru_geometry_of(format, SLRU_KIND_CLOG);
    const slru_control control = {.identity = {.uuid = {1}, .kind = SLRU_KIND_CLOG},
                                  .horizon = geometry.first_entry,
                                  .durable_end = slru_divide_up(xids, geometry.page_entries),
                                  .clean = true};
    slru_directory directory;
    int result = slru_directory_open(&directory, path, NULL, true, error);

    if (result < 0)
        return result;
    for (uint64_t segment = 0; segment * SLRU_SEGMENT_PAGES < control.durable_end && result == 0;
         segment++)
        result = write_segment(&directory, &geometry, &control, segment, error);
    if (result == 0 && format == SLRU_FORMAT_NATIVE)
        result = slru_control_save(&directory, &control, error);
    slru_directory_close(&directory);
    return result;
}

int main(int argc, char **argv)
{
    slru_error error;
    uint64_t xids;

    report_start("make-log");
    if (argc != 4) {
        report_failure("usage: make-log DIRECTORY native|postgres XIDS");
        return TOOL_FAILED;
    }
    if (!number_argument("XIDS", argv[3], 1, XID_LAP / 2, &xids))
        return TOOL_FAILED;

    const bool native = strcmp(argv[2], "native") == 0;
    if (write_log(argv[1], native ? SLRU_FORMAT_NATIVE : SLRU_FORMAT_POSTGRES, xids, &error) == 0)
        return TOOL_OK;
    report_failure("%s", error.message);
    return TOOL_FAILED;
}
