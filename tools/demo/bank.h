/* The engine's application: tellers move money between accounts, and an auditor adds it up. */
#ifndef DEMO_BANK_H
#define DEMO_BANK_H

#include "engine.h"

#define OPENING_BALANCE INT64_C(1000)
#define TOTAL_MONEY (OPENING_BALANCE * ACCOUNTS)

#define TELLERS 4u

/* What the bank's customers have seen. It is no part of the engine, and outlives its crash. */
typedef struct bank_tally {
    _Atomic bool closing;
    _Atomic uint64_t committed;
    _Atomic uint64_t aborted;
    _Atomic uint64_t audits;
    _Atomic uint64_t promised_xid; /* the newest synchronous commit, or NO_XID */
} bank_tally;

/* Each works until the bank is closing. */
void bank_run_teller(engine_session *session, bank_tally *tally, uint64_t seed);
void bank_run_auditor(engine_session *session, bank_tally *tally);

/* Dies unless a snapshot has all the money. Returns a digest of who has how much. */
uint64_t bank_audit(engine_session *session);

#endif
