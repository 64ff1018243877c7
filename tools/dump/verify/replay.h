/* A cluster's own WAL: whether the server will find what it must replay, and what that holds. */
#ifndef TOOLS_DUMP_VERIFY_REPLAY_H
#define TOOLS_DUMP_VERIFY_REPLAY_H

#include "cluster/wal.h"
#include "source/source.h"

typedef struct replay {
    bool has_checkpoint; /* all from where recovery begins to its checkpoint's record is there */
    bool complete;       /* and it goes on as far as a backup or a standby needs */
    bool was_reset;      /* pg_resetwal wrote that checkpoint */
    wal_end end;
    short_text first_file; /* where recovery begins, and where the WAL ends: pg_wal/NAME */
    short_text last_file;
    uint32_t unfollowed_timeline; /* see wal_files.h */

    /* These hold if it has the checkpoint. */
    uint64_t covered_from; /* every commit of this xid and later ones was heard */
    uint64_t next_xid;     /* none from this one on was heard of */

    bool reads_next_offset; /* recovery makes the next multixact, and not its page first */
    uint32_t oldest_kept[KIND_COUNT]; /* after the last truncation of each log, or 0 */
} replay;

typedef struct replay_listener {
    /* Hears older WAL too, as far back as the directory has it. */
    void (*hear)(void *state, const wal_record *record, bool will_be_replayed);

    /* Records are missing after those heard so far. */
    void (*break_off)(void *state);
    void *state;
} replay_listener;

/* `log` is the commit log. Reports a failure; WAL that is missing or damaged is none. */
bool replay_read(replay *wal, const source *log, const replay_listener *listener);

#endif
