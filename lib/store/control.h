/* The control file of a native log: one checksummed sector, replaced atomically. */
#ifndef SLRU_STORE_CONTROL_H
#define SLRU_STORE_CONTROL_H

#include "os/directory.h"
#include "store/sector.h"

#define SLRU_CONTROL_BYTES 512u
#define SLRU_CONTROL_NAME "control"
#define SLRU_CONTROL_DRAFT_NAME "control.new"
#define SLRU_CONTROL_SPARE_NAME "control.spare"

/*
 * A temporary log's control file is never synced, so a power cut can leave it empty. It has a name
 * of its own, which still shows that the segments beside it may be discarded.
 */
#define SLRU_CONTROL_TEMPORARY_NAME "temporary"

typedef struct slru_control {
    slru_identity identity;
    uint32_t version;     /* of the format */
    uint64_t horizon;     /* the oldest live entry */
    uint64_t durable_end; /* the live pages before this one were written and synced */
    bool clean;           /* closed in order: the log ends exactly at durable_end */
    bool temporary;

    /* All zero in format 1. */
    uint64_t checkpoint;       /* the number of a checkpoint that the files hold */
    uint64_t first_generation; /* images older than this, in the journal or past durable_end, are
                                  leftovers */
    uint32_t widest_gap; /* the most segments in a row that can be unwritten before a written one */
} slru_control;

void slru_control_encode(const slru_control *control, uint8_t stored[SLRU_CONTROL_BYTES]);

/* Fails with SLRU_ECORRUPT, or SLRU_EFORMAT if it is valid but newer. The message is a predicate
 * for the caller to put the file's name before: "is damaged". */
int slru_control_decode(const uint8_t *stored, size_t bytes, slru_control *control,
                        slru_error *error);

/* Reads it under either name. Fails as decoding does, or with SLRU_ENOTFOUND or SLRU_EIO. */
int slru_control_load(const slru_directory *directory, slru_control *control, slru_error *error);

/* Replaces the file atomically and durably. On a full disk, it uses the spare. */
int slru_control_save(const slru_directory *directory, const slru_control *control,
                      slru_error *error);

/* Sets the room for one control file aside, and returns whether that is now so. It may sync. */
bool slru_control_keep_spare(const slru_directory *directory);

#endif
