/*
 * Any PATH as a source of pages: a log of either format, a PostgreSQL data directory or one segment
 * file, whether compressed or in a tar archive or neither, and whether clean, crashed, damaged or
 * in use. A source only reads, and only the files.
 *
 * Entries (xids, mostly) and pages have 64-bit numbers that never wrap. To go through a log:
 *
 *     for (uint64_t entry = log.range.oldest; entry < log.range.next;) {
 *         const source_piece piece = source_read(&log, entry, log.range.next);
 *         ...
 *         entry = piece.end;
 *     }
 */
#ifndef TOOLS_SOURCE_SOURCE_H
#define TOOLS_SOURCE_SOURCE_H

#include "cli/xid.h"
#include "cluster/control.h"
#include "format/control.h"
#include "format/receipt.h"
#include "source/kind.h"
#include "source/path.h"

#define SOURCE_PAGE_BYTES_MIN 1024u
#define SOURCE_PAGE_BYTES_MAX 32768u

/* ---- What a PATH leads to, going by names alone (location.c) ------------------------------- */

typedef struct location {
    char directory[PATH_MAX];     /* where the segments are */
    char lone_name[NAME_MAX + 1]; /* the file in it that PATH names, or empty */
    char cluster[PATH_MAX];       /* where global/pg_control would be, or empty */
    log_kind kind;                /* as asked, else as the directory is named, else KIND_XACT */
    bool in_archive;
} location;

/* `kind_name` is the value of --kind, or NULL. Reports a failure. */
bool location_find(location *place, const char *path, const char *kind_name);

/* Sets `directory` to the data directory that PATH names whole, or to "". Reports a failure. */
bool location_find_cluster(char directory[PATH_MAX], const char *path);

static inline bool same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* ---- The source ---------------------------------------------------------------------------- */

/* The values of the options of the same names, as typed; NULL where absent. */
typedef struct source_options {
    const char *kind;
    const char *page_size;
    const char *oldest_xid;  /* these two override pg_control and what the files suggest, */
    const char *next_xid;    /* but not the control file of a native log */
    bool plain_only;         /* sees segments as an engine would: nothing is expanded */
    bool without_pg_control; /* takes the range from the files even in a data directory */
} source_options;

/* This many transactions in a row may all have been cut off by one crash. */
#define SOURCE_UNFINISHED_PLAUSIBLE_MAX 256u

typedef enum source_state {
    SOURCE_UNKNOWN, /* there is no control file to say */
    SOURCE_CLEAN,
    SOURCE_CRASHED, /* or anything else that needs its WAL: a base backup, a stopped standby */
    SOURCE_LIVE     /* open for writing in a process, or under a running PostgreSQL server */
} source_state;

typedef enum range_origin {
    RANGE_FROM_FILES,
    RANGE_FROM_OPTIONS,
    RANGE_FROM_CONTROL,
    RANGE_FROM_CLUSTER,
    RANGE_FROM_ENGINE
} range_origin;

typedef enum source_fault {
    FAULT_NONE,
    FAULT_TRUNCATED,  /* no damage: a live log gave these entries up after the source was opened */
    FAULT_MISSING,    /* there is no such file */
    FAULT_SHORT,      /* the file ends too soon */
    FAULT_CHECKSUM,   /* native sectors that are invalid */
    FAULT_OUTDATED,   /* native sectors that are valid, but older than their receipt */
    FAULT_UNREADABLE, /* see system_errno */
} source_fault;

/*
 * Masks have a bit for each native sector. A page in PostgreSQL's format is there or not as a
 * whole, so its masks are 0 or SLRU_ALL_SECTORS.
 */
typedef struct source_page {
    uint64_t number;
    uint64_t first; /* it holds the entries [first, end), live or not */
    uint64_t end;
    const uint8_t *data;   /* page_bytes of contents; zeroes where invalid or unwritten */
    const uint8_t *stored; /* what the file has for it, */
    size_t stored_bytes;   /* which may be less than a stored page */
    uint32_t damaged;
    uint32_t outdated; /* those of the damaged whose final statuses are still right */
    uint64_t receipt;
    uint32_t unwritten; /* absent or invalid too, but at or past durable_end, so no damage */
    source_fault fault; /* of the damaged part */
    int system_errno;
} source_page;

/* Entries [first, end) that are all readable and on one page, or else all have one fault. */
typedef struct source_piece {
    uint64_t first;
    uint64_t end;
    source_fault fault;
    const source_page *page; /* that of `first`; it lasts until the source reads another page */
} source_piece;

/* What reading keeps from call to call. */
typedef struct source_buffer {
    uint8_t *stored; /* pages [first_page, end_page) of one segment, as far as the file went */
    size_t stored_bytes;
    uint64_t first_page;
    uint64_t end_page;
    source_fault fault; /* why there are no more bytes */
    int system_errno;
    uint8_t *decoded;
    source_page page; /* the latest, if its data is set */
    uint32_t rereads;
} source_buffer;

typedef struct source_listing {
    uint64_t *segments; /* ascending */
    size_t count;
    bool has_temporary; /* the control file of a temporary native log */
    bool has_receipts;
} source_listing;

/* It points into itself, so it must not be copied or moved while it is open. */
typedef struct source {
    location place;
    struct source_files *files; /* directory.c's */
    bool plain_only;
    log_kind kind;
    slru_geometry geometry; /* has the format */
    uint32_t page_bytes;
    source_listing listing; /* every segment, live or not, numbered as the range is */

    slru_range range; /* the live entries */
    range_origin origin;
    bool epoch_known;     /* else only the low 32 bits of an entry's number mean anything */
    uint64_t durable_end; /* the live pages before this one must be in the files */
    source_state state;
    bool has_writer; /* it is live through this library, so there is a cache to attach to */
    bool denied;     /* some read has failed for want of permission, which is not damage */

    /* Native format. Without a control file, `control` has what the other files tell. */
    slru_control control;
    bool has_control;
    bool keeps_receipts;  /* it has some, or a journal; a converted log has yet to get either */
    bool lacks_commits;   /* it crashed with no WAL, and its journal is gone or cut short */
    uint64_t written_end; /* past its last written page; UINT64_MAX if that cannot be read */
    struct source_native *native; /* native.c's */
    slru_error control_error;     /* its code is 0 unless a whole log's control file is lost */

    /* PostgreSQL's format. */
    cluster_control cluster;
    bool has_cluster;

    char lone_alias[SLRU_NAME_BYTES];
    source_buffer buffer;
} source;

/* Reports a failure, after which there is nothing to close. Damage is no failure. */
bool source_open(source *log, const char *path, const source_options *options);
void source_close(source *log);

static inline bool source_is_native(const source *log)
{
    return log->geometry.format == SLRU_FORMAT_NATIVE;
}

static inline bool source_is_lone(const source *log)
{
    return log->place.lone_name[0] != '\0';
}

/* ---- Numbers (range.c) -------------------------------------------------------------------- */

uint64_t source_page_of(const source *log, uint64_t entry);
uint64_t source_first_entry(const source *log, uint64_t page);

/* The first page past those that hold entries before `entry`. */
uint64_t source_page_end(const source *log, uint64_t entry);

/* The entry meant by an xid: one of 32 bits is taken in the epoch that puts it nearest the log. */
uint64_t source_resolve(const source *log, typed_xid xid);

/* An entry's number as people should see it: without an epoch that was only assumed. */
uint64_t source_shown(const source *log, uint64_t entry);

/* Of two logs, moves one whose epoch is unknown by whole epochs to where the other is. */
void source_align(source *one, source *other);

/* Gives a log in PostgreSQL's format a truer range, as learned elsewhere. */
void source_adopt_range(source *log, slru_range range);

/* The name of the file that holds a page; for a lone segment, the name that it really has. */
const char *source_file_name(const source *log, uint64_t page, char name[SLRU_NAME_BYTES]);

/* The end of what a cluster's last checkpoint covers, and the WAL will not write again. */
uint64_t source_checkpointed_end(const source *log);

/* The first page past the end of a segment's file. A part of a page counts. */
uint64_t source_file_end(const source *log, uint64_t segment);

/* The end of the last entry that is not zero, from `lowest_page` through `segment`; or 0. */
uint64_t source_used_end(source *log, uint64_t lowest_page, uint64_t segment);

/* ---- Files (directory.c) ------------------------------------------------------------------ */

/* For the library's functions that read. In a mounted backup, it has no descriptor. */
struct slru_directory *source_directory(const source *log);

/* Calls `visit` with each name there, as the library would see it. Reports a failure. */
bool source_list(const source *log, void (*visit)(void *state, const char *name), void *state);

/* Whether a file is one that a native log keeps besides its control file and its segments. */
bool source_is_side_file(const char *name);

/* Whether the segments are in that directory on disk. */
bool source_is_in(const source *log, const char *directory);

/* The name that a segment really has, such as 0A3F.gz. */
long_text source_stored_name(const source *log, uint64_t segment);

/* The length of a segment's file once expanded, or -1 if that cannot be had. */
int64_t source_segment_bytes(const source *log, uint64_t segment);

bool source_is_compressed(const source *log, uint64_t segment);

/* Whether a segment's file is longer than a segment can be. */
bool source_is_oversized(const source *log, uint64_t segment);

/* ---- Reading (reading.c) ------------------------------------------------------------------ */

/*
 * Reads any page, live or not; it lasts until the source reads another. Pages before `ahead_end`
 * may be fetched with it. On a live log, damage is read again before it is believed.
 */
const source_page *source_read_page(source *log, uint64_t number, uint64_t ahead_end);

/* The piece that begins at `entry` and stops at `end` or sooner. `entry` is less than `end`. */
source_piece source_read(source *log, uint64_t entry, uint64_t end);

/* Whether a live page of PostgreSQL's is readable, should not be all zeroes, and is. */
bool source_page_is_zeroed(const source *log, const source_page *page);

/* Remembers if a read failed for want of permission. */
void source_note_denial(source *log, int system_errno);

/* Whether no read so far has failed for want of permission. Reports a failure. */
bool source_was_permitted(const source *log);

bool all_zero(const uint8_t *data, size_t bytes);

/* ---- Native pages (native.c) -------------------------------------------------------------- */

/* Looks in a file for a native page that says whose it is, in its right place or not. */
bool source_identify_file(source *log, const char *name, slru_identity *identity, uint64_t *page);

/* The generation with which a repair must rewrite a native page, so that it is not outdated. */
uint64_t source_generation_for(const source *log, const source_page *page);

/* Whether the library would take that control file for an old copy, as the files go further. */
bool source_has_outgrown(const source *log, const slru_control *control);

#endif
