/* The calls that are killed, the state that each starts from, and what survivors do about it. */
#ifndef TESTS_STEPPED_SCENARIOS_H
#define TESTS_STEPPED_SCENARIOS_H

#include "stepped/model.h"

/* Old and uncached. One survivor has a copy of it, and another is just looking it up. */
enum {
    KEPT_PAGE = 3
};

/* A log, a surviving client, and what the log should answer. */
typedef struct stage {
    slru_config config;
    slru_log *log;
    slru_client *client;
    model expected;
} stage;

typedef struct scenario {
    const char *name;
    bool has_summary;
    void (*prepare)(stage *on);

    /* The victim's call, which a survivor may repeat, and its effect. */
    int (*call)(slru_client *client);
    void (*predict)(model *expected);

    /* What a survivor may do instead. `whole` is the model had the call finished. */
    void (*carry_on)(stage *on, const model *whole);
} scenario;

extern const scenario scenarios[];
extern const size_t scenario_count;

void stage_create(stage *on, const scenario *script, slru_format format);

/* Leaves the log as a crash of every process would, and opens it for recovery. */
void stage_crash(stage *on);

/*
 * Extends to the last page and commits on each, which takes all through the cache to their files.
 */
void stage_churn(stage *on);

#endif
