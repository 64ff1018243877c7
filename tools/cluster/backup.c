/* Reading backup_label, and the one WAL record that it points to. */
#include "cluster/backup.h"

#include <inttypes.h>

#include "cluster/words.h"
#include "source/path.h"

enum {
    LABEL_BYTES_MAX = 65536,
    WAL_SEGMENT_BYTES_MAX = 1 << 30,
    WAL_PAGE_HEADER_BYTES = 24,

    AT_RECORD_CHECKSUM = 20, /* of what follows it, and then of what precedes it */
    RECORD_HEADER_BYTES = 24,
    DATA_HEADER_BYTES = 2,
    RECORD_BYTES_MAX = 256
};

/* Copies the start of a record, without the page header that may interrupt it. */
static size_t gather(const uint8_t *segment, size_t bytes, size_t offset, uint32_t page_bytes,
                     uint8_t record[RECORD_BYTES_MAX])
{
    size_t gathered = 0;

    for (; offset < bytes && gathered < RECORD_BYTES_MAX; offset++) {
        if (offset % page_bytes >= WAL_PAGE_HEADER_BYTES)
            record[gathered++] = segment[offset];
    }
    return gathered;
}

/* What was truncated during the backup may be gone from it, so the newer limit holds. */
static uint32_t oldest_of(uint32_t at_start, uint32_t at_end, uint32_t next_at_start)
{
    return (int32_t)(next_at_start - at_end) >= 0 && at_start != 0 ? at_end : at_start;
}

bool backup_take_checkpoint(const uint8_t *segment, size_t bytes, size_t offset,
                            cluster_control *control)
{
    uint8_t record[RECORD_BYTES_MAX] = {0};
    uint8_t checked[RECORD_BYTES_MAX];
    const size_t gathered = gather(segment, bytes, offset, control->wal_page_bytes, record);
    const size_t length = word_at(record, 0);
    const size_t skipped = RECORD_HEADER_BYTES + DATA_HEADER_BYTES;
    cluster_control first = *control;

    if (length > gathered || length < skipped)
        return false;
    memcpy(checked, record + RECORD_HEADER_BYTES, length - RECORD_HEADER_BYTES);
    memcpy(checked + length - RECORD_HEADER_BYTES, record, AT_RECORD_CHECKSUM);
    if (crc32c(checked, length - sizeof(uint32_t)) != word_at(record, AT_RECORD_CHECKSUM) ||
        !cluster_checkpoint_decode(record + skipped, length - skipped, &first))
        return false;
    control->next_xid = first.next_xid;
    control->oldest_xid =
        oldest_of(first.oldest_xid, control->oldest_xid, (uint32_t)first.next_xid);
    control->oldest_active_xid = first.oldest_active_xid;
    control->oldest_commit_ts_xid = oldest_of(
        first.oldest_commit_ts_xid, control->oldest_commit_ts_xid, (uint32_t)first.next_xid);
    control->newest_commit_ts_xid = first.newest_commit_ts_xid;
    control->next_multixact = first.next_multixact;
    control->oldest_multixact =
        oldest_of(first.oldest_multixact, control->oldest_multixact, first.next_multixact);
    control->next_member = first.next_member;
    return true;
}

static bool load_checkpoint(const char *data_directory, uint32_t timeline, uint64_t lsn,
                            cluster_control *control)
{
    const uint32_t segment_bytes = control->wal_segment_bytes;
    file_bytes segment;

    if (segment_bytes == 0 || control->wal_page_bytes == 0)
        return false;

    const short_text name = text_format("%s/%08" PRIX32 "%08" PRIX64 "%08" PRIX32,
                                        control->major < 1000 ? "pg_xlog" : "pg_wal", timeline,
                                        lsn >> 32, (uint32_t)lsn / segment_bytes);
    if (path_load(path_join(data_directory, name.text).text, WAL_SEGMENT_BYTES_MAX, &segment) < 0)
        return false;

    const bool taken =
        backup_take_checkpoint(segment.data, segment.bytes, (size_t)(lsn % segment_bytes), control);
    free(segment.data);
    return taken;
}

static const char *after(const char *text, const char *key)
{
    const char *found = strstr(text, key);

    return found != NULL ? found + strlen(key) : "";
}

void backup_adjust(const char *data_directory, cluster_control *control)
{
    file_bytes label;
    char *rest;

    if (path_load(path_join(data_directory, "backup_label").text, LABEL_BYTES_MAX, &label) < 0)
        return;

    const char *text = (const char *)label.data;
    const uint64_t high = strtoul(after(text, "CHECKPOINT LOCATION: "), &rest, 16);
    if (*rest == '/') {
        const uint64_t lsn = high << 32 | strtoul(rest + 1, NULL, 16);
        const uint32_t timeline =
            (uint32_t)strtoul(text_format("%.8s", after(text, "(file ")).text, NULL, 16);

        control->is_backup = true;
        control->shut_down = false;
        control->ahead_of_logs = control->checkpoint_lsn > lsn &&
                                 !load_checkpoint(data_directory, timeline, lsn, control);
    }
    free(label.data);
}
