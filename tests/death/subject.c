/* Setting and reading a cell in each kind of log. */
#include "death/subject.h"

#include <string.h>

enum {
    FIRST_CELL_ENTRY = 64,
    MEMBERS = 4,
    MEMBER_SPACING = 4096,
    RANGE_BYTES = 21
};

uint64_t xid_of(cell at)
{
    return at.page * PAGE_XIDS + FIRST_CELL_ENTRY + at.index;
}

cell cell_of_xid(uint64_t xid)
{
    return (cell){xid / PAGE_XIDS, (uint32_t)(xid % PAGE_XIDS - FIRST_CELL_ENTRY)};
}

/* Later cells all commit, so that the summary has groups to answer for. */
static slru_status status_of(cell at)
{
    return at.index < 64 && at.index % 4 == 3 ? SLRU_ABORTED : SLRU_COMMITTED;
}

/* One cell in eight reserves its page, if there is room, and is begun as a group. */
static int begin_if_even(slru_client *client, cell at)
{
    if (at.index % 8 == 6) {
        const uint64_t xid = xid_of(at);
        const int result = slru_clog_reserve(client, &xid, 1);

        return result < 0 && result != SLRU_ELIMIT ? result
                                                   : slru_clog_begin_group(client, &xid, 1);
    }
    return at.index % 2 == 0 ? slru_clog_begin_commit(client, xid_of(at)) : 0;
}

static int is_set(int status, cell at)
{
    if (status > SLRU_IN_PROGRESS)
        expect_equal(status, status_of(at));
    return status < 0 ? status : status != SLRU_IN_PROGRESS;
}

static int set_status(slru_client *client, cell at, uint64_t lsn)
{
    if (status_of(at) == SLRU_ABORTED)
        return slru_clog_abort(client, xid_of(at));

    const int result = begin_if_even(client, at);

    return result < 0 ? result : slru_clog_commit(client, xid_of(at), lsn);
}

static int get_status(slru_client *client, slru_client *parents, cell at)
{
    (void)parents;
    return is_set(slru_clog_get(client, xid_of(at)), at);
}

static int end_clog_recovery(slru_client *client, uint64_t next_xid)
{
    return slru_clog_rewind(client, next_xid - 2, next_xid, NULL, 0);
}

/* The top, a child on its page, that child's child on the next, and a child on the one after. */
static void list_members(cell at, uint64_t members[MEMBERS])
{
    members[0] = xid_of(at);
    for (uint64_t i = 1; i < MEMBERS; i++)
        members[i] = members[0] + (i - 1) * PAGE_XIDS + i * MEMBER_SPACING;
}

slru_log *open_tree_parents(uint64_t first, uint64_t end, uint32_t cells)
{
    slru_config config = log_config();

    config.directory = scratch_path("parents");
    config.kind = SLRU_KIND_SUBTRANS;
    config.flags |= SLRU_TEMPORARY;
    config.oldest_xid = config.next_xid = first * PAGE_XIDS;

    const test_log opened = test_log_open(&config);
    slru_client *client = opened.client;

    for (cell at = {first, 0}; at.page < end; at.page++) {
        for (at.index = 0; at.index < cells; at.index++) {
            uint64_t members[MEMBERS];

            list_members(at, members);
            expect_ok(client, slru_subtrans_extend(client, members[MEMBERS - 1]));
            for (size_t i = 1; i < MEMBERS; i++)
                expect_ok(client, slru_subtrans_set_parent(client, members[i], members[i == 2]));
        }
    }
    slru_client_close(client);
    return opened.log;
}

static int set_tree(slru_client *client, cell at, uint64_t lsn)
{
    uint64_t members[MEMBERS];

    list_members(at, members);
    if (status_of(at) == SLRU_ABORTED)
        return slru_clog_abort_tree(client, members[0], members + 1, MEMBERS - 1);

    const int result = begin_if_even(client, at);

    return result < 0 ? result
                      : slru_clog_commit_tree(client, members[0], members + 1, MEMBERS - 1, lsn);
}

/* Goes round twice, so that each member is read after every other. */
static int get_tree(slru_client *client, slru_client *parents, cell at)
{
    uint64_t members[MEMBERS];
    bool committed = false;
    bool all_set = true;

    list_members(at, members);
    for (size_t i = 0; i < 2 * MEMBERS; i++) {
        const uint64_t xid = members[i % MEMBERS];
        const int status = parents != NULL ? slru_subtrans_get_outcome(parents, client, xid)
                                           : slru_clog_get(client, xid);

        if (status < 0)
            return status;
        if (committed && status == SLRU_IN_PROGRESS)
            fail_test("xid %" PRIu64 " is in progress, and its tree has committed", xid);
        committed |= status == SLRU_COMMITTED;
        all_set &= (parents != NULL || status != SLRU_SUB_COMMITTED) && is_set(status, at) == 1;
    }
    return all_set;
}

static uint64_t child_of(cell at)
{
    return at.page * SLRU_SUBTRANS_XIDS_PER_PAGE + FIRST_CELL_ENTRY + at.index;
}

static uint64_t parent_of(cell at)
{
    return child_of(at) - at.page - at.index;
}

static int set_parent(slru_client *client, cell at, uint64_t lsn)
{
    (void)lsn;
    return slru_subtrans_set_parent(client, child_of(at), parent_of(at));
}

static int get_parent(slru_client *client, slru_client *parents, cell at)
{
    uint64_t parent;
    const int result = slru_subtrans_get_parent(client, child_of(at), &parent);

    (void)parents;
    if (result < 0 || parent == 0)
        return result;
    expect_equal(parent, parent_of(at));
    return 1;
}

/* No byte is zero, so any part of a write shows. */
static void fill_range(cell at, uint8_t bytes[RANGE_BYTES])
{
    for (uint64_t i = 0; i < RANGE_BYTES; i++)
        bytes[i] = (uint8_t)((at.page * 31 + at.index * 7 + i) % 255 + 1);
}

static int set_range(slru_client *client, cell at, uint64_t lsn)
{
    uint8_t bytes[RANGE_BYTES];

    fill_range(at, bytes);
    return slru_pages_write(client, at.page, at.index * RANGE_BYTES, bytes, sizeof bytes, lsn);
}

static int get_range(slru_client *client, slru_client *parents, cell at)
{
    static const uint8_t unset[RANGE_BYTES];
    uint8_t wanted[RANGE_BYTES];
    uint8_t found[RANGE_BYTES];
    const int result =
        slru_pages_read(client, at.page, at.index * RANGE_BYTES, found, sizeof found);

    (void)parents;
    if (result < 0 || memcmp(found, unset, sizeof found) == 0)
        return result;
    fill_range(at, wanted);
    if (memcmp(found, wanted, sizeof found) != 0)
        fail_test("range %" PRIu32 " of page %" PRIu64 " is part of a write, or another's",
                  at.index, at.page);
    return 1;
}

static uint64_t word_of(cell at)
{
    return ~(at.page << 32 | at.index);
}

static int set_word(slru_client *client, cell at, uint64_t lsn)
{
    uint64_t found = 0;
    const int result =
        slru_pages_compare_swap(client, at.page, at.index * 8, &found, word_of(at), lsn);

    if (result == 0)
        expect_equal(found, word_of(at));
    return result < 0 ? result : 0;
}

static int get_word(slru_client *client, slru_client *parents, cell at)
{
    uint64_t found;
    const int result = slru_pages_read(client, at.page, at.index * 8, &found, sizeof found);

    (void)parents;
    if (result < 0 || found == 0)
        return result;
    expect_equal(found, word_of(at));
    return 1;
}

const subject subjects[SUBJECTS] = {
    [COMMITS] = {"commits", SLRU_KIND_CLOG, PAGE_XIDS, 0, set_status, get_status, slru_clog_extend,
                 slru_clog_truncate, end_clog_recovery},
    [TREES] = {"trees", SLRU_KIND_CLOG, PAGE_XIDS, MEMBERS - 2, set_tree, get_tree,
               slru_clog_extend, slru_clog_truncate, end_clog_recovery},
    [PARENTS] = {"parents", SLRU_KIND_SUBTRANS, SLRU_SUBTRANS_XIDS_PER_PAGE, 0, set_parent,
                 get_parent, slru_subtrans_extend, slru_subtrans_truncate,
                 slru_subtrans_end_recovery},
    [RANGES] = {"ranges", SLRU_KIND_PAGES, 1, 0, set_range, get_range, slru_pages_extend,
                slru_pages_truncate, slru_pages_end_recovery},
    [WORDS] = {"words", SLRU_KIND_PAGES, 1, 0, set_word, get_word, slru_pages_extend,
               slru_pages_truncate, slru_pages_end_recovery}};
