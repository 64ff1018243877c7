/* How a format and a kind of log divide entries into pages, and pages into named files. */
#ifndef SLRU_FORMAT_GEOMETRY_H
#define SLRU_FORMAT_GEOMETRY_H

#include <slru/slru.h>

#include "os/base.h"

#define SLRU_SEGMENT_PAGES 32u
#define SLRU_FORMATS 2u /* how many values slru_format has */
#define SLRU_KINDS 3u   /* ... and slru_kind */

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

/* The name of a segment's file. The only place where numbers wrap. */
void slru_geometry_name(const slru_geometry *geometry, uint64_t segment,
                        char name[SLRU_NAME_BYTES]);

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
