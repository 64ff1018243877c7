/* What the tests of lookups share: a history whose every status is known. */
#ifndef TESTS_LOOKUP_TESTS_H
#define TESTS_LOOKUP_TESTS_H

#include "support/all.h"

/* Counts the I/O of a log that open_history has opened. */
extern io_spy history_spy;

/* About one xid in `odds` has aborted, at random, and the others have committed. */
slru_status status_at_odds(uint64_t xid, uint64_t odds);

/* Opens a new log and finishes its first pages so. No checkpoint is taken. */
test_log open_history(slru_config *config, uint64_t pages, uint64_t odds);

/* Looks up random xids of the pages [first, end) of such a log. Returns the reads that it took. */
uint64_t reads_for_lookups(slru_client *client, uint64_t first, uint64_t end, uint64_t odds,
                           int count);

void add_call_tests(Suite *suite);
void add_cliff_tests(Suite *suite);
void add_digest_tests(Suite *suite);
void add_exactness_tests(Suite *suite);
void add_handover_tests(Suite *suite);
void add_summary_tests(Suite *suite);

#endif
