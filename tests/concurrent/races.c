/* Particular pairs of calls, made against each other many times. */
#include "concurrent/crew.h"
#include "concurrent/tests.h"

#include <string.h>

enum {
    CONTESTED_XIDS = 500000,
    TREES = 700,
    TREE_PAGES = 6,
    SHARED_PAGES = 64,
    RECORD_BYTES = 1201 /* odd, and longer than two sectors */
};

/* Drawing from one counter keeps the workers that are running on the same word of a page. */
typedef struct contest {
    _Atomic uint64_t next_ticket;
    bool succeeded[CONTESTED_XIDS][2]; /* the commit, and the abort */
} contest;

static void contest_xids(worker *self)
{
    contest *shared = self->shared;
    slru_client *client = self->client;
    for (uint64_t ticket; (ticket = shared->next_ticket++) < 2 * CONTESTED_XIDS;) {
        const uint64_t xid = ticket / 2;
        const bool aborting = (ticket + xid) % 2;
        must_extend(client, xid);
        const int result =
            aborting ? slru_clog_abort(client, xid) : slru_clog_commit(client, xid, 0);
        if (result != SLRU_ECONFLICT)
            expect_ok(client, result);
        shared->succeeded[xid][aborting] = result == SLRU_OK;
        if (ticket % 50021 == 0)
            must_checkpoint(client);
    }
}

START_TEST(of_a_commit_and_an_abort_exactly_one_succeeds_and_lasts)
{
    contest *shared = shared_memory(sizeof *shared);
    shared->next_ticket = 2;
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    test_log test = test_log_open(&config);
    run_crew(&config, test.log, contest_xids, shared);
    test_log_reopen(&test, &config);
    for (uint64_t xid = 1; xid < CONTESTED_XIDS; xid++) {
        expect(shared->succeeded[xid][0] != shared->succeeded[xid][1]);
        expect_status(test.client, xid, shared->succeeded[xid][0] ? SLRU_COMMITTED : SLRU_ABORTED);
    }
    test_log_close(test);
}
END_TEST

static void read_or_truncate(worker *self)
{
    _Atomic uint64_t *lookups = self->shared;
    slru_client *client = self->client;
    if (self->index == 0) {
        while (*lookups < 1000)
            expect_marks(client, 64, 70);
        expect_ok(client, slru_clog_truncate(client, 2 * SEGMENT_XIDS));
        return;
    }
    for (int status = SLRU_COMMITTED; status != SLRU_ETRUNCATED; ++*lookups) {
        expect_call(client, status, SLRU_COMMITTED);
        status = slru_clog_get(client, mark_of(random_below(&self->random, 64)));
    }
}

START_TEST(a_reader_sees_the_status_or_the_horizon)
{
    slru_config config = small_config(_i);
    config.cached_files = 1;
    use_uneven_io(&config);
    const test_log test = test_log_open(&config);
    mark_pages(test.client, 0, 70);
    run_crew(&config, test.log, read_or_truncate, shared_memory(sizeof(uint64_t)));
    test_log_close(test);
}
END_TEST

typedef struct forest {
    slru_config parents;
    _Atomic uint64_t committing; /* the tree in hand; TREES + 1 after the last */
} forest;

/* A tree has two members a page, and each is the parent of the next. Member 0 is its top. */
static uint64_t member_of(uint64_t tree, uint64_t member)
{
    return member / 2 * PAGE_XIDS + 2 * tree + member % 2;
}

static void commit_trees(worker *self)
{
    forest *shared = self->shared;
    for (uint64_t tree; (tree = shared->committing) <= TREES; shared->committing++) {
        uint64_t xids[2 * TREE_PAGES];
        for (size_t i = 0; i < COUNT_OF(xids); i++)
            xids[i] = member_of(tree, i);
        expect_ok(self->client,
                  slru_clog_commit_tree(self->client, xids[0], xids + 1, COUNT_OF(xids) - 1, 0));
    }
}

static void watch_trees(worker *self)
{
    const forest *shared = self->shared;
    const test_log parents = test_log_open(&shared->parents);
    for (uint64_t tree; (tree = shared->committing) <= TREES;) {
        bool seen_committed = false;
        for (int look = 0; look < 8; look++) {
            const uint64_t xid = member_of(tree, random_below(&self->random, 2 * TREE_PAGES));
            const int outcome = slru_subtrans_get_outcome(parents.client, self->client, xid);
            seen_committed |= outcome == SLRU_COMMITTED;
            expect_call(parents.client, outcome,
                        seen_committed ? SLRU_COMMITTED : SLRU_IN_PROGRESS);
            expect(!seen_committed || slru_clog_get(self->client, xid) != SLRU_IN_PROGRESS);
        }
    }
    test_log_close(parents);
}

static void commit_or_watch(worker *self)
{
    if (self->index == 0)
        commit_trees(self);
    else
        watch_trees(self);
}

START_TEST(once_a_member_is_seen_committed_none_is_seen_running)
{
    forest *shared = shared_memory(sizeof *shared);
    shared->committing = 1;
    shared->parents = log_config();
    shared->parents.directory = scratch_path("parents");
    shared->parents.kind = SLRU_KIND_SUBTRANS;
    shared->parents.flags |= SLRU_TEMPORARY;
    const test_log parents = test_log_open(&shared->parents);
    expect_ok(parents.client, slru_subtrans_extend(parents.client, TREE_PAGES * PAGE_XIDS));
    for (uint64_t member = 1; member < 2 * TREE_PAGES; member++) {
        for (uint64_t tree = 1; tree <= TREES; tree++)
            expect_ok(parents.client,
                      slru_subtrans_set_parent(parents.client, member_of(tree, member),
                                               member_of(tree, member - 1)));
    }

    /* The tree does not fit the cache, so its commit waits for files at every stage. */
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    use_uneven_io(&config);
    const test_log test = test_log_open(&config);
    must_extend(test.client, TREE_PAGES * PAGE_XIDS - 1);
    run_crew(&config, test.log, commit_or_watch, shared);
    test_log_close(test);
    test_log_close(parents);
}
END_TEST

/* Every worker has a record on each page: one byte repeated, which tells the page and a version. */
typedef _Atomic uint8_t record_versions[SHARED_PAGES][CREW_SIZE];

static uint8_t read_record(slru_client *client, uint64_t page, unsigned index)
{
    uint8_t record[RECORD_BYTES];
    expect_ok(client, slru_pages_read(client, page, index * RECORD_BYTES, record, sizeof record));
    expect(memcmp(record, record + 1, sizeof record - 1) == 0);
    return (uint8_t)(record[0] - page);
}

static void write_record(slru_client *client, uint64_t page, unsigned index, uint8_t version)
{
    uint8_t record[RECORD_BYTES];
    memset(record, (uint8_t)(page + version), sizeof record);
    expect_ok(client,
              slru_pages_write(client, page, index * RECORD_BYTES, record, sizeof record, 0));
}

static void rewrite_records(worker *self)
{
    record_versions *versions = self->shared;
    for (int step = 0; step < 600; step++) {
        const uint64_t page = random_below(&self->random, step % 2 ? SHARED_PAGES : 2);
        _Atomic uint8_t *own = &(*versions)[page][self->index];
        expect_equal(read_record(self->client, page, self->index), *own);
        write_record(self->client, page, self->index, ++*own);
        for (unsigned other = 0; other < CREW_SIZE; other++)
            read_record(self->client, random_below(&self->random, 4), other);
    }
}

START_TEST(in_one_bank_every_page_keeps_its_contents_and_no_write_shows_in_part)
{
    record_versions *versions = shared_memory(sizeof *versions);
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    config.kind = SLRU_KIND_PAGES;
    config.banks = 1;
    config.lock_policy = (slru_lock_policy)_i;
    config.next_xid = SHARED_PAGES;
    use_uneven_io(&config);
    test_log test = test_log_open(&config);
    for (unsigned i = 0; i < SHARED_PAGES * CREW_SIZE; i++)
        write_record(test.client, i / CREW_SIZE, i % CREW_SIZE, 0);
    run_crew(&config, test.log, rewrite_records, versions);

    slru_bank_stats bank;
    expect_result(slru_stats_bank(test.log, 0, &bank), SLRU_OK, NULL);
    expect_equal(bank.lock_waits, stats_of(test.log).lock_waits);
    expect_equal(bank.lock_wait_ns > 0, bank.lock_waits > 0);
    test_log_reopen(&test, &config);
    for (unsigned i = 0; i < SHARED_PAGES * CREW_SIZE; i++)
        expect_equal(read_record(test.client, i / CREW_SIZE, i % CREW_SIZE),
                     (*versions)[i / CREW_SIZE][i % CREW_SIZE]);
    test_log_close(test);
}
END_TEST

static void come_and_go(worker *self)
{
    for (uint64_t visit = 0; visit < 40; visit++) {
        const test_log test = test_log_open(self->shared);
        const uint64_t page = visit * CREW_SIZE + self->index;
        mark_pages(test.client, page, page + 1);
        test_log_close(test);
    }
}

START_TEST(a_log_that_many_create_open_and_close_at_once_loses_nothing)
{
    const slru_config base = log_config();
    slru_config config = small_config(_i);
    config.directory = scratch_path("visited");
    slru_log *log = open_log(&base);
    run_crew(&base, log, come_and_go, &config);
    close_log(log);

    expect(!file_exists(scratch_region_path(config.directory)));
    const test_log test = test_log_open(&config);
    expect_marks(test.client, 0, 40 * CREW_SIZE);
    test_log_close(test);
}
END_TEST

void add_race_tests(Suite *suite)
{
    add_crew_test(suite, of_a_commit_and_an_abort_exactly_one_succeeds_and_lasts, 1);
    add_crew_test(suite, a_reader_sees_the_status_or_the_horizon, FORMATS);
    add_crew_test(suite, once_a_member_is_seen_committed_none_is_seen_running, 1);
    add_crew_test(suite, in_one_bank_every_page_keeps_its_contents_and_no_write_shows_in_part,
                  POLICIES);
    add_crew_test(suite, a_log_that_many_create_open_and_close_at_once_loses_nothing, FORMATS);
}
