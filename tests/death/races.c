/* The races that the lock-free paths must win, each forced with pause points. */
#include "cache/client.h"
#include "cache/search.h"
#include "death/marked.h"
#include "death/subject.h"

/* ---- Lookups ------------------------------------------------------------------------------ */

static void look_up_singly(slru_client *client)
{
    expect_status(client, mark_of(NEXT_EVICTED_PAGE), SLRU_COMMITTED);
}

static void look_up_as_range(slru_client *client)
{
    int8_t status;

    expect_ok(client, slru_clog_get_range(client, mark_of(NEXT_EVICTED_PAGE), 1, &status));
    expect_equal(status, SLRU_COMMITTED);
}

static const halt_plan lookups[] = {{"read.found", look_up_as_range},
                                    {"lookup.found", look_up_singly}};

START_TEST(lookup_notices_that_its_slot_was_reused)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log opened = marked_open(&config);
    victim *reader = victim_halted_at(lookups[_i].point, opened.log, lookups[_i].work);

    crowd_out(opened.client);
    expect(!is_cached(opened.log, NEXT_EVICTED_PAGE));
    victim_finish(reader);
    test_log_close(opened);
}
END_TEST

/* Often enough for the page to be given a buffer. */
static void look_up_uncached(slru_client *client)
{
    for (int i = 0; i < 12; i++)
        expect_status(client, mark_of(UNCACHED_PAGE), SLRU_COMMITTED);
}

static void change_uncached(slru_client *client)
{
    must_commit(client, mark_of(UNCACHED_PAGE));
}

/* The file is garbled while the write is in flight, as a read that tears would find it. */
START_TEST(cold_read_that_tears_is_repeated)
{
    const slru_config config = small_config(_i);
    const test_log opened = marked_open(&config);
    const char *path = segment_path(&config, 0);
    const uint64_t page_bytes = file_length(path) / MARKED_PAGES;
    victim *reader = victim_halted_at("read.absent", opened.log, look_up_uncached);

    commit_uncached(opened.client);

    victim *writer = victim_halted_at("write.opened", opened.log, take_checkpoint);

    file_fill(path, 0, (size_t)page_bytes, UNCACHED_PAGE * page_bytes);
    victim_run_to(reader, "read.file-read");
    victim_finish(writer);
    victim_finish(reader);
    marked_finish(opened, &config, UNCACHED_PAGE);
}
END_TEST

static const halt_plan loaders[] = {{"load.read", change_uncached},
                                    {"read.offering", look_up_uncached}};

START_TEST(outdated_copy_is_not_installed)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log opened = marked_open(&config);
    victim *loader = victim_halted_at(loaders[_i].point, opened.log, loaders[_i].work);

    commit_uncached(opened.client);
    crowd_out(opened.client);
    must_checkpoint(opened.client);
    expect(!is_cached(opened.log, UNCACHED_PAGE));
    victim_finish(loader);
    expect_status(opened.client, spare_xid(UNCACHED_PAGE), SLRU_COMMITTED);
    marked_finish(opened, &config, UNCACHED_PAGE);
}
END_TEST

enum {
    ABORTS = 32,
    ROOM_FOR_ONE_DIGEST = 7 + 10 * 8 /* an index entry, the zero word, and nine words */
};

/* The xids that abort differ from page to page. */
static void fill_page(slru_client *client, uint64_t page)
{
    must_extend(client, page * PAGE_XIDS + 3);
    for (uint64_t at = 3; at < PAGE_XIDS; at++) {
        if (at % 100 == page && at / 100 - 1 < ABORTS)
            must_abort(client, page * PAGE_XIDS + at);
        else
            must_commit(client, page * PAGE_XIDS + at);
    }
    if (page > 0)
        finish_xids(client, page * PAGE_XIDS, page * PAGE_XIDS + 3, UINT64_MAX);
}

static void look_up_aborted(slru_client *client)
{
    expect_status(client, PAGE_XIDS + 101, SLRU_ABORTED);
}

static void look_up_aborted_by_shortcut(slru_client *client)
{
    client->reader.asks_summary_first = slru_vectors_work();
    look_up_aborted(client);
}

static void look_up_aborted_in_batch(slru_client *client)
{
    const uint64_t xid = PAGE_XIDS + 101;
    int8_t status;

    expect_ok(client, slru_clog_get_many(client, &xid, 1, &status));
    expect_equal(status, SLRU_ABORTED);
}

static const halt_plan digest_readers[] = {{"summary.indexed", look_up_aborted},
                                           {"summary.found", look_up_aborted},
                                           {"summary.found", look_up_aborted_by_shortcut},
                                           {"summary.found", look_up_aborted_in_batch}};

/* Every word of the ring is overwritten under the reader, by digests in which its xid committed. */
START_TEST(lookup_notices_that_its_digest_was_overwritten)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);

    config.summary_bytes = ROOM_FOR_ONE_DIGEST;

    const test_log opened = test_log_open(&config);

    for (uint64_t page = 0; page <= 1 + SLRU_BUFFERS_MIN; page++)
        fill_page(opened.client, page);
    look_up_aborted(opened.client);
    expect_equal(stats_of(opened.log).counters.summary_hits, 1);

    victim *reader =
        victim_halted_at(digest_readers[_i].point, opened.log, digest_readers[_i].work);

    for (uint64_t page = 2 + SLRU_BUFFERS_MIN; page < 12; page++)
        fill_page(opened.client, page);
    victim_finish(reader);
    test_log_close(opened);
}
END_TEST

static void end_recovery_on_page_1(slru_client *client)
{
    expect_ok(client, slru_clog_rewind(client, PAGE_XIDS + 50, PAGE_XIDS + 50, NULL, 0));
}

/*
 * The xid has aborted, and an end of recovery erases it and is killed. Redo then goes on and
 * commits it. Just before the erasure, a reader makes its own copy of the old page.
 */
START_TEST(erased_outcome_lives_on_in_no_digest_or_kept_page)
{
    const uint64_t xid = PAGE_XIDS + 101;
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    int8_t status;

    config.summary_bytes = 0;
    config.flags |= SLRU_RECOVER;

    const test_log opened = test_log_open(&config);

    for (uint64_t page = 0; page <= 1 + SLRU_BUFFERS_MIN; page++)
        fill_page(opened.client, page);

    victim *ender = victim_halted_at("recovery.erased", opened.log, end_recovery_on_page_1);

    slru_client *reader = open_client(opened.log);

    expect_call(reader, slru_clog_load(reader, xid), SLRU_ABORTED);
    victim_run_to(ender, "recovery.cut");
    victim_kill(ender);
    must_commit(opened.client, xid);
    expect_ok(opened.client, slru_clog_get_many(opened.client, &xid, 1, &status));
    expect_equal(status, SLRU_COMMITTED);
    mark_pages(opened.client, 2, 12);
    expect_status(reader, xid, SLRU_COMMITTED);
    slru_client_close(reader);
    expect_ok(opened.client,
              slru_clog_end_recovery(opened.client, 12 * PAGE_XIDS, 12 * PAGE_XIDS, NULL, 0));

    expect_status(opened.client, xid, SLRU_COMMITTED);
    test_log_close(opened);
}
END_TEST

static void read_unset_range(slru_client *client)
{
    expect_equal(subjects[RANGES].get(client, NULL, (cell){0, 1}), 0);
}

static void write_range(slru_client *client)
{
    expect_ok(client, subjects[RANGES].set(client, (cell){0, 1}, 0));
}

START_TEST(read_notices_a_write_that_began_under_it)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);

    config.kind = SLRU_KIND_PAGES;

    const test_log opened = test_log_open(&config);

    expect_ok(opened.client, slru_pages_extend(opened.client, 0));

    victim *reader = victim_halted_at("read.found", opened.log, read_unset_range);
    victim *writer = victim_halted_at("range.word-written", opened.log, write_range);

    victim_finish(reader);
    victim_finish(writer);
    expect_equal(subjects[RANGES].get(opened.client, NULL, (cell){0, 1}), 1);
    test_log_close(opened);
}
END_TEST

/* ---- Commits ------------------------------------------------------------------------------ */

static const char *const commit_points[] = {"change.found", "change.published", "commit.lsn-raised",
                                            "change.made", "change.marked"};

/* From the second point on, the commit holds its slot. */
START_TEST(commit_lands_on_its_page_despite_eviction)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log opened = marked_open(&config);
    victim *committer = victim_halted_at(commit_points[_i], opened.log, commit_cached);

    crowd_out(opened.client);
    expect_equal(is_cached(opened.log, NEXT_EVICTED_PAGE), _i > 0);
    victim_finish(committer);
    marked_finish(opened, &config, NEXT_EVICTED_PAGE);
}
END_TEST

START_TEST(eviction_notices_a_commit_that_came_and_went)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log opened = marked_open(&config);
    victim *committer = victim_halted_at("commit.lsn-raised", opened.log, commit_cached);
    victim *evictor = victim_halted_at("evict.sealed", opened.log, crowd_out);

    victim_finish(committer);
    victim_finish(evictor);
    marked_finish(opened, &config, NEXT_EVICTED_PAGE);
}
END_TEST

START_TEST(commit_stays_out_of_a_sealed_slot)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);

    config.timeout_ms = 1;

    const test_log opened = marked_open(&config);
    slru_client *client = opened.client;
    victim *evictor = victim_halted_at("evict.checked", opened.log, crowd_out);

    expect_call(client, slru_clog_commit(client, spare_xid(NEXT_EVICTED_PAGE), 0), SLRU_EBUSY);
    victim_finish(evictor);
    commit_cached(client);
    marked_finish(opened, &config, NEXT_EVICTED_PAGE);
}
END_TEST

/* A lookup has shown the status, so a checkpoint has to keep it. */
START_TEST(checkpoint_keeps_a_commit_that_has_yet_to_mark_its_slot)
{
    const slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    const test_log opened = marked_open(&config);
    victim *committer = victim_halted_at("change.made", opened.log, commit_cached);

    expect_status(opened.client, spare_xid(NEXT_EVICTED_PAGE), SLRU_COMMITTED);
    must_checkpoint(opened.client);
    expect_equal(stored_status(&config, spare_xid(NEXT_EVICTED_PAGE)), SLRU_COMMITTED);
    victim_finish(committer);
    test_log_close(opened);
}
END_TEST

static const char *const write_points[] = {"write.begun",  "write.copied",  "write.wal-flushed",
                                           "write.opened", "write.written", "write.recorded"};

static void add_one_page(slru_client *client)
{
    must_extend(client, MARKED_PAGES * PAGE_XIDS);
}

/* Only at the first point is the commit in time for the copy, and then the WAL must go first. */
START_TEST(checkpoint_keeps_a_commit_made_during_a_write)
{
    enum {
        LSN = 77
    };
    const uint64_t xid = spare_xid(NEXT_EVICTED_PAGE);
    pretend_wal *wal = shared_memory(sizeof *wal);
    slru_config config = small_config(SLRU_FORMAT_POSTGRES);

    use_wal(&config, wal);

    const test_log opened = marked_open(&config);

    mark_pages(opened.client, NEXT_EVICTED_PAGE, MARKED_PAGES);

    victim *writer = victim_halted_at(write_points[_i], opened.log, add_one_page);

    expect_ok(opened.client, slru_clog_commit(opened.client, xid, LSN));

    victim *checkpointer = victim_halted_at("checkpoint.locked", opened.log, take_checkpoint);

    victim_run_to(writer, "write.done");
    expect_equal(stored_status(&config, xid), _i == 0 ? SLRU_COMMITTED : SLRU_IN_PROGRESS);
    expect_at_least(wal->flushed_lsn, _i == 0 ? LSN : 0);
    victim_release(writer);
    victim_finish(checkpointer);
    expect_equal(stored_status(&config, xid), SLRU_COMMITTED);
    expect_equal(wal->flushed_lsn, LSN);
    victim_await(writer);
    marked_finish(opened, &config, NEXT_EVICTED_PAGE);
}
END_TEST

void add_tests(Suite *suite)
{
    add_loop_test(suite, lookup_notices_that_its_slot_was_reused, COUNT_OF(lookups));
    add_loop_test(suite, cold_read_that_tears_is_repeated, FORMATS);
    add_loop_test(suite, outdated_copy_is_not_installed, COUNT_OF(loaders));
    add_loop_test(suite, lookup_notices_that_its_digest_was_overwritten, COUNT_OF(digest_readers));
    add_test(suite, erased_outcome_lives_on_in_no_digest_or_kept_page);
    add_test(suite, read_notices_a_write_that_began_under_it);
    add_loop_test(suite, commit_lands_on_its_page_despite_eviction, COUNT_OF(commit_points));
    add_test(suite, eviction_notices_a_commit_that_came_and_went);
    add_test(suite, commit_stays_out_of_a_sealed_slot);
    add_test(suite, checkpoint_keeps_a_commit_that_has_yet_to_mark_its_slot);
    add_loop_test(suite, checkpoint_keeps_a_commit_made_during_a_write, COUNT_OF(write_points));
}
