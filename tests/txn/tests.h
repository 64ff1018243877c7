/* The tests of <slru/txn.h>, and what they share. */
#ifndef TESTS_TXN_TESTS_H
#define TESTS_TXN_TESTS_H

#include <slru/txn.h>

#include "support/all.h"

enum {
    WITH_WAL,
    WITHOUT_WAL,
    MODES
};

typedef int redo_function(void *context, slru_client *client);

void add_starting_tests(Suite *suite);
void add_snapshot_tests(Suite *suite);
void add_ending_tests(Suite *suite);
void add_no_wal_tests(Suite *suite);
void add_race_tests(Suite *suite);
void add_watching_tests(Suite *suite);
void add_recipe_tests(Suite *suite);

/* The redo of an empty WAL, or NULL. */
redo_function *redo_for(int mode);

test_log start_log(const slru_config *config, redo_function *redo, void *context);
void expect_start_failure(const slru_config *config, redo_function *redo, void *context,
                          slru_code code, const char *words);

/* Frees the log and its client as a crash would. */
void crash(test_log started);

uint64_t begin(slru_client *client);
void commit(slru_client *client); /* with its precommit */

/* These return the xid: of a whole transaction, and of one that is left detached. */
uint64_t run_one(slru_client *client);
uint64_t prepare_one(slru_client *client);

/* Aborts transactions until the next xid is on a later page. */
void skip_pages(slru_client *client, uint64_t pages);

void finish_detached(slru_client *client, uint64_t xid, slru_status outcome);
slru_snapshot *take(slru_client *client);
bool sees(slru_snapshot *snapshot, uint64_t xid);
uint64_t oldest_needed(slru_client *client);

/* The call must fail with SLRU_EINVAL, and a message that has `words` in it. */
#define expect_refusal(client, call, words)                                                        \
    (expect_call(client, call, SLRU_EINVAL),                                                       \
     expect_contains(slru_client_error(client)->message, words))

#endif
