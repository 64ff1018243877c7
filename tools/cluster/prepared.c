/* Reading pg_twophase. */
#include "cluster/prepared.h"

#include <errno.h>
#include <string.h>

#include "cli/array.h"
#include "cluster/checksum.h"
#include "cluster/twophase.h"
#include "cluster/words.h"

#define STATE_BYTES_MAX ((size_t)1 << 30) /* the server's own limit */

typedef struct prepared_search {
    prepared_xids *prepared;
    const source *log;
    long_text directory;
    bool going;
} prepared_search;

static void add_xid(const prepared_search *search, uint32_t xid)
{
    ARRAY_APPEND(search->prepared->xids, search->prepared->count,
                 source_resolve(search->log, (typed_xid){.value = xid}));
}

/* A file is named by its xid in hex, from PostgreSQL 17 on with the epoch in front. */
static void read_state_file(void *state, const char *name)
{
    prepared_search *search = state;
    const size_t digits = strspn(name, "0123456789ABCDEF");
    twophase_head head = {0};
    file_bytes file;

    if (!search->going || name[digits] != '\0' || (digits != 8 && digits != 16))
        return;

    const long_text path = path_join(search->directory.text, name);
    const int loaded = path_load(path.text, STATE_BYTES_MAX, &file);

    /* A running server removes the file when the transaction ends. */
    if (loaded == -ENOENT && search->log->state == SOURCE_LIVE)
        return;
    if (loaded < 0) {
        if (loaded != -EACCES)
            search->prepared->damaged = text_format("pg_twophase/%s", name);
        search->going = report_failure("cannot read %s: %s", path.text, file.problem.text);
        return;
    }

    const size_t bytes = file.bytes - slru_min(file.bytes, sizeof(uint32_t));
    search->going = (twophase_parse(file.data, bytes, search->log->cluster.major, &head) &&
                     crc32c(file.data, bytes) == word_at(file.data, bytes) &&
                     head.xid == strtoul(name + digits - 8, NULL, 16)) ||
                    report_failure("%s is damaged, so the xids of that prepared transaction are "
                                   "not known; put it back from a copy, or move it away to give "
                                   "the transaction up",
                                   path.text);
    if (search->going)
        add_xid(search, head.xid);
    else
        search->prepared->damaged = text_format("pg_twophase/%s", name);
    for (size_t i = 0; search->going && i < head.child_count; i++) {
        uint32_t child;

        memcpy(&child, head.children + i * sizeof child, sizeof child);
        add_xid(search, child);
    }
    free(file.data);
}

bool prepared_load(prepared_xids *prepared, const source *log)
{
    prepared_search search = {prepared, log, path_join(log->place.cluster, "pg_twophase"), true};

    *prepared = (prepared_xids){0};
    if (source_is_native(log) || log->place.cluster[0] == '\0')
        return true;

    const int listed = path_list(search.directory.text, read_state_file, &search);
    if (listed < 0 && listed != -ENOENT)
        search.going =
            report_failure("cannot read %s: %s", search.directory.text, strerror(-listed));
    slru_sort(prepared->xids, prepared->count);
    if (!search.going) {
        free(prepared->xids);
        *prepared = (prepared_xids){.damaged = prepared->damaged};
    }
    return search.going;
}

bool prepared_has(const prepared_xids *prepared, uint64_t xid)
{
    return prepared->count > 0 &&
           bsearch(&xid, prepared->xids, prepared->count, sizeof xid, slru_compare) != NULL;
}
