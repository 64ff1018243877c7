/* Checking a configuration, and the sizes that it comes to. */
#include "cache/plan.h"

#include <inttypes.h>
#include <string.h>

#include "cache/summary.h"
#include "os/error.h"

#define SHARED_BUFFERS_DEFAULT (UINT64_C(128) << 20)
#define SHARED_BYTES_PER_BUFFER (UINT64_C(4) << 20)
#define LARGE_POOL_BYTES (UINT64_C(256) << 20)
#define AUTOMATIC_SUMMARY_BYTES_MAX (UINT64_C(16) << 20)

enum {
    CONFIG_BYTES_MAX = 4096,
    AUTOMATIC_BUFFERS_MAX = 32,
    BUFFERS_PER_BANK = 8,
    AUTOMATIC_PINS_MAX = 16,
    SUMMARY_BYTES_PER_BUFFER = 8 << 10,
    SUMMARY_BYTES_PER_AUTOMATIC_BUFFER = 23 << 9, /* keeps the region within 768 KiB */
    SHARED_BYTES_PER_SUMMARY_BYTE = 1024,         /* in a large pool */
    MAX_CLIENTS_DEFAULT = 128,
    TIMEOUT_DEFAULT_MS = 10000,
    CACHED_FILES_DEFAULT = 128, /* reopening a segment more than doubles the cost of a cold read */
    CACHED_FILES_MAX = 4096,
    KNOWN_FLAGS = SLRU_DEFER_RANGE | SLRU_ALLOW_GAPS | SLRU_POSTMASTER | SLRU_CREATE |
                  SLRU_RECOVER | SLRU_READ_ONLY | SLRU_TEMPORARY | SLRU_EXCLUSIVE |
                  SLRU_MOVABLE_CLIENTS | SLRU_PRIVATE | SLRU_NO_SYNC
};

const char *slru_version(void)
{
    return SLRU_VERSION;
}

static uint64_t or_default(uint64_t value, uint64_t fallback)
{
    return value != 0 ? value : fallback;
}

/* Whether a struct from a later release uses something that this one would ignore. */
static bool sets_unknown_fields(const void *given, size_t size, size_t known_size)
{
    for (size_t i = known_size; i < size; i++) {
        if (((const uint8_t *)given)[i] != 0)
            return true;
    }
    return false;
}

int slru_config_copy(slru_config *copy, const slru_config *given, slru_error *error)
{
    if (given == NULL)
        return slru_fail(error, SLRU_EINVAL, "config is NULL");
    if (given->size < offsetof(slru_config, kind) || given->size > CONFIG_BYTES_MAX)
        return slru_fail(error, SLRU_EINVAL,
                         "config.size is %" PRIu32 "; start from SLRU_CONFIG_INIT", given->size);
    *copy = (slru_config){0};
    memcpy(copy, given, (size_t)slru_min(given->size, sizeof *copy));
    if (copy->reserved != 0 || sets_unknown_fields(given, given->size, sizeof *copy))
        return slru_fail(
            error, SLRU_EINVAL,
            "config sets a reserved field, or one beyond the size that libslru %s knows",
            SLRU_VERSION);
    copy->shared_buffers = or_default(copy->shared_buffers, SHARED_BUFFERS_DEFAULT);
    copy->max_clients = (uint32_t)or_default(copy->max_clients, MAX_CLIENTS_DEFAULT);
    copy->timeout_ms = (uint32_t)or_default(copy->timeout_ms, TIMEOUT_DEFAULT_MS);
    copy->cached_files = (uint32_t)or_default(copy->cached_files, CACHED_FILES_DEFAULT);
    return 0;
}

static int check_range(const char *field, uint64_t value, uint64_t lowest, uint64_t highest,
                       slru_error *error)
{
    if (value >= lowest && value <= highest)
        return 0;
    return slru_fail(error, SLRU_EINVAL,
                     "%s is %" PRIu64 "; it must be from %" PRIu64 " to %" PRIu64, field, value,
                     lowest, highest);
}

static int check_choices(const slru_config *config, const slru_log_kind *kind, slru_error *error)
{
    const char *complaint = NULL;

    if (check_range("format", (uint32_t)config->format, 0, SLRU_FORMATS - 1, error) < 0 ||
        check_range("lock_policy", (uint32_t)config->lock_policy, 0, SLRU_LOCK_SPIN, error) < 0)
        return SLRU_EINVAL;
    if ((config->flags & ~(uint32_t)KNOWN_FLAGS) != 0)
        complaint = "flags has a bit that this library does not know";
    else if ((config->flags & SLRU_READ_ONLY) && (config->flags & (SLRU_CREATE | SLRU_RECOVER)))
        complaint = "flags has SLRU_READ_ONLY, which excludes SLRU_CREATE and SLRU_RECOVER";
    else if ((config->flags & SLRU_TEMPORARY) && !kind->may_be_temporary)
        complaint = "flags has SLRU_TEMPORARY, which would make a commit log forget commits";
    else if ((config->flags & SLRU_PRIVATE) && config->memory != NULL)
        complaint = "flags has SLRU_PRIVATE, which excludes memory";
    else if (kind->is_native_only && config->format != SLRU_FORMAT_NATIVE)
        complaint = "format must be native for this kind of log";
    else if (config->io != NULL &&
             (config->io->size < offsetof(slru_io, open) || config->io->size > CONFIG_BYTES_MAX))
        complaint = "io->size is wrong; start from SLRU_IO_INIT or slru_io_default()";
    return complaint == NULL ? 0 : slru_fail(error, SLRU_EINVAL, "%s", complaint);
}

static int check_xids(const slru_config *config, slru_error *error)
{
    const slru_geometry geometry = slru_geometry_of(config->format, config->kind);

    if (check_range("oldest_xid", config->oldest_xid, 0, geometry.last_entry, error) < 0 ||
        check_range("next_xid", config->next_xid, 0, geometry.last_entry, error) < 0)
        return SLRU_EINVAL;
    if (config->next_xid != 0 && config->next_xid < config->oldest_xid)
        return slru_fail(error, SLRU_EINVAL,
                         "oldest_xid is %" PRIu64 ", past next_xid, %" PRIu64
                         "; xids are 64-bit, so add the epoch to one that has wrapped",
                         config->oldest_xid, config->next_xid);
    return 0;
}

static int plan_pins(const slru_config *config, slru_layout *layout, slru_error *error)
{
    /*
     * Pinned pages are consecutive, so they spread evenly over the banks. Each bank must keep one
     * slot that is not pinned, or an older page of that bank could never be loaded to be changed.
     */
    const uint32_t most = (layout->buffers / layout->banks - 1) * layout->banks;
    const uint64_t automatic = slru_min(slru_min(layout->buffers / 4, AUTOMATIC_PINS_MAX), most);

    if (config->pinned_pages == SLRU_NONE)
        return 0;
    layout->pinned_pages = (uint32_t)or_default(config->pinned_pages, automatic);
    if (layout->pinned_pages <= most)
        return 0;
    return slru_fail(error, SLRU_EINVAL,
                     "pinned_pages is %" PRIu32 ", which would fill a bank; %" PRIu32
                     " buffers in %" PRIu32 " banks allow %" PRIu32,
                     layout->pinned_pages, layout->buffers, layout->banks, most);
}

static uint64_t default_summary_bytes(const slru_config *config, const slru_layout *layout)
{
    /* The smallest region stays within 192 KiB. */
    const bool is_modest = config->buffers != 0 || layout->buffers == SLRU_BUFFERS_MIN;
    const uint64_t each = is_modest ? SUMMARY_BYTES_PER_BUFFER : SUMMARY_BYTES_PER_AUTOMATIC_BUFFER;
    const uint64_t pool = config->shared_buffers > LARGE_POOL_BYTES ? config->shared_buffers : 0;

    return slru_max(layout->buffers * each,
                    slru_min(pool / SHARED_BYTES_PER_SUMMARY_BYTE, AUTOMATIC_SUMMARY_BYTES_MAX));
}

/* The largest summary that fits into the engine's memory, beside the rest of `layout`. */
static uint64_t summary_bytes_that_fit(const slru_config *config, const slru_log_kind *kind,
                                       const slru_layout *layout)
{
    const uint64_t lines = config->memory_size / SLRU_CACHE_LINE_BYTES * SLRU_CACHE_LINE_BYTES;
    const uint64_t taken =
        slru_region_bytes(layout, kind) + SLRU_RING_PADDING_WORDS * sizeof(uint64_t);

    return lines > taken ? lines - taken : 0;
}

static int plan_summary(const slru_config *config, const slru_log_kind *kind, slru_layout *layout,
                        slru_error *error)
{
    if (kind->encode == NULL || config->summary_bytes == SLRU_NONE)
        return 0;
    if (check_range("summary_bytes", config->summary_bytes, 0, SLRU_SUMMARY_BYTES_MAX, error) < 0)
        return SLRU_EINVAL;

    const slru_layout without = *layout;

    layout->summary_bytes =
        or_default(config->summary_bytes, default_summary_bytes(config, layout));
    if (config->summary_bytes == 0 && config->memory != NULL &&
        slru_region_bytes(layout, kind) > config->memory_size)
        layout->summary_bytes = summary_bytes_that_fit(config, kind, &without);
    if (layout->summary_bytes < SLRU_SUMMARY_BYTES_MIN)
        layout->summary_bytes = 0;
    return 0;
}

uint32_t slru_default_banks(uint32_t buffers)
{
    return (uint32_t)slru_max(buffers / BUFFERS_PER_BANK, 1);
}

int slru_config_plan(const slru_config *config, const slru_log_kind *kind, slru_layout *layout,
                     slru_error *error)
{
    const uint64_t automatic =
        slru_min(slru_max(config->shared_buffers / SHARED_BYTES_PER_BUFFER, SLRU_BUFFERS_MIN),
                 AUTOMATIC_BUFFERS_MAX);

    *layout = (slru_layout){.max_clients = config->max_clients};
    layout->buffers = (uint32_t)or_default(config->buffers, automatic);
    layout->banks = (uint32_t)or_default(config->banks, slru_default_banks(layout->buffers));
    if (check_choices(config, kind, error) < 0 || check_xids(config, error) < 0 ||
        check_range("buffers", layout->buffers, SLRU_BUFFERS_MIN, SLRU_BUFFERS_MAX, error) < 0 ||
        check_range("banks", layout->banks, 1, layout->buffers, error) < 0 ||
        check_range("max_clients", config->max_clients, 1, SLRU_CLIENTS_MAX, error) < 0 ||
        check_range("cached_files", config->cached_files, 1, CACHED_FILES_MAX, error) < 0 ||
        plan_pins(config, layout, error) < 0 || plan_summary(config, kind, layout, error) < 0)
        return SLRU_EINVAL;
    layout->bytes = slru_region_bytes(layout, kind);
    return 0;
}

int slru_config_check_memory(const slru_config *config, const slru_layout *layout,
                             slru_error *error)
{
    if (config->memory == NULL || config->memory_size >= layout->bytes)
        return 0;
    return slru_fail(error, SLRU_EINVAL,
                     "memory_size is %zu, and this layout needs %" PRIu64 " bytes",
                     config->memory_size, layout->bytes);
}
