/* Getting a page into a slot in order to change it. */
#ifndef SLRU_CACHE_LOAD_H
#define SLRU_CACHE_LOAD_H

#include "cache/bank.h"

/* Finds or loads the page of `entry`. On success the caller has the lock of the page's bank. */
int slru_cache_lock_page(slru_client *client, const slru_bank *bank, uint64_t entry, uint64_t page,
                         slru_slot **slot);

/*
 * Finds or loads the page of `entry`, and holds its slot. The caller ends the hold, before any
 * other call, with slru_slot_finish_change or slru_slot_let_go.
 */
int slru_cache_hold(slru_client *client, uint64_t entry, uint64_t page, slru_slot **slot);

/*
 * Loads the page of `entry` for a change that is about to come, and makes it likely to stay until
 * then. Returns false if that fails, and leaves the client's error as it was.
 */
bool slru_cache_expect_change(slru_client *client, uint64_t entry, uint64_t page);

#endif
