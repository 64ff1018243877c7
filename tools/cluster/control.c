/* Reading and checking pg_control, and correcting it by a backup's label. */
#include "cluster/control.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cluster/checksum.h"
#include "cluster/wal.h"
#include "cluster/words.h"
#include "source/path.h"

/* Byte positions at the start of the file, the same in every layout. */
enum {
    AT_SYSTEM_IDENTIFIER = 0,
    AT_VERSION = 8,
    AT_CATALOG_VERSION = 12,
    AT_STATE = 16,
    AT_TIME = 24,
    AT_CHECKPOINT_LSN = 32
};

enum {
    READ_ATTEMPTS = 3, /* a running server rewrites the file in place, which can tear a read */
    VERSION_PLAUSIBLE_MAX = 9999,
    FULL_XID_VERSION = 1201, /* from here on, the epoch and the next xid are one 64-bit number */
    USED_BYTES_MAX = 512,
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

static const control_layout *layout_of(uint32_t version)
{
    for (size_t i = 0; i < sizeof layouts / sizeof layouts[0]; i++) {
        if (layouts[i].version == version)
            return &layouts[i];
    }
    return NULL;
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

bool cluster_checkpoint_decode(const uint8_t *record, size_t bytes, cluster_control *control)
{
    const control_layout *at = layout_of(control->version);
    uint8_t stored[USED_BYTES_MAX];

    if (at == NULL || bytes < at->times + 12 - at->redo || bytes > sizeof stored - at->redo)
        return false;
    memcpy(stored + at->redo, record, bytes);
    decode_checkpoint(stored, at, control);
    return true;
}

/* A 32-bit machine or a fork of the server has a sound checksum, but in another place. */
static bool has_checksum_elsewhere(const uint8_t *stored, size_t bytes)
{
    for (size_t at = 128; at + sizeof(uint32_t) <= slru_min(bytes, USED_BYTES_MAX); at += 4) {
        if (crc32c(stored, at) == word_at(stored, at))
            return true;
    }
    return false;
}

const char *cluster_control_decode(const uint8_t *stored, size_t bytes, cluster_control *control)
{
    if (bytes < AT_STATE)
        return bytes == 0 ? "it is empty" : "it is too short";

    const uint32_t version = word_at(stored, AT_VERSION);
    const control_layout *at = layout_of(version);

    control->version = version <= VERSION_PLAUSIBLE_MAX ? version : 0;
    if (at != NULL && bytes < at->checksum + sizeof(uint32_t))
        return "it is too short";
    if (at == NULL || crc32c(stored, at->checksum) != word_at(stored, at->checksum)) {
        control->is_foreign =
            has_checksum_elsewhere(stored, bytes) || layout_of(__builtin_bswap32(version)) != NULL;
        return control->is_foreign ? "it is not from PostgreSQL 9.6 to 18 on a 64-bit machine of "
                                     "this byte order"
                                   : "its checksum is wrong";
    }
    if (word_at(stored, AT_STATE) > CLUSTER_IN_PRODUCTION)
        return "its state is none that PostgreSQL has";
    control->major = control->major != 0 ? control->major : at->first_major;
    control->system_identifier = long_word_at(stored, AT_SYSTEM_IDENTIFIER);
    control->catalog_version = word_at(stored, AT_CATALOG_VERSION);
    control->state = (cluster_state)word_at(stored, AT_STATE);
    control->shut_down = control->state == CLUSTER_SHUT_DOWN;
    control->written_at_s = (int64_t)long_word_at(stored, AT_TIME);
    control->checkpoint_lsn = long_word_at(stored, AT_CHECKPOINT_LSN);
    decode_checkpoint(stored, at, control);
    control->start_lsn = control->redo_lsn;
    control->start_checkpoint_lsn = control->checkpoint_lsn;
    control->start_timeline = control->timeline;
    control->min_recovery_lsn = long_word_at(stored, at->recovery);
    control->min_recovery_timeline = word_at(stored, at->recovery + 8);
    control->max_connections = word_at(stored, at->recovery + 44);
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

const char *cluster_wal_directory(const cluster_control *control)
{
    return control->major < 1000 ? "pg_xlog" : "pg_wal";
}

bool cluster_fetches_wal(const char *data_directory)
{
    static const char *const signals[] = {"standby.signal", "recovery.signal", "recovery.conf"};

    for (size_t i = 0; i < sizeof signals / sizeof signals[0]; i++) {
        if (path_type(path_join(data_directory, signals[i]).text) != 0)
            return true;
    }
    return false;
}

/* A server saves its statistics when it shuts down, and removes that file when it starts. */
bool cluster_was_stopped_in_order(const char *data_directory)
{
    return !cluster_fetches_wal(data_directory) &&
           (path_type(path_join(data_directory, "pg_stat/pgstat.stat").text) != 0 ||
            path_type(path_join(data_directory, "pg_stat/global.stat").text) != 0);
}

/* ---- A base backup ------------------------------------------------------------------------ */

typedef struct label_search {
    const char *data_directory;
    cluster_control first; /* as of the checkpoint that began the backup */
    bool found;
} label_search;

static bool load_segment(void *state, uint64_t segment, file_bytes *loaded)
{
    const label_search *search = state;
    const cluster_control *control = &search->first;
    const short_text name = text_format("%s/%s", cluster_wal_directory(control),
                                        wal_name(control, control->start_timeline, segment).text);

    return path_load(path_join(search->data_directory, name.text).text, control->wal_segment_bytes,
                     loaded) == 0;
}

static bool take_checkpoint(void *state, const wal_record *record)
{
    label_search *search = state;

    search->found = record->kind == WAL_CHECKPOINT &&
                    cluster_checkpoint_decode(record->data, record->bytes, &search->first);
    return false;
}

/* What was truncated during the backup may be gone from it, so the newer limit holds. */
static uint32_t oldest_of(uint32_t at_start, uint32_t at_end, uint32_t next_at_start)
{
    return (int32_t)(next_at_start - at_end) >= 0 && at_start != 0 ? at_end : at_start;
}

static bool take_first_counters(const char *data_directory, cluster_control *control)
{
    label_search search = {data_directory, *control, false};
    const cluster_control *first = &search.first;

    wal_follow(&(wal_walk){control, load_segment, take_checkpoint, &search},
               control->start_checkpoint_lsn);
    if (!search.found)
        return false;
    control->next_xid = first->next_xid;
    control->oldest_xid =
        oldest_of(first->oldest_xid, control->oldest_xid, (uint32_t)first->next_xid);
    control->oldest_active_xid = first->oldest_active_xid;
    control->oldest_commit_ts_xid = oldest_of(
        first->oldest_commit_ts_xid, control->oldest_commit_ts_xid, (uint32_t)first->next_xid);
    control->newest_commit_ts_xid = first->newest_commit_ts_xid;
    control->next_multixact = first->next_multixact;
    control->oldest_multixact =
        oldest_of(first->oldest_multixact, control->oldest_multixact, first->next_multixact);
    control->next_member = first->next_member;
    return true;
}

static const char *after(const char *text, const char *key)
{
    const char *found = strstr(text, key);

    return found != NULL ? found + strlen(key) : "";
}

/* 0 if there is none. */
static uint64_t lsn_at(const char *text)
{
    char *rest;
    const uint64_t high = strtoul(text, &rest, 16);

    return *rest == '/' ? high << 32 | strtoul(rest + 1, NULL, 16) : 0;
}

/*
 * A backup copies pg_control last. If a checkpoint ran meanwhile, its counters are newer than the
 * logs that were copied before, whose newest pages would look lost. The logs need only hold what
 * they held at the checkpoint that began the backup, since the WAL has the rest.
 */
static void follow_label(const char *data_directory, cluster_control *control)
{
    file_bytes label;

    if (load_file(data_directory, "backup_label", &label) < 0)
        return;

    const char *text = (const char *)label.data;
    const uint64_t checkpoint = lsn_at(after(text, "CHECKPOINT LOCATION: "));
    control->has_stale_label = control->shut_down;
    if (checkpoint != 0 && !control->has_stale_label) {
        control->is_backup = true;
        control->shut_down = false;
        control->start_checkpoint_lsn = checkpoint;
        control->start_lsn = lsn_at(after(text, "START WAL LOCATION: "));
        control->start_timeline =
            (uint32_t)strtoul(text_format("%.8s", after(text, "(file ")).text, NULL, 16);
        control->ahead_of_logs =
            control->checkpoint_lsn > checkpoint && !take_first_counters(data_directory, control);
    }
    free(label.data);
}

/* ---- The whole ---------------------------------------------------------------------------- */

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
            follow_label(data_directory, control);
            return true;
        }
    }
    return false;
}

bool cluster_is_unsupported(const cluster_control *control)
{
    return control->is_foreign || (control->major != 0 && (control->major < CLUSTER_MAJOR_OLDEST ||
                                                           control->major > CLUSTER_MAJOR_NEWEST));
}

short_text cluster_major_text(uint32_t major)
{
    return major < 1000 ? text_format("%u.%u", major / 100, major % 100)
                        : text_format("%u", major / 100);
}
