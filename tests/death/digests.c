/* The races between the summary's digests and the changes of their pages: see cache/ring.h. */
#include "cache/client.h"
#include "cache/search.h"
#include "death/victim.h"

enum {
    PAGES = 12,
    OLD_PAGE = 1,
    PLACE = 1000 /* of the xid, on every page, that is left unset */
};

/* Both logs, as an entry that is unset until it is set once. */
static const struct entries {
    slru_kind kind;
    uint64_t page_xids;
} logs[] = {{SLRU_KIND_CLOG, PAGE_XIDS}, {SLRU_KIND_SUBTRANS, SLRU_SUBTRANS_XIDS_PER_PAGE}};

static const struct entries *chosen;

static uint64_t xid_on(uint64_t page)
{
    return page * chosen->page_xids + PLACE;
}

static void set_entry(slru_client *client, uint64_t xid)
{
    if (chosen->kind == SLRU_KIND_CLOG)
        must_commit(client, xid);
    else
        expect_ok(client, slru_subtrans_set_parent(client, xid, xid - 7));
}

static bool is_set(slru_client *client, uint64_t xid)
{
    uint64_t parent;

    if (chosen->kind == SLRU_KIND_CLOG) {
        const int status = slru_clog_get(client, xid);

        expect(status == SLRU_IN_PROGRESS || status == SLRU_COMMITTED);
        return status == SLRU_COMMITTED;
    }
    expect_ok(client, slru_subtrans_get_parent(client, xid, &parent));
    expect(parent == 0 || parent == xid - 7);
    return parent != 0;
}

/* Changes so many other pages that OLD_PAGE loses its slot. Each has its own xid at PLACE set. */
static void change_pages(slru_client *client, uint64_t first, uint64_t end)
{
    for (uint64_t page = first; page < end; page++) {
        expect_ok(client, chosen->kind == SLRU_KIND_CLOG
                              ? slru_clog_extend(client, xid_on(page))
                              : slru_subtrans_extend(client, xid_on(page)));
        set_entry(client, xid_on(page) + (page == OLD_PAGE));
        must_checkpoint(client);
    }
}

static bool has_digest(const slru_client *client, uint64_t page)
{
    return slru_ring_header(&client->parts.summary, page) != 0;
}

/* The digest of OLD_PAGE is at the ring's tail, and shows its xid at PLACE as unset. */
static test_log open_with_digest(size_t log, uint64_t summary_bytes)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);

    chosen = &logs[log % COUNT_OF(logs)];
    config.kind = chosen->kind;
    config.summary_bytes = summary_bytes;
    config.flags |= SLRU_NO_SYNC;
    config.oldest_xid = config.next_xid = OLD_PAGE * chosen->page_xids;

    const test_log opened = test_log_open(&config);

    change_pages(opened.client, OLD_PAGE, OLD_PAGE + 1 + SLRU_BUFFERS_MIN);
    expect_equal(slru_ring_page_at_tail(&opened.client->parts.summary), OLD_PAGE);
    expect(!is_set(opened.client, xid_on(OLD_PAGE)));
    expect_equal(stats_of(opened.log).counters.summary_hits, 1);
    return opened;
}

static void move_oldest_digest(slru_client *client)
{
    const slru_summary *summary = &client->parts.summary;

    expect(slru_lock_try(&summary->ring->lock) != SLRU_REFUSED);
    (void)slru_ring_advance(summary, true);
    slru_lock_release(&summary->ring->lock);
}

static const char *const move_points[] = {"summary.unlinked", "summary.passed", "summary.written",
                                          "summary.appended"};

/* The change neither waits for the mover nor is undone by it, whether that goes on or is killed. */
START_TEST(a_change_drops_a_digest_that_is_on_the_move)
{
    const test_log opened = open_with_digest((size_t)_i, 4096);
    victim *mover = victim_halted_at(move_points[_i / 4], opened.log, move_oldest_digest);

    set_entry(opened.client, xid_on(OLD_PAGE));
    if (_i / 2 % 2 == 0)
        victim_finish(mover);
    else
        victim_kill(mover);
    expect(!has_digest(opened.client, OLD_PAGE));
    change_pages(opened.client, OLD_PAGE + 1, PAGES);
    expect(has_digest(opened.client, OLD_PAGE));
    expect(is_set(opened.client, xid_on(OLD_PAGE)));
    test_log_close(opened);
}
END_TEST

static void set_old_entry(slru_client *client)
{
    set_entry(client, xid_on(OLD_PAGE));
}

/*
 * The digest moves after the drop has read the index, and in half of the runs its old place is then
 * given to another page's, which the drop must not take for a reason to leave the entry alone.
 */
START_TEST(a_drop_follows_a_digest_that_has_moved)
{
    const test_log opened = open_with_digest((size_t)_i, 256);
    const slru_summary *summary = &opened.client->parts.summary;
    const _Atomic uint64_t *place = slru_ring_probe(summary, OLD_PAGE).digest;
    victim *changer = victim_halted_at("summary.dropping", opened.log, set_old_entry);

    expect(slru_lock_try(&summary->ring->lock) != SLRU_REFUSED);
    (void)slru_ring_advance(summary, true);
    for (int i = 0; _i >= 2 && slru_header_page(slru_digest_word(place, 0)) == OLD_PAGE; i++) {
        slru_digest other = {.size = 1};

        expect_at_most(i, 1000);
        slru_digest_set_header(&other, OLD_PAGE + 1, SLRU_INCOMPRESSIBLE);
        if (slru_ring_has_room(summary, other.size))
            slru_ring_add(summary, &other);
        else
            (void)slru_ring_advance(summary, true);
    }
    slru_lock_release(&summary->ring->lock);
    expect(has_digest(opened.client, OLD_PAGE));
    victim_finish(changer);
    expect(!has_digest(opened.client, OLD_PAGE));
    test_log_close(opened);
}
END_TEST

/* Whoever sees the page in its slot may change it, without the bank lock. */
START_TEST(a_digest_is_gone_before_a_slot_names_its_page)
{
    const test_log opened = open_with_digest((size_t)_i, 4096);
    victim *loader = victim_halted_at("install.done", opened.log, set_old_entry);

    expect(!has_digest(opened.client, OLD_PAGE));
    victim_finish(loader);
    test_log_close(opened);
}
END_TEST

static void see_old_entry_unset(slru_client *client)
{
    expect(!is_set(client, xid_on(OLD_PAGE)));
}

static void see_old_entry_unset_in_summary_first(slru_client *client)
{
    client->reader.asks_summary_first = slru_vectors_work();
    see_old_entry_unset(client);
}

static void see_neighbour_set(slru_client *client)
{
    expect(is_set(client, xid_on(OLD_PAGE) + 1));
}

/* So many that the whole page is unpacked. */
static void see_old_entry_unset_in_range(slru_client *client)
{
    int8_t statuses[200];

    expect_ok(client, slru_clog_get_range(client, xid_on(OLD_PAGE), sizeof statuses, statuses));
    expect_equal(statuses[0], SLRU_IN_PROGRESS);
}

#define THREE_EMPTY_SETS UINT64_C(0x000100010001)
#define NO_CHILDREN UINT64_C(0x8000)
#define ONE_CHILD_AT_PLACE (UINT64_C(0x0700008001) | (uint64_t)PLACE << 16)

/* Each reader has a word that would give it the wrong answer, if it came after the header. */
static const struct overwriting {
    size_t log;
    victim_work *reader;
    uint64_t word;
} overwritings[] = {{0, see_old_entry_unset, THREE_EMPTY_SETS},
                    {0, see_old_entry_unset_in_summary_first, THREE_EMPTY_SETS},
                    {0, see_old_entry_unset_in_range, THREE_EMPTY_SETS},
                    {1, see_old_entry_unset, ONE_CHILD_AT_PLACE},
                    {1, see_neighbour_set, NO_CHILDREN}};

START_TEST(a_lookup_notices_that_its_digest_was_overwritten)
{
    const struct overwriting *plan = &overwritings[_i];
    const test_log opened = open_with_digest(plan->log, 4096);
    victim *reader = victim_halted_at("summary.found", opened.log, plan->reader);
    slru_ring *ring = opened.client->parts.summary.ring;

    /* The general search of parents probes again, after the quick one has seen a match. */
    if (plan->word == ONE_CHILD_AT_PLACE && slru_vectors_work()) {
        const uint64_t intact =
            atomic_exchange(&ring->words[SLRU_RING_FIRST_WORD + 1], htole64(plan->word));

        victim_run_to(reader, "summary.found");
        atomic_store(&ring->words[SLRU_RING_FIRST_WORD + 1], intact);
    }
    expect(slru_lock_try(&ring->lock) != SLRU_REFUSED);
    (void)slru_ring_advance(&opened.client->parts.summary, false);
    atomic_store(&ring->words[SLRU_RING_FIRST_WORD + 1], htole64(plan->word));
    slru_lock_release(&ring->lock);
    victim_finish(reader);
    test_log_close(opened);
}
END_TEST

static void end_recovery_before_old_page(slru_client *client)
{
    const uint64_t next = OLD_PAGE * chosen->page_xids;

    expect_ok(client, chosen->kind == SLRU_KIND_CLOG ? slru_clog_rewind(client, next, next, NULL, 0)
                                                     : slru_subtrans_end_recovery(client, next));
}

/*
 * An end of recovery erases aborted xids, and is halted before it has dropped their digest. A
 * client that reads on through them must not keep a copy, since redo may yet commit them.
 */
START_TEST(an_erased_digest_is_not_unpacked)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const uint64_t xid = OLD_PAGE * PAGE_XIDS + PLACE;

    chosen = &logs[0];
    config.summary_bytes = 4096;
    config.flags |= SLRU_RECOVER | SLRU_NO_SYNC;

    const test_log opened = test_log_open(&config);
    slru_client *reader = open_client(opened.log);

    must_extend(opened.client, xid);
    for (uint64_t at = 0; at < PAGE_XIDS; at++)
        must_abort(opened.client, OLD_PAGE * PAGE_XIDS + at);
    must_checkpoint(opened.client);
    change_pages(opened.client, OLD_PAGE + 1, PAGES);

    victim *ender =
        victim_halted_at("range.dropping-digests", opened.log, end_recovery_before_old_page);

    for (uint64_t at = 0; at < PAGE_XIDS; at++)
        expect_status(reader, OLD_PAGE * PAGE_XIDS + at, SLRU_ABORTED);
    expect(!reader->reader.kept.unpacked);
    victim_finish(ender);
    expect_status(reader, xid, SLRU_EUNASSIGNED);
    must_extend(opened.client, xid);
    change_pages(opened.client, OLD_PAGE + 1, PAGES);
    expect_status(reader, xid, SLRU_IN_PROGRESS);
    slru_client_close(reader);
    test_log_close(opened);
}
END_TEST

void add_tests(Suite *suite)
{
    add_loop_test(suite, a_change_drops_a_digest_that_is_on_the_move, 4 * COUNT_OF(move_points));
    add_loop_test(suite, a_drop_follows_a_digest_that_has_moved, 2 * COUNT_OF(logs));
    add_loop_test(suite, a_digest_is_gone_before_a_slot_names_its_page, COUNT_OF(logs));
    add_loop_test(suite, a_lookup_notices_that_its_digest_was_overwritten, COUNT_OF(overwritings));
    add_test(suite, an_erased_digest_is_not_unpacked);
}
