/* Predicted miss ratios against reruns at those sizes, and the advice that follows from them. */
#include "api/tests.h"
#include "api/workload.h"

#include <math.h>

enum {
    PAGES = 600,
    SAMPLED_LOOKUPS = 2100000, /* enough to fill the store of samples */
    RERUN_LOOKUPS = 30000
};

static void run_lookups(slru_client *client, double mean_age, int count)
{
    random_source random = random_stream((uint64_t)count);
    for (int i = 0; i < count; i++)
        look_up(client, draw_xid(&random, PAGES, mean_age));
}

/* The miss ratio once the cache is warm. */
static double measure(slru_config config, double mean_age)
{
    const test_log test = test_log_open(&config);
    run_lookups(test.client, mean_age, RERUN_LOOKUPS + 1);
    const uint64_t warming = misses_of(test.log);
    run_lookups(test.client, mean_age, RERUN_LOOKUPS);
    const double ratio = (double)(misses_of(test.log) - warming) / RERUN_LOOKUPS;
    test_log_close(test);
    return ratio;
}

static void expect_within_5_points(const slru_config *config, double predicted, double mean_age)
{
    const double measured = measure(*config, mean_age);
    if (!(fabs(predicted - measured) <= 0.05))
        fail_test("%" PRIu32 " buffers, %" PRIu64 " summary bytes: predicted %.3f, measured %.3f",
                  config->buffers, config->summary_bytes, predicted, measured);
}

static const struct {
    double mean_age;
    uint64_t abort_every;
} workloads[] = {{5e5, 1000}, {2e6, 100}, {1e9, 1000}};

START_TEST(predictions_and_advice_match_a_rerun)
{
    static const struct {
        uint32_t buffers;
        uint64_t summary_bytes;
    } sizes[] = {{8, SLRU_NONE}, {32, SLRU_NONE}, {128, SLRU_NONE}, {4, 8192}, {32, 0}};
    const double mean_age = workloads[_i].mean_age;
    slru_config config = make_history(PAGES, workloads[_i].abort_every);
    config.summary_bytes = 0;
    const test_log test = test_log_open(&config);
    run_lookups(test.client, mean_age, SAMPLED_LOOKUPS);
    double predicted[COUNT_OF(sizes)];
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        expect_result(
            slru_predict(test.log, sizes[i].buffers, sizes[i].summary_bytes, &predicted[i]),
            SLRU_OK, NULL);
    }
    slru_advice advice;
    expect_result(slru_advise(test.log, &advice), SLRU_OK, NULL);
    test_log_close(test);

    expect_at_least(advice.samples, 1500);
    expect_at_most(advice.samples, 2048);
    expect(advice.miss_ratio <= advice.current_miss_ratio + 0.01);
    expect_within_5_points(&config, advice.current_miss_ratio, mean_age);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        config.buffers = sizes[i].buffers;
        config.summary_bytes = sizes[i].summary_bytes;
        expect_within_5_points(&config, predicted[i], mean_age);
    }
    config.buffers = advice.buffers;
    config.summary_bytes = advice.summary_bytes;
    config.pinned_pages = advice.pinned_pages;
    expect_within_5_points(&config, advice.miss_ratio, mean_age);
}
END_TEST

START_TEST(a_small_working_set_is_advised_a_small_cache)
{
    slru_config config = make_history(PAGES, 10);
    config.buffers = 1024;
    const test_log test = test_log_open(&config);
    slru_advice advice;
    double ratio;
    expect_result(slru_advise(test.log, &advice), SLRU_EBUSY, NULL);
    expect_result(slru_predict(test.log, 0, 0, &ratio), SLRU_EBUSY, NULL);

    random_source random = random_stream(0);
    for (int round = 0; round < 2000; round++) {
        uint64_t xids[256];
        int8_t statuses[COUNT_OF(xids)];
        for (size_t i = 0; i < COUNT_OF(xids); i++)
            xids[i] = PAGES * PAGE_XIDS - 1 - random_below(&random, 8 * PAGE_XIDS);
        expect_ok(test.client, slru_clog_get_many(test.client, xids, COUNT_OF(xids), statuses));
    }
    config.flags = SLRU_READ_ONLY;
    slru_log *outside = open_log(&config);
    expect_result(slru_advise(outside, &advice), SLRU_OK, NULL);
    expect_at_least(advice.buffers, 8);
    expect_at_most(advice.buffers, 16);
    expect_equal(advice.summary_bytes, SLRU_NONE);
    expect(advice.miss_ratio <= 0.01);
    expect_result(slru_predict(outside, SLRU_BUFFERS_MIN - 1, 0, &ratio), SLRU_EINVAL, NULL);

    expect_result(slru_stats_reset(test.log), SLRU_OK, NULL);
    expect_result(slru_advise(outside, &advice), SLRU_EBUSY, NULL);
    close_log(outside);
    test_log_close(test);
}
END_TEST

/* Sizes between the powers of two count as well: a tenth less would not do. */
START_TEST(the_advised_summary_is_no_larger_than_it_must_be)
{
    slru_config config = make_history(PAGES, _i ? 100 : 130);
    config.summary_bytes = 1 << 20;
    const test_log test = test_log_open(&config);
    slru_advice advice;
    double with_less;
    run_lookups(test.client, 1e9, SAMPLED_LOOKUPS / 4);
    expect_result(slru_advise(test.log, &advice), SLRU_OK, NULL);
    expect_result(slru_predict(test.log, advice.buffers, advice.summary_bytes / 10 * 9, &with_less),
                  SLRU_OK, NULL);
    expect(advice.miss_ratio <= 0.011);
    expect(with_less > 0.011);
    test_log_close(test);
}
END_TEST

static void reserve_at_once(slru_log *log, size_t count)
{
    slru_client *clients[40];
    for (size_t i = 0; i < count; i++) {
        const uint64_t xid = (PAGES - 1 - i) * PAGE_XIDS + 5;
        clients[i] = open_client(log);
        expect_ok(clients[i], slru_clog_reserve(clients[i], &xid, 1));
    }
    for (size_t i = 0; i < count; i++)
        slru_client_close(clients[i]);
}

/* The lookups alone would be content with four buffers. */
START_TEST(reservations_that_were_granted_are_granted_at_the_advised_size)
{
    static const struct {
        uint32_t buffers;
        uint32_t banks;
        size_t reservations;
    } rows[] = {{0, 0, 3}, {0, 0, 20}, {24, 0, 15}, {64, 1, 40}, {64, 16, 3}};
    slru_config config = make_history(PAGES, 1000);
    config.buffers = rows[_i].buffers;
    config.banks = rows[_i].banks;
    test_log test = test_log_open(&config);
    const uint32_t present = stats_of(test.log).layout.buffers;
    slru_advice advice;
    reserve_at_once(test.log, rows[_i].reservations);
    run_lookups(test.client, 100, 100000);
    expect_result(slru_advise(test.log, &advice), SLRU_OK, NULL);
    expect_at_most(advice.buffers, _i == 0 ? 8 : present);
    config.buffers = advice.buffers;
    config.summary_bytes = advice.summary_bytes;
    config.pinned_pages = advice.pinned_pages;
    test_log_reopen(&test, &config);
    reserve_at_once(test.log, rows[_i].reservations);
    test_log_close(test);
}
END_TEST

void add_advice_tests(Suite *suite)
{
    add_loop_test(suite, predictions_and_advice_match_a_rerun, COUNT_OF(workloads));
    add_loop_test(suite, the_advised_summary_is_no_larger_than_it_must_be, 2);
    add_loop_test(suite, reservations_that_were_granted_are_granted_at_the_advised_size, 5);
    add_test(suite, a_small_working_set_is_advised_a_small_cache);
}
