/* Reading a backup's manifest, and holding its files to it. */
#include "source/backup.h"

#include <errno.h>
#include <fnmatch.h>
#include <nettle/base16.h>
#include <nettle/nettle-meta.h>
#include <nettle/sha1.h>
#include <nettle/sha2.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/emit.h"
#include "cli/report.h"
#include "cluster/checksum.h"

#define CONTROL_FILE "global/pg_control"
#define LABEL_FILE "backup_label"
#define PGBACKREST_PREFIX "pg_data/"

static const char *const log_directories[] = {"pg_xact", "pg_clog", "pg_commit_ts",
                                              "pg_multixact/offsets", "pg_multixact/members"};

/* ---- Checksums ---------------------------------------------------------------------------- */

static bool digest_is(const uint8_t *digest, size_t bytes, const char *hex)
{
    char spelled[BASE16_ENCODE_LENGTH(SHA512_DIGEST_SIZE) + 1] = {0};

    base16_encode_update(spelled, bytes, digest);
    return strcasecmp(spelled, hex) == 0;
}

/* An algorithm that is not known here proves nothing, and so fails. */
static bool checksum_is(const char *algorithm, const uint8_t *data, size_t bytes, const char *hex)
{
    const struct nettle_hash *const hashes[] = {&nettle_sha1, &nettle_sha224, &nettle_sha256,
                                                &nettle_sha384, &nettle_sha512};
    uint8_t digest[SHA512_DIGEST_SIZE];
    struct sha512_ctx context; /* the largest of them */

    if (strcasecmp(algorithm, "CRC32C") == 0) {
        const uint32_t sum = crc32c(data, bytes);

        return digest_is((const uint8_t *)&sum, sizeof sum, hex);
    }
    for (size_t i = 0; i < sizeof hashes / sizeof(const struct nettle_hash *); i++) {
        if (strcasecmp(algorithm, hashes[i]->name) != 0)
            continue;
        hashes[i]->init(&context);
        hashes[i]->update(&context, bytes, data);
        hashes[i]->digest(&context, hashes[i]->digest_size, digest);
        return digest_is(digest, hashes[i]->digest_size, hex);
    }
    return false;
}

/* ---- pg_basebackup's: JSON, whose last line has the checksum of all the others ------------- */

/* A name may be spelled in hexadecimal. One that cannot be decoded is no log's, and becomes "". */
static long_text name_of(const json_t *file)
{
    const char *hex = text_at(file, "Encoded-Path");
    long_text name = path_add(text_at(file, "Path"), "");
    struct base16_decode_ctx decoder;
    size_t bytes = 0;

    base16_decode_init(&decoder);
    if (name.text[0] == '\0' && strlen(hex) < sizeof name.text) {
        const bool decoded =
            base16_decode_update(&decoder, &bytes, (uint8_t *)name.text, strlen(hex), hex);

        name.text[decoded ? bytes : 0] = '\0';
    }
    return name;
}

static bool parse_base_backup(manifest *list, const file_bytes *text)
{
    /* A system identifier has more bits than Jansson's integers. */
    json_t *whole =
        json_loadb((const char *)text->data, text->bytes, JSON_DECODE_INT_AS_REAL, NULL);
    const uint8_t *last_break = whole != NULL ? memrchr(text->data, '\n', text->bytes - 1) : NULL;
    const bool sound = last_break != NULL &&
                       checksum_is("SHA256", text->data, (size_t)(last_break + 1 - text->data),
                                   text_at(whole, "Manifest-Checksum"));
    const json_t *files = json_object_get(whole, "Files");

    for (size_t i = 0; sound && i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        const long_text name = name_of(file);

        if (!tree_is_bulk(name.text))
            json_object_set_new(list->files, name.text,
                                json_pack("{s:O*, s:O*, s:O*}", "size",
                                          json_object_get(file, "Size"), "algorithm",
                                          json_object_get(file, "Checksum-Algorithm"), "checksum",
                                          json_object_get(file, "Checksum")));
    }
    json_decref(whole);
    return sound;
}

/* ---- pgBackRest's: sections of KEY=JSON, with the checksum of the same written as one object */

typedef struct section_reader {
    manifest *list;
    const char *section;
    const char *hashed_section; /* of the last key that was hashed, or NULL */
    struct sha1_ctx hash;
    short_text checksum;
} section_reader;

static void hash_text(section_reader *reader, const char *text)
{
    sha1_update(&reader->hash, strlen(text), (const uint8_t *)text);
}

static void hash_name(section_reader *reader, const char *before, const char *name)
{
    json_t *string = json_string(name);
    char *quoted = json_dumps(string, JSON_ENCODE_ANY);

    hash_text(reader, before);
    hash_text(reader, quoted != NULL ? quoted : text_format("\"%s\"", name).text);
    hash_text(reader, ":");
    free(quoted);
    json_decref(string);
}

static void hash_setting(section_reader *reader, const char *key, const char *value)
{
    const bool opens = reader->hashed_section != reader->section;

    if (opens)
        hash_name(reader, reader->hashed_section == NULL ? "{" : "},", reader->section);
    hash_name(reader, opens ? "{" : ",", key);
    hash_text(reader, value);
    reader->hashed_section = reader->section;
}

static void take_setting(section_reader *reader, const char *key, const char *text)
{
    json_t *value = json_loads(text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    const char *word = json_is_string(value) ? json_string_value(value) : "";
    const bool is_data = begins_with(key, PGBACKREST_PREFIX);
    const char *name = is_data ? key + strlen(PGBACKREST_PREFIX) : key;
    manifest *list = reader->list;

    if (strcmp(key, "backrest-checksum") == 0)
        reader->checksum = text_format("%s", word);
    else
        hash_setting(reader, key, text);

    /* Before there was a choice of compression, there was only the first of these two. */
    if (strcmp(key, "option-compress") == 0 && json_is_true(value))
        list->suffix = text_format(".gz");
    if (strcmp(key, "option-compress-type") == 0 && strcmp(word, "none") != 0)
        list->suffix = text_format(".%s", word);
    if (is_data && strcmp(reader->section, "target:path") == 0)
        json_object_set(list->directories, name, value);
    if (is_data && strcmp(reader->section, "target:file") == 0 && !tree_is_bulk(name)) {
        if (json_object_get(value, "checksum") != NULL)
            json_object_set_new(value, "algorithm", json_string("SHA1"));
        json_object_set(list->files, name, value);
    }
    json_decref(value);
}

/* A file's name may have an equals sign too, but what follows that is no object. */
static char *find_value(char *line)
{
    char *object = strstr(line, "={");

    return object != NULL ? object : strchr(line, '=');
}

static bool parse_pgbackrest(manifest *list, char *text)
{
    section_reader reader = {.list = list, .section = ""};
    uint8_t digest[SHA1_DIGEST_SIZE];
    char *rest = NULL;

    sha1_init(&reader.hash);
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *end = line[0] == '[' ? strchr(line, ']') : find_value(line);

        if (end == NULL)
            return false;
        *end = '\0';
        if (line[0] == '[')
            reader.section = line + 1;
        else
            take_setting(&reader, line, end + 1);
    }
    hash_text(&reader, "}}");
    sha1_digest(&reader.hash, sizeof digest, digest);
    return digest_is(digest, sizeof digest, reader.checksum.text);
}

/* ---- Either ------------------------------------------------------------------------------- */

bool manifest_read(manifest *list, const char *path)
{
    file_bytes text;

    *list = (manifest){allocated(json_object()), .directories = allocated(json_object())};
    if (path_load(path, MANIFEST_BYTES_MAX, &text) < 0)
        return report_failure("cannot read %s: %s", path, text.problem.text);

    const bool is_encrypted = begins_with((char *)text.data, "Salted__");
    const bool sound = strcmp(path_last_name(path), MANIFEST_OF_PGBACKREST) == 0
                           ? parse_pgbackrest(list, (char *)text.data)
                           : parse_base_backup(list, &text);

    free(text.data);
    if (is_encrypted)
        return report_failure("%s is encrypted: restore the backup into a scratch directory with "
                              "pgbackrest, and name that",
                              path);
    return sound || report_failure("%s is damaged, so nothing shows that the backup is sound: use "
                                   "another one",
                                   path);
}

void manifest_free(manifest *list)
{
    json_decref(list->files);
    json_decref(list->directories);
}

/* How a file differs from its entry, or NULL. */
static const char *compare_open_file(const json_t *entry, int file)
{
    const off_t bytes = lseek(file, 0, SEEK_END);
    const char *algorithm = text_at(entry, "algorithm");

    if (bytes < 0 || (size_t)bytes > TREE_FILE_BYTES_MAX ||
        bytes != (off_t)json_number_value(json_object_get(entry, "size")))
        return "has another size";
    if (algorithm[0] == '\0')
        return NULL;

    uint8_t *data = allocated(malloc((size_t)bytes + 1));
    const bool same = pread(file, data, (size_t)bytes, 0) == bytes &&
                      checksum_is(algorithm, data, (size_t)bytes, text_at(entry, "checksum"));
    free(data);
    return same ? NULL : "has another checksum";
}

static const char *compare_file(const manifest *list, const char *directory, const char *name)
{
    const json_t *entry = json_object_get(list->files, name);

    if (entry == NULL)
        return "is not listed";

    const int file = path_open(path_with_suffix(path_join(directory, name).text).text, NULL);
    if (file == -EACCES)
        return "may not be read by this user";
    if (file < 0)
        return file == -ENOENT ? "is missing" : "cannot be read";

    const char *difference = compare_open_file(entry, file);
    close(file);
    return difference;
}

bool manifest_covers(const char *name)
{
    for (size_t i = 0; i < sizeof log_directories / sizeof log_directories[0]; i++) {
        if (fnmatch(text_format("%s/*", log_directories[i]).text, name, 0) == 0)
            return true;
    }
    return strcmp(name, CONTROL_FILE) == 0 || strcmp(name, LABEL_FILE) == 0 ||
           strcmp(name, "PG_VERSION") == 0;
}

/* Adds the segments that are there to the keys of `names`. */
static void add_segments(json_t *names, const char *data_directory, const char *log)
{
    const name_list found = path_names(path_join(data_directory, log).text, "*");

    for (size_t i = 0; i < found.count; i++) {
        const char *name = found.names[i];
        const int length = (int)packed_stem_length(name);

        if (strspn(name, "0123456789ABCDEF") == (size_t)length)
            json_object_set_new(names, text_format("%s/%.*s", log, length, name).text, json_null());
    }
    name_list_free(&found);
}

bool manifest_prove(const manifest *list, const char *data_directory)
{
    json_t *names = allocated(json_copy(list->files));
    bool proved = true;

    for (size_t i = 0; i < sizeof log_directories / sizeof log_directories[0]; i++)
        add_segments(names, data_directory, log_directories[i]);
    for (void *at = json_object_iter(names); at != NULL && proved;
         at = json_object_iter_next(names, at)) {
        const char *name = json_object_iter_key(at);
        const char *difference =
            manifest_covers(name) ? compare_file(list, data_directory, name) : NULL;

        proved = difference == NULL ||
                 report_failure("the backup in %s does not match its manifest: %s %s",
                                data_directory, name, difference);
    }
    json_decref(names);
    return proved;
}

/*
 * A restored backup keeps its manifest for good, and hands it on to copies that are made of it. But
 * a server's first start renames backup_label and rewrites pg_control.
 */
static bool is_described_by(const manifest *list, const char *data_directory)
{
    return compare_file(list, data_directory, LABEL_FILE) == NULL ||
           (text_at(json_object_get(list->files, CONTROL_FILE), "algorithm")[0] != '\0' &&
            compare_file(list, data_directory, CONTROL_FILE) == NULL);
}

static bool check_against(const char *data_directory, const char *name)
{
    const long_text path = path_join(data_directory, name);
    manifest list;

    if (path_find_suffix(path.text) == NULL)
        return true;

    const bool passed =
        manifest_read(&list, path.text) &&
        (!is_described_by(&list, data_directory) || manifest_prove(&list, data_directory));
    manifest_free(&list);
    return passed;
}

bool manifest_check(const char *data_directory)
{
    const bool has_run = path_type(path_join(data_directory, LABEL_FILE ".old").text) != 0 &&
                         path_find_suffix(path_join(data_directory, LABEL_FILE).text) == NULL;

    return data_directory[0] == '\0' || has_run ||
           (check_against(data_directory, MANIFEST_OF_BASE_BACKUP) &&
            check_against(data_directory, "../" MANIFEST_OF_BASE_BACKUP) &&
            check_against(data_directory, "../" MANIFEST_OF_PGBACKREST));
}
