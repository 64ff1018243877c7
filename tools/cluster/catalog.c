/*
 * Reading catalogs without a server. Each begins with columns of fixed width, so a column is at a
 * known offset. The files of pg_database and pg_class are named in pg_filenode.map, and those of
 * the other tables in pg_class.
 */
#include "cluster/catalog.h"

#include <inttypes.h>
#include <string.h>

#include "cli/array.h"
#include "cluster/words.h"

enum {
    PG_CLASS = 1259,
    PG_DATABASE = 1262,
    PG_NAMESPACE = 2615,
    DEFAULT_TABLESPACE = 1663,
    GLOBAL_TABLESPACE = 1664,

    MAP_MAGIC = 0x592717,
    MAP_HEADER_BYTES = 8,
    MAP_ENTRY_BYTES = 8,
    FILE_BYTES_MAX = 1 << 30,

    /* Each of the three begins with an OID and a name. */
    NAME_AT = 4,
    NAME_BYTES = 64,
    CLASS_NAMESPACE_AT = 68,
    CLASS_FILE_AT = 88,
    CLASS_TABLESPACE_AT = 92,

    HALF_DROPPED = -2 /* as datconnlimit: such a database holds nothing back */
};

/* The columns whose place depends on the version. */
typedef struct column_layout {
    size_t connection_limit;
    size_t frozen_xid;  /* datminmxid and dattablespace follow it */
    size_t persistence; /* relkind follows it */
} column_layout;

static column_layout layout_of(uint32_t major)
{
    return major >= 1500 ? (column_layout){80, 84, major >= 1800 ? 118 : 114}
                         : (column_layout){208, 216, 114};
}

/* ---- Rows --------------------------------------------------------------------------------- */

/* The bits of a row's likelihood. */
enum {
    SURELY_INSERTED = 1,
    SURELY_NOT_DELETED = 2,
    MAYBE_NOT_DELETED = 4,
    MAYBE_INSERTED = 8,
    MAYBE_LIVE = MAYBE_INSERTED | MAYBE_NOT_DELETED,
    SURELY_LIVE = 15
};

typedef struct catalog_row {
    const uint8_t *columns;
    unsigned likelihood;
} catalog_row;

typedef struct catalog_table {
    file_bytes file;
    catalog_row *rows; /* every version, by OID, and the likeliest first */
    size_t count;
    bool whole;
} catalog_table;

/* `statuses` may be NULL. */
static slru_status outcome_of(heap_claim claim, const status_map *statuses)
{
    if (claim.kind == CLAIM_NEEDED && statuses != NULL)
        return status_map_get(statuses, status_map_widen(statuses, claim.id));
    return claim.kind == CLAIM_COMMITTED ? SLRU_COMMITTED
           : claim.kind == CLAIM_ABORTED ? SLRU_ABORTED
                                         : SLRU_IN_PROGRESS;
}

static unsigned likelihood_of(const heap_row *row, const status_map *statuses)
{
    const slru_status inserted =
        row->inserter.kind == CLAIM_NONE ? SLRU_COMMITTED : outcome_of(row->inserter, statuses);
    const slru_status deleted =
        row->deleter.kind == CLAIM_NONE ? SLRU_ABORTED : outcome_of(row->deleter, statuses);

    return (inserted == SLRU_COMMITTED ? SURELY_INSERTED : 0u) |
           (deleted == SLRU_ABORTED ? SURELY_NOT_DELETED : 0u) |
           (deleted != SLRU_COMMITTED ? MAYBE_NOT_DELETED : 0u) |
           (inserted != SLRU_ABORTED ? MAYBE_INSERTED : 0u);
}

static uint32_t oid_of(const catalog_row *row)
{
    return word_at(row->columns, 0);
}

static int compare_rows(const void *left, const void *right)
{
    const catalog_row *one = left;
    const catalog_row *other = right;

    if (oid_of(one) != oid_of(other))
        return oid_of(one) < oid_of(other) ? -1 : 1;
    return (int)other->likelihood - (int)one->likelihood;
}

/* Takes the rows that have `needed_bytes` of columns. Any other means that it is not whole. */
static void take_rows(catalog_table *table, const uint8_t *data, size_t bytes, size_t needed_bytes,
                      const cluster_control *cluster, const status_map *statuses)
{
    const size_t page_bytes = cluster->page_bytes;

    /* Before PostgreSQL 12 the OID is no column, but the end of the row's header. */
    const size_t oid_bytes = cluster->major < 1200 ? sizeof(uint32_t) : 0;

    if (page_bytes < NAME_BYTES || bytes % page_bytes != 0)
        return;
    table->whole = bytes < FILE_BYTES_MAX;
    for (const uint8_t *page = data; page < data + bytes; page += page_bytes) {
        for (uint32_t item = 1; heap_has_item(page, page_bytes, item); item++) {
            heap_row row;

            if (!heap_row_at(page, page_bytes, item, &row))
                continue;
            if (row.column_bytes + oid_bytes < needed_bytes)
                table->whole = false;
            else
                ARRAY_APPEND(table->rows, table->count,
                             (catalog_row){row.columns - oid_bytes, likelihood_of(&row, statuses)});
        }
    }
    if (table->count > 0)
        qsort(table->rows, table->count, sizeof *table->rows, compare_rows);
    else
        table->whole = false;
}

static catalog_table load_table(const char *path, size_t needed_bytes,
                                const cluster_control *cluster, const status_map *statuses)
{
    catalog_table table = {0};

    if (path_load(path, FILE_BYTES_MAX, &table.file) == 0)
        take_rows(&table, table.file.data, table.file.bytes, needed_bytes, cluster, statuses);
    return table;
}

static void free_table(catalog_table *table)
{
    free(table->file.data);
    free(table->rows);
}

/* The likeliest version of a row, or NULL. */
static const catalog_row *find_row(const catalog_table *table, uint32_t oid)
{
    size_t low = 0;

    for (size_t high = table->count; low < high;) {
        const size_t middle = low + (high - low) / 2;

        if (oid_of(&table->rows[middle]) < oid)
            low = middle + 1;
        else
            high = middle;
    }
    return low < table->count && oid_of(&table->rows[low]) == oid ? &table->rows[low] : NULL;
}

static short_text name_of(const catalog_row *row)
{
    return text_format("%.*s", NAME_BYTES - 1,
                       row != NULL ? (const char *)row->columns + NAME_AT : "?");
}

/* ---- Files -------------------------------------------------------------------------------- */

static file_bytes load_map(const char *directory)
{
    file_bytes map = {0};

    path_load(path_join(directory, "pg_filenode.map").text, FILE_BYTES_MAX, &map);
    return map;
}

/* The number of a catalog's file, which VACUUM FULL changes; or 0. */
static uint32_t mapped_file(const file_bytes *map, uint32_t oid)
{
    if (map->data == NULL || map->bytes < MAP_HEADER_BYTES || word_at(map->data, 0) != MAP_MAGIC)
        return 0;

    const uint64_t count =
        slru_min(word_at(map->data, 4), (map->bytes - MAP_HEADER_BYTES) / MAP_ENTRY_BYTES);
    for (size_t i = 0; i < count; i++) {
        if (word_at(map->data, MAP_HEADER_BYTES + i * MAP_ENTRY_BYTES) == oid)
            return word_at(map->data, MAP_HEADER_BYTES + i * MAP_ENTRY_BYTES + 4);
    }
    return 0;
}

static long_text file_in(const char *directory, uint32_t number)
{
    return path_join(directory, text_format("%" PRIu32, number).text);
}

short_text catalog_tablespace_path(const cluster_control *cluster, uint32_t tablespace)
{
    return text_format("pg_tblspc/%" PRIu32 "/PG_%s_%" PRIu32, tablespace,
                       cluster_major_text(cluster->major).text, cluster->catalog_version);
}

static short_text directory_of(const cluster_control *cluster, uint32_t tablespace,
                               uint32_t database)
{
    if (tablespace == GLOBAL_TABLESPACE)
        return text_format("global");
    return text_format("%s/%" PRIu32,
                       tablespace == DEFAULT_TABLESPACE
                           ? "base"
                           : catalog_tablespace_path(cluster, tablespace).text,
                       database);
}

/* Each line has an OID, a space and a path, in which a backslash keeps the next byte as it is. */
void catalog_list_mapped(const source *log,
                         void (*visit)(void *state, uint32_t tablespace, const char *target),
                         void *state)
{
    file_bytes map;

    if (!log->cluster.is_backup ||
        path_load(path_join(log->place.cluster, "tablespace_map").text, FILE_BYTES_MAX, &map) < 0)
        return;
    for (char *at = (char *)map.data; *at != '\0';) {
        const uint32_t tablespace = (uint32_t)strtoul(at, &at, 10);
        char *target = at += *at == ' ';
        char *end = target;

        while (*at != '\0' && *at != '\n' && *at != '\r') {
            at += at[0] == '\\' && at[1] != '\0';
            *end++ = *at++;
        }
        at += strspn(at, "\r\n");
        *end = '\0';
        if (tablespace != 0)
            visit(state, tablespace, target);
    }
    free(map.data);
}

typedef struct path_search {
    const char *path;
    long_text found;
} path_search;

static void follow_mapped(void *state, uint32_t tablespace, const char *target)
{
    path_search *search = state;
    const short_text link = text_format("pg_tblspc/%" PRIu32 "/", tablespace);

    if (strncmp(search->path, link.text, strlen(link.text)) == 0)
        search->found = path_join(target, search->path + strlen(link.text));
}

long_text catalog_locate(const source *log, const char *path)
{
    path_search search = {path, path_join(log->place.cluster, path)};

    if (strncmp(path, "pg_tblspc/", strlen("pg_tblspc/")) == 0)
        catalog_list_mapped(log, follow_mapped, &search);
    return search.found;
}

/* ---- Names -------------------------------------------------------------------------------- */

typedef struct database_catalogs {
    const cluster_control *cluster;
    const catalog_row *database;
    uint32_t tablespace;
    const file_bytes *shared_map;
    file_bytes map;
    catalog_table classes;
    catalog_table schemas;
} database_catalogs;

static void add_entry(catalog *names, const char *path, const char *name, unsigned likelihood,
                      bool must_exist)
{
    ARRAY_APPEND(
        names->entries, names->count,
        (catalog_entry){allocated(strdup(path)), allocated(strdup(name)), likelihood, must_exist});
}

static bool is_half_dropped(const catalog_row *database, const cluster_control *cluster)
{
    return (int32_t)word_at(database->columns, layout_of(cluster->major).connection_limit) ==
           HALF_DROPPED;
}

/* Long values are kept in a TOAST table, whose name has its owner's OID. It goes by that's name. */
static void add_table(catalog *names, const database_catalogs *in, const catalog_row *row)
{
    const size_t persistence_at = layout_of(in->cluster->major).persistence;
    const char kind = (char)row->columns[persistence_at + 1];

    if ((kind != 'r' && kind != 'm' && kind != 't') || row->columns[persistence_at] == 't')
        return;

    const uint32_t tablespace = word_at(row->columns, CLASS_TABLESPACE_AT);
    const bool shared = tablespace == GLOBAL_TABLESPACE;
    const uint32_t stored_file = word_at(row->columns, CLASS_FILE_AT);
    const uint32_t file = stored_file != 0
                              ? stored_file
                              : mapped_file(shared ? in->shared_map : &in->map, oid_of(row));
    const short_text directory = directory_of(
        in->cluster, tablespace != 0 ? tablespace : in->tablespace, oid_of(in->database));
    const short_text own_name = name_of(row);
    const catalog_row *owner =
        kind == 't' ? find_row(&in->classes,
                               (uint32_t)strtoul(own_name.text + strlen("pg_toast_"), NULL, 10))
                    : NULL;
    const catalog_row *named = owner != NULL ? owner : row;
    char name[4 * NAME_BYTES];

    snprintf(name, sizeof name, "%.63s%s%.63s.%.63s%s", shared ? "" : name_of(in->database).text,
             shared ? "" : ".",
             name_of(find_row(&in->schemas, word_at(named->columns, CLASS_NAMESPACE_AT))).text,
             name_of(named).text, owner != NULL ? " (TOAST)" : "");
    add_entry(names, text_format("%s/%" PRIu32, directory.text, file).text, name, row->likelihood,
              file != 0 && row->likelihood == SURELY_LIVE &&
                  in->database->likelihood == SURELY_LIVE);
}

static void add_database(catalog *names, const source *log, const status_map *statuses,
                         const catalog_row *database, const file_bytes *shared_map)
{
    const cluster_control *cluster = &log->cluster;
    const column_layout at = layout_of(cluster->major);
    const uint32_t tablespace = word_at(database->columns, at.frozen_xid + 8);
    const short_text path = directory_of(cluster, tablespace, oid_of(database));
    const long_text directory = catalog_locate(log, path.text);
    database_catalogs in = {cluster, database, tablespace, shared_map,
                            .map = load_map(directory.text)};

    in.classes = load_table(file_in(directory.text, mapped_file(&in.map, PG_CLASS)).text,
                            at.persistence + 2, cluster, statuses);

    const catalog_row *schemas = find_row(&in.classes, PG_NAMESPACE);
    if (schemas != NULL)
        in.schemas =
            load_table(file_in(directory.text, word_at(schemas->columns, CLASS_FILE_AT)).text,
                       NAME_AT + NAME_BYTES, cluster, statuses);
    add_entry(names, path.text, name_of(database).text, database->likelihood,
              database->likelihood == SURELY_LIVE);
    for (size_t i = 0; i < in.classes.count; i++)
        add_table(names, &in, &in.classes.rows[i]);
    if ((database->likelihood & MAYBE_LIVE) == MAYBE_LIVE)
        names->whole &= in.classes.whole;
    free(in.map.data);
    free_table(&in.classes);
    free_table(&in.schemas);
}

static catalog_table load_databases(const char *data_directory, const cluster_control *cluster,
                                    const status_map *statuses, file_bytes *shared_map)
{
    const long_text global = path_join(data_directory, "global");

    *shared_map = load_map(global.text);
    return load_table(file_in(global.text, mapped_file(shared_map, PG_DATABASE)).text,
                      layout_of(cluster->major).frozen_xid + 12, cluster, statuses);
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(((const catalog_entry *)left)->path, ((const catalog_entry *)right)->path);
}

/* Leaves the likeliest entry for each path. */
static void sort_entries(catalog *names)
{
    size_t kept = 0;

    if (names->count == 0)
        return;
    qsort(names->entries, names->count, sizeof *names->entries, compare_paths);
    for (size_t i = 1; i < names->count; i++) {
        catalog_entry *last = &names->entries[kept];
        catalog_entry loser = names->entries[i];

        if (compare_paths(last, &loser) != 0) {
            names->entries[++kept] = loser;
            continue;
        }
        if (loser.likelihood > last->likelihood) {
            loser = *last;
            *last = names->entries[i];
        }
        free(loser.path);
        free(loser.name);
    }
    names->count = kept + 1;
}

void catalog_load(catalog *names, const source *log, const status_map *statuses)
{
    file_bytes shared_map;
    catalog_table databases =
        load_databases(log->place.cluster, &log->cluster, statuses, &shared_map);

    *names = (catalog){.whole = databases.whole};
    for (size_t i = 0; i < databases.count; i++) {
        const catalog_row *database = &databases.rows[i];

        if (database == find_row(&databases, oid_of(database)) &&
            !is_half_dropped(database, &log->cluster))
            add_database(names, log, statuses, database, &shared_map);
    }
    sort_entries(names);
    free(shared_map.data);
    free_table(&databases);
}

void catalog_free(catalog *names)
{
    for (size_t i = 0; i < names->count; i++) {
        free(names->entries[i].path);
        free(names->entries[i].name);
    }
    free(names->entries);
    *names = (catalog){0};
}

static int compare_to_path(const void *path, const void *entry)
{
    return strcmp(path, ((const catalog_entry *)entry)->path);
}

const char *catalog_name(const catalog *names, const char *path)
{
    const catalog_entry *found = names->count > 0 ? bsearch(path, names->entries, names->count,
                                                            sizeof *found, compare_to_path)
                                                  : NULL;

    return found != NULL ? found->name : NULL;
}

/* ---- How far the databases are frozen ----------------------------------------------------- */

/* Returns false for a value from the future, which makes the server itself refuse to truncate. */
static bool lower_to(uint32_t *limit, uint32_t value, uint32_t next)
{
    if (next - value > next - *limit)
        *limit = value;
    return (int32_t)(next - value) >= 0;
}

/*
 * A version that is dead but not yet marked so still counts, which errs towards reporting a loss.
 */
static bool take_limits(const catalog_table *databases, const cluster_control *cluster,
                        frozen_limits *limits)
{
    const size_t at = layout_of(cluster->major).frozen_xid;
    bool found = false;

    *limits = (frozen_limits){(uint32_t)cluster->next_xid, cluster->next_multixact};
    for (size_t i = 0; i < databases->count; i++) {
        const catalog_row *row = &databases->rows[i];

        if ((row->likelihood & MAYBE_LIVE) != MAYBE_LIVE || is_half_dropped(row, cluster))
            continue;
        if (!lower_to(&limits->xid, word_at(row->columns, at), (uint32_t)cluster->next_xid) ||
            !lower_to(&limits->multixact, word_at(row->columns, at + 4), cluster->next_multixact))
            return false;
        found = true;
    }
    return found && databases->whole;
}

bool frozen_load(const char *data_directory, const cluster_control *cluster, frozen_limits *limits)
{
    file_bytes shared_map;
    catalog_table databases = load_databases(data_directory, cluster, NULL, &shared_map);
    const bool taken = take_limits(&databases, cluster, limits);

    free(shared_map.data);
    free_table(&databases);
    return taken;
}

bool frozen_decode(const uint8_t *table, size_t bytes, const cluster_control *cluster,
                   frozen_limits *limits)
{
    catalog_table databases = {0};

    take_rows(&databases, table, bytes, layout_of(cluster->major).frozen_xid + 12, cluster, NULL);

    const bool taken = take_limits(&databases, cluster, limits);
    free_table(&databases);
    return taken;
}
