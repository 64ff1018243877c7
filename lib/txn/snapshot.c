/*
 * Snapshots.
 *
 * The statuses already say which transactions are running, so a snapshot needs no lock and no list
 * of clients: it is the next xid, and the unfinished xids before it. A client makes each from its
 * last, by adding the xids that are new and striking off those that have finished.
 *
 * One pass over the statuses is not one instant. We find A running; A commits; B, which has read
 * A's rows, commits; we find B committed, and would see B without A. So the pass is repeated until
 * it finds no commit that it did not know. The start of that pass is the instant: what we know as
 * committed we had found before it, and all else we found uncommitted after it.
 *
 * Under a stream of commits, two things make sure of such a pass. It reads the newest words first,
 * where nearly all commits fall, and starts again at once if those have changed. And if many passes
 * fail, new transactions are asked to wait, so that the commits run out.
 *
 * Long transactions would make every pass read many old pages. So a client may declare the xids
 * before some point cold. Whoever commits a cold xid counts that in `cold_changes` beforehand, and
 * while the count stands still the client need not read them.
 */
#include <inttypes.h>
#include <string.h>

#include "txn/txn.h"

enum {
    WARM_XIDS = 256, /* more new xids than this are searched for the running, not all listed */
    HOT_WORDS = 16,  /* the newest of the list; at least as many as WARM_XIDS can add */
    FEW_WORDS = 2,   /* that are not worth cooling */
    PATIENT_PASSES = 16,
    TAKES_PER_COOLING = 64,
    BATCH_XIDS = 256
};

SLRU_FAST_PATH int renew_latest(slru_client *client);
SLRU_FAST_PATH int bring_up_to_date(slru_client *client, slru_snapshot *snapshot);
SLRU_FAST_PATH int make_pass(slru_client *client, slru_snapshot *snapshot);
SLRU_SLOW_PATH int insist(slru_client *client, slru_snapshot *snapshot);
SLRU_FAST_PATH void add_xids(slru_snapshot *snapshot, uint64_t first, uint64_t end);
SLRU_SLOW_PATH int catch_up(slru_snapshot *snapshot, uint64_t next);
SLRU_FAST_PATH int strike(slru_client *client, slru_running *word);
SLRU_SLOW_PATH int look_up_each(slru_client *client, slru_running rest, uint64_t *statuses);
SLRU_FAST_PATH void drop_empty_words(slru_snapshot *snapshot, size_t from);
SLRU_SLOW_PATH void skip_to(slru_snapshot *snapshot, uint64_t oldest_running);
SLRU_SLOW_PATH int cool(slru_client *client, slru_snapshot *snapshot);
SLRU_FAST_PATH void note_quiet_stretch(slru_snapshot *snapshot);
SLRU_FAST_PATH void hold_snapshot(slru_client *client, slru_snapshot *snapshot);
SLRU_FAST_PATH void show_bound(const slru_client *client);
SLRU_SLOW_PATH int copy_latest(slru_client *client);
static int make_room(slru_client *client, slru_snapshot *snapshot, size_t count);
SLRU_SLOW_PATH int sees_any(const slru_snapshot *snapshot, uint64_t xid, bool *seen);
static int sees_batch(const slru_snapshot *snapshot, const uint64_t *xids, size_t count,
                      bool *seen);
SLRU_FAST_PATH bool had_finished(const slru_snapshot *snapshot, uint64_t xid);
static int sees_unfinished(const slru_snapshot *snapshot, uint64_t xid, bool *seen);
SLRU_FAST_PATH bool can_be_asked(const slru_snapshot *snapshot);
SLRU_SLOW_PATH int fail_to_ask(const slru_snapshot *snapshot);

/* ---- Taking a snapshot ----------------------------------------------------------------------- */

int slru_snapshot_take(slru_client *client, slru_snapshot **snapshot)
{
    int result = slru_txn_enter(client, SLRU_TO_READ);

    if (snapshot == NULL)
        return result < 0 ? result : slru_fail(&client->error, SLRU_EINVAL, "snapshot is NULL");
    *snapshot = NULL;
    if (result < 0)
        return result;
    result = renew_latest(client);
    SLRU_PAUSE("snapshot.read");
    if (result == 0)
        hold_snapshot(client, *snapshot = client->txn.latest);
    show_bound(client);
    return result;
}

/* Nobody tells of an abort in time, so the cold xids are read too. */
int slru_snapshot_list(slru_client *client, slru_snapshot **list)
{
    const slru_snapshot *latest = client->txn.latest;

    if (latest != NULL)
        client->txn.latest->cold_count = 0;

    int result = renew_latest(client);

    show_bound(client);
    if (result == 0)
        result = copy_latest(client);
    *list = client->txn.spares;
    return result;
}

/* Updates the client's latest snapshot, or a copy if that is held. The caller shows the bound. */
SLRU_FAST_PATH int renew_latest(slru_client *client)
{
    slru_txn_client *own = &client->txn;

    if (SLRU_UNLIKELY(own->latest == NULL || own->latest->held)) {
        if (copy_latest(client) < 0)
            return SLRU_ENOMEM;
        own->latest = own->spares;
        own->spares = own->spares->newer;
    }

    /* A bound has to show before the first status is read: see horizon.c. */
    if (own->oldest_held == NULL) {
        atomic_store(&client->record->txn.bound, atomic_load(&slru_txn_of(client)->oldest_running));
        slru_txn_mark_active(client);
    }
    SLRU_PAUSE("snapshot.bound");
    return bring_up_to_date(client, own->latest);
}

SLRU_FAST_PATH int bring_up_to_date(slru_client *client, slru_snapshot *snapshot)
{
    slru_txn_shared *shared = slru_txn_of(client);
    const uint64_t oldest_running = atomic_load(&shared->oldest_running);
    int result = 1;

    if (SLRU_UNLIKELY(snapshot->oldest < oldest_running))
        skip_to(snapshot, oldest_running);

    /* The client's own last commit would otherwise spoil the first pass. */
    if (snapshot->count > snapshot->cold_count &&
        strike(client, &snapshot->running[snapshot->count - 1]) < 0)
        return client->error.code;
    for (int passes = 0; result > 0; passes++)
        result = passes < PATIENT_PASSES ? make_pass(client, snapshot) : insist(client, snapshot);
    if (SLRU_UNLIKELY(snapshot->count - snapshot->cold_count > FEW_WORDS) && result == 0 &&
        snapshot->takes++ % TAKES_PER_COOLING == 0)
        result = cool(client, snapshot);
    if (result < 0)
        return result;
    snapshot->oldest =
        snapshot->count > 0 ? slru_running_oldest(snapshot->running) : snapshot->next;

    note_quiet_stretch(snapshot);

    /* A new client starts from there. Raising it seldom leaves its cache line shared. */
    if (SLRU_UNLIKELY(snapshot->oldest - oldest_running > SLRU_CLOG_XIDS_PER_PAGE))
        slru_raise(&shared->oldest_running, snapshot->oldest);
    return 0;
}

/* Returns 1 if the pass must be repeated, 0 if it began at the snapshot's instant, or an error. */
SLRU_FAST_PATH int make_pass(slru_client *client, slru_snapshot *snapshot)
{
    const slru_txn_shared *shared = slru_txn_of(client);
    const uint64_t next = atomic_load(&shared->next_xid);

    if (SLRU_UNLIKELY(next - snapshot->next > WARM_XIDS))
        return catch_up(snapshot, next);

    int result = make_room(client, snapshot, snapshot->count + HOT_WORDS);

    if (result < 0)
        return result;
    while (snapshot->next < next)
        add_xids(snapshot, snapshot->next, next);
    if (snapshot->cold_count > 0 && atomic_load(&shared->cold_changes) != snapshot->cold_changes)
        snapshot->cold_count = 0;

    size_t at = snapshot->count;

    while (at > snapshot->cold_count && result >= 0 &&
           !(result > 0 && snapshot->count - at == HOT_WORDS)) {
        SLRU_PAUSE("snapshot.reading");
        result |= strike(client, &snapshot->running[--at]);
    }
    drop_empty_words(snapshot, at);
    return result < 0 ? client->error.code : result;
}

/* Whoever takes another snapshot meanwhile may end the request, so each pass makes it anew. */
SLRU_SLOW_PATH int insist(slru_client *client, slru_snapshot *snapshot)
{
    int result;

    do {
        atomic_store(&slru_txn_of(client)->starving, true);
        result = make_pass(client, snapshot);
    } while (result > 0);
    atomic_store(&slru_txn_of(client)->starving, false);
    return result;
}

/* Lists the xids from `first` up to `end`, or to the end of their word. The list has room. */
SLRU_FAST_PATH void add_xids(slru_snapshot *snapshot, uint64_t first, uint64_t end)
{
    const uint64_t word_first = first - first % SLRU_STATUSES_PER_WORD;
    uint64_t mask = SLRU_WORD_ALL_COMMITTED << slru_status_shift(first);

    snapshot->next = slru_min(end, word_first + SLRU_STATUSES_PER_WORD);
    if (snapshot->next % SLRU_STATUSES_PER_WORD != 0)
        mask &= slru_running_bit(end) - 1;
    if (snapshot->count > 0 && snapshot->running[snapshot->count - 1].first == word_first)
        snapshot->running[snapshot->count - 1].mask |= mask;
    else
        snapshot->running[snapshot->count++] = (slru_running){word_first, mask};
}

/* For a client that is new or was idle: lists only those words that have a running xid. */
SLRU_SLOW_PATH int catch_up(slru_snapshot *snapshot, uint64_t next)
{
    while (snapshot->next < next) {
        uint64_t xid = next;
        int result = make_room(snapshot->client, snapshot, snapshot->count + 1);

        if (result == 0)
            result = slru_clog_find(snapshot->client, snapshot->next, next, 1U << SLRU_IN_PROGRESS,
                                    &xid);
        if (result < 0)
            return result;
        if (result == 0)
            snapshot->next = next;
        else
            add_xids(snapshot, xid, next);
    }
    return 1;
}

/* Strikes off the xids that have finished. Returns 1 if any of them committed, 0, or an error. */
SLRU_FAST_PATH int strike(slru_client *client, slru_running *word)
{
    uint64_t statuses;

    if (SLRU_LIKELY(slru_slot_peek(&client->parts, slru_clog_page(word->first),
                                   slru_clog_word(word->first), &statuses))) {
        statuses = le64toh(statuses);
    } else {
        const int result = look_up_each(client, *word, &statuses);

        if (result < 0)
            return result;
    }

    const uint64_t finished = (statuses ^ statuses >> 1) & word->mask;

    word->mask ^= finished;
    return (finished & statuses) != 0;
}

/* The statuses of the listed xids, at their places in a word. */
SLRU_SLOW_PATH int look_up_each(slru_client *client, slru_running rest, uint64_t *statuses)
{
    for (*statuses = 0; rest.mask != 0; rest.mask &= rest.mask - 1) {
        const uint64_t xid = slru_running_oldest(&rest);
        const int status = slru_clog_look_up(client, xid);

        if (status < 0)
            return status;
        *statuses |= (uint64_t)status << slru_status_shift(xid);
    }
    return 0;
}

SLRU_FAST_PATH void drop_empty_words(slru_snapshot *snapshot, size_t from)
{
    size_t kept = from;

    for (size_t i = from; i < snapshot->count; i++) {
        if (snapshot->running[i].mask != 0)
            snapshot->running[kept++] = snapshot->running[i];
    }
    snapshot->count = kept;
}

/* What lies before the oldest running xid has finished, and may have been truncated by now. */
SLRU_SLOW_PATH void skip_to(slru_snapshot *snapshot, uint64_t oldest_running)
{
    for (size_t i = 0; i < snapshot->count && snapshot->running[i].first < oldest_running; i++) {
        slru_running *word = &snapshot->running[i];

        word->mask &= oldest_running - word->first < SLRU_STATUSES_PER_WORD
                          ? ~(slru_running_bit(oldest_running) - 1)
                          : 0;
    }
    drop_empty_words(snapshot, 0);
    snapshot->cold_count = 0;
    snapshot->next = slru_max(snapshot->next, oldest_running);
}

/*
 * Declares cold the xids that have been running since the last time, and reads them once more. A
 * committer first begins its commit and then looks whether its xid is cold; we first declare and
 * then look for begun commits. So either it changes the count after we have noted it, or we see it
 * coming and give up.
 */
SLRU_SLOW_PATH int cool(slru_client *client, slru_snapshot *snapshot)
{
    slru_txn_shared *shared = slru_txn_of(client);
    const uint64_t end = snapshot->aged_end;
    uint64_t begun;
    size_t cold = 0;

    snapshot->aged_end = snapshot->next - snapshot->next % SLRU_STATUSES_PER_WORD;
    if (snapshot->running[snapshot->cold_count].first >= end)
        return 0;
    snapshot->cold_count = 0;
    slru_raise(&shared->cold_end, end);
    snapshot->cold_changes = atomic_load(&shared->cold_changes);
    if (slru_list_announced(&client->parts, 0, end, &begun, 1) > 0)
        return 0;

    const int result = insist(client, snapshot);

    while (result == 0 && cold < snapshot->count && snapshot->running[cold].first < end)
        cold++;
    snapshot->cold_count = cold;
    return result;
}

/* Between the long transactions and the current ones lie the recent xids, which most rows have. */
SLRU_FAST_PATH void note_quiet_stretch(slru_snapshot *snapshot)
{
    uint64_t end = snapshot->next;
    size_t at = snapshot->count;

    while (at > 0 && snapshot->count - at < HOT_WORDS &&
           snapshot->running[at - 1].first + WARM_XIDS > end)
        end = slru_running_oldest(&snapshot->running[--at]);
    snapshot->quiet_first =
        at > 0 ? slru_min(snapshot->running[at - 1].first + SLRU_STATUSES_PER_WORD, end) : 0;
    snapshot->quiet_count = end - snapshot->quiet_first;
}

/* ---- A client's snapshots -------------------------------------------------------------------- */

SLRU_FAST_PATH void hold_snapshot(slru_client *client, slru_snapshot *snapshot)
{
    slru_txn_client *own = &client->txn;

    snapshot->taken_unix_ms =
        own->xid != 0 ? atomic_load_explicit(&client->record->txn.xid_unix_ms, memory_order_relaxed)
                      : slru_coarse_unix_ms();
    snapshot->held = true;
    snapshot->older = own->newest_held;
    snapshot->newer = NULL;
    *(own->newest_held != NULL ? &own->newest_held->newer : &own->oldest_held) = snapshot;
    own->newest_held = snapshot;
}

/*
 * Snapshots only get newer, so the record shows the bound of the oldest that is held. The release
 * keeps the lookups of a snapshot that is gone before a truncation that this allows.
 */
SLRU_FAST_PATH void show_bound(const slru_client *client)
{
    const slru_snapshot *oldest = client->txn.oldest_held;
    slru_txn_record *record = &client->record->txn;

    if (oldest != NULL)
        atomic_store_explicit(&record->bound_unix_ms, oldest->taken_unix_ms, memory_order_relaxed);
    atomic_store_explicit(&record->bound, oldest != NULL ? oldest->oldest : 0,
                          memory_order_release);
}

/* Makes the first of the client's spares a copy of its latest snapshot, if it has had one. */
SLRU_SLOW_PATH int copy_latest(slru_client *client)
{
    const slru_snapshot *latest = client->txn.latest;

    if (client->txn.spares == NULL)
        client->txn.spares = calloc(1, sizeof *client->txn.spares);

    slru_snapshot *spare = client->txn.spares;

    if (spare == NULL)
        return slru_fail(&client->error, SLRU_ENOMEM, "no memory for a snapshot");
    spare->client = client;
    if (latest == NULL || latest->room == 0)
        return 0;
    if (make_room(client, spare, latest->count + 1) < 0)
        return SLRU_ENOMEM;

    const slru_snapshot own = *spare;

    *spare = *latest;
    spare->running = memcpy(own.running, latest->running, latest->count * sizeof *own.running);
    spare->room = own.room;
    spare->newer = own.newer;
    spare->held = false;
    return 0;
}

static int make_room(slru_client *client, slru_snapshot *snapshot, size_t count)
{
    if (SLRU_LIKELY(count < snapshot->room))
        return 0;

    slru_running *running = realloc(snapshot->running, 2 * count * sizeof *running);

    if (running == NULL)
        return slru_fail(&client->error, SLRU_ENOMEM, "no memory for a snapshot");
    snapshot->running = running;
    snapshot->room = 2 * count;
    return 0;
}

void slru_snapshot_release(slru_snapshot *snapshot)
{
    if (snapshot == NULL || !snapshot->held)
        return;

    slru_client *client = snapshot->client;

    if (client == NULL) {
        free(snapshot->running);
        free(snapshot);
        return;
    }

    slru_txn_client *own = &client->txn;

    *(snapshot->older != NULL ? &snapshot->older->newer : &own->oldest_held) = snapshot->newer;
    *(snapshot->newer != NULL ? &snapshot->newer->older : &own->newest_held) = snapshot->older;
    snapshot->held = false;
    if (snapshot != own->latest) {
        snapshot->newer = own->spares;
        own->spares = snapshot;
    }
    if (SLRU_LIKELY(slru_client_has_record(client)))
        show_bound(client);
}

void slru_snapshot_end_all(slru_client *client)
{
    slru_txn_client *own = &client->txn;

    for (slru_snapshot *held = own->oldest_held; held != NULL; held = held->newer)
        held->client = NULL;
    if (own->latest != NULL && !own->latest->held) {
        own->latest->newer = own->spares;
        own->spares = own->latest;
    }
    while (own->spares != NULL) {
        slru_snapshot *spare = own->spares;

        own->spares = spare->newer;
        free(spare->running);
        free(spare);
    }
}

/* ---- Asking a snapshot ----------------------------------------------------------------------- */

/*
 * The usual xid is far from any that was running, and in a slot. The first step of
 * slru_clog_get is repeated for it, since the call would cost as much again.
 */
int slru_snapshot_sees(slru_snapshot *snapshot, uint64_t xid, bool *seen)
{
    uint64_t word;

    if (!can_be_asked(snapshot) || SLRU_UNLIKELY(seen == NULL) ||
        (xid >= snapshot->oldest && xid - snapshot->quiet_first >= snapshot->quiet_count))
        return sees_any(snapshot, xid, seen);

    slru_client *client = snapshot->client;

    if (SLRU_UNLIKELY(client->countdown[SLRU_KIND_CLOG] <= 0) ||
        !slru_xid_is_ordinary(&client->parts, xid) ||
        !slru_slot_peek(&client->parts, slru_clog_page(xid), slru_clog_word(xid), &word))
        return sees_any(snapshot, xid, seen);
    client->countdown[SLRU_KIND_CLOG]--;
    SLRU_COUNT(client, hits, 1);
    *seen = slru_status_in_word(le64toh(word), xid) == SLRU_COMMITTED;
    return 0;
}

SLRU_SLOW_PATH int sees_any(const slru_snapshot *snapshot, uint64_t xid, bool *seen)
{
    if (seen != NULL)
        *seen = false;
    if (!can_be_asked(snapshot) || seen == NULL)
        return fail_to_ask(snapshot);
    if (!had_finished(snapshot, xid))
        return sees_unfinished(snapshot, xid, seen);

    const int status = slru_clog_get(snapshot->client, xid);

    *seen = status == SLRU_COMMITTED;
    return status < 0 ? status : 0;
}

int slru_snapshot_sees_many(slru_snapshot *snapshot, const uint64_t *xids, size_t count, bool *seen)
{
    int result = can_be_asked(snapshot) && (count == 0 || (xids != NULL && seen != NULL))
                     ? slru_txn_enter(snapshot->client, SLRU_TO_READ)
                     : fail_to_ask(snapshot);

    for (size_t done = 0; result == 0 && done < count; done += BATCH_XIDS)
        result = sees_batch(snapshot, xids + done, (size_t)slru_min(count - done, BATCH_XIDS),
                            seen + done);
    if (result < 0 && seen != NULL)
        memset(seen, 0, count * sizeof *seen);
    return result;
}

static int sees_batch(const slru_snapshot *snapshot, const uint64_t *xids, size_t count, bool *seen)
{
    uint64_t finished[BATCH_XIDS];
    uint8_t positions[BATCH_XIDS];
    int8_t statuses[BATCH_XIDS] = {0};
    size_t asked = 0;
    int result = 0;

    for (size_t i = 0; result == 0 && i < count; i++) {
        finished[asked] = xids[i];
        positions[asked] = (uint8_t)i;
        if (had_finished(snapshot, xids[i]))
            asked++;
        else
            result = sees_unfinished(snapshot, xids[i], &seen[i]);
    }
    if (result == 0 && asked > 0)
        result = slru_clog_get_many(snapshot->client, finished, asked, statuses);
    for (size_t i = 0; result == 0 && i < asked; i++)
        seen[positions[i]] = statuses[i] == SLRU_COMMITTED;
    return result;
}

/* Whether the xid had finished by the snapshot's instant, so that its status is the answer. */
SLRU_FAST_PATH bool had_finished(const slru_snapshot *snapshot, uint64_t xid)
{
    return xid < snapshot->oldest ||
           (xid < snapshot->next && slru_snapshot_find(snapshot, xid) == NULL);
}

slru_running *slru_snapshot_find(const slru_snapshot *snapshot, uint64_t xid)
{
    slru_running *word = snapshot->running;

    if (xid < snapshot->oldest || xid >= snapshot->next)
        return NULL;
    for (size_t count = snapshot->count; count > 1; count -= count / 2)
        word += word[count / 2].first <= xid ? count / 2 : 0;
    return xid - word->first < SLRU_STATUSES_PER_WORD && (word->mask & slru_running_bit(xid)) != 0
               ? word
               : NULL;
}

/* For an xid that had not. */
static int sees_unfinished(const slru_snapshot *snapshot, uint64_t xid, bool *seen)
{
    slru_client *client = snapshot->client;
    const int result = slru_txn_enter(client, SLRU_TO_READ);

    *seen = result == 0 && xid == client->txn.xid;
    if (result < 0 || xid < snapshot->next || xid < atomic_load(&slru_txn_of(client)->next_xid))
        return result;
    return slru_fail(&client->error, SLRU_EUNASSIGNED, "xid %" PRIu64 " has not been given out",
                     xid);
}

SLRU_FAST_PATH bool can_be_asked(const slru_snapshot *snapshot)
{
    return SLRU_LIKELY(snapshot != NULL && snapshot->client != NULL && snapshot->held);
}

SLRU_SLOW_PATH int fail_to_ask(const slru_snapshot *snapshot)
{
    if (snapshot == NULL || snapshot->client == NULL)
        return SLRU_EINVAL;
    return slru_fail(&snapshot->client->error, SLRU_EINVAL,
                     snapshot->held ? "xids or seen is NULL"
                                    : "this snapshot was released; call slru_snapshot_take");
}
