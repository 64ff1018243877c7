/* What a commit log should answer for a few xids on each of its pages. */
#ifndef TESTS_STEPPED_MODEL_H
#define TESTS_STEPPED_MODEL_H

#include "support/all.h"

enum {
    FIRST_PAGE = SEGMENT_PAGES - 2, /* so that a truncation has a file to remove */
    PAGES = 10,
    PROBES = 4 /* on each page */
};

typedef struct model {
    uint64_t horizon;
    uint32_t pages; /* that have been extended to */
    int8_t statuses[PAGES][PROBES];
} model;

/* Here and below, pages count from FIRST_PAGE. */
uint64_t start_of_page(uint32_t page);
uint64_t probe_xid(uint32_t page, uint32_t probe);

/* A status or an error, as from slru_clog_get. */
int model_answer(const model *self, uint32_t page, uint32_t probe);

void model_end_recovery(model *self, uint64_t oldest_running, uint64_t next_xid);

/* The log must answer as one of the two models does, for each probe, from `first_page` round. */
void expect_either(slru_client *client, const model *one, const model *other, uint32_t first_page);

#endif
