/* The server: it runs the bank's processes, flushes the WAL, checkpoints, and replaces the dead. */
#ifndef DEMO_SERVER_H
#define DEMO_SERVER_H

#include "bank.h"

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
