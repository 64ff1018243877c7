/* Reading a native log's control file, and replacing it atomically. */
#include "store/control.h"

#include <string.h>

#include "os/error.h"

static int load_named(const slru_directory *directory, const char *name, slru_control *control,
                      slru_error *error)
{
    uint8_t stored[SLRU_CONTROL_BYTES + 1];
    slru_error reason;
    slru_file file;
    int result = slru_file_open(&file, directory, name, SLRU_IO_READ, error);

    if (result < 0)
        return result;

    const int64_t bytes = slru_file_read(&file, stored, sizeof stored, 0, error);

    result = slru_file_finish(&file, (int)bytes, error);
    if (result < 0)
        return result;
    result = slru_control_decode(stored, (size_t)bytes, control, &reason);
    if (result < 0) {
        slru_error_set(error, (slru_code)result, 0, "%s/%s %s%s", directory->label, name,
                       reason.message,
                       result == SLRU_ECORRUPT ? "; slru-repair can rebuild it" : "");
        slru_error_locate(error, name, 0);
    }
    return result;
}

int slru_control_load(const slru_directory *directory, slru_control *control, slru_error *error)
{
    int result = load_named(directory, SLRU_CONTROL_NAME, control, error);

    if (result == SLRU_ENOTFOUND)
        result = load_named(directory, SLRU_CONTROL_TEMPORARY_NAME, control, error);

    /* A save on a full disk was cut short between its renames: see swap_with_spare. */
    if (result == SLRU_ENOTFOUND &&
        load_named(directory, SLRU_CONTROL_SPARE_NAME, control, NULL) == 0)
        return 0;
    if (result == SLRU_ENOTFOUND) {
        slru_error_set(error, SLRU_ENOTFOUND, 0, "%s has no control file", directory->label);
        slru_error_locate(error, SLRU_CONTROL_NAME, 0);
    }
    return result;
}

static const uint8_t blank_control[SLRU_CONTROL_BYTES];

static const char *control_name(const slru_control *control)
{
    return control->temporary ? SLRU_CONTROL_TEMPORARY_NAME : SLRU_CONTROL_NAME;
}

/* Writes a control file's worth of bytes under `name`, and leaves the file open. */
static int write_named(slru_file *file, const slru_directory *directory, const char *name,
                       slru_io_mode mode, const uint8_t *stored, slru_error *error)
{
    /*
     * A file that is to be made anew is removed first. It may be too long, or a power cut in the
     * middle of a rename may have left it as a second name of the control file itself.
     */
    int result = mode == SLRU_IO_CREATE ? slru_directory_remove(directory, name, error) : 0;

    if (result == 0)
        result = slru_file_open(file, directory, name, mode, error);
    return result < 0 ? result : slru_file_write(file, stored, SLRU_CONTROL_BYTES, 0, error);
}

static bool spare_is_blank(const slru_directory *directory)
{
    uint8_t stored[SLRU_CONTROL_BYTES + 1];
    slru_file file;
    const bool is_blank =
        slru_file_open(&file, directory, SLRU_CONTROL_SPARE_NAME, SLRU_IO_READ, NULL) == 0 &&
        slru_file_read(&file, stored, sizeof stored, 0, NULL) == sizeof blank_control &&
        memcmp(stored, blank_control, sizeof blank_control) == 0;

    (void)slru_file_finish(&file, 0, NULL);
    return is_blank;
}

/*
 * A crash in the middle of swap_with_spare can leave the spare as the only control file.
 * Overwriting it would then lose the log's state, so it is first renamed to the control file's
 * name. Returns whether the spare's name may now be reused.
 */
static bool relieve_spare(const slru_directory *directory)
{
    slru_control spare;
    slru_control current;
    int result = load_named(directory, SLRU_CONTROL_SPARE_NAME, &spare, NULL);

    if (result < 0)
        return result != SLRU_EIO;
    result = load_named(directory, control_name(&spare), &current, NULL);
    if (result == SLRU_ENOTFOUND)
        result =
            slru_directory_rename(directory, SLRU_CONTROL_SPARE_NAME, control_name(&spare), NULL);
    return result == 0 && slru_directory_sync(directory, NULL) == 0;
}

/*
 * Whether the file is a valid control file that differs from the current one. A power cut during a
 * rename can leave the current one with two names, and blanking it through the other name would
 * destroy it.
 */
static bool is_superseded(const slru_directory *directory, const char *name)
{
    uint8_t own[SLRU_CONTROL_BYTES];
    uint8_t current[SLRU_CONTROL_BYTES];
    slru_control control;

    if (load_named(directory, name, &control, NULL) < 0)
        return false;
    slru_control_encode(&control, own);
    if (load_named(directory, control_name(&control), &control, NULL) < 0)
        return false;
    slru_control_encode(&control, current);
    return memcmp(own, current, sizeof own) != 0;
}

static bool write_blank(const slru_directory *directory, const char *name, slru_io_mode mode)
{
    slru_file file = {.handle = -1};

    return slru_file_finish(&file, write_named(&file, directory, name, mode, blank_control, NULL),
                            NULL) == 0;
}

static bool turn_draft_into_spare(const slru_directory *directory)
{
    return write_blank(directory, SLRU_CONTROL_DRAFT_NAME, SLRU_IO_WRITE) &&
           slru_directory_rename(directory, SLRU_CONTROL_DRAFT_NAME, SLRU_CONTROL_SPARE_NAME,
                                 NULL) == 0;
}

/*
 * If swap_with_spare was cut short, the disk block that was set aside belongs to the spare or to
 * the draft. That file is blanked and used again, since a full disk may have no other block to
 * give.
 */
bool slru_control_keep_spare(const slru_directory *directory)
{
    if (spare_is_blank(directory))
        return true;
    if (!relieve_spare(directory))
        return false;
    if (is_superseded(directory, SLRU_CONTROL_SPARE_NAME))
        return write_blank(directory, SLRU_CONTROL_SPARE_NAME, SLRU_IO_WRITE);
    if (is_superseded(directory, SLRU_CONTROL_DRAFT_NAME) &&
        slru_directory_sync(directory, NULL) == 0)
        return turn_draft_into_spare(directory);
    return slru_directory_remove(directory, SLRU_CONTROL_DRAFT_NAME, NULL) == 0 &&
           write_blank(directory, SLRU_CONTROL_SPARE_NAME, SLRU_IO_CREATE);
}

/*
 * Replaces the control file without needing any room, and without giving any up, since a full file
 * system may not hand a freed block back. The spare becomes the control file, and the old control
 * file the next spare. In between there is a moment without a control file, in which the spare is
 * complete and durable, and readers take it instead.
 */
static int swap_with_spare(const slru_directory *directory, const char *name, const uint8_t *stored,
                           slru_error *error)
{
    slru_file file = {.handle = -1};
    int result =
        write_named(&file, directory, SLRU_CONTROL_SPARE_NAME, SLRU_IO_WRITE, stored, error);

    if (result == 0)
        result = slru_file_sync(&file, error);
    result = slru_file_finish(&file, result, error);
    if (result == 0)
        result = slru_directory_sync(directory, error);
    if (result == 0)
        result = slru_directory_rename(directory, name, SLRU_CONTROL_DRAFT_NAME, error);
    if (result == 0)
        result = slru_directory_rename(directory, SLRU_CONTROL_SPARE_NAME, name, error);
    if (result == 0)
        result = slru_directory_sync(directory, error);
    if (result == 0)
        (void)turn_draft_into_spare(directory);
    return result;
}

static bool has_control_file(const slru_directory *directory, const char *name)
{
    slru_control current;

    return load_named(directory, name, &current, NULL) == 0;
}

int slru_control_save(const slru_directory *directory, const slru_control *control,
                      slru_error *error)
{
    const char *name = control_name(control);
    uint8_t stored[SLRU_CONTROL_BYTES];
    slru_file draft = {.handle = -1};
    slru_error failure;

    slru_control_encode(control, stored);

    int result =
        write_named(&draft, directory, SLRU_CONTROL_DRAFT_NAME, SLRU_IO_CREATE, stored, &failure);
    const bool has_no_room = slru_is_disk_full(result, &failure);

    if (result == 0)
        result = slru_file_sync(&draft, &failure);
    result = slru_file_finish(&draft, result, &failure);
    if (has_no_room && slru_control_keep_spare(directory) && has_control_file(directory, name))
        return swap_with_spare(directory, name, stored, error);
    SLRU_PAUSE("control.drafted");
    if (result == 0)
        result = slru_directory_rename(directory, SLRU_CONTROL_DRAFT_NAME, name, &failure);
    SLRU_PAUSE("control.renamed");
    if (result == 0)
        result = slru_directory_sync(directory, &failure);
    return slru_pass_on(result, &failure, error);
}
