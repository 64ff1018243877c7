/* The write-ahead log. It knows nothing of libslru. */
#include "wal.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define BUFFER_BYTES (WAL_BUFFER_RECORDS * sizeof(wal_record))

/* FNV-1a, a word at a time. */
static uint32_t checksum_of(const wal_record *record)
{
    uint32_t words[sizeof *record / sizeof(uint32_t)];
    uint32_t hash = 2166136261u;

    memcpy(words, record, sizeof words);
    for (size_t i = 1; i < sizeof words / sizeof *words; i++)
        hash = (hash ^ words[i]) * 16777619u;
    return hash;
}

static wal_record *buffered_at(wal_state *wal, uint64_t lsn)
{
    return &wal->buffer[lsn % BUFFER_BYTES / sizeof(wal_record)];
}

void wal_open(wal_state *wal, int directory)
{
    lock_init(&wal->append_lock);
    lock_init(&wal->flush_lock);
    wal->file =
        must_errno("open the WAL", openat(directory, "wal", O_RDWR | O_CREAT | O_CLOEXEC, 0600));

    /* A killed process may have written records and not synced them. Redo must not run ahead. */
    must_errno("sync the WAL", fdatasync(wal->file));
}

void wal_resume(wal_state *wal, uint64_t lsn)
{
    must_errno("cut the WAL", ftruncate(wal->file, (off_t)lsn));
    must_errno("sync the WAL", fdatasync(wal->file));
    wal->end_lsn = lsn;
    wal->flushed_lsn = lsn;
}

uint64_t wal_append(wal_state *wal, wal_record record)
{
    record.checksum = checksum_of(&record);

    lock(&wal->append_lock);
    const uint64_t start = wal->end_lsn;
    if (start - wal->flushed_lsn == BUFFER_BYTES)
        wal_flush(wal, start);
    *buffered_at(wal, start) = record;
    wal->end_lsn = start + sizeof record;
    unlock(&wal->append_lock);

    return start + sizeof record;
}

uint64_t wal_flush(wal_state *wal, uint64_t lsn)
{
    lock(&wal->flush_lock);
    if (wal->flushed_lsn < lsn) {
        const uint64_t end = wal->end_lsn;

        for (uint64_t at = wal->flushed_lsn; at < end;) {
            const uint64_t ring_end = at - at % BUFFER_BYTES + BUFFER_BYTES;
            const size_t bytes = (size_t)((end < ring_end ? end : ring_end) - at);

            write_fully(wal->file, buffered_at(wal, at), bytes, at);
            at += bytes;
        }
        must_errno("sync the WAL", fdatasync(wal->file));
        wal->flushed_lsn = end;
    }
    unlock(&wal->flush_lock);
    return wal->flushed_lsn;
}

void wal_discard(const wal_state *wal, uint64_t lsn)
{
    const int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;

    if (lsn > 0 && fallocate(wal->file, mode, 0, (off_t)lsn) != 0 && errno != EOPNOTSUPP)
        die("cannot discard old WAL: %s", strerror(errno));
}

const wal_record *wal_next(wal_reader *reader)
{
    if (reader->next == reader->count) {
        reader->next = 0;
        reader->count =
            read_fully(reader->wal->file, reader->batch, sizeof reader->batch, reader->lsn) /
            sizeof(wal_record);
    }

    const wal_record *record = &reader->batch[reader->next];
    if (reader->count == 0 || record->checksum != checksum_of(record))
        return NULL;
    reader->next++;
    reader->lsn += sizeof *record;
    return record;
}
