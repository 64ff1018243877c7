/*
 * What would contend on a machine with many cores: the distinct cache lines of the region that one
 * call reads and writes, and the locks that it takes. Each call must take no lock, and touch as
 * much among 8 clients as among 128. The output has the table of docs/performance.md.
 */
#include "support/all.h"
#include "traced/trace.h"

#include <slru/txn.h>
#include <stdio.h>
#include <string.h>

enum {
    LINE_BYTES = 64,
    FEW = 8,
    MANY = 128,
    TRIES = 5, /* since one lookup in 1,000 also leaves a sample */
    PAGES = 40,
    XIDS_PER_TURN = 4,
    SET_SIZE = 1 << 14
};

/* ---- Counting ----------------------------------------------------------------------------- */

typedef struct set {
    uintptr_t members[SET_SIZE];
    uint32_t count;
} set;

static uintptr_t *place_of(set *self, uintptr_t member)
{
    size_t index = member * 2654435761U % SET_SIZE;

    while (self->members[index] != 0 && self->members[index] != member)
        index = (index + 1) % SET_SIZE;
    return &self->members[index];
}

static void add(set *self, uintptr_t member)
{
    uintptr_t *place = place_of(self, member);

    self->count += *place == 0;
    *place = member;
    expect(self->count < SET_SIZE);
}

typedef struct footprint {
    uint32_t read; /* lines of the region that were only read */
    uint32_t written;
    uint32_t private_lines; /* of the handle and the clients, which a process's threads share */
    uint32_t locks;
} footprint;

static struct {
    set touched;
    set written;
    set private_lines;
    uint32_t locks;
} tally;

/* What these instructions access is left out of the count. */
static set ignored_sites;

static bool takes_lock(const trace_event *event)
{
    return event->action == TRACE_LOCK || event->action == TRACE_TRY_LOCK;
}

/* A compare-and-swap takes its line from the other cores even if it fails. */
static uint64_t count_event(const trace_event *event)
{
    const uintptr_t start = (uintptr_t)event->address;
    const bool writes = event->action != TRACE_READ && event->action != TRACE_LOAD;

    tally.locks += takes_lock(event);
    if (event->bytes == 0 || *place_of(&ignored_sites, (uintptr_t)event->site) != 0)
        return trace_perform(event);
    for (uintptr_t line = start / LINE_BYTES; line * LINE_BYTES < start + event->bytes; line++) {
        if (trace_is_in_heap(event->address))
            add(&tally.private_lines, line);
        if (trace_is_in_region(event->address))
            add(&tally.touched, line);
        if (trace_is_in_region(event->address) && writes)
            add(&tally.written, line);
    }
    return trace_perform(event);
}

static uint64_t ignore_site(const trace_event *event)
{
    tally.locks += takes_lock(event);
    add(&ignored_sites, (uintptr_t)event->site);
    return trace_perform(event);
}

static void start_counting(trace_observer *observer)
{
    memset(&tally, 0, sizeof tally);
    trace_observe(observer);
}

static footprint stop_counting(void)
{
    trace_observe(trace_perform);
    return (footprint){tally.touched.count - tally.written.count, tally.written.count,
                       tally.private_lines.count, tally.locks};
}

/* ---- The calls ---------------------------------------------------------------------------- */

/* Each turn has XIDS_PER_TURN xids of its own, on the newest page. */
typedef struct turn {
    slru_log *log;
    slru_client *client;
    uint64_t xid;
} turn;

static footprint look_up(turn at)
{
    expect_ok(at.client, slru_clog_commit(at.client, at.xid, 0));
    start_counting(count_event);
    expect_call(at.client, slru_clog_get(at.client, at.xid), SLRU_COMMITTED);
    return stop_counting();
}

static footprint look_up_in_summary(turn at)
{
    const uint64_t hits = stats_of(at.log).counters.summary_hits;

    start_counting(count_event);
    expect_call(at.client, slru_clog_get(at.client, 1), SLRU_COMMITTED);

    const footprint counted = stop_counting();

    expect_equal(stats_of(at.log).counters.summary_hits, hits + 1);
    return counted;
}

static footprint commit(turn at)
{
    start_counting(count_event);
    expect_ok(at.client, slru_clog_commit(at.client, at.xid, at.xid));
    return stop_counting();
}

static footprint begin_and_commit(turn at)
{
    start_counting(count_event);
    expect_ok(at.client, slru_clog_begin_commit(at.client, at.xid));
    expect_ok(at.client, slru_clog_commit(at.client, at.xid, at.xid));
    return stop_counting();
}

static footprint commit_tree(turn at)
{
    const uint64_t subxids[] = {at.xid + 1, at.xid + 2, at.xid + 3};

    start_counting(count_event);
    expect_ok(at.client,
              slru_clog_commit_tree(at.client, at.xid, subxids, COUNT_OF(subxids), at.xid));
    return stop_counting();
}

static footprint reserve_and_commit(turn at)
{
    start_counting(count_event);
    expect_ok(at.client, slru_clog_reserve(at.client, &at.xid, 1));
    expect_ok(at.client, slru_clog_commit(at.client, at.xid, at.xid));
    return stop_counting();
}

static footprint set_parent(turn at)
{
    start_counting(count_event);
    expect_ok(at.client, slru_subtrans_set_parent(at.client, at.xid + 1, at.xid));
    return stop_counting();
}

static footprint get_parent(turn at)
{
    uint64_t parent;

    expect_ok(at.client, slru_subtrans_set_parent(at.client, at.xid + 1, at.xid));
    start_counting(count_event);
    expect_ok(at.client, slru_subtrans_get_parent(at.client, at.xid + 1, &parent));
    expect_equal(parent, at.xid);
    return stop_counting();
}

static footprint compare_swap(turn at)
{
    const uint32_t offset = (uint32_t)(at.xid / XIDS_PER_TURN * sizeof(uint64_t));
    uint64_t expected = 0;

    start_counting(count_event);
    expect_call(at.client,
                slru_pages_compare_swap(at.client, PAGES - 1, offset, &expected, 1, at.xid), 1);
    return stop_counting();
}

static footprint checkpoint_after_commit(turn at, uint64_t lsn, trace_observer *observer)
{
    const uint64_t flushes = stats_of(at.log).counters.wal_flushes;

    expect_ok(at.client, slru_clog_commit(at.client, at.xid, lsn));
    start_counting(observer);
    expect_ok(at.client, slru_checkpoint(at.client));

    const footprint counted = stop_counting();

    expect_equal(stats_of(at.log).counters.wal_flushes, flushes + (lsn != 0));
    return counted;
}

/* What a checkpoint that calls the hook does beyond one that has no need to. */
static footprint call_wal_hook(turn at)
{
    const footprint without = checkpoint_after_commit(at, 0, ignore_site);

    at.xid++;

    footprint with = checkpoint_after_commit(at, at.xid, count_event);

    with.locks = with.locks > without.locks ? with.locks - without.locks : 0;
    return with;
}

typedef struct row {
    const char *name;
    footprint (*call)(turn at);
    slru_kind kind;
    bool checkpoints; /* and so would wait for a begun commit */
} row;

static const row rows[] = {
    {.name = "Lookup in a buffer", .call = look_up},
    {.name = "Lookup in the summary", .call = look_up_in_summary},
    {.name = "Commit", .call = commit},
    {.name = "Begin and commit", .call = begin_and_commit},
    {.name = "Commit of a tree of four", .call = commit_tree},
    {.name = "Reserve and commit", .call = reserve_and_commit},
    {.name = "Setting a parent", .call = set_parent, .kind = SLRU_KIND_SUBTRANS},
    {.name = "Lookup of a parent", .call = get_parent, .kind = SLRU_KIND_SUBTRANS},
    {.name = "Compare-and-swap", .call = compare_swap, .kind = SLRU_KIND_PAGES},
    {.name = "Call of the WAL hook", .call = call_wal_hook, .checkpoints = true},
};

/* ---- The crowd ---------------------------------------------------------------------------- */

static int flush_wal(void *context, uint64_t lsn)
{
    (void)context;
    (void)lsn;
    return 0;
}

static slru_config traced_config(slru_kind kind, uint32_t clients)
{
    static unsigned opened;
    slru_config config = log_config();
    slru_layout layout;

    config.directory = scratch_path("log-%u", opened++);
    config.flags |= SLRU_NO_SYNC;
    config.kind = kind;
    config.max_clients = clients;
    config.wal_flush = flush_wal;
    expect_result(slru_plan(&config, &layout, NULL), SLRU_OK, NULL);
    config.memory_size = (size_t)layout.bytes;
    config.memory = trace_new_region(config.memory_size);
    return config;
}

/* Returns the first xid of the newest page. A commit log's first page ends up in the summary. */
static uint64_t fill(slru_client *client, slru_kind kind)
{
    const uint64_t last_page = PAGES - 1;

    if (kind == SLRU_KIND_PAGES) {
        expect_ok(client, slru_pages_extend(client, last_page));
        return 0;
    }
    if (kind == SLRU_KIND_SUBTRANS) {
        expect_ok(client, slru_subtrans_extend(client, last_page * SLRU_SUBTRANS_XIDS_PER_PAGE));
        return last_page * SLRU_SUBTRANS_XIDS_PER_PAGE;
    }
    expect_ok(client, slru_clog_extend(client, 1));
    for (uint64_t xid = 1; xid < SLRU_CLOG_XIDS_PER_PAGE; xid++)
        expect_ok(client, slru_clog_commit(client, xid, 0));
    expect_ok(client, slru_checkpoint(client));
    expect_ok(client, slru_clog_extend(client, last_page * SLRU_CLOG_XIDS_PER_PAGE));
    return last_page * SLRU_CLOG_XIDS_PER_PAGE;
}

static uint32_t lines_of(footprint counted)
{
    return counted.read + counted.written + counted.private_lines;
}

/*
 * The last of the clients makes the call, after each of the others has. If they are `busy`, each is
 * then in the middle of a commit.
 */
static footprint measure(const row *subject, uint32_t clients, bool busy)
{
    const slru_config config = traced_config(subject->kind, clients);
    turn at = {.log = open_log(&config)};
    footprint least = {.read = SET_SIZE};
    uint32_t locks = 0;

    for (uint32_t i = 0; i < clients; i++) {
        at.client = open_client(at.log);
        if (i == 0)
            at.xid = fill(at.client, subject->kind);
        subject->call(at);
        at.xid += XIDS_PER_TURN;
        if (busy && i < clients - 1) {
            expect_ok(at.client, slru_clog_reserve(at.client, &at.xid, 1));
            expect_ok(at.client, slru_clog_begin_commit(at.client, at.xid));
            at.xid += XIDS_PER_TURN;
        }
    }
    for (uint32_t i = 0; i < TRIES; i++, at.xid += XIDS_PER_TURN) {
        const footprint counted = subject->call(at);

        locks = counted.locks > locks ? counted.locks : locks;
        least = lines_of(counted) < lines_of(least) ? counted : least;
    }
    slru_abandon(at.log);
    least.locks = locks;
    expect(least.read + least.written > 0);
    return least;
}

static bool scales(const row *subject, bool busy)
{
    const footprint few = measure(subject, FEW, busy);
    const footprint many = measure(subject, MANY, busy);
    const bool holds = memcmp(&few, &many, sizeof few) == 0 && many.locks == 0;

    if (!busy)
        printf("# | %s | %" PRIu32 " | %" PRIu32 " | %" PRIu32 " |\n", subject->name, many.read,
               many.written, many.locks);
    if (!holds)
        printf("#   among %d and %d %s clients: %" PRIu32 " and %" PRIu32 " lines read, %" PRIu32
               " and %" PRIu32 " written, %" PRIu32 " and %" PRIu32 " private, %" PRIu32
               " and %" PRIu32 " locks\n",
               FEW, MANY, busy ? "busy" : "idle", few.read, many.read, few.written, many.written,
               few.private_lines, many.private_lines, few.locks, many.locks);
    expect_equal(fflush(stdout), 0);
    return holds;
}

START_TEST(no_call_grows_with_the_clients)
{
    bool all_hold = true;

    printf("# | Call | Lines only read | Lines written | Locks |\n# |---|---:|---:|---:|\n");
    for (const row *subject = rows; subject < rows + COUNT_OF(rows); subject++) {
        bool holds = scales(subject, false);

        if (subject->kind == SLRU_KIND_CLOG && !subject->checkpoints)
            holds &= scales(subject, true);
        all_hold &= holds;
        memset(&ignored_sites, 0, sizeof ignored_sites);
    }
    expect(all_hold);
}
END_TEST

static int redo_nothing(void *context, slru_client *client)
{
    (void)context;
    (void)client;
    return 0;
}

static footprint transact(slru_client *client, bool finds_horizon)
{
    slru_snapshot *snapshot;
    uint64_t xid;
    bool seen;

    start_counting(count_event);
    expect_ok(client, slru_txn_begin(client, &xid));
    expect_ok(client, slru_snapshot_take(client, &snapshot));
    expect_ok(client, slru_snapshot_sees(snapshot, 1, &seen));
    expect_ok(client, slru_txn_precommit(client));
    expect_ok(client, slru_txn_commit(client, 0));
    slru_snapshot_release(snapshot);
    if (finds_horizon)
        expect_ok(client, slru_txn_oldest_needed(client, &xid));
    return stop_counting();
}

/*
 * Returns the lines of the region that the last client touches, once the others have fallen idle.
 */
static uint32_t measure_transaction(uint32_t clients, bool finds_horizon)
{
    const slru_config config = traced_config(SLRU_KIND_CLOG, MANY);
    slru_client *client = NULL;
    slru_log *log;
    uint32_t least = SET_SIZE;

    expect_result(slru_txn_open(&config, redo_nothing, NULL, &log, NULL), SLRU_OK, NULL);
    for (uint32_t i = 0; i < clients + TRIES; i++) {
        client = i < clients ? open_client(log) : client;

        const footprint counted = transact(client, finds_horizon && i >= clients);

        if (i > clients && counted.read + counted.written < least)
            least = counted.read + counted.written;
        expect(i < clients || finds_horizon || counted.locks == 0);
    }
    slru_abandon(log);
    return least;
}

START_TEST(neither_a_transaction_nor_the_horizon_grows_with_idle_clients)
{
    expect_equal(measure_transaction(MANY, _i == 1), measure_transaction(FEW, _i == 1));
}
END_TEST

void add_tests(Suite *suite)
{
    add_test(suite, no_call_grows_with_the_clients);
    add_loop_test(suite, neither_a_transaction_nor_the_horizon_grows_with_idle_clients, 2);
}
