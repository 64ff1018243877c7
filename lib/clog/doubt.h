/*
 * Begun commits and doubts: doubt.c tells the protocol. Where a function takes a client, the caller
 * has passed slru_client_enter.
 */
#ifndef SLRU_CLOG_DOUBT_H
#define SLRU_CLOG_DOUBT_H

#include "clog/clog.h"

/* The room for the table of announcements, which starts the commit log's own part of the region. */
uint64_t slru_announcements_bytes(const slru_layout *layout);

/* These two are slru_clog_begin_commit and slru_clog_begin_group. */
int slru_begin_commit(slru_client *client, uint64_t xid);
int slru_begin_group(slru_client *client, const uint64_t *xids, size_t count);

/*
 * Before a tree's first change: begins its commit unless this client has, and if it `has_children`
 * tells everyone so. It does not look at the top's status. Returns 1 if this call began the commit,
 * 0 if not, or an error.
 */
int slru_begin_tree(slru_client *client, uint64_t top, bool has_children);

/* Called with false after a tree's last change: its committed top may then resolve a doubt. */
void slru_flag_tree(const slru_client *client, uint64_t top, bool incomplete);

/* Fails with SLRU_EBUSY if another client has begun the opposite: the xid's commit or abort. */
int slru_check_rivals(slru_client *client, uint64_t xid, bool aborting);

/*
 * Makes that check for an abort, and returns an error or a position. Others cannot begin the xid's
 * commit until that position is withdrawn.
 */
int slru_begin_abort(slru_client *client, uint64_t xid);
void slru_withdraw(slru_client *client, int position);

/*
 * Withdraws the client's own announcements of `xid`. It also removes the doubts that `status`,
 * which the xid now has, resolves.
 */
void slru_end_commit(slru_client *client, uint64_t xid, slru_status status);

#define SLRU_SUSPECTS 256u

/*
 * Returns 0 for nearly every xid that is not in doubt, in one load. It may also do so for a doubt
 * that is only just being made, so no guarantee may rest on it.
 */
SLRU_FAST_PATH uint32_t slru_is_suspect(const slru_parts *parts, uint64_t xid)
{
    const _Atomic uint8_t *suspects = parts->own;

    return atomic_load_explicit(&suspects[xid % SLRU_SUSPECTS], memory_order_relaxed);
}

/* slru_end_commit for an xid that is no suspect, and a client without SLRU_ANNOUNCING. */
SLRU_FAST_PATH void slru_end_plain_commit(const slru_client *client, uint64_t xid)
{
    slru_record *record = client->record;

    if (atomic_load_explicit(&record->begun, memory_order_relaxed) != xid)
        return;

    /* Whoever waits for the announcement to go must see the status, and a reaper this order. */
    atomic_store_explicit(client->begun_announcement, 0, memory_order_release);
    atomic_store_explicit(&record->begun, 0, memory_order_release);
}

/* Puts the commit of `xid` in doubt after it has failed, if this client had begun it. */
void slru_doubt_commit(slru_client *client, uint64_t xid);

/* The same for all that a dead or closing client had begun. It never waits, and can be repeated. */
void slru_doubt_record(const slru_parts *parts, slru_record *record);

/* Whether anyone has begun the commit of `xid`, or it is listed as in doubt. */
bool slru_is_announced(const slru_parts *parts, uint64_t xid);

/* Stores up to `capacity` such xids of [first, end), in no order, and returns how many. */
size_t slru_list_announced(const slru_parts *parts, uint64_t first, uint64_t end, uint64_t *xids,
                           size_t capacity);

/* Whether `xid` is listed as in doubt, once a dead client that had begun its commit is reaped. */
bool slru_is_in_doubt(slru_client *client, uint64_t xid);

/* Whether a doubt has been dropped, so that any unfinished xid may be in doubt. */
bool slru_doubts_overflowed(const slru_parts *parts);

/*
 * Waits for every commit that was begun before the call. Fails with SLRU_EINDOUBT if one is then in
 * doubt, with SLRU_EINVAL if it would wait for the caller itself, and with SLRU_EBUSY.
 */
int slru_await_commits(slru_client *client);

/*
 * The same for the commits of xids before `horizon`. After a success, no more of them can be begun
 * while the caller keeps the range lock, which it holds.
 */
int slru_await_commits_before(slru_client *client, uint64_t horizon);

/* Fails with SLRU_EINDOUBT if any commit is begun or in doubt, and with SLRU_EBUSY. */
int slru_check_no_commits(slru_client *client);

#endif
