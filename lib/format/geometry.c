/* The dimensions of each kind of log, and the names of its files. */
#include "format/geometry.h"

#include <string.h>

#include <slru/subtrans.h>

#include "format/sector.h"

#define NATIVE_SUFFIX ".slru"

enum {
    NATIVE_DIGITS = 16,
    POSTGRES_DIGITS_MIN = 4,
    POSTGRES_FIRST_XID = 3
};

static const char hex_digits[] = "0123456789ABCDEF";

slru_geometry slru_geometry_of(slru_format format, slru_kind kind)
{
    static const slru_geometry kinds[] = {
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
    slru_geometry geometry = kinds[kind];

    geometry.format = format;
    geometry.kind = kind;
    geometry.stored_page_bytes = SLRU_IMAGE_BYTES;
    if (format == SLRU_FORMAT_POSTGRES) {
        geometry.stored_page_bytes = SLRU_PAGE_BYTES;
        geometry.first_entry = POSTGRES_FIRST_XID;
        geometry.wrap_segments = (UINT64_C(1) << 32) / geometry.page_entries / SLRU_SEGMENT_PAGES;
    }
    return geometry;
}

/* By hand, because this runs for every file opened and printf would cost as much as the read. */
void slru_geometry_name(const slru_geometry *geometry, uint64_t segment, char name[SLRU_NAME_BYTES])
{
    const bool native = geometry->format == SLRU_FORMAT_NATIVE;
    uint64_t number = geometry->wrap_segments != 0 ? segment % geometry->wrap_segments : segment;
    size_t digits = native ? NATIVE_DIGITS : POSTGRES_DIGITS_MIN;

    while (digits < NATIVE_DIGITS && number >> (4 * digits) != 0)
        digits++;
    if (native)
        memcpy(name + digits, NATIVE_SUFFIX, sizeof NATIVE_SUFFIX);
    else
        name[digits] = '\0';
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
