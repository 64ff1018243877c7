/* Which pages deserve room in the summary. All of it is advice, and needs no lock. */
#ifndef SLRU_CLOG_DEMAND_H
#define SLRU_CLOG_DEMAND_H

#include "cache/client.h"

/* Passes on the client's summary hits since it last did so. */
void slru_demand_credit_hits(slru_client *client);

/* Notes a lookup that the summary could not answer. Returns how often the page missed lately. */
uint32_t slru_demand_note_miss(slru_client *client, uint64_t page);

/* Whether `page`, which has no digest, should have the room of the digest of `resident`. */
bool slru_demand_outranks(const slru_client *client, uint64_t page, uint64_t resident);

/* The page has been given a digest, or (`admitted` false) was read for one in vain. */
void slru_demand_settle(const slru_parts *parts, uint64_t page, bool admitted);

/* Lets a little time pass. The caller has the summary's lock. */
void slru_demand_age(const slru_parts *parts);

#endif
