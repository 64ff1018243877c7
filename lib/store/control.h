/* The control file of a native log: one checksummed sector, replaced atomically. */
#ifndef SLRU_STORE_CONTROL_H
#define SLRU_STORE_CONTROL_H

#include "os/directory.h"
#include "store/sector.h"

#define SLRU_CONTROL_BYTES 512u
#define SLRU_CONTROL_NAME "control"
#define SLRU_CONTROL_DRAFT_NAME "control.new"

/* A temporary log's goes by another name, so that it can be told even when a power cut ate it. */
#define SLRU_CONTROL_TEMPORARY_NAME "temporary"

typedef struct slru_control {
    slru_identity identity;
    uint64_t horizon;     /* the oldest live entry */
    uint64_t durable_end; /* the live pages before this one were written and synced */
    bool clean;           /* closed in order: the log ends exactly at durable_end */
    bool temporary;
} slru_control;

void slru_control_encode(const slru_control *control, uint8_t stored[SLRU_CONTROL_BYTES]);

/* Fails with SLRU_ECORRUPT, or SLRU_EFORMAT if it is valid but newer. The message is a predicate
 * for the caller to put the file's name before: "is damaged". */
int slru_control_decode(const uint8_t *stored, size_t bytes, slru_control *control,
                        slru_error *error);

/* Reads it under either name. Fails as decoding does, or with SLRU_ENOTFOUND or SLRU_EIO. */
int slru_control_load(const slru_directory *directory, slru_control *control, slru_error *error);

/* Writes and syncs the draft. A failure changes nothing, and can be retried. */
int slru_control_draft(const slru_directory *directory, const slru_control *control,
                       slru_error *error);

/* Renames the draft into place. It lasts once the caller has synced the directory. */
int slru_control_adopt(const slru_directory *directory, const slru_control *control,
                       slru_error *error);

/* All three steps. */
int slru_control_save(const slru_directory *directory, const slru_control *control,
                      slru_error *error);

#endif
