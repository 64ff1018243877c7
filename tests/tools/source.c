/* What befalls the tools' reader in the middle of a log: torn reads, bad blocks and truncation. */
#include <errno.h>

#include "os/directory.h"
#include "source/source.h"
#include "support/all.h"

#define LAST_XID (3 * SLRU_CLOG_XIDS_PER_PAGE * SEGMENT_PAGES - 1)

static unsigned reads_to_tear;

static int64_t read_torn(void *context, int file, void *buffer, size_t bytes, uint64_t offset)
{
    const int64_t result = slru_io_default()->read(context, file, buffer, bytes, offset);

    if (result > 0 && reads_to_tear > 0) {
        reads_to_tear--;
        ((uint8_t *)buffer)[0] ^= 1;
    }
    return result;
}

/* A block of each file's second page is bad. */
static int64_t read_bad_block(void *context, int file, void *buffer, size_t bytes, uint64_t offset)
{
    const uint64_t bad_offset = SLRU_IMAGE_BYTES + 1000;

    if (offset <= bad_offset && bad_offset < offset + bytes)
        return -EIO;
    return slru_io_default()->read(context, file, buffer, bytes, offset);
}

/* Opens a source on a running log of three segments, all written. */
static test_log open_live(int format, source *log)
{
    const slru_config config = small_config(format);
    const test_log engine = test_log_open(&config);

    expect_ok(engine.client, slru_clog_extend(engine.client, LAST_XID));
    expect_ok(engine.client, slru_checkpoint(engine.client));
    expect(source_open(log, config.directory, &(source_options){0}));
    expect_equal(log->state, SOURCE_LIVE);
    return engine;
}

/* Reads the whole log, which must have no other fault than `wanted`. */
static uint64_t count_xids_with(source *log, source_fault wanted)
{
    uint64_t count = 0;

    for (uint64_t xid = log->range.oldest; xid < log->range.next;) {
        const source_piece piece = source_read(log, xid, log->range.next);

        if (piece.fault != FAULT_NONE) {
            expect_equal(piece.fault, wanted);
            count += piece.end - piece.first;
        }
        xid = piece.end;
    }
    return count;
}

START_TEST(a_torn_read_is_no_damage)
{
    source log;
    const test_log engine = open_live(SLRU_FORMAT_NATIVE, &log);

    source_directory(&log)->io.read = read_torn;
    reads_to_tear = 3;
    expect_equal(count_xids_with(&log, FAULT_CHECKSUM), 0);
    expect_equal(reads_to_tear, 0);
    source_close(&log);
    test_log_close(engine);
}
END_TEST

START_TEST(a_bad_block_costs_only_its_page)
{
    source log;
    const test_log engine = open_live(_i, &log);

    source_directory(&log)->io.read = read_bad_block;
    expect_equal(count_xids_with(&log, FAULT_UNREADABLE), 3 * SLRU_CLOG_XIDS_PER_PAGE);
    source_close(&log);
    test_log_close(engine);
}
END_TEST

START_TEST(segments_truncated_meanwhile_are_no_damage)
{
    const uint64_t horizon = (uint64_t)SLRU_CLOG_XIDS_PER_PAGE * SEGMENT_PAGES;
    source log;
    const test_log engine = open_live(_i, &log);

    expect_ok(engine.client, slru_clog_truncate(engine.client, horizon));
    expect_equal(count_xids_with(&log, FAULT_TRUNCATED), horizon - log.range.oldest);
    source_close(&log);
    test_log_close(engine);
}
END_TEST

void add_tests(Suite *suite)
{
    add_test(suite, a_torn_read_is_no_damage);
    add_loop_test(suite, a_bad_block_costs_only_its_page, FORMATS);
    add_loop_test(suite, segments_truncated_meanwhile_are_no_damage, FORMATS);
}
