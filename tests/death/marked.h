/*
 * The commit log that the hand-steered tests start from: eight marked and checkpointed pages on
 * four buffers, of which the newest four are cached and clean.
 */
#ifndef TESTS_DEATH_MARKED_H
#define TESTS_DEATH_MARKED_H

#include "death/victim.h"

enum {
    UNCACHED_PAGE = 1,
    NEXT_EVICTED_PAGE = 4,
    PINNED_PAGE = 7,
    MARKED_PAGES
};

test_log marked_open(const slru_config *config);

/* An xid in progress, at a place that no other page uses. */
uint64_t spare_xid(uint64_t page);

/* Checks the marks, and that the spare xid of `page` is the only xid committed at its place. */
void expect_only_spare(slru_client *client, uint64_t page);

/* Does that, and again after closing and reopening the log. Then closes it. */
void marked_finish(test_log opened, const slru_config *config, uint64_t page);

/* Adds eight pages, which evicts every marked one that nobody holds. Repeating it does nothing. */
void crowd_out(slru_client *client);

bool is_cached(const slru_log *log, uint64_t page);

/* The status in the file, of a log in PostgreSQL's format. */
slru_status stored_status(const slru_config *config, uint64_t xid);

/* Steps the writer until it has nothing more to do at once. */
void step_until_idle(slru_writer *writer);

/* Work for victims. */
void commit_cached(slru_client *client);    /* the spare xid of NEXT_EVICTED_PAGE */
void commit_uncached(slru_client *client);  /* the spare xid of UNCACHED_PAGE */
void begin_and_commit(slru_client *client); /* like commit_cached */
void take_checkpoint(slru_client *client);

#endif
