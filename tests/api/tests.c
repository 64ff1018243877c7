/* The public interface, one call at a time, through the library as it is installed. */
#include "api/tests.h"

void add_tests(Suite *suite)
{
    add_sizing_tests(suite);
    add_opening_tests(suite);
    add_misuse_tests(suite);
    add_status_tests(suite);
    add_tree_tests(suite);
    add_refusal_tests(suite);
    add_wal_tests(suite);
    add_truncation_tests(suite);
    add_recovery_tests(suite);
    add_postgres_tests(suite);
    add_embedding_tests(suite);
    add_sharing_tests(suite);
    add_reader_tests(suite);
    add_replacement_tests(suite);
    add_summary_tests(suite);
    add_page_tests(suite);
    add_subtrans_tests(suite);
    add_statistics_tests(suite);
    add_advice_tests(suite);
    add_model_tests(suite);
}
