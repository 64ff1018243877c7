/* The dimensions of each kind of log, and the names of its files. */
#include "format/geometry.h"

#include <string.h>

#include <slru/subtrans.h>

#include "format/sector.h"

enum {
    DIGITS_MAX = 16
};

typedef struct format_row {
    const char *noun;
    uint32_t stored_page_bytes;
    uint32_t name_digits;
    const char *name_suffix;
    bool has_32_bit_xids; /* they wrap, and the first three of each lap are reserved */
} format_row;

static const format_row format_rows[SLRU_FORMATS] = {
    [SLRU_FORMAT_NATIVE] = {"the native format", SLRU_IMAGE_BYTES, DIGITS_MAX, ".slru", false},
    [SLRU_FORMAT_POSTGRES] = {"PostgreSQL's format", SLRU_PAGE_BYTES, 4, "", true},
};

static const char hex_digits[] = "0123456789ABCDEF";

slru_geometry slru_geometry_of(slru_format format, slru_kind kind)
{
    static const slru_geometry kinds[SLRU_KINDS] = {
        [SLRU_KIND_CLOG] = {.page_entries = SLRU_CLOG_XIDS_PER_PAGE,
                            .first_entry = 1,
                            .last_entry = SLRU_XID_MAX,
                            .entry_noun = "xid",
                            .kind_noun = "commit log"},
        [SLRU_KIND_SUBTRANS] = {.page_entries = SLRU_SUBTRANS_XIDS_PER_PAGE,
                                .first_entry = 1,
                                .last_entry = SLRU_XID_MAX,
                                .entry_noun = "xid",
                                .kind_noun = "subtransaction log"},
        [SLRU_KIND_PAGES] = {.page_entries = 1,
                             .first_entry = 0,
                             .last_entry = SLRU_PAGE_MAX,
                             .entry_noun = "page",
                             .kind_noun = "log of plain pages"},
    };
    const format_row *row = &format_rows[format];
    slru_geometry geometry = kinds[kind];

    geometry.format = format;
    geometry.kind = kind;
    geometry.format_noun = row->noun;
    geometry.stored_page_bytes = row->stored_page_bytes;
    geometry.name_digits = row->name_digits;
    geometry.name_suffix = row->name_suffix;
    geometry.reserves_xids = row->has_32_bit_xids;
    if (row->has_32_bit_xids) {
        geometry.first_entry = 3;
        geometry.wrap_segments = (UINT64_C(1) << 32) / geometry.page_entries / SLRU_SEGMENT_PAGES;
    }
    return geometry;
}

/* By hand, because this runs for every file opened and printf would cost as much as the read. */
void slru_geometry_name(const slru_geometry *geometry, uint64_t segment, char name[SLRU_NAME_BYTES])
{
    uint64_t number = geometry->wrap_segments != 0 ? segment % geometry->wrap_segments : segment;
    size_t digits = geometry->name_digits;

    while (digits < DIGITS_MAX && number >> (4 * digits) != 0)
        digits++;
    memcpy(name + digits, geometry->name_suffix, strlen(geometry->name_suffix) + 1);
    for (; digits > 0; number /= 16)
        name[--digits] = hex_digits[number % 16];
}

bool slru_geometry_parse(const slru_geometry *geometry, const char *name, uint64_t *number)
{
    const size_t digits = strspn(name, hex_digits);
    char canonical[SLRU_NAME_BYTES];

    *number = 0;
    for (size_t i = 0; i < digits; i++)
        *number = *number << 4 | (uint64_t)(strchr(hex_digits, name[i]) - hex_digits);
    slru_geometry_name(geometry, *number, canonical);
    return strcmp(name, canonical) == 0 &&
           *number <= geometry->last_entry / geometry->page_entries / SLRU_SEGMENT_PAGES;
}

uint64_t slru_geometry_unwrap(const slru_geometry *geometry, uint64_t number, uint64_t base)
{
    const uint64_t lap = geometry->wrap_segments;

    return lap == 0 ? number : base + (number % lap + lap - base % lap) % lap;
}
