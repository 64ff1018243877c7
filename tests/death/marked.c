/* A small commit log with known contents, and common work on it. */
#include "death/marked.h"

#include "format/status.h"

test_log marked_open(const slru_config *config)
{
    const test_log opened = test_log_open(config);

    mark_pages(opened.client, 0, MARKED_PAGES);
    must_checkpoint(opened.client);
    expect(is_cached(opened.log, NEXT_EVICTED_PAGE) && !is_cached(opened.log, UNCACHED_PAGE));
    return opened;
}

uint64_t spare_xid(uint64_t page)
{
    return mark_of(page) + 3;
}

void expect_only_spare(slru_client *client, uint64_t page)
{
    expect_marks(client, 0, MARKED_PAGES);
    for (uint64_t other = 0; other < MARKED_PAGES; other++)
        expect_status(client, other * PAGE_XIDS + spare_xid(page) % PAGE_XIDS,
                      other == page ? SLRU_COMMITTED : SLRU_IN_PROGRESS);
}

void marked_finish(test_log opened, const slru_config *config, uint64_t page)
{
    expect_only_spare(opened.client, page);
    test_log_reopen(&opened, config);
    expect_only_spare(opened.client, page);
    test_log_close(opened);
}

void crowd_out(slru_client *client)
{
    for (uint64_t page = MARKED_PAGES; page < MARKED_PAGES + 2 * SLRU_BUFFERS_MIN; page++)
        must_extend(client, page * PAGE_XIDS);
}

bool is_cached(const slru_log *log, uint64_t page)
{
    return slot_of(log, page).state != 0;
}

slru_status stored_status(const slru_config *config, uint64_t xid)
{
    const uint8_t byte = file_byte(segment_path(config, 0), xid / 4);

    return slru_status_in_page(&byte, xid % 4);
}

void step_until_idle(slru_writer *writer)
{
    for (int timeout_ms = 0; timeout_ms == 0;)
        expect_equal(slru_writer_step(writer, &timeout_ms), SLRU_OK);
}

void commit_cached(slru_client *client)
{
    must_commit(client, spare_xid(NEXT_EVICTED_PAGE));
}

void commit_uncached(slru_client *client)
{
    must_commit(client, spare_xid(UNCACHED_PAGE));
}

void begin_and_commit(slru_client *client)
{
    expect_ok(client, slru_clog_begin_commit(client, spare_xid(NEXT_EVICTED_PAGE)));
    commit_cached(client);
}

void take_checkpoint(slru_client *client)
{
    must_checkpoint(client);
}
