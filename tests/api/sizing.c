/* What sizes a configuration comes to, and which configurations are refused. */
#include "api/tests.h"

#include <stdalign.h>
#include <string.h>

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)

static slru_layout plan(const slru_config *config)
{
    slru_layout layout;
    slru_error error;
    memset(&layout, 0xA5, sizeof layout);
    expect_result(slru_plan(config, &layout, &error), SLRU_OK, &error);
    return layout;
}

static slru_layout plan_buffers(uint32_t buffers)
{
    slru_config config = SLRU_CONFIG_INIT;
    config.buffers = buffers;
    return plan(&config);
}

START_TEST(buffers_follow_shared_buffers)
{
    static const struct {
        uint64_t shared_buffers;
        uint32_t buffers;
    } rows[] = {{0, 32},
                {1, 4},
                {16 * MIB, 4},
                {20 * MIB - 1, 4},
                {20 * MIB, 5},
                {52 * MIB, 13},
                {128 * MIB - 1, 31},
                {128 * MIB, 32},
                {4096 * MIB, 32},
                {UINT64_C(1) << 54, 32},
                {UINT64_MAX, 32}};
    slru_config config = SLRU_CONFIG_INIT;
    config.kind = (slru_kind)_i;
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        config.shared_buffers = rows[row].shared_buffers;
        expect_equal(plan(&config).buffers, rows[row].buffers);
    }
    config.buffers = 1000;
    expect_equal(plan(&config).buffers, 1000);
}
END_TEST

START_TEST(defaults_follow_the_buffers)
{
    static const uint32_t sizes[] = {4, 5, 13, 29, 32, 48, 64, 100, 1024, SLRU_BUFFERS_MAX};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const slru_layout layout = plan_buffers(sizes[i]);
        expect_equal(layout.buffers, sizes[i]);
        expect_at_least(layout.banks, sizes[i] < 8 ? 1 : sizes[i] / 8);
        expect_at_most(layout.banks, (sizes[i] + 7) / 8);
        expect_equal(layout.pinned_pages, sizes[i] < 64 ? sizes[i] / 4 : 16);
        expect_equal(layout.max_clients, 128);
        expect_equal(layout.summary_bytes, 8 * KIB * sizes[i]);
        expect_at_least(layout.bytes, layout.summary_bytes + (uint64_t)sizes[i] * SLRU_PAGE_BYTES);
    }
}
END_TEST

START_TEST(default_regions_are_small)
{
    expect_at_most(plan_buffers(4).bytes, 192 * KIB);
    expect_at_most(plan_buffers(32).bytes, 768 * KIB);
}
END_TEST

START_TEST(explicit_sizes_are_planned_and_used)
{
    slru_config config = log_config();
    config.buffers = 48;
    config.banks = 3;
    config.pinned_pages = _i ? SLRU_NONE : 5;
    config.summary_bytes = _i ? SLRU_NONE : 64 * KIB;
    config.max_clients = 7;
    const slru_layout planned = plan(&config);
    expect(!file_exists(config.directory));
    expect_equal(planned.banks, 3);
    expect_equal(planned.pinned_pages, _i ? 0 : 5);
    expect_equal(planned.summary_bytes, _i ? 0 : 64 * KIB);
    expect_equal(planned.max_clients, 7);

    slru_log *log = open_log(&config);
    const slru_layout used = stats_of(log).layout;
    expect(memcmp(&planned, &used, sizeof used) == 0);
    expect_equal(file_length(scratch_region_path(config.directory)), planned.bytes);
    close_log(log);
}
END_TEST

START_TEST(both_logs_of_xids_have_the_same_summary)
{
    slru_config config = SLRU_CONFIG_INIT;
    const uint64_t bytes = plan(&config).summary_bytes;
    config.kind = SLRU_KIND_SUBTRANS;
    expect_equal(plan(&config).summary_bytes, bytes);
    config.kind = SLRU_KIND_PAGES;
    expect_equal(plan(&config).summary_bytes, 0);
}
END_TEST

static alignas(64) uint8_t some_memory[128];
static const slru_io unsized_io;

/* Each is wrong in the field that is named. */
static const struct {
    const char *field;
    slru_config config;
} bad_configs[] = {
    {"flags", {.flags = 1U << 20}},
    {"flags", {.flags = SLRU_READ_ONLY | SLRU_CREATE}},
    {"flags", {.flags = SLRU_READ_ONLY | SLRU_RECOVER}},
    {"flags", {.flags = SLRU_TEMPORARY}},
    {"format", {.format = (slru_format)99}},
    {"format", {.format = SLRU_FORMAT_POSTGRES, .kind = SLRU_KIND_PAGES}},
    {"oldest_xid", {.oldest_xid = 1001, .next_xid = 1000}},
    {"oldest_xid", {.oldest_xid = UINT64_MAX}},
    {"next_xid", {.next_xid = UINT64_MAX}},
    {"next_xid", {.next_xid = SLRU_PAGE_MAX + 2, .kind = SLRU_KIND_PAGES}},
    {"summary_bytes", {.summary_bytes = 2048 * MIB + 64}},
    {"buffers", {.buffers = SLRU_BUFFERS_MIN - 1}},
    {"buffers", {.buffers = SLRU_BUFFERS_MAX + 1}},
    {"banks", {.buffers = 8, .banks = 9}},
    {"pinned_pages", {.buffers = 8, .pinned_pages = 8}},
    {"pinned_pages", {.buffers = 8, .banks = 4, .pinned_pages = 5}},
    {"max_clients", {.max_clients = SLRU_CLIENTS_MAX + 1}},
    {"lock_policy", {.lock_policy = (slru_lock_policy)3}},
    {"cached_files", {.cached_files = 4097}},
    {"reserved", {.reserved = 1}},
    {"memory", {.memory = some_memory + 8, .memory_size = 16 * MIB}},
    {"memory_size", {.memory = some_memory, .memory_size = sizeof some_memory}},
    {"memory", {.memory_size = 16 * MIB}},
    {"io", {.io = &unsized_io}},
};

START_TEST(a_bad_field_is_named_and_nothing_is_made)
{
    slru_config config = bad_configs[_i].config;
    config.size = sizeof config;
    config.flags = config.flags ? config.flags : SLRU_CREATE;
    config.directory = scratch_path("log");

    slru_layout layout;
    slru_error error;
    /* A plan is how the engine learns what memory to supply, so it does not judge that. */
    const int planned = config.memory_size ? SLRU_OK : SLRU_EINVAL;
    expect_result(slru_plan(&config, &layout, NULL), planned, NULL);
    expect_result(slru_plan(&config, &layout, &error), planned, &error);
    if (planned != SLRU_OK)
        expect_contains(error.message, bad_configs[_i].field);
    expect_open_failure(&config, SLRU_EINVAL, bad_configs[_i].field);
    expect(!file_exists(config.directory));
}
END_TEST

START_TEST(missing_parts_of_a_plan_are_refused)
{
    slru_config config = log_config();
    slru_layout layout;
    slru_error error;
    expect_result(slru_plan(NULL, &layout, &error), SLRU_EINVAL, &error);
    expect_result(slru_plan(&config, NULL, &error), SLRU_EINVAL, &error);
    config.kind = (slru_kind)99;
    expect_result(slru_plan(&config, &layout, &error), SLRU_EINVAL, &error);
    expect_contains(error.message, "kind");

    config = log_config();
    config.size = 0;
    expect_open_failure(&config, SLRU_EINVAL, "size");
    config = log_config();
    config.directory = NULL;
    expect_open_failure(&config, SLRU_EINVAL, "directory");
    config.directory = "";
    expect_open_failure(&config, SLRU_EINVAL, "directory");
}
END_TEST

/* A program compiled against a later header passes a longer struct. */
START_TEST(a_longer_config_works_until_it_uses_an_unknown_field)
{
    struct {
        slru_config known;
        uint64_t unknown[2];
    } longer = {.known = log_config()};
    longer.known.size = sizeof longer;
    longer.known.buffers = 9;
    slru_log *log = open_log(&longer.known);
    expect_equal(stats_of(log).layout.buffers, 9);
    close_log(log);

    longer.unknown[1] = 1;
    expect_open_failure(&longer.known, SLRU_EINVAL, "config");
}
END_TEST

START_TEST(a_shorter_config_gets_defaults_for_the_rest)
{
    slru_config config = log_config();
    config.shared_buffers = 24 * MIB;
    config.size = offsetof(slru_config, log_hook);
    memset(&config.log_hook, 0xA5, sizeof config - config.size);
    expect_equal(plan(&config).buffers, 6);
    close_log(open_log(&config));
}
END_TEST

/* A compiled caller reserves this much for each, and the library writes all of it. */
START_TEST(structs_that_the_library_fills_keep_their_size)
{
    expect_equal(sizeof(slru_error), 768);
    expect_equal(sizeof(slru_layout), 128);
    expect_equal(sizeof(slru_counters), 256);
    expect_equal(sizeof(slru_stats), 936);
    expect_equal(sizeof(slru_bank_stats), 64);
    expect_equal(sizeof(slru_slot_stats), 64);
    expect_equal(sizeof(slru_client_stats), 64);
    expect_equal(sizeof(slru_advice), 128);
}
END_TEST

void add_sizing_tests(Suite *suite)
{
    add_loop_test(suite, buffers_follow_shared_buffers, KINDS);
    add_test(suite, defaults_follow_the_buffers);
    add_test(suite, default_regions_are_small);
    add_loop_test(suite, explicit_sizes_are_planned_and_used, 2);
    add_test(suite, both_logs_of_xids_have_the_same_summary);
    add_loop_test(suite, a_bad_field_is_named_and_nothing_is_made, COUNT_OF(bad_configs));
    add_test(suite, missing_parts_of_a_plan_are_refused);
    add_test(suite, a_longer_config_works_until_it_uses_an_unknown_field);
    add_test(suite, a_shorter_config_gets_defaults_for_the_rest);
    add_test(suite, structs_that_the_library_fills_keep_their_size);
}
