/* Reading a native log's control file, and replacing it atomically. */
#ifndef SLRU_STORE_CONTROL_H
#define SLRU_STORE_CONTROL_H

#include "format/control.h"
#include "os/directory.h"

/* Reads it under either name. Fails as decoding does, or with SLRU_ENOTFOUND or SLRU_EIO. */
int slru_control_load(const slru_directory *directory, slru_control *control, slru_error *error);

/* Replaces the file atomically and durably. On a full disk, it uses the spare. */
int slru_control_save(const slru_directory *directory, const slru_control *control,
                      slru_error *error);

/*
 * Makes sure of a spare: a blank file whose disk block lets the control file be replaced on a full
 * disk, as a truncation must do before it can free any room. Returns whether there is one. It may
 * sync.
 */
bool slru_control_keep_spare(const slru_directory *directory);

#endif
