/* The table of kinds. */
#include "source/kind.h"

#include <string.h>

#include "cli/report.h"
#include "cli/xid.h"
#include "format/parent.h"

static const kind_facts kinds[KIND_COUNT] = {
    [KIND_XACT] = {"xact", "commit log", "xid", "pg_xact", 4, 1, 3, true},
    [KIND_SUBTRANS] = {"subtrans", "subtransaction log", "xid", "pg_subtrans", 1, SLRU_PARENT_BYTES,
                       3, true},
    [KIND_PAGES] = {"pages", "log of plain pages", "page", NULL, 1, SLRU_PAGE_BYTES, 0, false},
    [KIND_COMMIT_TS] = {"commit_ts", "commit time log", "xid", "pg_commit_ts", 1, 10, 3, true},
    [KIND_MULTIXACT] = {"multixact", "multixact log", "multixact", "pg_multixact/offsets", 1, 4, 1,
                        false},
    [KIND_MEMBERS] = {"members", "multixact member log", "member", "pg_multixact/members", 4, 20, 0,
                      false},
};

const kind_facts *kind_facts_of(log_kind kind)
{
    return &kinds[kind];
}

bool kind_parse(const char *name, log_kind *kind)
{
    const char *bare = strncmp(name, "pg_", 3) == 0 ? name + 3 : name;

    if (strcmp(bare, "clog") == 0)
        bare = kinds[KIND_XACT].name;
    for (size_t i = 0; i < KIND_COUNT; i++) {
        if (strcmp(bare, kinds[i].name) == 0) {
            *kind = (log_kind)i;
            return true;
        }
    }
    return report_failure("--kind: '%s' is not xact, subtrans, commit_ts, multixact, members or "
                          "pages",
                          name);
}

slru_geometry kind_geometry(log_kind kind, slru_format format, uint32_t page_bytes)
{
    if (format == SLRU_FORMAT_NATIVE)
        return slru_geometry_of(format, (slru_kind)kind);

    const kind_facts *facts = &kinds[kind];
    slru_geometry geometry =
        slru_geometry_of(format, kind == KIND_XACT ? SLRU_KIND_CLOG : SLRU_KIND_SUBTRANS);

    geometry.page_entries = page_bytes / facts->group_bytes * facts->group_entries;
    geometry.stored_page_bytes = page_bytes;
    geometry.first_entry = facts->lap_first;
    geometry.wrap_segments =
        slru_divide_up(XID_LAP, (uint64_t)geometry.page_entries * SLRU_SEGMENT_PAGES);
    geometry.entry_noun = facts->entry_noun;
    geometry.kind_noun = facts->description;
    return geometry;
}

const char *status_word(slru_status status)
{
    static const char *const words[] = {[SLRU_IN_PROGRESS] = "in-progress",
                                        [SLRU_COMMITTED] = "committed",
                                        [SLRU_ABORTED] = "aborted",
                                        [SLRU_SUB_COMMITTED] = "sub-committed"};

    return words[status];
}

const char *format_word(slru_format format)
{
    return format == SLRU_FORMAT_NATIVE ? "native" : "postgres";
}

const char *txn_mode_word(slru_txn_mode mode)
{
    return mode == SLRU_TXN_WITH_WAL ? "wal" : "no-wal";
}
