/* Reservations: see reserve.c. Where there is a client, the caller has passed slru_client_enter. */
#ifndef SLRU_CLOG_RESERVE_H
#define SLRU_CLOG_RESERVE_H

#include "clog/xid.h"

/* The room for the slots' marks, which follow the announcements in the region. */
uint64_t slru_marks_bytes(const slru_layout *layout);

/* This is slru_clog_reserve. */
int slru_reserve(slru_client *client, const uint64_t *xids, size_t count);

/* After a commit or abort of `xid`, whatever its result: ends the reservation if it has served. */
void slru_spend_reservation(slru_client *client, uint64_t xid);

/* Ends the reservation, if any, of the record's client, which may be closing or dead. */
void slru_unreserve_record(slru_record *record);

/* Whether the slot must keep its page (I14). */
bool slru_slot_is_reserved(const slru_parts *parts, const slru_slot *slot);

#endif
