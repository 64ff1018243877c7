/*
 * Which clients have reserved which slots. A reserved slot keeps its page (I14).
 *
 * Each slot has a bit for every record. A client sets its bit under the slot's bank lock, which an
 * eviction takes too, and clears it without a lock. Bits, unlike a count of reservers, can be
 * cleared twice, so it does not matter where a client or its reaper dies.
 */
#ifndef SLRU_CACHE_RESERVATION_H
#define SLRU_CACHE_RESERVATION_H

#include "cache/region.h"

/* Exact under the slot's bank lock, except that a reservation can end at any time. */
bool slru_slot_is_reserved(const slru_parts *parts, const slru_slot *slot);

/* Needs the slot's bank lock. */
void slru_slot_reserve(const slru_parts *parts, slru_record *record, const slru_slot *slot);

void slru_slot_unreserve(const slru_parts *parts, const slru_record *record, const slru_slot *slot);

/* Ends the reservation, if any, of a client that is closing or being reaped. */
void slru_record_unreserve(const slru_parts *parts, slru_record *record);

#endif
