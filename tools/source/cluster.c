/* Reading and checking pg_control. */
#include "source/cluster.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "source/path.h"

/* Byte positions at the start of the file, the same in every layout. */
enum {
    AT_SYSTEM_IDENTIFIER = 0,
    AT_VERSION = 8,
    AT_CATALOG_VERSION = 12,
    AT_STATE = 16,
    AT_CHECKPOINT_LSN = 32
};

enum {
    READ_ATTEMPTS = 3, /* a running server rewrites the file in place, which can tear a read */
    VERSION_PLAUSIBLE_MAX = 9999,
    FULL_XID_VERSION = 1201, /* from here on, the epoch and the next xid are one 64-bit number */
    FILE_BYTES_MAX = 65536
};

/* Where each group of fields begins. Within a group, fields have kept their places. */
typedef struct control_layout {
    uint32_t version;
    uint32_t first_major;
    size_t redo;      /* the start of the copy of the last checkpoint record */
    size_t counters;  /* the next multixact, the next member, the oldest xid and so on */
    size_t times;     /* the oldest and newest xids with commit times, the oldest active xid */
    size_t recovery;  /* the minimum recovery point, and its timeline */
    size_t constants; /* the page size, and other settings of the build */
    size_t checksum;
} control_layout;

static const control_layout layouts[] = {
    {960, 906, 48, 80, 112, 136, 216, 256},   {1002, 1000, 48, 80, 112, 136, 216, 288},
    {1100, 1100, 40, 72, 104, 128, 208, 280}, {1201, 1200, 40, 76, 112, 136, 216, 288},
    {1300, 1300, 40, 76, 112, 136, 216, 288}, {1700, 1700, 40, 76, 112, 136, 216, 288},
    {1800, 1800, 40, 76, 112, 136, 216, 292},
};

static uint32_t word_at(const uint8_t *stored, size_t offset)
{
    uint32_t word;

    memcpy(&word, stored + offset, sizeof word);
    return word;
}

static uint64_t long_word_at(const uint8_t *stored, size_t offset)
{
    uint64_t word;

    memcpy(&word, stored + offset, sizeof word);
    return word;
}

static const control_layout *layout_of(uint32_t version)
{
    for (size_t i = 0; i < sizeof layouts / sizeof layouts[0]; i++) {
        if (layouts[i].version == version)
            return &layouts[i];
    }
    return NULL;
}

static uint32_t crc32c(const uint8_t *data, size_t bytes)
{
    uint32_t remainder = UINT32_MAX;

    for (size_t i = 0; i < bytes; i++) {
        remainder ^= data[i];
        for (int bit = 0; bit < 8; bit++)
            remainder = remainder >> 1 ^ ((remainder & 1) != 0 ? UINT32_C(0x82F63B78) : 0);
    }
    return ~remainder;
}

static void decode_checkpoint(const uint8_t *stored, const control_layout *at,
                              cluster_control *control)
{
    control->redo_lsn = long_word_at(stored, at->redo);
    control->timeline = word_at(stored, at->redo + 8);
    if (at->version >= FULL_XID_VERSION)
        control->next_xid = long_word_at(stored, at->redo + 24);
    else
        control->next_xid =
            (uint64_t)word_at(stored, at->redo + 20) << 32 | word_at(stored, at->redo + 24);
    control->next_multixact = word_at(stored, at->counters);
    control->next_member = word_at(stored, at->counters + 4);
    control->oldest_xid = word_at(stored, at->counters + 8);
    control->oldest_multixact = word_at(stored, at->counters + 16);
    control->oldest_commit_ts_xid = word_at(stored, at->times);
    control->newest_commit_ts_xid = word_at(stored, at->times + 4);
    control->oldest_active_xid = word_at(stored, at->times + 8);
}

const char *cluster_control_decode(const uint8_t *stored, size_t bytes, cluster_control *control)
{
    if (bytes < AT_STATE)
        return bytes == 0 ? "it is empty" : "it is too short";

    const uint32_t version = word_at(stored, AT_VERSION);
    const control_layout *at = layout_of(version);

    control->version = version <= VERSION_PLAUSIBLE_MAX ? version : 0;
    if (at == NULL)
        return "it is not from PostgreSQL 9.6 to 18 on a machine of this byte order";
    if (bytes < at->checksum + sizeof(uint32_t))
        return "it is too short";
    if (crc32c(stored, at->checksum) != word_at(stored, at->checksum))
        return "its checksum is wrong, or it is from a 32-bit machine";
    if (word_at(stored, AT_STATE) > CLUSTER_IN_PRODUCTION)
        return "its state is none that PostgreSQL has";
    control->major = control->major != 0 ? control->major : at->first_major;
    control->system_identifier = long_word_at(stored, AT_SYSTEM_IDENTIFIER);
    control->catalog_version = word_at(stored, AT_CATALOG_VERSION);
    control->state = (cluster_state)word_at(stored, AT_STATE);
    control->shut_down = control->state == CLUSTER_SHUT_DOWN;
    control->checkpoint_lsn = long_word_at(stored, AT_CHECKPOINT_LSN);
    decode_checkpoint(stored, at, control);
    control->min_recovery_lsn = long_word_at(stored, at->recovery);
    control->min_recovery_timeline = word_at(stored, at->recovery + 8);
    control->page_bytes = word_at(stored, at->constants);
    control->relation_segment_pages = word_at(stored, at->constants + 4);
    control->wal_page_bytes = word_at(stored, at->constants + 8);
    control->wal_segment_bytes = word_at(stored, at->constants + 12);
    control->data_checksum_version = word_at(stored, at->constants + 36);
    return NULL;
}

static int load_file(const char *data_directory, const char *name, file_bytes *loaded)
{
    return path_load(path_join(data_directory, name).text, FILE_BYTES_MAX, loaded);
}

static uint32_t load_major(const char *data_directory)
{
    file_bytes loaded;
    char *rest;

    if (load_file(data_directory, "PG_VERSION", &loaded) < 0)
        return 0;

    const unsigned long first = strtoul((const char *)loaded.data, &rest, 10);
    const unsigned long second = *rest == '.' ? strtoul(rest + 1, NULL, 10) : 0;

    free(loaded.data);
    return first < 100 && second < 100 ? (uint32_t)(first * 100 + second) : 0;
}

static void load_backup_label(const char *data_directory, cluster_control *control)
{
    static const char key[] = "CHECKPOINT LOCATION: ";
    file_bytes loaded;
    char *rest;

    if (load_file(data_directory, "backup_label", &loaded) < 0)
        return;

    const char *line = strstr((const char *)loaded.data, key);
    if (line != NULL) {
        const uint64_t high = strtoul(line + strlen(key), &rest, 16);
        const uint64_t low = *rest == '/' ? strtoul(rest + 1, NULL, 16) : 0;

        control->is_backup = true;
        control->shut_down = false;
        control->ahead_of_logs = control->checkpoint_lsn > (high << 32 | low);
    }
    free(loaded.data);
}

bool cluster_control_load(const char *data_directory, cluster_control *control)
{
    *control = (cluster_control){.major = load_major(data_directory)};
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        file_bytes loaded;
        const int result = load_file(data_directory, "global/pg_control", &loaded);

        if (result == -ENOENT || result == -ENOTDIR)
            return false;

        const char *problem = result < 0
                                  ? loaded.problem.text
                                  : cluster_control_decode(loaded.data, loaded.bytes, control);
        control->problem = text_format("%s", problem != NULL ? problem : "");
        free(loaded.data);
        if (problem == NULL) {
            load_backup_label(data_directory, control);
            return true;
        }
    }
    return false;
}

bool cluster_is_unsupported(const cluster_control *control)
{
    if (control->major != 0)
        return control->major < CLUSTER_MAJOR_OLDEST || control->major > CLUSTER_MAJOR_NEWEST;
    return control->version != 0 && layout_of(control->version) == NULL;
}

short_text cluster_major_text(uint32_t major)
{
    return major < 1000 ? text_format("%u.%u", major / 100, major % 100)
                        : text_format("%u", major / 100);
}
