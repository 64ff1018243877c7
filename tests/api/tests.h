/* The parts of the api program, one a file. */
#ifndef TESTS_API_TESTS_H
#define TESTS_API_TESTS_H

#include "support/all.h"

void add_sizing_tests(Suite *suite);
void add_opening_tests(Suite *suite);
void add_misuse_tests(Suite *suite);
void add_status_tests(Suite *suite);
void add_tree_tests(Suite *suite);
void add_refusal_tests(Suite *suite);
void add_wal_tests(Suite *suite);
void add_truncation_tests(Suite *suite);
void add_recovery_tests(Suite *suite);
void add_postgres_tests(Suite *suite);
void add_embedding_tests(Suite *suite);
void add_sharing_tests(Suite *suite);
void add_reader_tests(Suite *suite);
void add_replacement_tests(Suite *suite);
void add_summary_tests(Suite *suite);
void add_page_tests(Suite *suite);
void add_subtrans_tests(Suite *suite);
void add_statistics_tests(Suite *suite);
void add_advice_tests(Suite *suite);
void add_model_tests(Suite *suite);

#endif
