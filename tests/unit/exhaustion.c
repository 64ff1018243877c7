/* Running out of memory or of descriptors at each point in a log's life. */
#include "unit/tests.h"
#include "unit/wrappers.h"

static int use_client(slru_log *log, slru_client *client)
{
    const uint64_t prepared[] = {9, 8};
    int result = slru_clog_end_recovery(client, 3, 10 * PAGE_XIDS, prepared, COUNT_OF(prepared));
    for (int i = 0; result >= 0 && i < 200000; i++)
        result = slru_clog_get(client, mark_of(i < 10 ? (uint64_t)i : 9));

    slru_advice advice;
    double ratio;
    if (result >= 0)
        result = slru_advise(log, &advice);
    if (result >= 0)
        result = slru_predict(log, 0, 0, &ratio);
    if (result >= 0)
        result = slru_writer_start(log);
    return result >= 0 ? slru_writer_stop(log) : result;
}

/* Goes through everything that acquires a resource, and returns the first failure. */
static int live_once(const slru_config *config)
{
    slru_log *log = NULL;
    slru_client *client = NULL;
    int result = slru_clog_open(config, &log, NULL);
    if (result == SLRU_OK)
        result = slru_client_open(log, &client);
    if (result == SLRU_OK)
        result = use_client(log, client);
    slru_client_close(client);
    const int closed = slru_close(log);
    return result < 0 ? result : closed;
}

static slru_config make_log(int format)
{
    slru_config config = small_config(format);
    const test_log test = test_log_open(&config);
    mark_pages(test.client, 0, 10);
    test_log_close(test);
    config.flags = SLRU_RECOVER;
    return config;
}

static void expect_intact(const slru_config *config, unsigned descriptors)
{
    expect_equal(open_descriptors(), descriptors);
    expect(!file_exists(scratch_region_path(config->directory)));
    const test_log test = test_log_open(config);
    for (uint64_t page = 0; page < 10; page++)
        expect_status(test.client, mark_of(page), SLRU_COMMITTED);
    test_log_close(test);
}

START_TEST(each_allocation_may_fail)
{
    const slru_config config = make_log(_i);
    const unsigned descriptors = open_descriptors();
    int result = SLRU_ENOMEM;
    uint64_t attempts = 0;
    while (result == SLRU_ENOMEM) {
        allocations = 0;
        failing_allocation = ++attempts;
        result = live_once(&config);
        failing_allocation = 0;
        expect_equal(result, allocations < attempts ? SLRU_OK : SLRU_ENOMEM);
        expect_intact(&config, descriptors);
    }
    expect_at_least(attempts, 5);
}
END_TEST

START_TEST(each_descriptor_may_be_the_last)
{
    const slru_config config = make_log(_i);
    const unsigned descriptors = open_descriptors();
    const unsigned lowest_free = lowest_free_descriptor();

    unsigned spare = 0;
    for (int result = SLRU_EIO; result != SLRU_OK; spare++) {
        limit_descriptors(lowest_free + spare);
        result = live_once(&config);
        unlimit_descriptors();
        if (result != SLRU_OK && result != SLRU_EREGION)
            expect_equal(result, SLRU_EIO);
        expect_intact(&config, descriptors);
        expect_at_most(spare, 20);
    }
    expect_at_least(spare, 3);
}
END_TEST

void add_exhaustion_tests(Suite *suite)
{
    add_loop_test(suite, each_allocation_may_fail, FORMATS);
    add_loop_test(suite, each_descriptor_may_be_the_last, FORMATS);
}
