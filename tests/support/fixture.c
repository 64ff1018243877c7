/* Opening and closing logs in a test. */
#include "support/fixture.h"

#include "support/child.h"
#include "support/expect.h"
#include "support/scratch.h"

#include <string.h>

slru_config log_config(void)
{
    slru_config config = SLRU_CONFIG_INIT;
    config.directory = scratch_path("log");
    config.flags = SLRU_CREATE;
    config.timeout_ms = 60000;
    return config;
}

slru_config small_config(int format)
{
    slru_config config = log_config();
    config.format = (slru_format)format;
    config.buffers = SLRU_BUFFERS_MIN;
    config.summary_bytes = SLRU_NONE;
    return config;
}

int try_open(const slru_config *config, slru_log **log, slru_error *error)
{
    if (config->kind == SLRU_KIND_PAGES)
        return slru_pages_open(config, log, error);
    if (config->kind == SLRU_KIND_SUBTRANS)
        return slru_subtrans_open(config, log, error);
    return slru_clog_open(config, log, error);
}

slru_log *open_log(const slru_config *config)
{
    slru_log *log;
    slru_error error;
    expect_result(try_open(config, &log, &error), SLRU_OK, &error);
    return log;
}

slru_error expect_open_failure(const slru_config *config, slru_code code, const char *words)
{
    slru_error error;
    memset(&error, 0xA5, sizeof error);
    slru_log *log = (slru_log *)&error;
    expect_result(try_open(config, &log, &error), code, &error);
    expect(log == NULL);
    expect_equal(error.code, code);
    expect_contains(error.message, words);
    return error;
}

slru_client *open_client(slru_log *log)
{
    slru_client *client;
    expect_result(slru_client_open(log, &client), SLRU_OK, NULL);
    return client;
}

void close_log(slru_log *log)
{
    expect_result(slru_close(log), SLRU_OK, NULL);
}

slru_stats stats_of(const slru_log *log)
{
    slru_stats stats;
    expect_result(slru_stats_get(log, &stats), SLRU_OK, NULL);
    return stats;
}

slru_slot_stats slot_of(const slru_log *log, uint64_t page)
{
    const uint32_t buffers = stats_of(log).layout.buffers;
    for (uint32_t slot = 0; slot < buffers; slot++) {
        slru_slot_stats stats;
        expect_result(slru_stats_slot(log, slot, &stats), SLRU_OK, NULL);
        if ((stats.state & SLRU_SLOT_USED) && stats.page == page)
            return stats;
    }
    return (slru_slot_stats){0};
}

test_log test_log_open(const slru_config *config)
{
    slru_log *log = open_log(config);
    return (test_log){log, open_client(log)};
}

void test_log_close(test_log opened)
{
    slru_client_close(opened.client);
    close_log(opened.log);
}

void test_log_reopen(test_log *opened, const slru_config *config)
{
    test_log_close(*opened);
    *opened = test_log_open(config);
}

typedef struct crash_plan {
    const slru_config *config;
    void (*work)(slru_client *client);
} crash_plan;

static void open_and_work(void *argument)
{
    const crash_plan *plan = argument;
    test_log opened = test_log_open(plan->config);
    if (plan->work)
        plan->work(opened.client);
}

void crash_after(const slru_config *config, void (*work)(slru_client *client))
{
    child_run(open_and_work, &(crash_plan){config, work});
}

const char *segment_path(const slru_config *config, uint64_t segment)
{
    const char *name = config->directory + strlen(scratch_path("%s", ""));
    if (config->format == SLRU_FORMAT_POSTGRES)
        return scratch_path("%s/%04" PRIX64, name, segment);
    return scratch_path("%s/%016" PRIX64 ".slru", name, segment);
}
