/*
 * Commits and backups of an engine that has no WAL.
 *
 * The log is then the only record of a commit, so the status must be on disk before anyone can see
 * it. A committer begins its commit and waits for the I/O lock of its page. Whoever gets that
 * copies the page, lays every begun commit over the copy, puts the copy in the journal and syncs
 * it. Only then does it set those statuses in the slot, and the others find their work done. The
 * lock also keeps a later image from being made without them.
 *
 * A commit that is begun may be on disk, so it can only commit. If its client dies, horizon.c does.
 */
#include "cache/read.h"
#include "store/store.h"
#include "txn/txn.h"

enum {
    SHARED_COMMITS_MAX = 256 /* in one sync */
};

static bool is_running_in(const slru_slot *slot, uint64_t xid)
{
    return slru_status_in_word(le64toh(atomic_load(&slot->words[slru_clog_word(xid)])), xid) ==
           SLRU_IN_PROGRESS;
}

/*
 * Returns 0 once another has committed the xid. Or returns 1 with the I/O lock of its page, which
 * is dirty and so keeps its slot.
 *
 * We poll, because sleeping on the lock would make us wait for it even when our work is done. A
 * quick committer would take it again and again, and sync for itself alone.
 */
static int await_turn(slru_client *client, uint64_t xid, slru_slot **slot)
{
    slru_deadline deadline = {.timeout_ms = client->log->config.timeout_ms};

    do {
        const int result = slru_hold_xid(client, xid, slot);

        if (result < 0)
            return result;

        const bool running = is_running_in(*slot, xid);
        const bool leads = running && slru_lock_try(&(*slot)->io) != SLRU_REFUSED;

        if (leads)
            atomic_fetch_or(&(*slot)->flags, SLRU_CHANGED);
        slru_slot_let_go(client);
        if (leads || !running)
            return leads;
    } while (slru_deadline_nap(&deadline));
    return slru_client_fail_busy(client, "another commit or a page write");
}

static int commit_all_begun(slru_client *client, const slru_slot *slot, uint64_t xid)
{
    const uint64_t first = xid - xid % SLRU_CLOG_XIDS_PER_PAGE;
    uint64_t xids[SHARED_COMMITS_MAX] = {xid};
    uint64_t words[SLRU_PAGE_WORDS];
    size_t count = 1;
    const size_t listed =
        1 + slru_list_announced(&client->parts, first, first + SLRU_CLOG_XIDS_PER_PAGE, xids + 1,
                                SHARED_COMMITS_MAX - 1);

    /* An attempt to begin an aborted xid is announced too, until it finds the status. */
    for (size_t i = 1; i < listed; i++) {
        if (is_running_in(slot, xids[i]))
            xids[count++] = xids[i];
    }
    for (uint32_t i = 0; i < SLRU_PAGE_WORDS; i++)
        words[i] = atomic_load_explicit(&slot->words[i], memory_order_relaxed);
    for (size_t i = 0; i < count; i++)
        words[slru_clog_word(xids[i])] |= htole64(slru_running_bit(xids[i]));

    /* A drain may put the image in the segment, where a slow reader would find it first (I6). */
    slru_watches_end(&client->parts, slru_clog_page(xid));

    const int result =
        slru_store_save_durably(&client->log->store, slru_clog_page(xid), words, &client->error);

    SLRU_PAUSE("no-wal.durable");
    if (result < 0)
        return result;
    for (size_t i = 0; i < count; i++)
        slru_snapshot_warn(client, xids[i]);
    return slru_clog_set(client, xids, count, SLRU_COMMITTED, 0);
}

int slru_no_wal_commit(slru_client *client, uint64_t xid)
{
    slru_slot *slot;
    int result = await_turn(client, xid, &slot);

    if (result > 0) {
        result = is_running_in(slot, xid) ? commit_all_begun(client, slot, xid) : 0;
        slru_lock_release(&slot->io);
    }

    /* After a failure the commit stays begun, until it is repeated. */
    return result < 0 ? result : slru_clog_conclude(client, xid, SLRU_COMMITTED, 0);
}

/*
 * A backup copies pages one after another, and could catch a commit on a later page without one
 * that it depends on, on an earlier. No redo would put that right. So the copy gets only the
 * commits that one snapshot sees, all of which the backup's checkpoint has put in the files.
 */
int slru_no_wal_before_backup(slru_client *client)
{
    return slru_txn_has_wal(client) ? 0 : slru_snapshot_take(client, &client->txn.backup);
}

void slru_no_wal_edit_backup(const slru_client *client, uint64_t page, uint64_t *words,
                             uint64_t *oldest_running)
{
    const slru_snapshot *instant = client->txn.backup;
    const uint64_t first = page * SLRU_CLOG_XIDS_PER_PAGE;

    if (instant == NULL)
        return;
    *oldest_running = slru_min(*oldest_running, instant->oldest);
    for (uint64_t xid = slru_max(first, instant->oldest); slru_clog_page(xid) == page; xid++) {
        if (xid >= instant->next || slru_snapshot_find(instant, xid) != NULL)
            words[slru_clog_word(xid)] &= htole64(~(SLRU_STATUS_MASK << slru_status_shift(xid)));
    }
}

void slru_no_wal_after_backup(slru_client *client)
{
    slru_snapshot_release(client->txn.backup);
    client->txn.backup = NULL;
}
