/*
 * Undo records. Each holds, for every file that one repair changes, its bytes before and after.
 *
 * They are numbered files in a directory outside the log: 000001.undo, which becomes 000001.undone
 * once it has been undone. A record gets its name only when it is complete and durable, and that is
 * before the log is touched. Every function that can fail reports it.
 *
 * One repair of a data directory may change several of its logs. A file of any but the first is
 * named from the data directory: pg_multixact/members/0000.
 */
#ifndef TOOLS_REPAIR_UNDO_RECORD_H
#define TOOLS_REPAIR_UNDO_RECORD_H

#include "repair/files.h"

#define UNDO_TITLE_BYTES 64

typedef struct file_change {
    char name[SLRU_NAME_BYTES];
    file_image before;
    file_image after;
} file_change;

typedef struct undo_records {
    const open_directory *log;
    const char *cluster;               /* the data directory around it, or "" */
    open_directory others[KIND_COUNT]; /* its other logs, closed until they are needed */
    char path[PATH_MAX];               /* of the directory of records */
    open_directory directory;          /* closed until it is needed */
    bool chosen; /* by an option or a link, so if it is there already it is left as it is */
    bool made_directory;
    open_file record;             /* open while it is written or played */
    uint32_t entries;             /* in the record */
    uint64_t position;            /* of the next entry to write or read */
    char title[UNDO_TITLE_BYTES]; /* the command and its time */
} undo_records;

typedef enum undo_direction {
    UNDO_FORWARDS,
    UNDO_BACKWARDS
} undo_direction;

/* `chosen` is the value of --undo-dir, or NULL for the place beside the log. Creates nothing. */
bool undo_init(undo_records *undo, const open_directory *log, const char *cluster,
               const char *chosen);

/* Also removes a record that was not published. */
void undo_close(undo_records *undo);

/* Adds a file to a new record. */
bool undo_add(undo_records *undo, const file_change *entry);

/* Makes the new record durable under its name, ready to be played. */
bool undo_publish(undo_records *undo, const char *command);

/* Opens the newest record that has not been undone, and counts the others like it. */
bool undo_open_newest(undo_records *undo, uint32_t *older);

/* Calls `visit` with each entry and the log's file of that name as it is now, until it fails. */
bool undo_walk(undo_records *undo,
               bool (*visit)(void *state, const file_change *entry, const file_image *current),
               void *state);

/* Makes the log's files what they were after, or before, the repair. It can be repeated. */
bool undo_play(undo_records *undo, undo_direction direction);

/* Marks the open record as undone. */
bool undo_mark_undone(undo_records *undo);

#endif
