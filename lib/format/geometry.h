/* How a format and a kind of log divide entries into pages, and pages into named files. */
#ifndef SLRU_FORMAT_GEOMETRY_H
#define SLRU_FORMAT_GEOMETRY_H

#include <slru/slru.h>

#include "os/base.h"

#define SLRU_SEGMENT_PAGES 32u
#define SLRU_KINDS 3u /* how many values slru_kind has */

/*
 * The formats, in the order of slru_format. Each has the name of its table in store/, what messages
 * call it, the bytes of a stored page, the digits and the suffix of a segment's name, and whether
 * its xids have 32 bits: then they wrap, and the first three of each lap are reserved.
 */
/* clang-format off */
#define SLRU_EACH_FORMAT(row) \
    row(native, "the native format", SLRU_IMAGE_BYTES, 16, ".slru", false) \
    row(postgres, "PostgreSQL's format", SLRU_PAGE_BYTES, 4, "", true)
/* clang-format on */

#define SLRU_ONE_BYTE(...) 0,
#define SLRU_FORMATS ((uint32_t)sizeof((char[]){SLRU_EACH_FORMAT(SLRU_ONE_BYTE)}))

/*
 * An entry is the unit in which a log is addressed and truncated. The layers above give entries
 * their meaning; a log of plain pages has one a page.
 */
typedef struct slru_geometry {
    slru_format format;
    slru_kind kind;
    uint32_t page_entries;
    uint32_t stored_page_bytes; /* in its file; at most SLRU_IMAGE_BYTES */
    uint64_t first_entry;       /* where a new log starts by default */
    uint64_t last_entry;        /* the highest that there can be */
    uint64_t wrap_segments;     /* file names repeat after this many segments; 0 if never */
    bool reserves_xids;         /* the first three of every 2^32, and not just xid 0 */
    /* What messages call an entry, a log of this kind, and the format. */
    const char *entry_noun;
    const char *kind_noun;
    const char *format_noun;
    /* A segment's name is so many hexadecimal digits at least, and then this. */
    uint32_t name_digits;
    const char *name_suffix;
} slru_geometry;

/* Entries [oldest, next). */
typedef struct slru_range {
    uint64_t oldest;
    uint64_t next;
} slru_range;

/* `format` and `kind` are valid values. */
slru_geometry slru_geometry_of(slru_format format, slru_kind kind);

/* Stores the name of a segment's file, and returns it. The only place where numbers wrap. */
const char *slru_geometry_name(const slru_geometry *geometry, uint64_t segment,
                               char name[SLRU_NAME_BYTES]);

/* The same, in memory that lasts as long as the caller's block. */
#define SLRU_SEGMENT_NAME(geometry, segment)                                                       \
    slru_geometry_name(geometry, segment, (char[SLRU_NAME_BYTES]){0})

/*
 * Reads the number in a file's name, or returns false if slru_geometry_name could not have made
 * that name. Where names wrap, the number is the segment's modulo `wrap_segments`.
 */
bool slru_geometry_parse(const slru_geometry *geometry, const char *name, uint64_t *number);

/* The first segment from `base` up whose name has `number`; just `number` if names never repeat. */
uint64_t slru_geometry_unwrap(const slru_geometry *geometry, uint64_t number, uint64_t base);

static inline uint64_t slru_geometry_offset(const slru_geometry *geometry, uint64_t page)
{
    return page % SLRU_SEGMENT_PAGES * geometry->stored_page_bytes;
}

#endif
