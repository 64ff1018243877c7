/* The journal, while a process that uses it is stopped or killed. */
#include "death/marked.h"
#include "format/frame.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#define SEGMENT_0 "0000000000000000.slru"

static void commit_and_checkpoint(slru_client *client)
{
    commit_cached(client);
    must_checkpoint(client);
}

/* So many that the journal has to be drained around the stopped write, which then ends or dies. */
START_TEST(a_stopped_overwrite_holds_up_no_other_page)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);

    config.timeout_ms = 1000;

    const test_log opened = marked_open(&config);
    victim *stopped = victim_halted_at("write.opened", opened.log, commit_and_checkpoint);

    for (uint64_t round = 0; round < SLRU_JOURNAL_FRAMES / 2; round++) {
        for (uint64_t page = 0; page < MARKED_PAGES; page++) {
            if (page != NEXT_EVICTED_PAGE)
                must_commit(opened.client, page * PAGE_XIDS + 20000 + round);
        }
    }
    expect_at_least(stats_of(opened.log).counters.foreground_writes, 2 * SLRU_JOURNAL_FRAMES);
    if (_i == 0) {
        victim_finish(stopped);
        marked_finish(opened, &config, NEXT_EVICTED_PAGE);
        return;
    }

    /* The write is torn after all, and the page's image must still be there. */
    victim_kill(stopped);
    slru_client_close(opened.client);
    slru_abandon(opened.log);
    file_fill(segment_path(&config, 0), 0xFF, SLRU_IMAGE_BYTES,
              (uint64_t)NEXT_EVICTED_PAGE * SLRU_IMAGE_BYTES);
    config.flags = SLRU_RECOVER;

    const test_log recovered = test_log_open(&config);

    expect_only_spare(recovered.client, NEXT_EVICTED_PAGE);
    test_log_close(recovered);
}
END_TEST

/* ---- A death in the journal's sync -------------------------------------------------------- */

typedef struct observer {
    bool dies_in_sync;
    bool has_new_image; /* since the death */
    bool is_synced;
    uint32_t overwrites; /* of UNCACHED_PAGE */
    uint32_t segment_syncs;
    uint32_t receipt_syncs;
    bool fails_control;
} observer;

static int observe_order(void *context, const spy_call *call)
{
    observer *seen = context;
    const bool of_journal = strcmp(call->name, SLRU_JOURNAL_NAME) == 0;

    if (call->operation == SPY_SYNC && of_journal && seen->dies_in_sync) {
        *seen = (observer){0};
        (void)raise(SIGKILL);
    }
    if (call->operation == SPY_WRITE && of_journal && call->bytes == SLRU_IMAGE_BYTES)
        seen->has_new_image = true;
    if (call->operation == SPY_SYNC && of_journal)
        seen->is_synced = seen->has_new_image;
    if (call->operation == SPY_WRITE && strcmp(call->name, SEGMENT_0) == 0 &&
        call->offset == (uint64_t)UNCACHED_PAGE * SLRU_IMAGE_BYTES) {
        expect(seen->is_synced);
        seen->overwrites++;
    }
    return 0;
}

static int observe_syncs(void *context, const spy_call *call)
{
    observer *seen = context;

    if (call->operation != SPY_SYNC)
        return 0;
    seen->segment_syncs += strcmp(call->name, SEGMENT_0) == 0;
    seen->receipt_syncs += strstr(call->name, ".receipts") != NULL;
    return seen->fails_control && strstr(call->name, "control") != NULL ? -EIO : 0;
}

/* A marked log whose calls go through a spy, which has an observer but does not yet intercept. */
static test_log open_observed(slru_config *config, io_spy **spy)
{
    *spy = shared_memory(sizeof **spy);
    spy_init(*spy);
    (*spy)->context = shared_memory(sizeof(observer));
    config->io = &(*spy)->io;
    return marked_open(config);
}

/* Changes other old pages, until UNCACHED_PAGE has had to leave the cache. */
static void evict_uncached_page(test_log opened, uint64_t first_xid)
{
    for (uint64_t i = 0; i < 24; i++)
        must_commit(opened.client, (2 + i % 6) * PAGE_XIDS + first_xid + i);
    expect(!is_cached(opened.log, UNCACHED_PAGE));
}

static void checkpoint_in_child(void *log)
{
    must_checkpoint(open_client(log));
}

/* The dead process may have been told that its image was lost, so syncing again is not enough. */
START_TEST(an_image_whose_sync_lost_its_process_is_written_again)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    io_spy *spy;
    const test_log opened = open_observed(&config, &spy);
    observer *seen = spy->context;

    commit_uncached(opened.client);
    spy->intercept = observe_order;
    seen->dies_in_sync = true;
    child_expect_signal(child_start(checkpoint_in_child, opened.log), SIGKILL);

    evict_uncached_page(opened, 20000);
    expect_equal(seen->overwrites, 1);
    slru_client_close(opened.client);
    slru_abandon(opened.log);
}
END_TEST

/* The page's durable image is older than the receipt that the dead drain has written. */
START_TEST(an_image_that_a_receipt_has_passed_protects_nothing)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    io_spy *spy;
    const test_log opened = open_observed(&config, &spy);

    commit_uncached(opened.client);

    victim *checkpointer = victim_halted_at("checkpoint.written", opened.log, take_checkpoint);

    must_commit(opened.client, spare_xid(UNCACHED_PAGE) + 1);
    evict_uncached_page(opened, 20000);
    victim_run_to(checkpointer, "drain.receipted");
    victim_kill(checkpointer);
    spy->intercept = observe_order;
    must_commit(opened.client, spare_xid(UNCACHED_PAGE) + 2);
    evict_uncached_page(opened, 21000);
    expect_at_least(((const observer *)spy->context)->overwrites, 1);
    slru_client_close(opened.client);
    slru_abandon(opened.log);
}
END_TEST

/* ---- Races with a drain ------------------------------------------------------------------- */

/* Overwrites eight pages in turn, until the journal has surely been drained for room. */
static void fill_journal(slru_client *client, uint64_t first_page)
{
    for (uint64_t i = 0; i < 3 * SLRU_JOURNAL_FRAMES; i++)
        must_commit(client, (first_page + i % 8) * PAGE_XIDS + 20000 + i);
}

typedef struct racer {
    bool fails_sync;
    uint32_t reads_until_drain; /* of the first page */
    slru_client *drainer;
} racer;

static int64_t read_then_drain(void *context, int file, void *buffer, size_t bytes, uint64_t offset)
{
    racer *race = context;
    const int64_t got = slru_io_default()->read(NULL, file, buffer, bytes, offset);

    if (offset == 0 && bytes >= SLRU_SECTOR_BYTES && race->reads_until_drain > 0 &&
        --race->reads_until_drain == 0)
        fill_journal(race->drainer, 1);
    return got;
}

static int sync_or_fail(void *context, int file)
{
    racer *race = context;
    const bool fails = race->fails_sync;

    race->fails_sync = false;
    return fails ? -EIO : slru_io_default()->sync(NULL, file);
}

/*
 * A failed sync has dropped the write of a page. The reader gets the old version, and before it can
 * look in the journal, a drain writes the page again and frees its image.
 */
START_TEST(a_reader_that_a_drain_overtakes_reads_again)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    racer race = {0};
    const slru_io io = {
        .size = sizeof io, .context = &race, .read = read_then_drain, .sync = sync_or_fail};
    uint8_t old[SLRU_IMAGE_BYTES];

    config.io = &io;

    const test_log opened = test_log_open(&config);

    mark_pages(opened.client, 0, 16);
    must_checkpoint(opened.client);
    file_read(segment_path(&config, 0), old, sizeof old, 0);
    for (uint64_t page = 0; page < 8; page++)
        must_commit(opened.client, page * PAGE_XIDS + 10);
    expect(!is_cached(opened.log, 0));
    race.fails_sync = true;
    expect_call(opened.client, slru_checkpoint(opened.client), SLRU_EIO);
    file_write(segment_path(&config, 0), old, sizeof old, 0);

    slru_client *reader = open_client(opened.log);

    race = (racer){.reads_until_drain = 1 + (uint32_t)_i, .drainer = opened.client};
    must_commit(reader, 11);
    expect_status(reader, 10, SLRU_COMMITTED);
    expect_equal(race.reads_until_drain, 0);
    slru_client_close(reader);
    slru_client_close(opened.client);
    slru_abandon(opened.log);
}
END_TEST

/* The checkpoint leaves the segment's sync to its drain, which came before those pages. */
START_TEST(new_pages_that_are_written_behind_a_drain_get_their_sync)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    io_spy *spy;
    const test_log opened = open_observed(&config, &spy);

    commit_uncached(opened.client);

    victim *checkpointer = victim_halted_at("drain.receipted", opened.log, take_checkpoint);

    must_extend(opened.client, 2 * SEGMENT_XIDS);
    victim_finish(checkpointer);
    spy->intercept = observe_syncs;
    must_checkpoint(opened.client);
    expect_equal(((const observer *)spy->context)->segment_syncs, 1);
    test_log_close(opened);
}
END_TEST

static void fill_journal_from_page_0(slru_client *client)
{
    fill_journal(client, 0);
}

/* The other sync could have been of the same segment, and been told of the drain's lost write. */
START_TEST(a_drain_starts_over_after_a_sync_fails_beside_it)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    io_spy *spy;
    const test_log opened = open_observed(&config, &spy);
    observer *seen = spy->context;
    victim *drainer = victim_halted_at("drain.synced", opened.log, fill_journal_from_page_0);

    seen->fails_control = true;
    spy->intercept = observe_syncs;
    expect_call(opened.client, slru_clog_truncate(opened.client, 5), SLRU_EIO);
    victim_run_to(drainer, "drain.receipted");
    expect_equal(seen->segment_syncs, 1);
    expect_equal(seen->receipt_syncs, 1);
    victim_kill(drainer);
    slru_client_close(opened.client);
    slru_abandon(opened.log);
}
END_TEST

static void fill_journal_from_segment_1(slru_client *client)
{
    fill_journal(client, SEGMENT_PAGES);
}

/* The drain has listed a page of the segment, and would create its files again (I9). */
START_TEST(truncation_waits_for_a_drain)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);

    config.timeout_ms = 200;

    const test_log opened = test_log_open(&config);

    mark_pages(opened.client, 0, SEGMENT_PAGES + 9);
    must_checkpoint(opened.client);
    must_commit(opened.client, 10);

    victim *drainer = victim_halted_at("drain.synced", opened.log, fill_journal_from_segment_1);

    expect(!is_cached(opened.log, 0));
    expect_call(opened.client, slru_clog_truncate(opened.client, SEGMENT_XIDS), SLRU_EBUSY);
    expect(file_exists(segment_path(&config, 0)));
    victim_finish(drainer);
    expect_ok(opened.client, slru_clog_truncate(opened.client, SEGMENT_XIDS));
    expect(!file_exists(segment_path(&config, 0)));
    test_log_close(opened);
}
END_TEST

void add_tests(Suite *suite)
{
    add_loop_test(suite, a_stopped_overwrite_holds_up_no_other_page, 2);
    add_test(suite, an_image_whose_sync_lost_its_process_is_written_again);
    add_loop_test(suite, a_reader_that_a_drain_overtakes_reads_again, 2);
    add_test(suite, an_image_that_a_receipt_has_passed_protects_nothing);
    add_test(suite, new_pages_that_are_written_behind_a_drain_get_their_sync);
    add_test(suite, a_drain_starts_over_after_a_sync_fails_beside_it);
    add_test(suite, truncation_waits_for_a_drain);
}
