/* The bytes of a native log's control file. */
#include "format/control.h"

#include <inttypes.h>

#include "format/bytes.h"
#include "format/geometry.h"
#include "os/error.h"

/* Every version keeps the magic, the version and the checksum where they are. */
enum {
    MAGIC_AT = 0,
    VERSION_AT = 8,
    KIND_AT = 12,
    UUID_AT = 16,
    HORIZON_AT = 32,
    DURABLE_END_AT = 40,
    FLAGS_AT = 48,
    WIDEST_GAP_AT = 52,
    FIRST_GENERATION_AT = 56,
    CHECKPOINT_AT = 64,
    NEXT_GENERATION_AT = 72,
    LEASE_AT = 80,
    OLDEST_RUNNING_AT = 88,
    CUTS_AT = 376,
    CUT_BYTES = 16,
    CONTROL_CHECKSUM_AT = 504
};

enum {
    FLAG_CLEAN = 1,
    FLAG_TEMPORARY = 2,
    TXN_MODE_SHIFT = 2 /* the rest of the flags are an slru_txn_mode */
};

static const char magic[8] = "libslru";

void slru_control_encode(const slru_control *control, uint8_t stored[SLRU_CONTROL_BYTES])
{
    memset(stored, 0, SLRU_CONTROL_BYTES);
    memcpy(stored + MAGIC_AT, magic, sizeof magic);
    slru_put32(stored + VERSION_AT, control->version);
    slru_put32(stored + KIND_AT, (uint32_t)control->identity.kind);
    memcpy(stored + UUID_AT, control->identity.uuid, SLRU_UUID_BYTES);
    slru_put64(stored + HORIZON_AT, control->horizon);
    slru_put64(stored + DURABLE_END_AT, control->durable_end);
    slru_put32(stored + FLAGS_AT, (control->clean ? FLAG_CLEAN : 0U) |
                                      (control->temporary ? FLAG_TEMPORARY : 0U) |
                                      (uint32_t)control->txn_mode << TXN_MODE_SHIFT);
    slru_put32(stored + WIDEST_GAP_AT, control->widest_gap);
    slru_put64(stored + FIRST_GENERATION_AT, control->first_generation);
    slru_put64(stored + CHECKPOINT_AT, control->checkpoint);
    slru_put64(stored + NEXT_GENERATION_AT, control->next_generation);
    slru_put64(stored + LEASE_AT, control->lease);
    slru_put64(stored + OLDEST_RUNNING_AT, control->oldest_running);
    for (size_t i = 0; i < SLRU_CUTS_MAX; i++) {
        slru_put64(stored + CUTS_AT + i * CUT_BYTES, control->cuts[i].page);
        slru_put64(stored + CUTS_AT + i * CUT_BYTES + 8, control->cuts[i].generation);
    }
    slru_put64(stored + CONTROL_CHECKSUM_AT, slru_checksum(stored, CONTROL_CHECKSUM_AT));
}

static bool range_is_possible(const slru_control *control)
{
    const slru_geometry geometry = slru_geometry_of(SLRU_FORMAT_NATIVE, control->identity.kind);

    return control->horizon >= geometry.first_entry &&
           control->horizon / geometry.page_entries <= control->durable_end &&
           control->durable_end <= geometry.last_entry / geometry.page_entries + 1 &&
           control->first_generation < SLRU_GENERATION_MAX &&
           control->next_generation < SLRU_GENERATION_MAX &&
           control->widest_gap <= SLRU_BUFFERS_MAX;
}

int slru_control_decode(const uint8_t *stored, size_t bytes, slru_control *control,
                        slru_error *error)
{
    if (bytes < SLRU_CONTROL_BYTES)
        return slru_fail(error, SLRU_ECORRUPT, "is cut short");
    if (memcmp(stored + MAGIC_AT, magic, sizeof magic) != 0)
        return slru_fail(error, SLRU_ECORRUPT, "is damaged, or is no control file");
    if (slru_get64(stored + CONTROL_CHECKSUM_AT) != slru_checksum(stored, CONTROL_CHECKSUM_AT))
        return slru_fail(error, SLRU_ECORRUPT, "is damaged");

    const uint32_t version = slru_get32(stored + VERSION_AT);
    const uint32_t kind = slru_get32(stored + KIND_AT);
    const uint32_t flags = slru_get32(stored + FLAGS_AT);

    if (version == 0 || version > SLRU_FORMAT_VERSION)
        return slru_fail(error, SLRU_EFORMAT,
                         "has format version %" PRIu32 ", and needs a newer library than this one, "
                         "which reads versions up to %u",
                         version, SLRU_FORMAT_VERSION);
    if (kind >= SLRU_KINDS || flags >> TXN_MODE_SHIFT > SLRU_TXN_WITHOUT_WAL)
        return slru_fail(error, SLRU_EFORMAT, "has a kind or a flag that needs a newer library");
    *control = (slru_control){.identity.kind = (slru_kind)kind,
                              .horizon = slru_get64(stored + HORIZON_AT),
                              .durable_end = slru_get64(stored + DURABLE_END_AT),
                              .clean = (flags & FLAG_CLEAN) != 0,
                              .temporary = (flags & FLAG_TEMPORARY) != 0,
                              .version = version,
                              .checkpoint = slru_get64(stored + CHECKPOINT_AT),
                              .first_generation = slru_get64(stored + FIRST_GENERATION_AT),
                              .next_generation = slru_get64(stored + NEXT_GENERATION_AT),
                              .widest_gap = slru_get32(stored + WIDEST_GAP_AT),
                              .txn_mode = (slru_txn_mode)(flags >> TXN_MODE_SHIFT),
                              .lease = slru_get64(stored + LEASE_AT),
                              .oldest_running = slru_get64(stored + OLDEST_RUNNING_AT)};
    memcpy(control->identity.uuid, stored + UUID_AT, SLRU_UUID_BYTES);
    for (size_t i = 0; i < SLRU_CUTS_MAX; i++)
        control->cuts[i] =
            (slru_cut){.page = slru_get64(stored + CUTS_AT + i * CUT_BYTES),
                       .generation = slru_get64(stored + CUTS_AT + i * CUT_BYTES + 8)};
    if (bytes > SLRU_CONTROL_BYTES)
        return slru_fail(error, SLRU_ECORRUPT, "is too long");
    if (!range_is_possible(control))
        return slru_fail(error, SLRU_ECORRUPT, "gives an impossible range");
    return 0;
}

/* A new cut has the highest generation, so it stands for all that are at its page or later. */
void slru_cuts_add(slru_cut cuts[SLRU_CUTS_MAX], slru_cut cut)
{
    slru_cut all[SLRU_CUTS_MAX + 1] = {{0}};
    size_t count = 0;

    for (; count < SLRU_CUTS_MAX && cuts[count].generation != 0 && cuts[count].page < cut.page;
         count++)
        all[count] = cuts[count];
    all[count] = cut;
    if (count == SLRU_CUTS_MAX) {
        size_t closest = 0;

        for (size_t i = 1; i < count; i++) {
            if (all[i + 1].page - all[i].page < all[closest + 1].page - all[closest].page)
                closest = i;
        }
        all[closest + 1].page = all[closest].page;
        memmove(&all[closest], &all[closest + 1], (count - closest) * sizeof *all);
    }
    memcpy(cuts, all, SLRU_CUTS_MAX * sizeof *cuts);
}
