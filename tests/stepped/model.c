/* The model is an array. */
#include "stepped/model.h"

uint64_t start_of_page(uint32_t page)
{
    return (uint64_t)(FIRST_PAGE + page) * SLRU_CLOG_XIDS_PER_PAGE;
}

/* Two share a word, and the others are in other sectors. */
uint64_t probe_xid(uint32_t page, uint32_t probe)
{
    static const uint64_t offsets[PROBES] = {100, 101, 20000, SLRU_CLOG_XIDS_PER_PAGE - 1};

    return start_of_page(page) + offsets[probe];
}

int model_answer(const model *self, uint32_t page, uint32_t probe)
{
    if (probe_xid(page, probe) < self->horizon)
        return SLRU_ETRUNCATED;
    return page < self->pages ? self->statuses[page][probe] : SLRU_EUNASSIGNED;
}

void model_end_recovery(model *self, uint64_t oldest_running, uint64_t next_xid)
{
    self->pages = (uint32_t)((next_xid - 1) / SLRU_CLOG_XIDS_PER_PAGE + 1 - FIRST_PAGE);
    for (uint32_t page = 0; page < PAGES; page++) {
        for (uint32_t probe = 0; probe < PROBES; probe++) {
            const uint64_t xid = probe_xid(page, probe);
            int8_t *status = &self->statuses[page][probe];

            if (xid >= next_xid)
                *status = SLRU_IN_PROGRESS;
            else if (xid >= oldest_running && *status == SLRU_IN_PROGRESS)
                *status = SLRU_ABORTED;
        }
    }
}

void expect_either(slru_client *client, const model *one, const model *other, uint32_t first_page)
{
    for (uint32_t i = 0; i < PAGES * PROBES; i++) {
        const uint32_t page = (first_page + i / PROBES) % PAGES;
        const uint32_t probe = i % PROBES;
        const int first = model_answer(one, page, probe);
        const int second = model_answer(other, page, probe);
        const int answer = slru_clog_get(client, probe_xid(page, probe));
        const bool is_committing =
            answer == SLRU_SUB_COMMITTED && first == SLRU_IN_PROGRESS && second == SLRU_COMMITTED;

        if (answer != first && answer != second && !is_committing)
            fail_test("probe %" PRIu32 " of page %" PRIu32 " is %d, and should be %d or %d. %s",
                      probe, page, answer, first, second,
                      answer < 0 ? slru_client_error(client)->message : "");
    }
}
