/* Watching an uncached page while it is read, and the copy of it that a client keeps. */
#include "cache/watch.h"

#include "store/durable.h"

/*
 * We may miss a watch that begins after we have looked at its record. That is safe: the page stays
 * cached until the write is done, and a client that finds it cached does not read the file.
 */
void slru_watches_end(const slru_parts *parts, uint64_t page)
{
    const uint64_t used = atomic_load(&parts->region->records_used);

    for (uint64_t i = 0; i < used; i++) {
        _Atomic uint64_t *watched = &parts->records[i].watched;
        uint64_t expected = page + 1;

        if (atomic_load(watched) == expected)
            (void)atomic_compare_exchange_strong(watched, &expected, 0);
    }
}

int slru_cache_check_not_lost(const slru_client *client, uint64_t page, slru_error *error)
{
    const slru_store *store = &client->log->store;

    return slru_store_may_have_lost(store, page) ? slru_store_check_syncs(store, error) : 0;
}

int slru_kept_read(slru_client *client, uint64_t page, slru_error *error)
{
    slru_kept_page *kept = &client->reader.kept;

    kept->tag = 0;
    kept->unpacked = false;
    kept->erasures = client->reader.erasures_at_watch;

    int result =
        slru_store_read(&client->log->store, page, 0, kept->words, SLRU_PAGE_BYTES, false, error);

    if (result < 0)
        return result;
    SLRU_COUNT(client, pages_read, 1);
    result = slru_cache_check_not_lost(client, page, error);

    /* A copy that is out of date already would answer for a hot page, and keep it from a slot. */
    kept->tag = slru_watch_is_intact(client, page) ? page + 1 : 0;
    kept->watched = result == 0;
    return result;
}
