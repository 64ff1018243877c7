/* Opening a log, and a client of it. open.c tells how. */
#ifndef SLRU_HANDLE_OPEN_H
#define SLRU_HANDLE_OPEN_H

#include "cache/client.h"

int slru_log_open(const slru_config *config, const slru_log_kind *kind, slru_log **log,
                  slru_error *error);

/* The same for a commit log whose xids the library gives out, unless `txn_mode` is SLRU_TXN_OFF. */
int slru_log_open_as(const slru_config *config, const slru_log_kind *kind, slru_txn_mode txn_mode,
                     slru_log **log, slru_error *error);

/* Opens a client on one of records [first, end). slru_client_close frees it. */
int slru_client_create(slru_log *log, uint32_t first, uint32_t end, slru_client **client,
                       slru_error *error);

#endif
