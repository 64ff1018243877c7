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

/* ---- The server (server.c) ----------------------------------------------------------------- */

/* It runs the bank's processes, flushes the WAL, checkpoints, and replaces the dead. */
typedef struct bank_server {
    engine_handle engine;
    engine_session session;
    bank_tally *tally;
    pid_t children[TELLERS + 1]; /* the auditor is the last */
    uint64_t checkpoint_due;     /* after so many transfers */
} bank_server;

/* Starts the engine, but none of the bank's processes yet. */
recovery_report server_start(bank_server *server, bank_tally *tally);

/* Starts the background writer, the tellers and the auditor. */
void server_open_bank(bank_server *server);

/* Keeps the engine going until the tellers have tried so many transfers in all. */
void server_run_until(bank_server *server, uint64_t transfers);

/* Kills a teller in the middle of a commit, and returns that xid. */
uint64_t server_kill_in_commit(bank_server *server, uint32_t teller);

/* Settles the commit that a dead teller left in doubt, and replaces it. Returns the outcome. */
bool server_replace(bank_server *server, uint32_t teller);

/* Lets the tellers and the auditor finish. */
void server_close_bank(bank_server *server);

/* Takes a last checkpoint and lets go of the engine. */
void server_stop(bank_server *server);

#endif
