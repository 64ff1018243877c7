/* Damage to a native log is SLRU_ECORRUPT by every path, with the file and the xids it costs. */
#include "disk/arena.h"
#include "disk/harm.h"
#include "disk/story.h"
#include "store/native.h"
#include "support/all.h"

#include <string.h>

enum {
    PROBES = 3,
    REPEATS_TO_BE_HOT = 12
};

/* Xids of a sector with each status. The summary can hold the first. */
static const struct {
    uint32_t offset;
    int status;
} probes[PROBES] = {{COMMITTED_RUN / 2, SLRU_COMMITTED},
                    {COMMITTED_RUN, SLRU_ABORTED},
                    {COMMITTED_RUN + 1, SLRU_IN_PROGRESS}};

/* One way to learn the status of an xid, or to depend on it. Returns the status, or an error. */
typedef int access_path(slru_client *client, uint64_t xid, int status);

static int by_lookup(slru_client *client, uint64_t xid, int status)
{
    (void)status;
    return slru_clog_get(client, xid);
}

static int by_hot_lookup(slru_client *client, uint64_t xid, int status)
{
    const int first = by_lookup(client, xid, status);
    for (int i = 0; i < REPEATS_TO_BE_HOT; i++) {
        const int again = slru_clog_get(client, xid);
        if (again != first)
            return again;
    }
    return first;
}

static int by_lsn_lookup(slru_client *client, uint64_t xid, int status)
{
    (void)status;
    uint64_t lsn;
    return slru_clog_get_lsn(client, xid, &lsn);
}

static int by_batch(slru_client *client, uint64_t xid, int status)
{
    (void)status;
    const uint64_t xids[] = {xid, sector_xid(END_PAGE, 0), xid};
    int8_t statuses[COUNT_OF(xids)];
    const int result = slru_clog_get_many(client, xids, COUNT_OF(xids), statuses);
    expect(statuses[0] == statuses[2] && statuses[1] == SLRU_EUNASSIGNED);
    expect_equal(result, statuses[0] < 0 ? statuses[0] : SLRU_EUNASSIGNED);
    /* The client's error must be about the one that was returned. */
    expect_equal(slru_client_error(client)->code, result);
    return statuses[0];
}

/* Setting the status that it has already; for a running xid, a lookup of what that left. */
static int by_change(slru_client *client, uint64_t xid, int status)
{
    if (status == SLRU_IN_PROGRESS)
        return slru_clog_get(client, xid);
    const int result =
        status == SLRU_COMMITTED ? slru_clog_commit(client, xid, 0) : slru_clog_abort(client, xid);
    return result < 0 ? result : status;
}

static void check_report(const specimen *victim, const slru_error *error, uint64_t xid)
{
    char name[SLRU_NAME_BYTES];
    slru_geometry_name(&victim->geometry, xid / SEGMENT_XIDS, name);
    insist(strcmp(error->file, name) == 0 && strstr(error->message, name), "%s is not named: %s",
           name, error->message);
    insist(error->first <= xid && xid <= error->last && error->last - error->first < SEGMENT_XIDS,
           "xid %" PRIu64 " is blamed on %" PRIu64 " to %" PRIu64, xid, error->first, error->last);
}

static void check_sector(const specimen *victim, slru_client *client, access_path *path,
                         uint64_t page, uint32_t sector)
{
    const uint32_t damage = specimen_damage(victim, page);
    for (size_t i = 0; i < PROBES; i++) {
        const uint64_t xid = sector_xid(page, sector) + probes[i].offset;
        const int result = path(client, xid, probes[i].status);
        /* A page is written whole, so a change cannot spare the sectors that are damaged. */
        const bool is_change = path == by_change && probes[i].status != SLRU_IN_PROGRESS;
        const bool refused = is_change ? damage != 0 : damage >> sector & 1;
        insist(result == (refused ? SLRU_ECORRUPT : probes[i].status),
               "xid %" PRIu64 ", in sector %u of page %" PRIu64 " with damage %05X, gave %d: %s",
               xid, sector, page, damage, result, slru_client_error(client)->message);
        if (damage >> sector & 1)
            check_report(victim, slru_client_error(client), xid);
    }
}

static void check_log(const specimen *victim, slru_client *client, access_path *path)
{
    for (uint64_t page = FIRST_PAGE; page < END_PAGE; page++) {
        const uint32_t damage = specimen_damage(victim, page);
        const uint32_t stride =
            damage != 0 && damage != SLRU_ALL_SECTORS ? 1 : SLRU_PAGE_SECTORS - 1;
        for (uint32_t sector = 0; sector < SLRU_PAGE_SECTORS; sector += stride)
            check_sector(victim, client, path, page, sector);
    }
}

/* Closing may complain of the damage too. */
static void close_damaged(test_log opened)
{
    slru_client_close(opened.client);
    const int result = slru_close(opened.log);
    expect(result == SLRU_OK || result == SLRU_ECORRUPT);
}

typedef struct route {
    const char *name;
    access_path *path;
    uint32_t flags;
    uint32_t buffers;
    uint64_t summary_bytes;
} route;

static const route routes[] = {
    {"cold reads", by_lookup, 0, 4, SLRU_NONE},
    {"the summary", by_hot_lookup, 0, 4, 0},
    {"cached pages", by_hot_lookup, 0, 128, SLRU_NONE},
    {"a read-only handle", by_lookup, SLRU_READ_ONLY, 4, 0},
    {"lookups of LSNs", by_lsn_lookup, 0, 4, 0},
    {"batches", by_batch, 0, 4, 0},
    {"commits and aborts", by_change, 0, 4, 0},
};

static test_log open_for(const specimen *victim, const route *way)
{
    slru_config config = victim->config;
    config.flags = way->flags;
    config.buffers = way->buffers;
    config.summary_bytes = way->summary_bytes;
    return test_log_open(&config);
}

static uint32_t damaged_sectors(const specimen *victim)
{
    uint32_t count = 0;
    for (uint64_t page = FIRST_PAGE; page < END_PAGE; page++)
        count += (uint32_t)__builtin_popcount(specimen_damage(victim, page));
    return count;
}

START_TEST(damage_is_an_error_and_the_rest_stays_readable)
{
    specimen victim = specimen_create();
    story_add("%s", harms[_i].name);
    for (const route *way = routes; way < routes + COUNT_OF(routes); way++) {
        const size_t story = story_add(", through %s", way->name);
        specimen_restore(&victim);
        harms[_i].inflict(&victim);
        const uint64_t before = disk_hash_segments(victim.damaged);
        const uint32_t damaged = damaged_sectors(&victim);
        expect(before != disk_hash_segments(victim.pristine));

        const test_log opened = open_for(&victim, way);
        check_log(&victim, opened.client, way->path);
        check_log(&victim, opened.client, way->path); /* from whatever the first pass cached */
        const slru_counters used = stats_of(opened.log).counters;
        expect(way != &routes[0] || used.cold_reads > 0);
        expect(way != &routes[1] || used.summary_hits > 0);
        expect(way != &routes[2] || (used.hits > 0 && used.evictions == 0));
        slru_client_close(opened.client);
        const int closed = slru_close(opened.log);

        /* Changes write the sound pages again, with a new generation. */
        insist(closed == SLRU_OK && damaged_sectors(&victim) == damaged &&
                   (way->path == by_change || disk_hash_segments(victim.damaged) == before),
               "closing gave %d, or the files have changed", closed);
        story_rewind(story);
    }
}
END_TEST

START_TEST(recovery_aborts_nothing_in_a_damaged_range)
{
    specimen victim = specimen_create();
    story_add("%s", harms[_i].name);
    harms[_i].inflict(&victim);
    victim.config.flags = SLRU_RECOVER;

    /* The second time, the log is as after a crash. */
    for (int attempt = 0; attempt < 2; attempt++) {
        const test_log opened = test_log_open(&victim.config);
        expect_call(opened.client,
                    slru_clog_end_recovery(opened.client, sector_xid(FIRST_PAGE, 0),
                                           sector_xid(END_PAGE, 0), NULL, 0),
                    SLRU_ECORRUPT);
        const slru_error error = *slru_client_error(opened.client);
        check_report(&victim, &error, error.first);
        expect(specimen_damage(&victim, error.first / PAGE_XIDS) != 0);
        check_log(&victim, opened.client, by_lookup);
        close_damaged(opened);
    }
}
END_TEST

/* What was cached or summarised before the damage may still answer. */
START_TEST(damage_under_an_open_log_is_never_a_wrong_status)
{
    specimen victim = specimen_create();
    const test_log opened = open_for(&victim, &routes[_i]);
    check_log(&victim, opened.client, by_hot_lookup);
    for (uint64_t page = FIRST_PAGE; page < END_PAGE; page++)
        for (size_t i = 0; i < PROBES; i++)
            flip_bit(specimen_file(&victim, page),
                     8 * slru_geometry_offset(&victim.geometry, page) + 2 * probes[i].offset);

    unsigned errors = 0;
    for (uint64_t page = FIRST_PAGE; page < END_PAGE; page++) {
        for (size_t i = 0; i < PROBES; i++) {
            const int result = slru_clog_get(opened.client, sector_xid(page, 0) + probes[i].offset);
            expect(result == probes[i].status || result == SLRU_ECORRUPT);
            errors += result == SLRU_ECORRUPT;
        }
    }
    if (routes[_i].summary_bytes == SLRU_NONE)
        expect_at_least(errors, END_PAGE - FIRST_PAGE - routes[_i].buffers);
    else
        expect_equal(errors, 0);
    test_log_close(opened);
}
END_TEST

START_TEST(every_bit_of_a_page_is_covered)
{
    const uint64_t page = SEGMENT_PAGES;
    specimen victim = specimen_create();
    sim_file *file = specimen_file(&victim, page);
    const test_log opened = test_log_open(&victim.config);
    for (uint32_t bit = 0; bit < 8 * SLRU_IMAGE_BYTES; bit++) {
        const uint32_t sector = bit / 8 / SLRU_SECTOR_BYTES;
        const size_t mark = arena_mark();
        const sector_version *intact = file->cached[sector];
        flip_bit(file, bit);
        expect_status(opened.client, sector_xid(page, sector), SLRU_ECORRUPT);
        file->cached[sector] = intact;
        arena_release(mark);
    }
    check_log(&victim, opened.client, by_lookup); /* the errors were not remembered */
    test_log_close(opened);
}
END_TEST

static void expect_bad_control(specimen *victim, uint64_t attempt)
{
    static const uint32_t flags[] = {0, SLRU_CREATE, SLRU_RECOVER, SLRU_READ_ONLY,
                                     SLRU_CREATE | SLRU_RECOVER};
    victim->config.flags = flags[attempt % COUNT_OF(flags)];
    const slru_error error = expect_open_failure(&victim->config, SLRU_ECORRUPT, SLRU_CONTROL_NAME);
    expect(strcmp(error.file, SLRU_CONTROL_NAME) == 0);
    expect_equal(victim->damaged->changes, 0);
}

START_TEST(any_damage_to_the_control_file_stops_the_opening)
{
    specimen victim = specimen_create();
    sim_file *control = disk_find(victim.damaged, SLRU_CONTROL_NAME);
    for (uint32_t bit = 0; bit < 8 * SLRU_CONTROL_BYTES; bit++) {
        flip_bit(control, bit);
        expect_bad_control(&victim, bit);
        flip_bit(control, bit);
    }
    for (uint32_t length = SLRU_CONTROL_BYTES + 5; length-- > 0;) {
        sim_file_resize(control, length);
        if (length != SLRU_CONTROL_BYTES)
            expect_bad_control(&victim, length);
    }
    sim_file_resize(control, SLRU_CONTROL_BYTES); /* all zeroes */
    for (int i = 0; i < 5; i++)
        expect_bad_control(&victim, (uint64_t)i);
    disk_change_name(victim.damaged, control, SLRU_CONTROL_NAME, "");
    for (int i = 0; i < 5; i++)
        expect_bad_control(&victim, (uint64_t)i);
}
END_TEST

START_TEST(the_control_file_of_another_log_validates_nothing)
{
    specimen victim = specimen_create();
    const specimen twin = specimen_create();
    disk_change_name(victim.damaged, disk_find(twin.damaged, SLRU_CONTROL_NAME), "",
                     SLRU_CONTROL_NAME);
    const test_log opened = test_log_open(&victim.config);
    for (uint64_t page = FIRST_PAGE; page < END_PAGE; page++)
        expect_status(opened.client, sector_xid(page, 0), SLRU_ECORRUPT);
    test_log_close(opened);
}
END_TEST

/* Opens a log of 40 pages, in which the second sector of page 3 is damaged. */
static test_log open_other_kind(slru_kind kind)
{
    const slru_geometry geometry = slru_geometry_of(SLRU_FORMAT_NATIVE, kind);
    sim_disk *disk = disk_create();
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    config.kind = kind;
    config.io = &disk->io;
    const test_log opened = test_log_open(&config);
    expect_ok(opened.client, kind == SLRU_KIND_PAGES
                                 ? slru_pages_extend(opened.client, 39)
                                 : slru_subtrans_extend(opened.client, 39 * geometry.page_entries));
    test_log_close(opened);
    flip_bit(disk_segment(disk, &geometry, 3),
             8 * (slru_geometry_offset(&geometry, 3) + SLRU_SECTOR_BYTES));
    return test_log_open(&config);
}

START_TEST(a_damaged_plain_page_is_neither_read_nor_written)
{
    const test_log opened = open_other_kind(SLRU_KIND_PAGES);
    slru_client *client = opened.client;
    uint8_t data[16] = {0};
    const uint32_t straddling = SLRU_SECTOR_PAYLOAD_BYTES - 1;
    expect_call(client, slru_pages_read(client, 3, straddling, data, sizeof data), SLRU_ECORRUPT);
    expect(slru_client_error(client)->first == 3 && slru_client_error(client)->last == 3);
    expect_call(client, slru_pages_write(client, 3, 0, data, sizeof data, 0), SLRU_ECORRUPT);
    expect_ok(client, slru_pages_read(client, 2, straddling, data, sizeof data));
    expect_ok(client, slru_pages_write(client, 4, 0, data, sizeof data, 0));
    test_log_close(opened);
}
END_TEST

START_TEST(a_damaged_parent_is_not_taken_for_none)
{
    const test_log opened = open_other_kind(SLRU_KIND_SUBTRANS);
    slru_client *client = opened.client;
    const uint64_t xid = 3 * SLRU_SUBTRANS_XIDS_PER_PAGE + SLRU_SECTOR_PAYLOAD_BYTES / 4;
    const uint64_t child = xid + SLRU_SUBTRANS_XIDS_PER_PAGE;
    uint64_t found;
    expect_ok(client, slru_subtrans_set_parent(client, child, xid));
    expect_call(client, slru_subtrans_get_parent(client, xid, &found), SLRU_ECORRUPT);
    expect(slru_client_error(client)->first <= xid && xid <= slru_client_error(client)->last);
    expect_call(client, slru_subtrans_get_topmost(client, child, &found), SLRU_ECORRUPT);
    expect_call(client, slru_subtrans_set_parent(client, xid, 1), SLRU_ECORRUPT);
    test_log_close(opened);
}
END_TEST

void add_tests(Suite *suite)
{
    add_loop_test(suite, damage_is_an_error_and_the_rest_stays_readable, HARMS);
    add_loop_test(suite, recovery_aborts_nothing_in_a_damaged_range, HARMS);
    add_loop_test(suite, damage_under_an_open_log_is_never_a_wrong_status, 2);
    add_test(suite, every_bit_of_a_page_is_covered);
    add_test(suite, any_damage_to_the_control_file_stops_the_opening);
    add_test(suite, the_control_file_of_another_log_validates_nothing);
    add_test(suite, a_damaged_plain_page_is_neither_read_nor_written);
    add_test(suite, a_damaged_parent_is_not_taken_for_none);
}
