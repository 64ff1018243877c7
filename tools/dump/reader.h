/* A log opened for a command, and a walk over a range of it. */
#ifndef TOOLS_DUMP_READER_H
#define TOOLS_DUMP_READER_H

#include "cli/emit.h"
#include "cli/text.h"
#include "dump/dump.h"
#include "source/source.h"

typedef struct reader {
    const char *path; /* as it was given */
    source log;
    source members; /* of a multixact log, if has_members */
    bool has_members;
    bool suspect; /* opening has shown something wrong, and has said so in a note */
    bool noted_zeroes;
} reader;

/* Opens one of the command's operands. Returns NULL after reporting a failure. */
reader *reader_open(const invocation *call, size_t operand);
reader *reader_open_path(const char *path, const source_options *options);

/* Frees the reader. Returns `status`, or a graver one if reading has met cause for it. */
tool_status reader_close(reader *input, tool_status status);

/* Opens the first operand for `work`, and closes it after. */
tool_status with_reader(const invocation *call,
                        tool_status (*work)(reader *input, const invocation *call));

/*
 * Opens a read-only handle on a log whose has_writer is set; on any other, opening would make a
 * cache. Close it before printing or sleeping: a tool that is killed while it holds the last handle
 * leaves the region behind.
 */
int attach(const source *log, slru_log **handle, slru_error *error);

/* Attaches to the command's directory. Reports a failure, such as that no engine is running. */
bool attach_to_engine(const invocation *call, slru_log **handle);

/* Two kinds of cluster that need their WAL as a crashed one does, though nothing went wrong. */
bool is_backup(const source *log);
bool is_standby(const source *log);

/* Notes why the files may not have the last word: the log has crashed, or is in use. */
void reader_note_state(const reader *input);

/* Notes, once, that a piece is on a page of zeroes, which reads as in progress but may be lost. */
void reader_note_zeroes(reader *input, const source_piece *piece);

/* Narrows `range` to --from and --to, which are resolved in `log`. Reports a failure. */
bool narrow_range(const source *log, const invocation *call, slru_range *range);

const char *state_word(const source *log);
short_text describe_log(const source *log);                     /* PostgreSQL commit log */
short_text describe_range(const source *log, slru_range range); /* xids 3 to 759 */
short_text spell_range(const source *log, slru_range range);    /* 3-759 */

/* Objects that name a log (path, format, kind, state), and a range of it (first, last, count). */
json_t *reader_json(const reader *input);
json_t *range_json(const source *log, slru_range range);

/* The next entry from `number` on that PostgreSQL can assign: it skips a few in every lap. */
uint64_t skip_reserved(const source *log, uint64_t number);

/* A walk over the pieces of a range, under a progress bar. */
typedef struct walk {
    source *log;
    slru_range range;
    source_piece piece; /* the current one */
} walk;

walk walk_begin(source *log, slru_range range, const char *label);

/* Moves to the next piece. Returns false at the end, and early if output has failed. */
bool walk_next(walk *path);

#endif
