/*
 * The library's memory orders, checked on its real sources under weak memory (see weak.h).
 *
 * A test prepares a world, and then gives weak_run two or three threads that use the public API and
 * assert what it promises. This file is traced too, so the engine's side of a protocol is written
 * with ordinary C11 atomics. All that a run changes must be in the world, which is put back after
 * each. SLRU_TEST_ROUNDS multiplies the number of runs.
 */
#include "cache/client.h"
#include "support/all.h"
#include "traced/files.h"
#include "traced/trace.h"
#include "traced/weak.h"

#include <slru/txn.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    BUFFERS = SLRU_BUFFERS_MIN,
    OFFSET = 100, /* within each page, of the xid that a test changes or looks up */
    LSN = 1000
};

/* ---- The world ---------------------------------------------------------------------------- */

typedef struct world {
    slru_config config;
    slru_log *log;
    slru_client *clients[WEAK_THREADS]; /* one for each thread */
    uint64_t pages;
    unsigned seen; /* by a snapshot */
    uint64_t needed;
    bool in_group;
    uint64_t record_position; /* where the commit record went */

    /* The engine's own shared memory. */
    _Atomic uint64_t wal_position;
    _Atomic uint64_t wal_flushed;
} world;

static int flush_wal(void *context, uint64_t lsn)
{
    world *self = context;

    atomic_store_explicit(&self->wal_flushed, lsn, memory_order_relaxed);
    return 0;
}

/* A commit log with four buffers and no summary, in the format whose files are simplest to read. */
static world *create_world(void)
{
    world *self = calloc(1, sizeof *self);

    expect(self != NULL);
    self->config = small_config(SLRU_FORMAT_POSTGRES);
    self->config.flags |= SLRU_MOVABLE_CLIENTS;
    self->config.max_clients = WEAK_THREADS;
    self->config.timeout_ms = SLRU_NONE;
    self->config.lock_policy = SLRU_LOCK_SLEEP;
    self->config.io = memory_files_create();
    self->config.wal_flush = flush_wal;
    self->config.wal_context = self;
    return self;
}

static void give_region(world *self)
{
    slru_layout layout;

    expect_result(slru_plan(&self->config, &layout, NULL), SLRU_OK, NULL);
    self->config.memory_size = (size_t)layout.bytes;
    self->config.memory = trace_new_region(self->config.memory_size);
}

static void open_world(world *self)
{
    give_region(self);
    self->log = open_log(&self->config);
    for (size_t i = 0; i < WEAK_THREADS; i++)
        self->clients[i] = open_client(self->log);
}

static void run(weak_program program, uint32_t runs)
{
    const char *rounds = getenv("SLRU_TEST_ROUNDS");

    weak_run(&program, runs * (rounds != NULL ? (uint32_t)strtoul(rounds, NULL, 10) : 1));
}

static uint64_t xid_on(uint64_t page)
{
    return page * SLRU_CLOG_XIDS_PER_PAGE + OFFSET;
}

/* The oldest page has aborted the xid after xid_on, and the others have committed it. */
static slru_status marker_of(uint64_t page)
{
    return page == 0 ? SLRU_ABORTED : SLRU_COMMITTED;
}

/* All pages are clean, and the last BUFFERS are cached. */
static world *create_commit_log(uint64_t pages)
{
    world *self = create_world();

    open_world(self);
    self->pages = pages;

    slru_client *client = self->clients[0];

    for (uint64_t page = 0; page < pages; page++) {
        expect_ok(client, slru_clog_extend(client, xid_on(page)));
        expect_ok(client, slru_clog_finish(client, xid_on(page) + 1, NULL, marker_of(page), 0));
        expect_ok(client, slru_checkpoint(client));
    }
    return self;
}

static int stored_status(const world *self, uint64_t xid)
{
    const slru_io *io = self->config.io;
    const int file = io->open(io->context, -1, "0000", SLRU_IO_READ);
    uint8_t byte;

    expect(file >= 0);
    expect_equal(io->read(io->context, file, &byte, 1, xid / 4), 1);
    return byte >> xid % 4 * 2 & 3;
}

static void commit(slru_client *client, uint64_t xid)
{
    expect_ok(client, slru_clog_commit(client, xid, 0));
}

static void checkpoint(void *state)
{
    slru_client *client = ((world *)state)->clients[1];

    expect_ok(client, slru_checkpoint(client));
}

/* ---- The slot's sequence (I3, I5) --------------------------------------------------------- */

static void look_at_cached_pages(void *state)
{
    const world *self = state;
    slru_client *client = self->clients[0];

    for (uint64_t page = 0; page < self->pages; page++) {
        const int status = slru_clog_try_get(client, xid_on(page) + 1, NULL);

        if (status != SLRU_EUNCACHED)
            expect_call(client, status, (int)marker_of(page));
    }
}

static void bring_in_oldest_page(void *state)
{
    commit(((world *)state)->clients[1], xid_on(0));
}

START_TEST(a_lookup_never_reads_the_next_page_in_its_slot)
{
    world *self = create_commit_log(BUFFERS + 1);

    run((weak_program){{look_at_cached_pages, bring_in_oldest_page}, NULL, self}, 10000);
}
END_TEST

static void write_pairs(void *state)
{
    slru_client *client = ((world *)state)->clients[0];

    for (uint64_t value = 1; value <= 2; value++) {
        const uint64_t pair[] = {value, value};

        expect_ok(client, slru_pages_write(client, 0, 0, pair, sizeof pair, 0));
    }
}

static void read_pair(void *state)
{
    slru_client *client = ((world *)state)->clients[1];
    uint64_t pair[2];

    expect_ok(client, slru_pages_read(client, 0, 0, pair, sizeof pair));
    expect_equal(pair[0], pair[1]);
}

static world *create_plain_page(void)
{
    world *self = create_world();

    self->config.kind = SLRU_KIND_PAGES;
    self->config.format = SLRU_FORMAT_NATIVE;
    open_world(self);
    expect_ok(self->clients[0], slru_pages_extend(self->clients[0], 0));
    return self;
}

START_TEST(a_read_never_shows_half_a_write)
{
    run((weak_program){{write_pairs, read_pair}, NULL, create_plain_page()}, 5000);
}
END_TEST

static void write_one_byte(void *state)
{
    slru_client *client = ((world *)state)->clients[0];

    expect_ok(client, slru_pages_write(client, 0, 3, "\xFF", 1, 0));
}

/* Whichever comes first, the word ends with both changes. */
static void set_lowest_bit(void *state)
{
    slru_client *client = ((world *)state)->clients[1];
    uint64_t word = 0;
    int result;

    while ((result = slru_pages_compare_swap(client, 0, 0, &word, word | 1, 0)) == 0)
        continue;
    expect_call(client, result, 1);
}

static void expect_both_changes(void *state)
{
    slru_client *client = ((world *)state)->clients[2];
    uint64_t word;

    expect_ok(client, slru_pages_read(client, 0, 0, &word, sizeof word));
    expect((word & 1) != 0 && word > 1);
}

START_TEST(a_write_never_undoes_a_swap)
{
    run((weak_program){{write_one_byte, set_lowest_bit}, expect_both_changes, create_plain_page()},
        4000);
}
END_TEST

/* ---- Holds (I4) --------------------------------------------------------------------------- */

/* The eviction takes the first page that has not been used, and the commits begin with that. */
static void commit_on_cached_pages(void *state)
{
    const world *self = state;

    for (uint64_t page = 1; page < BUFFERS; page++)
        commit(self->clients[0], xid_on(page));
}

static void expect_commits(void *state)
{
    const world *self = state;
    slru_client *client = self->clients[2];

    expect_ok(client, slru_checkpoint(client));
    for (uint64_t page = 0; page < BUFFERS; page++) {
        expect_call(client, slru_clog_get(client, xid_on(page)), SLRU_COMMITTED);
        expect_equal(stored_status(self, xid_on(page)), SLRU_COMMITTED);
    }
}

START_TEST(an_eviction_never_drops_a_commit)
{
    world *self = create_commit_log(BUFFERS + 1);

    run((weak_program){{commit_on_cached_pages, bring_in_oldest_page}, expect_commits, self}, 2000);
}
END_TEST

static void commit_on_first_page(void *state)
{
    commit(((world *)state)->clients[0], xid_on(0));
}

static void expect_commit_in_next_checkpoint(void *state)
{
    checkpoint(state);
    expect_equal(stored_status(state, xid_on(0)), SLRU_COMMITTED);
}

START_TEST(a_write_never_takes_a_changed_page_for_clean)
{
    world *self = create_commit_log(1);

    commit(self->clients[0], xid_on(0) + 2);
    run((weak_program){{commit_on_first_page, checkpoint}, expect_commit_in_next_checkpoint, self},
        2000);
}
END_TEST

static void checkpoint_what_is_seen(void *state)
{
    if (slru_clog_get(((world *)state)->clients[1], xid_on(0)) == SLRU_COMMITTED)
        expect_commit_in_next_checkpoint(state);
}

START_TEST(a_checkpoint_has_a_commit_whose_slot_is_still_held)
{
    run((weak_program){{commit_on_first_page, checkpoint_what_is_seen}, NULL, create_commit_log(1)},
        2000);
}
END_TEST

/* ---- Reservations (I14) ------------------------------------------------------------------- */

static void reserve_next_to_go(void *state)
{
    slru_client *client = ((world *)state)->clients[0];
    const uint64_t xid = xid_on(1);

    expect_ok(client, slru_clog_reserve(client, &xid, 1));
}

static void expect_reserved_page_cached(void *state)
{
    expect(slot_of(((world *)state)->log, 1).state & SLRU_SLOT_USED);
}

static void add_two_pages(void *state)
{
    const world *self = state;

    expect_ok(self->clients[1], slru_clog_extend(self->clients[1], xid_on(self->pages + 1)));
}

/* The second time, the page has been reserved before. */
START_TEST(an_eviction_never_takes_a_reserved_page)
{
    world *self = create_commit_log(BUFFERS + 1);

    if (_i == 1) {
        reserve_next_to_go(self);
        expect_ok(self->clients[0], slru_clog_reserve(self->clients[0], NULL, 0));
    }
    run((weak_program){{reserve_next_to_go, add_two_pages}, expect_reserved_page_cached, self},
        1500);
}
END_TEST

/* ---- Watches (I6) ------------------------------------------------------------------------- */

/* A page that is read in passing is kept by the client, and gets no slot. */
static void read_oldest_page(void *state)
{
    slru_client *client = ((world *)state)->clients[0];
    int8_t status;

    expect_ok(client, slru_clog_get_range(client, xid_on(0), 1, &status));
}

static void change_and_write_oldest_page(void *state)
{
    bring_in_oldest_page(state);
    checkpoint(state);
}

static void expect_no_outdated_copy(void *state)
{
    const world *self = state;
    slru_client *client = self->clients[1];

    for (uint64_t page = self->pages; slot_of(self->log, 0).state != 0; page++) {
        expect_ok(client, slru_clog_extend(client, xid_on(page)));
        expect_ok(client, slru_checkpoint(client));
    }
    client = self->clients[0];
    expect_call(client, slru_clog_get(client, xid_on(0)), SLRU_COMMITTED);
}

START_TEST(a_write_ends_every_watch_on_its_page)
{
    world *self = create_commit_log(BUFFERS + 1);

    run((weak_program){{read_oldest_page, change_and_write_oldest_page},
                       expect_no_outdated_copy,
                       self},
        1500);
}
END_TEST

/* ---- The summary (I11) -------------------------------------------------------------------- */

enum {
    SMALL_SUMMARY_BYTES = 4096,
    SUMMARISED_PAGES = 16,
    ABORT_EVERY = 128 /* which makes a digest of some hundred bytes */
};

/* No two pages have the same xids aborted. */
static uint64_t aborted_on(uint64_t page)
{
    return page * SLRU_CLOG_XIDS_PER_PAGE + ABORT_EVERY + page;
}

static void look_at_old_pages(void *state)
{
    const world *self = state;
    slru_client *client = self->clients[0];

    for (uint64_t page = 1; page < self->pages; page++) {
        const int status = slru_clog_try_get(client, aborted_on(page), NULL);

        if (status != SLRU_EUNCACHED)
            expect_call(client, status, SLRU_ABORTED);
    }
}

static void add_page(void *state)
{
    const world *self = state;

    expect_ok(self->clients[1], slru_clog_extend(self->clients[1], xid_on(self->pages)));
}

START_TEST(a_lookup_never_believes_a_digest_that_is_being_replaced)
{
    world *self = create_world();

    self->config.summary_bytes = SMALL_SUMMARY_BYTES;
    self->config.oldest_xid = self->config.next_xid = SLRU_CLOG_XIDS_PER_PAGE;
    self->pages = SUMMARISED_PAGES;
    open_world(self);

    slru_client *client = self->clients[1];

    for (uint64_t page = 1; page < self->pages; page++) {
        const uint64_t first = page * SLRU_CLOG_XIDS_PER_PAGE;

        expect_ok(client, slru_clog_extend(client, first));
        for (uint64_t xid = first; xid < first + SLRU_CLOG_XIDS_PER_PAGE; xid++) {
            const bool aborts = xid % ABORT_EVERY == page;

            expect_ok(client,
                      aborts ? slru_clog_abort(client, xid) : slru_clog_commit(client, xid, 0));
        }
        expect_ok(client, slru_checkpoint(client));
    }

    /* The summary answers for some pages, and is too full to have them all. */
    look_at_old_pages(self);
    expect_at_least(stats_of(self->log).counters.summary_hits, 1);
    expect_call(client, slru_clog_try_get(client, aborted_on(1), NULL), SLRU_EUNCACHED);
    run((weak_program){{look_at_old_pages, add_page}, NULL, self}, 2000);
}
END_TEST

static void move_oldest_digest(void *state)
{
    const slru_summary *summary = &((world *)state)->clients[2]->parts.summary;

    if (slru_lock_try(&summary->ring->lock) == SLRU_REFUSED)
        return;
    (void)slru_ring_advance(summary, true);
    slru_lock_release(&summary->ring->lock);
}

static void commit_on_oldest_page(void *state)
{
    world *self = state;

    commit(self->clients[1], xid_on(0));
    atomic_store_explicit(&self->wal_position, LSN, memory_order_release);
}

/* A batch asks the summary before the slot. */
static void look_for_that_commit(void *state)
{
    const world *self = state;
    const uint64_t xid = xid_on(0);
    const bool is_known = atomic_load_explicit(&self->wal_position, memory_order_acquire) == LSN;
    int8_t status;

    expect_ok(self->clients[0], slru_clog_get_many(self->clients[0], &xid, 1, &status));
    expect(status == SLRU_COMMITTED || (status == SLRU_IN_PROGRESS && !is_known));
}

START_TEST(a_digest_on_the_move_never_outlives_a_change_of_its_page)
{
    world *self = create_world();

    self->config.summary_bytes = SMALL_SUMMARY_BYTES;
    open_world(self);
    for (uint64_t page = 0; page <= BUFFERS; page++) {
        expect_ok(self->clients[0], slru_clog_extend(self->clients[0], xid_on(page)));
        checkpoint(self);
    }
    look_for_that_commit(self);
    expect_equal(stats_of(self->log).counters.summary_hits, 1);
    run((weak_program){{look_for_that_commit, commit_on_oldest_page, move_oldest_digest},
                       look_for_that_commit,
                       self},
        500);
}
END_TEST

/* ---- Begun commits (I8) and trees (I2) ---------------------------------------------------- */

/* The engine orders nothing by itself. */
static void log_and_commit(void *state)
{
    world *self = state;
    slru_client *client = self->clients[0];

    expect_ok(client, slru_clog_begin_commit(client, xid_on(0)));
    atomic_store_explicit(&self->wal_position, LSN, memory_order_relaxed);
    commit(client, xid_on(0));
}

static void checkpoint_from_wal_position(void *state)
{
    world *self = state;
    const uint64_t redo_start = atomic_load_explicit(&self->wal_position, memory_order_relaxed);

    checkpoint(self);
    if (redo_start >= LSN)
        expect_equal(stored_status(self, xid_on(0)), SLRU_COMMITTED);
}

START_TEST(a_checkpoint_has_every_commit_before_its_redo_point)
{
    run((weak_program){{log_and_commit, checkpoint_from_wal_position}, NULL, create_commit_log(1)},
        3000);
}
END_TEST

/* The other way round: the checkpoint moves the position, as to a new WAL file, and we read it. */
static void log_at_wal_position(void *state)
{
    world *self = state;
    slru_client *client = self->clients[0];
    const uint64_t xid = xid_on(0);

    expect_ok(client, self->in_group ? slru_clog_begin_group(client, &xid, 1)
                                     : slru_clog_begin_commit(client, xid));
    self->record_position = atomic_load_explicit(&self->wal_position, memory_order_relaxed);
    commit(client, xid);
}

static void move_wal_position_and_checkpoint(void *state)
{
    atomic_store_explicit(&((world *)state)->wal_position, LSN, memory_order_relaxed);
    checkpoint(state);
}

static void expect_commit_stored_or_redone(void *state)
{
    const world *self = state;

    if (self->record_position < LSN)
        expect_equal(stored_status(self, xid_on(0)), SLRU_COMMITTED);
}

/* Only the fences in slru_begin_commit, slru_begin_group and slru_await_commits make this so. */
START_TEST(a_commit_that_a_checkpoint_misses_is_logged_after_its_redo_point)
{
    world *self = create_commit_log(1);

    self->in_group = _i == 1;
    run((weak_program){{log_at_wal_position, move_wal_position_and_checkpoint},
                       expect_commit_stored_or_redone,
                       self},
        500);
}
END_TEST

/* It may be refused at the beginning, and never later. */
static void commit_if_begun(void *state)
{
    slru_client *client = ((world *)state)->clients[0];

    if (slru_clog_begin_commit(client, xid_on(0)) == SLRU_OK)
        commit(client, xid_on(0));
}

static void try_to_abort(void *state)
{
    const int result = slru_clog_abort(((world *)state)->clients[1], xid_on(0));

    expect(result == SLRU_OK || result == SLRU_EBUSY || result == SLRU_ECONFLICT);
}

START_TEST(no_abort_overtakes_a_begun_commit)
{
    run((weak_program){{commit_if_begun, try_to_abort}, NULL, create_commit_log(1)}, 4000);
}
END_TEST

static void truncate_past_commit(void *state)
{
    slru_client *client = ((world *)state)->clients[1];

    expect_ok(client, slru_clog_truncate(client, xid_on(0) + 1));
}

START_TEST(no_truncation_overtakes_a_begun_commit)
{
    run((weak_program){{commit_if_begun, truncate_past_commit}, NULL, create_commit_log(1)}, 2000);
}
END_TEST

static void commit_tree(void *state)
{
    slru_client *client = ((world *)state)->clients[0];
    const uint64_t subxids[] = {xid_on(0) + 64, xid_on(1)};

    expect_ok(client, slru_clog_commit_tree(client, xid_on(0), subxids, COUNT_OF(subxids), 0));
}

static void look_at_tree(void *state)
{
    slru_client *client = ((world *)state)->clients[1];
    const uint64_t members[] = {xid_on(0), xid_on(1), xid_on(0) + 64, xid_on(0)};
    bool has_committed = false;

    for (size_t i = 0; i < COUNT_OF(members); i++) {
        const int status = slru_clog_get(client, members[i]);

        expect(status >= 0 && !(has_committed && status == SLRU_IN_PROGRESS));
        has_committed |= status == SLRU_COMMITTED;
    }
}

START_TEST(a_tree_never_shows_half_committed)
{
    run((weak_program){{commit_tree, look_at_tree}, NULL, create_commit_log(2)}, 3000);
}
END_TEST

/* ---- The WAL rule (I7) -------------------------------------------------------------------- */

static void commit_with_lsn(void *state)
{
    slru_client *client = ((world *)state)->clients[0];

    expect_ok(client, slru_clog_commit(client, xid_on(0), LSN));
}

static void checkpoint_after_the_wal(void *state)
{
    world *self = state;

    checkpoint(self);
    if (stored_status(self, xid_on(0)) == SLRU_COMMITTED)
        expect_equal(atomic_load_explicit(&self->wal_flushed, memory_order_relaxed), LSN);
}

START_TEST(no_commit_reaches_a_file_before_its_wal)
{
    world *self = create_commit_log(1);

    commit(self->clients[0], xid_on(0) + 2);
    run((weak_program){{commit_with_lsn, checkpoint_after_the_wal}, NULL, self}, 2000);
}
END_TEST

static void look_up_with_lsn(void *state)
{
    uint64_t lsn;

    if (slru_clog_get_lsn(((world *)state)->clients[1], xid_on(0), &lsn) == SLRU_COMMITTED)
        expect_equal(lsn, LSN);
}

START_TEST(a_commit_is_never_seen_without_its_lsn)
{
    run((weak_program){{commit_with_lsn, look_up_with_lsn}, NULL, create_commit_log(1)}, 3000);
}
END_TEST

/* ---- Snapshots, and their race with oldest_needed ----------------------------------------- */

static int redo_nothing(void *context, slru_client *client)
{
    (void)context;
    (void)client;
    return 0;
}

static void commit_own(slru_client *client)
{
    expect_ok(client, slru_txn_precommit(client));
    expect_ok(client, slru_txn_commit(client, 0));
}

/* The first client is running xid 1, and xid 40, which is in another word, is detached. */
static world *create_transactions(void)
{
    world *self = create_world();
    slru_snapshot *snapshot;
    uint64_t xid;

    self->config.format = SLRU_FORMAT_NATIVE;
    give_region(self);
    expect_result(slru_txn_open(&self->config, redo_nothing, NULL, &self->log, NULL), 0, NULL);
    for (size_t i = 0; i < WEAK_THREADS; i++)
        self->clients[i] = open_client(self->log);
    expect_ok(self->clients[0], slru_txn_begin(self->clients[0], &xid));
    while (xid < 40) {
        expect_ok(self->clients[1], slru_txn_begin(self->clients[1], &xid));
        expect_ok(self->clients[1], slru_txn_precommit(self->clients[1]));
        expect_ok(self->clients[1], xid < 40 ? slru_txn_commit(self->clients[1], 0)
                                             : slru_txn_detach(self->clients[1], xid));
    }

    /* So that no run has to allocate, and the second client's bit is set but idle. */
    expect_ok(self->clients[2], slru_txn_oldest_needed(self->clients[2], &xid));
    expect_ok(self->clients[1], slru_snapshot_take(self->clients[1], &snapshot));
    slru_snapshot_release(snapshot);
    return self;
}

static void commit_prepared(slru_client *client)
{
    expect_ok(client, slru_clog_begin_commit(client, 40));
    commit(client, 40);
}

static void commit_newer_then_older(void *state)
{
    commit_prepared(((world *)state)->clients[0]);
    commit_own(((world *)state)->clients[0]);
}

static void commit_older(void *state)
{
    commit_own(((world *)state)->clients[0]);
}

/* Returns a bit for each of the two xids that the snapshot sees, and leaves it held. */
static unsigned take_and_ask(slru_client *client)
{
    slru_snapshot *snapshot;
    bool older;
    bool newer;

    expect_ok(client, slru_snapshot_take(client, &snapshot));
    expect_ok(client, slru_snapshot_sees(snapshot, 1, &older));
    expect_ok(client, slru_snapshot_sees(snapshot, 40, &newer));
    return (unsigned)older | (unsigned)newer << 1;
}

static void take_snapshot(void *state)
{
    world *self = state;

    self->seen = take_and_ask(self->clients[1]);
}

static void expect_prefix(void *state)
{
    expect(((world *)state)->seen != 1);
}

START_TEST(a_snapshot_sees_a_prefix_of_the_commits)
{
    run((weak_program){{commit_newer_then_older, take_snapshot},
                       expect_prefix,
                       create_transactions()},
        2000);
}
END_TEST

static void commit_and_find_needed(void *state)
{
    world *self = state;

    commit_older(self);
    expect_ok(self->clients[2], slru_txn_oldest_needed(self->clients[2], &self->needed));
}

static void expect_horizon_kept(void *state)
{
    world *self = state;

    /* The race may also have cleared the taker's bit, which only a later call would show. */
    expect_ok(self->clients[2], slru_txn_oldest_needed(self->clients[2], &self->needed));
    expect(self->seen == 1 || self->needed == 1);
}

START_TEST(oldest_needed_never_passes_a_snapshot)
{
    run((weak_program){{commit_and_find_needed, take_snapshot},
                       expect_horizon_kept,
                       create_transactions()},
        2000);
}
END_TEST

static void run_transaction(void *state)
{
    slru_client *client = ((world *)state)->clients[1];
    uint64_t xid;

    expect_ok(client, slru_txn_begin(client, &xid));
    commit_own(client);
}

START_TEST(no_live_transaction_is_taken_for_a_dead_clients)
{
    run((weak_program){{commit_and_find_needed, run_transaction}, NULL, create_transactions()},
        1000);
}
END_TEST

void add_tests(Suite *suite)
{
    add_test(suite, a_lookup_never_reads_the_next_page_in_its_slot);
    add_test(suite, a_read_never_shows_half_a_write);
    add_test(suite, a_write_never_undoes_a_swap);
    add_test(suite, an_eviction_never_drops_a_commit);
    add_test(suite, a_write_never_takes_a_changed_page_for_clean);
    add_test(suite, a_checkpoint_has_a_commit_whose_slot_is_still_held);
    add_loop_test(suite, an_eviction_never_takes_a_reserved_page, 2);
    add_test(suite, a_write_ends_every_watch_on_its_page);
    add_test(suite, a_lookup_never_believes_a_digest_that_is_being_replaced);
    add_test(suite, a_digest_on_the_move_never_outlives_a_change_of_its_page);
    add_test(suite, a_checkpoint_has_every_commit_before_its_redo_point);
    add_loop_test(suite, a_commit_that_a_checkpoint_misses_is_logged_after_its_redo_point, 2);
    add_test(suite, no_abort_overtakes_a_begun_commit);
    add_test(suite, no_truncation_overtakes_a_begun_commit);
    add_test(suite, a_tree_never_shows_half_committed);
    add_test(suite, no_commit_reaches_a_file_before_its_wal);
    add_test(suite, a_commit_is_never_seen_without_its_lsn);
    add_test(suite, a_snapshot_sees_a_prefix_of_the_commits);
    add_test(suite, oldest_needed_never_passes_a_snapshot);
    add_test(suite, no_live_transaction_is_taken_for_a_dead_clients);
}
