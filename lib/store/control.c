/* The control file of a native log: its bytes, and replacing it atomically. */
#include "store/control.h"

#include <inttypes.h>

#include "os/error.h"
#include "os/pause.h"
#include "store/bytes.h"
#include "store/geometry.h"

/* Every version keeps the magic, the version and the checksum where they are. */
enum {
    MAGIC_AT = 0,
    VERSION_AT = 8,
    KIND_AT = 12,
    UUID_AT = 16,
    HORIZON_AT = 32,
    DURABLE_END_AT = 40,
    FLAGS_AT = 48,
    CHECKSUM_AT = 504
};

enum {
    FLAG_CLEAN = 1,
    FLAG_TEMPORARY = 2
};

static const char magic[8] = "libslru";

void slru_control_encode(const slru_control *control, uint8_t stored[SLRU_CONTROL_BYTES])
{
    memset(stored, 0, SLRU_CONTROL_BYTES);
    memcpy(stored + MAGIC_AT, magic, sizeof magic);
    slru_put32(stored + VERSION_AT, SLRU_FORMAT_VERSION);
    slru_put32(stored + KIND_AT, (uint32_t)control->identity.kind);
    memcpy(stored + UUID_AT, control->identity.uuid, SLRU_UUID_BYTES);
    slru_put64(stored + HORIZON_AT, control->horizon);
    slru_put64(stored + DURABLE_END_AT, control->durable_end);
    slru_put32(stored + FLAGS_AT,
               (control->clean ? FLAG_CLEAN : 0U) | (control->temporary ? FLAG_TEMPORARY : 0U));
    slru_put64(stored + CHECKSUM_AT, slru_checksum(stored, CHECKSUM_AT));
}

static bool range_is_possible(const slru_control *control)
{
    const slru_geometry geometry = slru_geometry_of(SLRU_FORMAT_NATIVE, control->identity.kind);

    return control->horizon >= geometry.first_entry &&
           control->horizon / geometry.page_entries <= control->durable_end &&
           control->durable_end <= geometry.last_entry / geometry.page_entries + 1;
}

int slru_control_decode(const uint8_t *stored, size_t bytes, slru_control *control,
                        slru_error *error)
{
    if (bytes < SLRU_CONTROL_BYTES)
        return slru_fail(error, SLRU_ECORRUPT, "is cut short");
    if (memcmp(stored + MAGIC_AT, magic, sizeof magic) != 0)
        return slru_fail(error, SLRU_ECORRUPT, "is damaged, or is no control file");
    if (slru_get64(stored + CHECKSUM_AT) != slru_checksum(stored, CHECKSUM_AT))
        return slru_fail(error, SLRU_ECORRUPT, "is damaged");

    const uint32_t version = slru_get32(stored + VERSION_AT);
    const uint32_t kind = slru_get32(stored + KIND_AT);
    const uint32_t flags = slru_get32(stored + FLAGS_AT);

    if (version != SLRU_FORMAT_VERSION)
        return slru_fail(error, SLRU_EFORMAT,
                         "has format version %" PRIu32 ", and needs a newer library than this one, "
                         "which reads version %u",
                         version, SLRU_FORMAT_VERSION);
    if (kind > SLRU_KIND_PAGES || (flags & ~(uint32_t)(FLAG_CLEAN | FLAG_TEMPORARY)) != 0)
        return slru_fail(error, SLRU_EFORMAT, "has a kind or a flag that needs a newer library");
    *control = (slru_control){.identity.kind = (slru_kind)kind,
                              .horizon = slru_get64(stored + HORIZON_AT),
                              .durable_end = slru_get64(stored + DURABLE_END_AT),
                              .clean = (flags & FLAG_CLEAN) != 0,
                              .temporary = (flags & FLAG_TEMPORARY) != 0};
    memcpy(control->identity.uuid, stored + UUID_AT, SLRU_UUID_BYTES);
    if (bytes > SLRU_CONTROL_BYTES)
        return slru_fail(error, SLRU_ECORRUPT, "is too long");
    if (!range_is_possible(control))
        return slru_fail(error, SLRU_ECORRUPT, "gives an impossible range");
    return 0;
}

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
    if (result == SLRU_ENOTFOUND) {
        slru_error_set(error, SLRU_ENOTFOUND, 0, "%s has no control file", directory->label);
        slru_error_locate(error, SLRU_CONTROL_NAME, 0);
    }
    return result;
}

int slru_control_draft(const slru_directory *directory, const slru_control *control,
                       slru_error *error)
{
    uint8_t stored[SLRU_CONTROL_BYTES];
    slru_file file = {.handle = -1};

    /* An old draft may be too long, or after a power cut be a second name of the control file. */
    int result = slru_directory_remove(directory, SLRU_CONTROL_DRAFT_NAME, error);

    slru_control_encode(control, stored);
    if (result == 0)
        result = slru_file_open(&file, directory, SLRU_CONTROL_DRAFT_NAME, SLRU_IO_CREATE, error);
    if (result == 0)
        result = slru_file_write(&file, stored, sizeof stored, 0, error);
    if (result == 0)
        result = slru_file_sync(&file, error);
    return slru_file_finish(&file, result, error);
}

int slru_control_adopt(const slru_directory *directory, const slru_control *control,
                       slru_error *error)
{
    const char *name = control->temporary ? SLRU_CONTROL_TEMPORARY_NAME : SLRU_CONTROL_NAME;

    return slru_directory_rename(directory, SLRU_CONTROL_DRAFT_NAME, name, error);
}

int slru_control_save(const slru_directory *directory, const slru_control *control,
                      slru_error *error)
{
    int result = slru_control_draft(directory, control, error);

    SLRU_PAUSE("control.drafted");
    if (result == 0)
        result = slru_control_adopt(directory, control, error);
    SLRU_PAUSE("control.renamed");
    return result < 0 ? result : slru_directory_sync(directory, error);
}
