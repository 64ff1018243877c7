/* Undo records: where they are kept, their bytes, and playing them. */
#include "repair/undo_record.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cli/report.h"
#include "format/bytes.h"
#include "source/guesses.h"

#define SUFFIX ".undo"
#define UNDONE_SUFFIX ".undone"
#define ABSENT UINT32_MAX /* the length of a file that does not exist */

/*
 * A record is a head and then its entries, little-endian. Each of them starts with a checksum of
 * the rest of it, and an entry ends with the file's bytes before and then after.
 */
enum {
    CHECKED_AT = 8,

    HEAD_MAGIC_AT = CHECKED_AT,
    HEAD_ENTRIES_AT = 24,
    HEAD_TITLE_AT = 32,
    HEAD_BYTES = HEAD_TITLE_AT + UNDO_TITLE_BYTES,

    ENTRY_BEFORE_LENGTH_AT = CHECKED_AT,
    ENTRY_AFTER_LENGTH_AT = 12,
    ENTRY_NAME_AT = 16,
    ENTRY_BYTES_AT = ENTRY_NAME_AT + SLRU_NAME_BYTES
};

static const char magic[HEAD_ENTRIES_AT - HEAD_MAGIC_AT] = "slru-repair 1";

/* The stored form of the entry being written or read. */
static uint8_t buffer[ENTRY_BYTES_AT + 2 * FILE_BYTES_MAX];

/* ---- The directory ------------------------------------------------------------------------ */

static bool is_in_postgres_log(const char *path)
{
    static const char *const names[] = {"/pg_xact/",      "/pg_clog/",      "/pg_subtrans/",
                                        "/pg_commit_ts/", "/pg_multixact/", "/pg_serial/",
                                        "/pg_notify/"};
    char closed[PATH_MAX + 1];

    snprintf(closed, sizeof closed, "%s/", path);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strstr(closed, names[i]) != NULL)
            return true;
    }
    return false;
}

bool undo_init(undo_records *undo, const open_directory *log, const char *cluster,
               const char *chosen)
{
    char log_path[PATH_MAX];
    char beside[PATH_MAX + sizeof SUFFIX];

    *undo = (undo_records){
        .log = log, .cluster = cluster, .directory.descriptor = -1, .record.descriptor = -1};
    for (size_t kind = 0; kind < KIND_COUNT; kind++)
        undo->others[kind].descriptor = -1;
    if (!path_resolve(log->path, log_path))
        return false;
    snprintf(beside, sizeof beside, "%s" SUFFIX, log_path);

    /* Beside pg_multixact/offsets would be inside pg_multixact: use pg_multixact.offsets.undo. */
    char *parent = strstr(beside, "/pg_multixact/");
    if (parent != NULL && parent + strlen("/pg_multixact") == strrchr(beside, '/'))
        parent[strlen("/pg_multixact")] = '.';
    if (!path_resolve(chosen != NULL ? chosen : beside, undo->path))
        return false;
    undo->chosen = strcmp(undo->path, beside) != 0;
    if (path_is_within(undo->path, log_path) || is_in_postgres_log(undo->path))
        return report_failure("%s is inside a log's directory, which is no place for undo data; "
                              "name another with --undo-dir",
                              undo->path);
    return true;
}

void undo_close(undo_records *undo)
{
    if (undo->record.descriptor >= 0 && strcmp(undo->record.name, FILE_DRAFT_NAME) == 0)
        file_discard(&undo->record);
    file_close(&undo->record);
    directory_close(&undo->directory);
    for (size_t kind = 0; kind < KIND_COUNT; kind++)
        directory_close(&undo->others[kind]);
    if (undo->made_directory)
        rmdir(undo->path); /* only if it is still empty */
}

/* It belongs to the log's owner, or a backup of the data directory could not read it. */
static bool make_directory(undo_records *undo)
{
    struct stat ownership;

    undo->made_directory = access(undo->path, F_OK) != 0;
    if (!directory_open(&undo->directory, undo->path, true))
        return report_failure("name another place for undo data with --undo-dir");
    if (undo->chosen && !undo->made_directory)
        return true;
    if (fstat(undo->log->descriptor, &ownership) != 0)
        return report_failure("cannot use %s: %s", undo->path, strerror(errno));

    /* Root must not give away what a link, slipped in meanwhile, leads to. */
    return directory_is_at_path(&undo->directory) &&
           file_adopt(undo->directory.descriptor, &ownership, undo->path);
}

typedef struct record_census {
    uint32_t highest; /* of all, undone or not */
    uint32_t newest;  /* of those not undone */
    uint32_t count;   /* likewise */
} record_census;

static short_text record_name(uint32_t number, const char *suffix)
{
    return text_format("%06" PRIu32 "%s", number, suffix);
}

static bool take_census(const undo_records *undo, record_census *census)
{
    name_list list;
    const bool listed = directory_list(&undo->directory, &list);

    for (size_t i = 0; i < list.count; i++) {
        const uint32_t number = (uint32_t)strtoul(list.names[i], NULL, 10);
        const bool is_live = strcmp(list.names[i], record_name(number, SUFFIX).text) == 0;

        if (is_live) {
            census->newest = (uint32_t)slru_max(census->newest, number);
            census->count++;
        }
        if (is_live || strcmp(list.names[i], record_name(number, UNDONE_SUFFIX).text) == 0)
            census->highest = (uint32_t)slru_max(census->highest, number);
    }
    name_list_free(&list);
    return listed;
}

/* ---- Writing ------------------------------------------------------------------------------ */

static bool write_checked(const undo_records *undo, size_t bytes, uint64_t offset)
{
    slru_put64(buffer, slru_checksum(buffer + CHECKED_AT, bytes - CHECKED_AT));
    return file_write(&undo->record, buffer, bytes, offset);
}

static bool start_record(undo_records *undo)
{
    struct stat ownership;

    undo->position = HEAD_BYTES;
    return make_directory(undo) && file_ownership(undo->log, FILE_DRAFT_NAME, &ownership) &&
           file_create(&undo->record, &undo->directory, FILE_DRAFT_NAME, &ownership);
}

bool undo_add(undo_records *undo, const file_change *entry)
{
    const file_image *before = &entry->before;
    const file_image *after = &entry->after;
    const size_t bytes = ENTRY_BYTES_AT + before->length + after->length;

    if (undo->entries == 0 && !start_record(undo))
        return false;
    slru_put32(buffer + ENTRY_BEFORE_LENGTH_AT, before->exists ? (uint32_t)before->length : ABSENT);
    slru_put32(buffer + ENTRY_AFTER_LENGTH_AT, after->exists ? (uint32_t)after->length : ABSENT);
    memcpy(buffer + ENTRY_NAME_AT, entry->name, SLRU_NAME_BYTES);
    memcpy(buffer + ENTRY_BYTES_AT, before->bytes, before->length);
    memcpy(buffer + ENTRY_BYTES_AT + before->length, after->bytes, after->length);
    if (!write_checked(undo, bytes, undo->position))
        return false;
    undo->position += bytes;
    undo->entries++;
    return true;
}

static bool write_head(const undo_records *undo, const char *command)
{
    const time_t now = time(NULL);
    char moment[sizeof "2026-01-31T09:30:00Z"] = "";
    struct tm parts;

    if (gmtime_r(&now, &parts) != NULL)
        strftime(moment, sizeof moment, "%Y-%m-%dT%H:%M:%SZ", &parts);
    memset(buffer, 0, HEAD_BYTES);
    memcpy(buffer + HEAD_MAGIC_AT, magic, sizeof magic);
    slru_put32(buffer + HEAD_ENTRIES_AT, undo->entries);
    snprintf((char *)buffer + HEAD_TITLE_AT, UNDO_TITLE_BYTES, "%s at %s", command, moment);
    return write_checked(undo, HEAD_BYTES, 0);
}

/* ---- Reading ------------------------------------------------------------------------------ */

static bool report_damage(const undo_records *undo)
{
    return report_failure("%s/%s is damaged, or is no undo record", undo->path, undo->record.name);
}

static bool read_stored(const undo_records *undo, size_t bytes, uint64_t offset)
{
    const int64_t got = file_read(&undo->record, buffer, bytes, offset);

    return got >= 0 && ((size_t)got == bytes || report_damage(undo));
}

static bool read_checked(const undo_records *undo, size_t bytes, uint64_t offset)
{
    return read_stored(undo, bytes, offset) &&
           (slru_get64(buffer) == slru_checksum(buffer + CHECKED_AT, bytes - CHECKED_AT) ||
            report_damage(undo));
}

static bool open_record(undo_records *undo, const char *name)
{
    if (!file_open(&undo->record, &undo->directory, name) || !read_checked(undo, HEAD_BYTES, 0))
        return false;
    if (memcmp(buffer + HEAD_MAGIC_AT, magic, sizeof magic) != 0)
        return report_damage(undo);
    undo->entries = slru_get32(buffer + HEAD_ENTRIES_AT);
    memcpy(undo->title, buffer + HEAD_TITLE_AT, UNDO_TITLE_BYTES - 1);
    return true;
}

static bool take_length(file_image *image, uint32_t length)
{
    image->exists = length != ABSENT;
    image->length = image->exists ? length : 0;
    return image->length <= FILE_BYTES_MAX;
}

static bool read_entry(undo_records *undo, file_change *entry)
{
    file_image *before = &entry->before;
    file_image *after = &entry->after;

    if (!read_stored(undo, ENTRY_BYTES_AT, undo->position))
        return false;
    if (!take_length(before, slru_get32(buffer + ENTRY_BEFORE_LENGTH_AT)) ||
        !take_length(after, slru_get32(buffer + ENTRY_AFTER_LENGTH_AT)))
        return report_damage(undo);

    const size_t bytes = ENTRY_BYTES_AT + before->length + after->length;
    if (!read_checked(undo, bytes, undo->position))
        return false;
    memcpy(entry->name, buffer + ENTRY_NAME_AT, SLRU_NAME_BYTES - 1);
    memcpy(before->bytes, buffer + ENTRY_BYTES_AT, before->length);
    memcpy(after->bytes, buffer + ENTRY_BYTES_AT + before->length, after->length);
    undo->position += bytes;
    return true;
}

typedef struct entry_place {
    const open_directory *directory;
    const char *name;
} entry_place;

/* A record can only name files in the log's directory, or in that of a fellow log. */
static bool place_entry(undo_records *undo, const file_change *entry, entry_place *place)
{
    const char *slash = strrchr(entry->name, '/');

    *place = (entry_place){undo->log, slash != NULL ? slash + 1 : entry->name};
    if (!isalnum((unsigned char)place->name[0]))
        return report_damage(undo);
    if (slash == NULL)
        return true;
    for (log_kind kind = KIND_COMMIT_TS; kind < KIND_COUNT && undo->cluster[0] != '\0'; kind++) {
        const char *inner = kind_facts_of(kind)->directory;
        open_directory *other = &undo->others[kind];

        if (strcmp(text_format("%s/%s", inner, place->name).text, entry->name) != 0)
            continue;
        place->directory = other;
        return other->descriptor >= 0 ||
               directory_open(other, path_join(undo->cluster, inner).text, false);
    }
    return report_damage(undo);
}

/* ---- Whole records ------------------------------------------------------------------------ */

bool undo_publish(undo_records *undo, const char *command)
{
    record_census census = {0};

    if (!take_census(undo, &census))
        return false;

    const short_text name = record_name(census.highest + 1, SUFFIX);
    return file_publish(&undo->record, write_head(undo, command), name.text) &&
           directory_sync(&undo->directory) && directory_sync_name(&undo->directory) &&
           open_record(undo, name.text);
}

bool undo_open_newest(undo_records *undo, uint32_t *older)
{
    record_census census = {0};

    if (path_type(undo->path) != 0 &&
        !(directory_open(&undo->directory, undo->path, false) && take_census(undo, &census)))
        return false;
    if (census.count == 0)
        return report_failure("nothing to undo: %s has no record of a repair", undo->path);
    *older = census.count - 1;
    return open_record(undo, record_name(census.newest, SUFFIX).text);
}

bool undo_walk(undo_records *undo,
               bool (*visit)(void *state, const file_change *entry, const file_image *current),
               void *state)
{
    file_change *entry = allocated(calloc(1, sizeof *entry));
    file_image *current = file_image_new();
    bool going = true;

    undo->position = HEAD_BYTES;
    for (uint32_t i = 0; going && i < undo->entries; i++) {
        entry_place place;

        progress_update(i);
        going = read_entry(undo, entry) && place_entry(undo, entry, &place) &&
                file_load(place.directory, place.name, current) && visit(state, entry, current);
    }
    free(current);
    free(entry);
    return going;
}

typedef struct playback {
    undo_records *undo;
    undo_direction direction;
    int round;
} playback;

/* Wherever a repair is cut off, no guess is in the log that its list of guesses lacks. */
static int round_of(const file_change *entry, const file_image *current, const file_image *wanted)
{
    if (strcmp(entry->name, GUESSES_NAME) != 0)
        return 1;
    return wanted->length >= current->length ? 0 : 2;
}

static bool play_entry(void *state, const file_change *entry, const file_image *current)
{
    const playback *play = state;
    const bool forwards = play->direction == UNDO_FORWARDS;
    const file_image *wanted = forwards ? &entry->after : &entry->before;
    struct stat ownership;
    entry_place place;

    if (file_image_equal(current, wanted) || round_of(entry, current, wanted) != play->round)
        return true;
    if (!place_entry(play->undo, entry, &place))
        return false;
    if (!file_image_equal(current, forwards ? &entry->before : &entry->after))
        return report_failure("%s/%s has changed under this run", place.directory->path,
                              place.name);
    return (play->round != 2 || directory_sync(place.directory)) &&
           file_ownership(place.directory, place.name, &ownership) &&
           file_store(place.directory, place.name, wanted, &ownership) &&
           (play->round != 0 || directory_sync(place.directory));
}

bool undo_play(undo_records *undo, undo_direction direction)
{
    playback play = {undo, direction, 0};

    progress_begin("writing", undo->entries);
    bool played = file_remove(undo->log, FILE_DRAFT_NAME);
    for (; played && play.round <= 2; play.round++)
        played = undo_walk(undo, play_entry, &play);
    progress_end();
    for (size_t kind = 0; played && kind < KIND_COUNT; kind++) {
        const open_directory *other = &undo->others[kind];

        played =
            other->descriptor < 0 || (file_remove(other, FILE_DRAFT_NAME) && directory_sync(other));
    }
    return played && directory_sync(undo->log);
}

bool undo_mark_undone(undo_records *undo)
{
    const uint32_t number = (uint32_t)strtoul(undo->record.name, NULL, 10);

    return file_rename(&undo->directory, undo->record.name,
                       record_name(number, UNDONE_SUFFIX).text) &&
           directory_sync(&undo->directory);
}
