/* The checker's engine, and what each of its transactions checks. */
#include "txn/bank.h"

#include <sched.h>

enum {
    RECENT_TRANSFERS = 48
};

/* A stopped process makes others busy, and a dead one may not have been settled yet. */
#define PATIENTLY(self, call)                                                                      \
    do {                                                                                           \
        int result_;                                                                               \
        while ((result_ = (call)) == SLRU_EBUSY)                                                   \
            (void)sched_yield();                                                                   \
        expect_code(EXPECT_SITE(#call), result_, SLRU_OK, slru_client_error((self)->client));      \
    } while (0)

static void raise_to(_Atomic uint64_t *value, uint64_t least)
{
    for (uint64_t seen = *value; seen < least;)
        (void)atomic_compare_exchange_weak(value, &seen, least);
}

bank *bank_create(bool has_wal)
{
    bank *self = shared_memory(sizeof *self);

    self->has_wal = has_wal;
    return self;
}

/* ---- The WAL ------------------------------------------------------------------------------ */

uint64_t bank_wal_end(bank *self)
{
    uint64_t end = self->written;

    while (self->records[end] != 0)
        end++;
    return end;
}

static uint64_t append(bank *self, record_type type, uint64_t xid)
{
    for (uint64_t at = self->written; self->has_wal; at++) {
        uint64_t empty = 0;

        expect_at_most(at, RECORDS_MAX - 2);
        if (atomic_compare_exchange_strong(&self->records[at], &empty, xid * RECORD_TYPES + type)) {
            raise_to(&self->written, at + 1);
            return at + 1;
        }
    }
    return 0;
}

int bank_flush(void *self, uint64_t lsn)
{
    raise_to(&((bank *)self)->flushed, lsn);
    return 0;
}

static bool wal_has(bank *self, record_type type, uint64_t xid)
{
    for (uint64_t at = bank_wal_end(self); at-- > 0;) {
        if (self->records[at] == xid * RECORD_TYPES + type)
            return true;
        if (self->records[at] == xid * RECORD_TYPES + RECORD_ROW)
            break;
    }
    return false;
}

slru_status bank_outcome(bank *self, uint64_t xid)
{
    return wal_has(self, RECORD_COMMIT, xid) || wal_has(self, RECORD_PREPARE, xid) ? SLRU_COMMITTED
                                                                                   : SLRU_ABORTED;
}

/* The prepare records before the checkpoint stand for the list that a real one would have. */
int bank_redo(void *context, slru_client *client)
{
    bank *self = context;
    int result = 0;

    for (uint64_t at = 0; result == 0 && self->records[at] != 0; at++) {
        const uint64_t xid = self->records[at] / RECORD_TYPES;
        const uint64_t type = self->records[at] % RECORD_TYPES;

        if (at < self->checkpoints[self->checkpoint].redo_position && type != RECORD_PREPARE)
            continue;
        result = slru_clog_extend(client, xid);
        if (result == 0 && type != RECORD_ROW)
            result = type == RECORD_PREPARE  ? slru_txn_detach(client, xid)
                     : type == RECORD_COMMIT ? slru_clog_commit(client, xid, 0)
                                             : slru_clog_truncate(client, xid);
    }
    return result;
}

/* ---- Rows --------------------------------------------------------------------------------- */

static uint32_t version_count(account *row)
{
    uint32_t count = row->known;

    while (row->versions[count].xid != 0)
        count++;
    return count;
}

/* The horizon may pass a version, but only if every snapshot agrees with its hint. */
static bool is_seen(teller *self, slru_snapshot *snapshot, version *candidate)
{
    bool seen;

    if (candidate->hint == SLRU_ABORTED)
        return false;

    const int result = slru_snapshot_sees(snapshot, candidate->xid, &seen);
    const int hint = candidate->hint;

    if (result == SLRU_ETRUNCATED && hint != SLRU_IN_PROGRESS)
        return hint == SLRU_COMMITTED;
    expect_ok(self->client, result);
    expect(hint == SLRU_IN_PROGRESS || seen == (hint == SLRU_COMMITTED));
    return seen;
}

/* Stores how many versions there are up to the newest that the snapshot sees. */
static int64_t read_balance(teller *self, slru_snapshot *snapshot, account *row, uint32_t *count)
{
    for (*count = version_count(row); *count > 0; --*count) {
        if (is_seen(self, snapshot, &row->versions[*count - 1]))
            return row->versions[*count - 1].balance;
    }
    return OPENING_BALANCE;
}

/* Fails if a version that the snapshot does not see has committed, or still may. */
static bool add_to_balance(teller *self, slru_snapshot *snapshot, uint64_t xid, int64_t amount)
{
    account *row = &self->bank->accounts[random_below(&self->random, ACCOUNTS)];
    uint32_t at;
    const int64_t balance = read_balance(self, snapshot, row, &at);

    for (uint64_t found = 0; !atomic_compare_exchange_strong(&row->versions[at].xid, &found, xid);
         at++, found = 0) {
        expect_at_most(at, VERSIONS_MAX - 3);
        if (slru_clog_get(self->client, found) != SLRU_ABORTED &&
            row->versions[at].hint != SLRU_ABORTED)
            return false;
        if (row->versions[at].hint == SLRU_COMMITTED)
            return false;
    }
    row->versions[at].balance = balance + amount;
    row->known = at;
    return true;
}

/* ---- Transfers ---------------------------------------------------------------------------- */

static void finish_prepared(teller *self, uint64_t xid)
{
    PATIENTLY(self, slru_clog_begin_commit(self->client, xid));

    const uint64_t lsn = append(self->bank, RECORD_COMMIT, xid);

    PATIENTLY(self, slru_clog_commit(self->client, xid, lsn));
}

static void commit_transfer(teller *self, transfer *entry)
{
    bank *shared = self->bank;
    const uint64_t way = shared->has_wal ? random_below(&self->random, 16) : 1;
    const int result = slru_txn_precommit(self->client);

    if (result == SLRU_ELIMIT || result == SLRU_EBUSY) {
        PATIENTLY(self, slru_txn_abort(self->client));
        return;
    }
    expect_ok(self->client, result);

    const uint64_t lsn = append(shared, way == 0 ? RECORD_PREPARE : RECORD_COMMIT, entry->xid);

    entry->commit_called = ++shared->clock;
    if (way <= 1)
        (void)bank_flush(shared, lsn);
    if (way == 0) {
        PATIENTLY(self, slru_txn_detach(self->client, entry->xid));
        teller_audit(self);
        finish_prepared(self, entry->xid);
    } else {
        PATIENTLY(self, slru_txn_commit(self->client, way == 1 ? 0 : lsn));
    }
    entry->commit_returned = ++shared->clock;
    entry->acknowledged = way <= 1;
}

/* Aborts `skipped` transactions, and begins another. */
static uint64_t begin_after(teller *self, uint64_t skipped)
{
    for (;;) {
        const uint64_t fresh = self->bank->fresh_xid;
        uint64_t xid;

        PATIENTLY(self, slru_txn_begin(self->client, &xid));
        expect_at_least(xid, fresh);
        raise_to(&self->bank->fresh_xid, xid + 1);
        self->bank->running[self->number] = xid;
        if (skipped-- == 0)
            return xid;
        PATIENTLY(self, slru_txn_abort(self->client));
    }
}

void teller_skip_page(teller *self)
{
    (void)begin_after(self, SLRU_CLOG_XIDS_PER_PAGE);
    PATIENTLY(self, slru_txn_abort(self->client));
}

/* Now and then it runs through many xids, so that pages turn over and leases run out. */
void teller_transfer(teller *self)
{
    const uint64_t xid = begin_after(
        self, random_below(&self->random, 64) == 0 ? random_below(&self->random, 20000) : 0);
    const uint32_t number = self->bank->transfer_count++;
    const int64_t amount = 1 + (int64_t)random_below(&self->random, 50);
    slru_snapshot *snapshot;

    expect_at_most(number, TRANSFERS_MAX - 1);
    self->bank->transfers[number].xid = xid;
    (void)append(self->bank, RECORD_ROW, xid);
    PATIENTLY(self, slru_snapshot_take(self->client, &snapshot));

    const bool moved =
        add_to_balance(self, snapshot, xid, amount) && add_to_balance(self, snapshot, xid, -amount);

    slru_snapshot_release(snapshot);
    if (moved)
        commit_transfer(self, &self->bank->transfers[number]);
    else
        PATIENTLY(self, slru_txn_abort(self->client));
}

/* ---- Audits ------------------------------------------------------------------------------- */

/* Checks the total, and returns a digest of the balances. */
static uint64_t add_up(teller *self, slru_snapshot *snapshot)
{
    uint64_t digest = 0;
    int64_t total = 0;

    for (account *row = self->bank->accounts; row < self->bank->accounts + ACCOUNTS; row++) {
        uint32_t count;
        const int64_t balance = read_balance(self, snapshot, row, &count);

        total += balance;
        digest = digest * 1000003 + (uint64_t)balance;
    }
    expect_equal(total, ACCOUNTS * OPENING_BALANCE);
    return digest;
}

/*
 * There must be an instant, between `earliest` and `latest`, after the calls of all the commits
 * that the snapshot sees and before the returns of all that it does not.
 */
static void check_instant(teller *self, slru_snapshot *snapshot, uint64_t earliest, uint64_t latest)
{
    bank *shared = self->bank;
    const uint32_t end = shared->transfer_count;

    for (uint32_t i = end > RECENT_TRANSFERS ? end - RECENT_TRANSFERS : 0; i < end; i++) {
        const transfer *entry = &shared->transfers[i];
        const uint64_t returned = entry->commit_returned;
        bool seen;
        const int result = returned != 0 ? slru_snapshot_sees(snapshot, entry->xid, &seen) : 0;

        if (returned == 0 || result == SLRU_ETRUNCATED)
            continue;
        expect_ok(self->client, result);
        if (seen && entry->commit_called > earliest)
            earliest = entry->commit_called;
        if (!seen && returned < latest)
            latest = returned;
        if (!seen)
            expect_at_most(shared->needed, entry->xid);
    }
    expect_at_most(earliest, latest);
}

static uint64_t find_needed(teller *self)
{
    const uint64_t earlier = self->bank->needed;
    uint64_t needed;

    PATIENTLY(self, slru_txn_oldest_needed(self->client, &needed));
    expect_at_least(needed, earlier);
    raise_to(&self->bank->needed, needed);
    return needed;
}

void teller_audit(teller *self)
{
    const uint64_t before = ++self->bank->clock;
    slru_snapshot *snapshot;

    PATIENTLY(self, slru_snapshot_take(self->client, &snapshot));

    const uint64_t after = ++self->bank->clock;
    const uint64_t digest = add_up(self, snapshot);

    if (random_below(&self->random, 8) == 0)
        (void)sched_yield();
    (void)find_needed(self);
    check_instant(self, snapshot, before, after);
    expect_equal(add_up(self, snapshot), digest);
    slru_snapshot_release(snapshot);
    self->bank->audits++;
}

/* ---- Maintenance -------------------------------------------------------------------------- */

/* A hint must not outlast a crash that takes its commit back, so the WAL is flushed first. */
static void vacuum(teller *self, uint64_t needed)
{
    (void)bank_flush(self->bank, bank_wal_end(self->bank));
    for (account *row = self->bank->accounts; row < self->bank->accounts + ACCOUNTS; row++) {
        for (uint32_t i = row->vacuumed, end = version_count(row); i < end; i++) {
            version *old = &row->versions[i];

            if (old->xid < needed && old->hint == SLRU_IN_PROGRESS) {
                const int status = slru_clog_get(self->client, old->xid);

                expect(status == SLRU_COMMITTED || status == SLRU_ABORTED);
                old->hint = status;
            }
            if (old->hint != SLRU_IN_PROGRESS && row->vacuumed == i)
                row->vacuumed = i + 1;
        }
    }
}

void teller_maintain(teller *self)
{
    const uint64_t needed = find_needed(self);
    const uint64_t position = bank_wal_end(self->bank);
    int result = slru_checkpoint(self->client);

    if (result == 0) {
        (void)bank_flush(self->bank, position);
        expect_at_most(self->bank->checkpoint, CHECKPOINTS_MAX - 2);
        self->bank->checkpoints[self->bank->checkpoint + 1] =
            (checkpoint_record){position, stats_of(self->log).checkpoint_number};
        self->bank->checkpoint++;
    }
    if (result == 0 && random_below(&self->random, 2) == 0) {
        vacuum(self, needed);
        (void)bank_flush(self->bank, append(self->bank, RECORD_TRUNCATE, needed));
        result = slru_clog_truncate(self->client, needed);
    }
    if (result != SLRU_EBUSY && result != SLRU_EINDOUBT)
        expect_ok(self->client, result);
}

void teller_settle(teller *self, uint64_t xid)
{
    uint64_t doubts[TELLERS_MAX];
    bank *shared = self->bank;

    if (!shared->has_wal || xid == 0)
        return;

    /* Another process may be reaping the teller, so the doubt may come a moment later. */
    (void)bank_flush(shared, bank_wal_end(shared));
    while (slru_clog_get(self->client, xid) == SLRU_IN_PROGRESS) {
        const int count = slru_clog_in_doubt(self->client, doubts, TELLERS_MAX);
        bool in_doubt = false;

        for (int i = 0; i < count; i++)
            in_doubt |= doubts[i] == xid;
        if (wal_has(shared, RECORD_PREPARE, xid) && !wal_has(shared, RECORD_COMMIT, xid)) {
            if (slru_txn_detach(self->client, xid) == 0)
                finish_prepared(self, xid);
        } else if (in_doubt) {
            PATIENTLY(self,
                      slru_clog_finish(self->client, xid, NULL, bank_outcome(shared, xid), 0));
        } else {
            (void)find_needed(self);
        }
    }
}

void teller_finish_prepared(teller *self)
{
    for (uint64_t at = 0, end = bank_wal_end(self->bank); at < end; at++) {
        const uint64_t xid = self->bank->records[at] / RECORD_TYPES;

        if (self->bank->records[at] % RECORD_TYPES == RECORD_PREPARE &&
            slru_clog_get(self->client, xid) == SLRU_IN_PROGRESS)
            finish_prepared(self, xid);
    }
}
