/*
 * Reading a native log's control file, and replacing it atomically.
 *
 * A new one is written as a draft, synced, and renamed into place. But a truncation must replace it
 * before it can free any room, so that has to work on a full disk too. For this a blank file, the
 * spare, holds on to one disk block.
 */
#include "store/native.h"

#include <string.h>

#define DRAFT SLRU_CONTROL_DRAFT_NAME
#define SPARE SLRU_CONTROL_SPARE_NAME

static const uint8_t blank_control[SLRU_CONTROL_BYTES];

static int load_named(const slru_directory *directory, const char *name, slru_control *control,
                      slru_error *error);
static int write_named(slru_file *file, const slru_store *store, const char *name,
                       slru_io_mode mode, const uint8_t *stored, slru_error *error);
static int swap_with_spare(const slru_store *store, const char *name, const uint8_t *stored,
                           slru_error *error);
static bool relieve_spare(const slru_store *store);
static bool is_superseded(const slru_store *store, const char *name);
static bool turn_draft_into_spare(const slru_store *store);
static bool write_blank(const slru_store *store, const char *name, slru_io_mode mode);

/* ---- Reading ------------------------------------------------------------------------------ */

int slru_control_load(const slru_directory *directory, slru_control *control, slru_error *error)
{
    int result = load_named(directory, SLRU_CONTROL_NAME, control, error);

    if (result == SLRU_ENOTFOUND)
        result = load_named(directory, SLRU_CONTROL_TEMPORARY_NAME, control, error);

    /* A save on a full disk was cut short between its renames: see swap_with_spare. */
    if (result == SLRU_ENOTFOUND && load_named(directory, SPARE, control, NULL) == 0)
        return 0;
    if (result == SLRU_ENOTFOUND) {
        slru_error_set(error, SLRU_ENOTFOUND, 0, "%s has no control file", directory->label);
        slru_error_locate(error, SLRU_CONTROL_NAME, 0);
    }
    return result;
}

static int load_named(const slru_directory *directory, const char *name, slru_control *control,
                      slru_error *error)
{
    uint8_t stored[SLRU_CONTROL_BYTES + 1];
    slru_error reason;
    const int64_t bytes = slru_read_at(directory, name, stored, sizeof stored, 0, error);

    if (bytes < 0)
        return (int)bytes;
    if (slru_control_decode(stored, (size_t)bytes, control, &reason) == 0)
        return 0;
    return slru_fail_file(error, reason.code, directory, name, 0, "%s%s", reason.message,
                          reason.code == SLRU_ECORRUPT ? "; slru-repair can rebuild it" : "");
}

static const char *control_name(const slru_control *control)
{
    return control->temporary ? SLRU_CONTROL_TEMPORARY_NAME : SLRU_CONTROL_NAME;
}

/* ---- Replacing ---------------------------------------------------------------------------- */

int slru_control_save(const slru_store *store, const slru_control *control, slru_error *error)
{
    const char *name = control_name(control);
    uint8_t stored[SLRU_CONTROL_BYTES];
    slru_error failure;
    slru_file draft;

    slru_control_encode(control, stored);

    int result = write_named(&draft, store, DRAFT, SLRU_IO_CREATE, stored, &failure);
    const bool has_no_room = slru_is_disk_full(result, &failure);

    result = slru_file_finish(
        &draft, result < 0 ? result : slru_sync_in_turn(store, &draft, &failure), &failure);
    if (has_no_room && slru_control_keep_spare(store) &&
        load_named(&store->directory, name, &(slru_control){0}, NULL) == 0)
        return swap_with_spare(store, name, stored, error);
    SLRU_PAUSE("control.drafted");
    if (result == 0)
        result = slru_directory_rename(&store->directory, DRAFT, name, &failure);
    SLRU_PAUSE("control.renamed");
    if (result == 0)
        result = slru_sync_in_turn(store, NULL, &failure);
    return slru_pass_on(result, &failure, error);
}

/*
 * Leaves the file open. One that is to be made anew is removed first. It may be too long, or a
 * power cut in the middle of a rename may have left it as a second name of the control file itself.
 */
static int write_named(slru_file *file, const slru_store *store, const char *name,
                       slru_io_mode mode, const uint8_t *stored, slru_error *error)
{
    int result = mode == SLRU_IO_CREATE ? slru_directory_remove(&store->directory, name, error) : 0;

    file->number = -1;
    if (result == 0)
        result = slru_file_open(file, &store->directory, name, mode, error);
    return result < 0 ? result : slru_file_write(file, stored, SLRU_CONTROL_BYTES, 0, error);
}

/*
 * Replaces the control file without needing any room, and without giving any up, since a full file
 * system may not hand a freed block back. The spare becomes the control file, and the old control
 * file the next spare. In between there is a moment without a control file, in which the spare is
 * complete and durable, and readers take it instead.
 */
static int swap_with_spare(const slru_store *store, const char *name, const uint8_t *stored,
                           slru_error *error)
{
    slru_file file;
    int result = write_named(&file, store, SPARE, SLRU_IO_WRITE, stored, error);

    result = slru_file_finish(&file, result < 0 ? result : slru_sync_in_turn(store, &file, error),
                              error);
    if (result == 0)
        result = slru_sync_in_turn(store, NULL, error);
    if (result == 0)
        result = slru_directory_rename(&store->directory, name, DRAFT, error);
    if (result == 0)
        result = slru_directory_rename(&store->directory, SPARE, name, error);
    if (result == 0)
        result = slru_sync_in_turn(store, NULL, error);
    if (result == 0)
        (void)turn_draft_into_spare(store);
    return result;
}

/* ---- The spare ---------------------------------------------------------------------------- */

/*
 * If swap_with_spare was cut short, the disk block that was set aside belongs to the spare or to
 * the draft. That file is blanked and used again, since a full disk may have no other block to
 * give.
 */
bool slru_control_keep_spare(const slru_store *store)
{
    uint8_t stored[SLRU_CONTROL_BYTES + 1];

    if (slru_read_at(&store->directory, SPARE, stored, sizeof stored, 0, NULL) ==
            sizeof blank_control &&
        memcmp(stored, blank_control, sizeof blank_control) == 0)
        return true;
    if (!relieve_spare(store))
        return false;
    if (is_superseded(store, SPARE))
        return write_blank(store, SPARE, SLRU_IO_WRITE);
    if (is_superseded(store, DRAFT) && slru_sync_in_turn(store, NULL, NULL) == 0)
        return turn_draft_into_spare(store);
    return slru_directory_remove(&store->directory, DRAFT, NULL) == 0 &&
           write_blank(store, SPARE, SLRU_IO_CREATE);
}

/*
 * A crash in the middle of swap_with_spare can leave the spare as the only control file.
 * Overwriting it would then lose the log's state, so it is first renamed to the control file's
 * name. Returns whether the spare's name may now be reused.
 */
static bool relieve_spare(const slru_store *store)
{
    slru_control spare;
    slru_control current;
    int result = load_named(&store->directory, SPARE, &spare, NULL);

    if (result < 0)
        return result != SLRU_EIO;
    result = load_named(&store->directory, control_name(&spare), &current, NULL);
    if (result == SLRU_ENOTFOUND)
        result = slru_directory_rename(&store->directory, SPARE, control_name(&spare), NULL);
    return result == 0 && slru_sync_in_turn(store, NULL, NULL) == 0;
}

/*
 * Whether the file is a valid control file that differs from the current one. A power cut during a
 * rename can leave the current one with two names, and blanking it through the other name would
 * destroy it.
 */
static bool is_superseded(const slru_store *store, const char *name)
{
    uint8_t own[SLRU_CONTROL_BYTES];
    uint8_t current[SLRU_CONTROL_BYTES];
    slru_control control;

    if (load_named(&store->directory, name, &control, NULL) < 0)
        return false;
    slru_control_encode(&control, own);
    if (load_named(&store->directory, control_name(&control), &control, NULL) < 0)
        return false;
    slru_control_encode(&control, current);
    return memcmp(own, current, sizeof own) != 0;
}

static bool turn_draft_into_spare(const slru_store *store)
{
    return write_blank(store, DRAFT, SLRU_IO_WRITE) &&
           slru_directory_rename(&store->directory, DRAFT, SPARE, NULL) == 0;
}

static bool write_blank(const slru_store *store, const char *name, slru_io_mode mode)
{
    slru_file file;

    return slru_file_finish(&file, write_named(&file, store, name, mode, blank_control, NULL),
                            NULL) == 0;
}
