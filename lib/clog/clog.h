/* The commit log as a kind of log. */
#ifndef SLRU_CLOG_CLOG_H
#define SLRU_CLOG_CLOG_H

#include "cache/kind.h"

/* The part of its descriptor that is the same whoever gives out the xids. txn/open.c has the other.
 */
#define SLRU_CLOG_KIND                                                                             \
    .number = SLRU_KIND_CLOG, .encode = slru_statuses_encode, .own_bytes = slru_clog_own_bytes,    \
    .slot_is_reserved = slru_slot_is_reserved, .release_record = slru_clog_release_record,         \
    .before_truncation = slru_await_commits_before

uint64_t slru_clog_own_bytes(const slru_layout *layout);
void slru_clog_release_record(const struct slru_parts *parts, struct slru_record *record);

/* Fails with SLRU_EINVAL, saying that `xid` can name no transaction. */
int slru_fail_invalid_xid(slru_client *client, uint64_t xid);

#endif
