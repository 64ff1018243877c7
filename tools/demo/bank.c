/* The engine's application: tellers move money between accounts, and an auditor adds it up. */
#include "bank.h"

#include <inttypes.h>

#define BUSY_ACCOUNTS (ACCOUNTS * 4 / 5) /* the others lie dormant, and keep old xids in use */
#define AMOUNT_MAX 20u
#define RUSH_EVERY_XIDS 50000u /* in a rush, all tellers commit synchronously */
#define RUSH_XIDS 24u
#define AUDIT_PAUSE_US 5000
#define BACK_OFF_US 100 /* after an abort, for whoever was in the way to finish */

/* A linear congruential generator, of which the high half is random enough. */
static uint32_t random_below(uint64_t *random, uint32_t limit)
{
    *random = *random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)((*random >> 32) * limit >> 32);
}

static uint32_t pick_account(uint64_t *random)
{
    return random_below(random, random_below(random, 64) == 0 ? ACCOUNTS : BUSY_ACCOUNTS);
}

/* Fails on an overdraft or a conflict. */
static bool add_to_balance(engine_session *session, uint32_t account, int64_t amount)
{
    const int64_t balance = table_read(session, account) + amount;

    return balance >= 0 && table_write(session, account, balance);
}

/* The payee is credited first, so a failure leaves money from nowhere for an abort to hide. */
static bool pay(engine_session *session, uint32_t payer, uint32_t payee, int64_t amount)
{
    return add_to_balance(session, payee, amount) && add_to_balance(session, payer, -amount);
}

static void promise(bank_tally *tally, uint64_t xid)
{
    uint64_t newest = tally->promised_xid;

    while (newest < xid)
        if (atomic_compare_exchange_weak(&tally->promised_xid, &newest, xid))
            break;
}

static void transfer(engine_session *session, bank_tally *tally, uint64_t *random)
{
    const uint32_t payer = pick_account(random);
    const uint32_t payee = pick_account(random);

    transaction_begin(session);
    if (!pay(session, payer, payee, 1 + random_below(random, AMOUNT_MAX))) {
        transaction_abort(session);
        tally->aborted++;
        sleep_us(BACK_OFF_US);
        return;
    }

    const bool rush = session->xid % RUSH_EVERY_XIDS < RUSH_XIDS;
    transaction_commit(session, rush ? COMMIT_SYNCHRONOUS : COMMIT_ASYNCHRONOUS);
    tally->committed++;
    if (rush)
        promise(tally, session->xid);
}

void bank_run_teller(engine_session *session, bank_tally *tally, uint64_t seed)
{
    while (!tally->closing)
        transfer(session, tally, &seed);
}

uint64_t bank_audit(engine_session *session)
{
    int64_t total = 0;
    uint64_t digest = 0;

    snapshot_take(session);
    for (uint32_t account = 0; account < ACCOUNTS; account++) {
        const int64_t balance = table_read(session, account);

        total += balance;
        digest = digest * 1000003 + (uint64_t)balance;
    }
    snapshot_release(session);

    if (total != TOTAL_MONEY)
        die("a snapshot adds up to %" PRId64 " instead of %" PRId64, total, TOTAL_MONEY);
    return digest;
}

void bank_run_auditor(engine_session *session, bank_tally *tally)
{
    do {
        bank_audit(session);
        tally->audits++;
        sleep_us(AUDIT_PAUSE_US);
    } while (!tally->closing);
}
