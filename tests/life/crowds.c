/* A crowd of clients costs the others no system calls. These are counts, and not timings. */
#include "os/presence.h"
#include "support/all.h"

#include <poll.h>

enum {
    CROWD = 3000,
    HANDLES = 150 /* more than one tick asks about */
};

static uint64_t questions; /* to the kernel, whether a handle lives */

/* NOLINTBEGIN */
bool __real_slru_presence_handle_lives(const slru_directory *directory, uint64_t token);
bool __wrap_slru_presence_handle_lives(const slru_directory *directory, uint64_t token);

bool __wrap_slru_presence_handle_lives(const slru_directory *directory, uint64_t token)
{
    questions++;
    return __real_slru_presence_handle_lives(directory, token);
}
/* NOLINTEND */

static slru_config roomy_config(void)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);

    config.flags |= SLRU_MOVABLE_CLIENTS;
    config.max_clients = CROWD + 1;
    return config;
}

static void tick(slru_log *log)
{
    slru_writer *writer;
    int timeout_ms;

    expect_result(slru_writer_open(log, &writer), SLRU_OK, NULL);
    expect_result(slru_writer_step(writer, &timeout_ms), SLRU_OK, NULL);
    slru_writer_close(writer);
}

START_TEST(the_kernel_is_asked_once_for_a_handle_and_not_for_each_client)
{
    static slru_client *clients[CROWD];
    const slru_config config = roomy_config();
    const test_log engine = test_log_open(&config);
    slru_log *pool = open_log(&config);

    for (int i = 0; i < CROWD; i++)
        clients[i] = open_client(pool);
    expect_equal(questions, 0);
    mark_pages(engine.client, 0, 8);
    must_checkpoint(engine.client);
    expect_at_most(questions, 1);
    questions = 0;
    tick(engine.log);
    expect_equal(questions, 1);

    /* One tick finds all of them dead. */
    slru_abandon(pool);
    tick(engine.log);
    expect_equal(stats_of(engine.log).clients, 1);
    for (int i = 0; i < CROWD; i++)
        slru_client_close(clients[i]);
    test_log_close(engine);
}
END_TEST

START_TEST(the_writer_comes_to_every_handle_in_turn)
{
    const slru_config config = roomy_config();
    const test_log engine = test_log_open(&config);
    test_log others[HANDLES];
    slru_writer *writer;
    int timeout_ms = 0;

    for (int i = 0; i < HANDLES; i++)
        others[i] = test_log_open(&config);
    slru_abandon(others[HANDLES - 1].log);
    slru_client_close(others[HANDLES - 1].client);
    expect_result(slru_writer_open(engine.log, &writer), SLRU_OK, NULL);
    while (stats_of(engine.log).counters.writer_wakeups < 2) {
        expect_system(poll(NULL, 0, timeout_ms));
        questions = 0;
        expect_result(slru_writer_step(writer, &timeout_ms), SLRU_OK, NULL);
        expect_at_most(questions, HANDLES - 1);
    }
    expect_equal(stats_of(engine.log).counters.reaped_clients, 1);
    slru_writer_close(writer);
    for (int i = 0; i < HANDLES - 1; i++)
        test_log_close(others[i]);
    test_log_close(engine);
}
END_TEST

START_TEST(a_free_record_is_found_anywhere_in_a_crowd)
{
    static slru_client *clients[CROWD];
    const slru_config config = roomy_config();
    const test_log engine = test_log_open(&config);
    slru_client_stats record;

    for (int i = 0; i < CROWD; i++)
        clients[i] = open_client(engine.log);
    for (uint32_t i = 60; i < CROWD; i += 67) {
        slru_client_close(clients[i]);
        expect_result(slru_stats_client(engine.log, i + 1, &record), SLRU_OK, NULL);
        expect_equal(record.pid, 0);
        clients[i] = open_client(engine.log);
        expect_equal(stats_of(engine.log).clients, CROWD + 1);
    }
    for (int i = 0; i < CROWD; i++)
        slru_client_close(clients[i]);
    test_log_close(engine);
}
END_TEST

void add_tests(Suite *suite)
{
    add_test(suite, the_kernel_is_asked_once_for_a_handle_and_not_for_each_client);
    add_test(suite, the_writer_comes_to_every_handle_in_turn);
    add_test(suite, a_free_record_is_found_anywhere_in_a_crowd);
}
