/* The dimensions of each kind of log, and the names of its files. */
#include "format/geometry.h"

#include <string.h>

#include <slru/subtrans.h>

#include "format/sector.h"

enum {
    DIGITS_MAX = 16
};

#define FORMAT_ROW(name, noun, page_bytes, digits, suffix, has_32_bit_xids)                        \
    {.format_noun = (noun),                                                                        \
     .stored_page_bytes = (page_bytes),                                                            \
     .name_digits = (digits),                                                                      \
     .name_suffix = (suffix),                                                                      \
     .reserves_xids = (has_32_bit_xids)},

static const char hex_digits[] = "0123456789ABCDEF";

slru_geometry slru_geometry_of(slru_format format, slru_kind kind)
{
    static const slru_geometry formats[] = {SLRU_EACH_FORMAT(FORMAT_ROW)};
    static const struct {
        const char *noun;
        uint32_t page_entries;
        bool has_xids;
    } kinds[SLRU_KINDS] = {
        [SLRU_KIND_CLOG] = {"commit log", SLRU_CLOG_XIDS_PER_PAGE, true},
        [SLRU_KIND_SUBTRANS] = {"subtransaction log", SLRU_SUBTRANS_XIDS_PER_PAGE, true},
        [SLRU_KIND_PAGES] = {"log of plain pages", 1, false},
    };
    const bool has_xids = kinds[kind].has_xids;
    slru_geometry geometry = formats[format];

    geometry.format = format;
    geometry.kind = kind;
    geometry.kind_noun = kinds[kind].noun;
    geometry.page_entries = kinds[kind].page_entries;
    geometry.entry_noun = has_xids ? "xid" : "page";
    geometry.first_entry = has_xids ? 1 : 0;
    geometry.last_entry = has_xids ? SLRU_XID_MAX : SLRU_PAGE_MAX;
    if (geometry.reserves_xids) {
        geometry.first_entry = 3;
        geometry.wrap_segments = (UINT64_C(1) << 32) / geometry.page_entries / SLRU_SEGMENT_PAGES;
    }
    return geometry;
}

/* By hand, because this runs for every file opened and printf would cost as much as the read. */
const char *slru_geometry_name(const slru_geometry *geometry, uint64_t segment,
                               char name[SLRU_NAME_BYTES])
{
    uint64_t number = geometry->wrap_segments != 0 ? segment % geometry->wrap_segments : segment;
    size_t digits = geometry->name_digits;

    while (digits < DIGITS_MAX && number >> (4 * digits) != 0)
        digits++;
    memcpy(name + digits, geometry->name_suffix, strlen(geometry->name_suffix) + 1);
    for (; digits > 0; number /= 16)
        name[--digits] = hex_digits[number % 16];
    return name;
}

bool slru_geometry_parse(const slru_geometry *geometry, const char *name, uint64_t *number)
{
    const size_t digits = strspn(name, hex_digits);

    *number = 0;
    for (size_t i = 0; i < digits; i++)
        *number = *number << 4 | (uint64_t)(strchr(hex_digits, name[i]) - hex_digits);
    return strcmp(name, SLRU_SEGMENT_NAME(geometry, *number)) == 0 &&
           *number <= geometry->last_entry / geometry->page_entries / SLRU_SEGMENT_PAGES;
}

uint64_t slru_geometry_unwrap(const slru_geometry *geometry, uint64_t number, uint64_t base)
{
    const uint64_t lap = geometry->wrap_segments;

    return lap == 0 ? number : base + (number % lap + lap - base % lap) % lap;
}
