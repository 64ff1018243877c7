/*
 * What a log must hold, worked out from the WAL alone. It lays its pages out as the formats are
 * documented, with none of the library's code.
 */
#ifndef TESTS_DISK_MODEL_H
#define TESTS_DISK_MODEL_H

#include "disk/wal.h"
#include "format/geometry.h"

enum {
    MODEL_PAGES_MAX = 96
};

typedef struct log_model {
    slru_geometry geometry;
    uint64_t first_page;
    uint64_t horizon;
    uint64_t oldest_running; /* older xids that are in progress stay so */
    uint64_t next;
    uint64_t prepared; /* the one xid that is prepared, or 0 */
    uint8_t pages[MODEL_PAGES_MAX][SLRU_PAGE_BYTES];
} log_model;

/* Makes it the result of every written record, for a log that was created at entry `start`. */
void model_rebuild(log_model *model, const slru_geometry *geometry, uint64_t start,
                   const sim_wal *wal);
void model_apply(log_model *model, const wal_record *record);

/* The first page that holds no assigned entry. */
uint64_t model_end_page(const log_model *model);

/* These take what is assigned, or on the same page. */
const uint8_t *model_page(const log_model *model, uint64_t page);
int model_status(const log_model *model, uint64_t xid);
uint64_t model_parent(const log_model *model, uint64_t xid);

/* Whether PostgreSQL's format gives the xid a meaning of its own. */
bool model_is_reserved(const log_model *model, uint64_t xid);

#endif
