/*
 * A descriptor that any process can make readable, knowing only a number.
 *
 * It is a datagram socket in the abstract namespace, so it leaves nothing behind. A ring carries no
 * meaning and may be lost, as it is between network namespaces.
 */
#ifndef SLRU_OS_DOORBELL_H
#define SLRU_OS_DOORBELL_H

#include <stdint.h>

/* Returns the descriptor, or a negative errno. */
int slru_doorbell_open(uint64_t number);

/* Makes it unreadable again. */
void slru_doorbell_drain(int descriptor);

/* Never blocks. */
void slru_doorbell_ring(uint64_t number);

#endif
