/* Long histories, and lookups over them. */
#include "api/workload.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

slru_config make_history(uint64_t pages, uint64_t abort_every)
{
    slru_config config = log_config();
    config.format = SLRU_FORMAT_POSTGRES;
    config.summary_bytes = SLRU_NONE;
    expect_system(mkdir(config.directory, 0700));
    for (uint64_t page = 0; page < pages; page++) {
        uint8_t data[SLRU_PAGE_BYTES];
        memset(data, 0x55, sizeof data);
        for (uint64_t at = abort_every / 2; at < PAGE_XIDS; at += abort_every)
            data[at / 4] ^= (uint8_t)(3 << at % 4 * 2);
        file_write(segment_path(&config, page / SEGMENT_PAGES), data, sizeof data,
                   page % SEGMENT_PAGES * sizeof data);
    }
    return config;
}

uint64_t draw_xid(random_source *random, uint64_t pages, double mean_age)
{
    const uint64_t end = pages * PAGE_XIDS;
    const double fraction = (double)(random_below(random, UINT32_MAX) + 1) / UINT32_MAX;
    return end - 1 - (uint64_t)(-mean_age * log(fraction)) % (end - 3);
}

void look_up(slru_client *client, uint64_t xid)
{
    const int status = slru_clog_get(client, xid);
    if (status != SLRU_ABORTED)
        expect_call(client, status, SLRU_COMMITTED);
}

uint64_t misses_of(const slru_log *log)
{
    const slru_counters counters = stats_of(log).counters;
    return counters.cold_reads + counters.page_misses;
}
