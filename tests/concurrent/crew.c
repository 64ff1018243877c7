/* Several threads or processes at once. */
#include "concurrent/crew.h"

#include <pthread.h>
#include <unistd.h>

static enum {
    CREW_THREADS,
    CREW_CHILDREN,
    CREW_STRANGERS
} kind;

static void choose_children(void)
{
    kind = CREW_CHILDREN;
}

static void choose_strangers(void)
{
    kind = CREW_STRANGERS;
}

void add_crew_test(Suite *suite, const TTest *test, size_t count)
{
    static const SFun choices[] = {choose_children, choose_strangers};
    add_loop_test(suite, test, count);
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        TCase *test_case = add_loop_test(suite, test, count);
        tcase_add_checked_fixture(test_case, choices[i], NULL);
        tcase_set_tags(test_case, "processes");
    }
}

typedef struct member {
    worker self;
    void (*work)(worker *);
    const slru_config *config;
    slru_log *log;
    const gate *ready;
    const gate *start;
    pthread_t thread;
    pid_t process;
} member;

static void serve(void *argument)
{
    member *one = argument;
    slru_log *log = kind == CREW_STRANGERS ? open_log(one->config) : one->log;
    one->self.client = open_client(log);
    gate_open(one->ready);
    gate_wait(one->start);
    one->work(&one->self);
    slru_client_close(one->self.client);
    if (kind != CREW_THREADS)
        close_log(log);
}

static void *serve_in_thread(void *argument)
{
    serve(argument);
    return NULL;
}

void run_crew(const slru_config *config, slru_log *log, void (*work)(worker *), void *shared)
{
    const gate ready = gate_create();
    const gate start = gate_create();
    member members[CREW_SIZE];
    for (unsigned i = 0; i < CREW_SIZE; i++) {
        members[i] = (member){.self = {i, NULL, random_stream(i), shared},
                              .work = work,
                              .config = config,
                              .log = log,
                              .ready = &ready,
                              .start = &start};
        if (kind == CREW_THREADS)
            expect_equal(pthread_create(&members[i].thread, NULL, serve_in_thread, &members[i]), 0);
        else
            members[i].process = child_start(serve, &members[i]);
        gate_wait(&ready);
    }
    for (unsigned i = 0; i < CREW_SIZE; i++)
        gate_open(&start);
    for (unsigned i = 0; i < CREW_SIZE; i++) {
        if (kind == CREW_THREADS)
            expect_equal(pthread_join(members[i].thread, NULL), 0);
        else
            child_finish(members[i].process);
    }
    gate_destroy(&ready);
    gate_destroy(&start);
}

static void sometimes_nap(void)
{
    static _Thread_local random_source random;
    if (random.state == 0)
        random = random_stream((uint64_t)gettid());
    if (random_below(&random, 16) == 0)
        usleep(1);
}

static int64_t read_unevenly(void *context, int file, void *buffer, size_t bytes, uint64_t offset)
{
    sometimes_nap();
    const int64_t result = slru_io_default()->read(context, file, buffer, bytes, offset);
    sometimes_nap();
    return result;
}

/* Takes half a page at a time, so that readers meet a page that is part old and part new. */
static int64_t write_unevenly(void *context, int file, const void *buffer, size_t bytes,
                              uint64_t offset)
{
    const size_t most = SLRU_PAGE_BYTES / 2 + 300;
    sometimes_nap();
    return slru_io_default()->write(context, file, buffer, bytes < most ? bytes : most, offset);
}

void use_uneven_io(slru_config *config)
{
    static const slru_io io = {.size = sizeof io, .read = read_unevenly, .write = write_unevenly};
    config->io = &io;
}
