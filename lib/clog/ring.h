/* Where digests are stored: see summary.h for the ring and the index, and for reading them safely.
 */
#ifndef SLRU_CLOG_RING_H
#define SLRU_CLOG_RING_H

#include "cache/client.h"
#include "clog/digest.h"

/* Sizes are in words. Without the summary's lock, these answers may be out of date at once. */
uint64_t slru_ring_capacity(const slru_parts *parts);
bool slru_ring_has_room(const slru_parts *parts, uint32_t size);

/* Whether there is so much garbage that making room will displace no digest. */
bool slru_ring_is_worth_collecting(const slru_parts *parts);

/* The header that the page's index entry leads to, which may be another page's, or 0. */
uint64_t slru_ring_occupant(const slru_parts *parts, uint64_t page);

void slru_ring_copy_out(const slru_parts *parts, uint32_t at, uint32_t size, slru_digest *digest);

/* The rest need the lock. */

/* Whether the page's index entry leads to this very digest. */
bool slru_ring_has_digest(const slru_parts *parts, uint64_t page, const slru_digest *digest);

/* Tries to make room for a digest of the page, at the cost of those that the page outranks. */
bool slru_ring_make_room(const slru_client *client, uint64_t page, uint32_t size);

/* There must be room, and the page's index entry must be free. */
void slru_ring_append(const slru_parts *parts, const slru_digest *digest);

/* Turns whatever digest has the page's index entry into garbage. */
void slru_ring_vacate(const slru_parts *parts, uint64_t page);

/* The same for the digests of all pages but [first_page, end_page). */
void slru_ring_vacate_outside(const slru_parts *parts, uint64_t first_page, uint64_t end_page);

#endif
