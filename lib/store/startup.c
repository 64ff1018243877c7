/*
 * Opening a native log, which the first process in does alone, inside the gate.
 *
 * It first examines the files and changes nothing, so that an open which they refuse has done no
 * harm, and a read-only handle can stop there:
 *
 *   1. The control file says what the log is, where it begins, and how far it is checkpointed.
 *   2. The journal's notes expose an old control file, or old receipts. After a crash, its frames
 *      are indexed, and from then on reading a page mends it.
 *   3. The segments past the durable end show how far a crashed log had grown.
 *
 * A writable handle then starts the log:
 *
 *   4. Whatever is lacking is provided: a spare control file, receipts, the journal. For a log of
 *      format 1, that is the upgrade.
 *   5. The control file is marked not clean, and reserves new generations.
 *   6. After a crash, the journal is drained, and the pages past the durable end are written again,
 *      with zeroes for what they lack.
 *   7. The control file takes in those pages, and disowns all older generations.
 *
 * For example, a log is checkpointed up to page 10, and has grown to page 12 when the power fails.
 * Page 9 is torn, page 10 never reached the disk, and page 11 did. Step 2 finds the image of page 9
 * and step 3 the end at 12. Step 6 completes page 9, writes page 10 as zeroes and page 11 as it is.
 * If the power fails again before step 7, the next opening finds the same, or more of it done.
 * After step 7 the files look checkpointed up to page 12, and redo adds what they lack.
 */
#include "store/native.h"

static int examine_without_control(slru_store *store, const slru_config *config,
                                   slru_origin *origin, slru_error *error);
static int adopt_control(slru_store *store, const slru_config *config, const slru_control *control,
                         slru_error *error);
static int adopt_txn_fields(slru_store *store, const slru_config *config,
                            const slru_control *control, slru_error *error);
static int find_end(slru_store *store, const slru_control *control, slru_error *error);
static uint32_t widest_gap_for(uint32_t buffers);
static int find_by_listing(slru_store *store, const slru_control *control, slru_error *error);
static int extend_over_segment(slru_store *store, const slru_control *control, uint64_t segment,
                               slru_error *error);
static int provide_side_files(slru_store *store, const slru_origin *origin, slru_error *error);
static void start_generations(slru_ledger *ledger);
static void start_checkpoint_numbers(slru_ledger *ledger, bool has_crashed);

/* ---- Examining: steps 1 to 3 -------------------------------------------------------------- */

/*
 * The directory is listed only if there is no control file to go by, since a listing takes longer
 * the more history there is.
 */
int slru_native_examine(slru_store *store, const slru_config *config, slru_origin *origin,
                        slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    slru_control control;
    slru_error failure;
    int result = slru_control_load(&store->directory, &control, &failure);

    ledger->widest_gap = widest_gap_for(config->buffers);
    if (result == SLRU_ENOTFOUND)
        return examine_without_control(store, config, origin, error);
    if (result < 0)
        return slru_pass_on(result, &failure, error);
    result = adopt_control(store, config, &control, error);
    if (result < 0 || control.temporary)
        return result;
    if (!control.clean && (config->flags & (SLRU_RECOVER | SLRU_READ_ONLY)) == 0)
        return slru_fail(error, SLRU_ENEEDRECOVERY,
                         "%s was not closed cleanly; open it with SLRU_RECOVER and replay WAL",
                         store->directory.label);
    result = slru_native_survey(store, &control, false, error);
    if (result == 0 && ledger->journal.lacks_commits)
        return slru_fail_file(
            error, SLRU_ECORRUPT, &store->directory, SLRU_JOURNAL_NAME, 0,
            "is missing or cut short, and with no WAL it has the latest commits; put it back, or "
            "lengthen it to 3 MiB with zeroes to have the lost ones aborted");
    origin->was_clean = control.clean;
    ledger->has_journal = control.version > 1;
    ledger->first_generation = control.first_generation;
    if (!control.clean) {
        ledger->first_new_page = atomic_load(&ledger->durable_end);
        ledger->widest_gap = (uint32_t)slru_max(ledger->widest_gap, control.widest_gap);
    }
    return result;
}

static int examine_without_control(slru_store *store, const slru_config *config,
                                   slru_origin *origin, slru_error *error)
{
    slru_listing listing;
    const int result = slru_listing_take(&listing, &store->directory, &store->geometry, error);

    if (result < 0)
        return result;

    const bool has_segments = listing.count > 0;

    slru_listing_free(&listing);
    if (has_segments)
        return slru_fail_file(error, SLRU_ECORRUPT, &store->directory, SLRU_CONTROL_NAME, 0,
                              "is missing; slru-repair can rebuild it");
    if (listing.stray[0] != '\0')
        return slru_storage_fail_foreign(store, listing.stray, error);
    return (config->flags & SLRU_CREATE) != 0 ? slru_storage_plan_new(store, config, origin, error)
                                              : slru_storage_fail_absent(store, error);
}

/* A read-only handle may be looking at a temporary log, which is empty unless it was closed. */
static int adopt_control(slru_store *store, const slru_config *config, const slru_control *control,
                         slru_error *error)
{
    slru_ledger *ledger = store->ledger;

    if (control->temporary && (config->flags & SLRU_READ_ONLY) == 0)
        return slru_fail(error, SLRU_EINVAL,
                         "%s holds a temporary log, and flags lacks SLRU_TEMPORARY",
                         store->directory.label);
    if (slru_storage_check_kind(store, control->identity.kind, error) < 0)
        return SLRU_EFORMAT;

    const uint64_t end_page = control->temporary && !control->clean
                                  ? control->horizon / store->geometry.page_entries
                                  : control->durable_end;
    slru_bounds bounds = {
        .horizon = control->horizon, .durable_end = end_page, .end_page = end_page};

    if ((config->flags & SLRU_ALLOW_GAPS) != 0 && control->durable_end > 0)
        bounds.first_whole_segment = (control->durable_end - 1) / SLRU_SEGMENT_PAGES;
    slru_bounds_publish(ledger, bounds);
    ledger->identity = control->identity;
    ledger->temporary = control->temporary;
    for (size_t i = 0; i < SLRU_CUTS_MAX; i++) {
        atomic_store(&ledger->cuts[i].page, control->cuts[i].page);
        atomic_store(&ledger->cuts[i].generation, control->cuts[i].generation);
    }
    return adopt_txn_fields(store, config, control, error);
}

/*
 * An engine that gave out xids of its own would repeat those of the lease. And without redo, the
 * commits that a crash left only in the WAL would be aborted.
 */
static int adopt_txn_fields(slru_store *store, const slru_config *config,
                            const slru_control *control, slru_error *error)
{
    atomic_store(&store->ledger->lease, control->lease);
    atomic_store(&store->ledger->oldest_running, control->oldest_running);
    if ((config->flags & SLRU_READ_ONLY) != 0) {
        store->ledger->txn_mode = control->txn_mode;
        return 0;
    }
    if (store->txn_mode == SLRU_TXN_OFF && control->txn_mode != SLRU_TXN_OFF)
        return slru_fail(error, SLRU_EINVAL,
                         "%s gives out its own xids; start it with slru_txn_open, after which "
                         "other processes can join",
                         store->directory.label);
    if (store->txn_mode == SLRU_TXN_WITHOUT_WAL && control->txn_mode != SLRU_TXN_WITHOUT_WAL &&
        !control->clean)
        return slru_fail(error, SLRU_ENEEDRECOVERY,
                         "%s was not closed cleanly by an engine with a WAL; pass slru_txn_open a "
                         "redo that replays it",
                         store->directory.label);
    return 0;
}

int slru_native_survey(slru_store *store, const slru_control *control, bool is_live,
                       slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    slru_journal *journal = &ledger->journal;
    slru_error failure;
    int result = slru_journal_examine(store, &failure);
    const uint64_t durable_end = slru_max(control->durable_end, journal->found.durable_end);
    const bool uses_journal = result == 0 && control->version > 1;

    atomic_store(&ledger->durable_end, durable_end);
    atomic_store(&ledger->end_page, durable_end);
    atomic_store(&ledger->checkpoint, slru_max(control->checkpoint, journal->checkpoint));
    atomic_store(&ledger->generation,
                 slru_max(control->first_generation, control->next_generation));
    journal->lacks_commits = slru_control_needs_journal(control) &&
                             journal->capacity < slru_max(is_live ? 0 : journal->found.frames, 1);
    if (result == SLRU_ENOTFOUND)
        result = 0;
    if (uses_journal)
        result = slru_receipts_examine(store, control->horizon / store->geometry.page_entries,
                                       durable_end, &failure);
    if (result == 0 && uses_journal && !control->clean && !is_live)
        result = slru_journal_load(store, control->first_generation, durable_end, &failure);
    if (result == 0)
        result = find_end(store, control, &failure);
    if (result == 0 && control->clean && !is_live &&
        (atomic_load(&ledger->end_page) > control->durable_end ||
         journal->checkpoint > control->checkpoint))
        return slru_fail_file(error, SLRU_ECORRUPT, &store->directory, SLRU_CONTROL_NAME, 0,
                              "is outdated: other files were written after it; put the current one "
                              "back, or slru-repair can rebuild it");
    return slru_pass_on(result, &failure, error);
}

/*
 * Tries names upwards from the last durable page's, since listing the directory takes longer the
 * more history there is. If that first segment is gone, the control file may be an old copy and the
 * log may have moved on by any distance, so the directory is listed after all. The same goes for a
 * crashed log of format 1, which did not record how wide a gap it could leave.
 */
static int find_end(slru_store *store, const slru_control *control, slru_error *error)
{
    const uint32_t widest_gap = (uint32_t)slru_max(control->widest_gap, widest_gap_for(0));
    const uint64_t durable_end = atomic_load(&store->ledger->durable_end);
    uint64_t segment = (durable_end - 1) / SLRU_SEGMENT_PAGES;
    int found = durable_end > 0 && (control->version > 1 || control->clean)
                    ? extend_over_segment(store, control, segment, error)
                    : 0;

    if (found == 0)
        return find_by_listing(store, control, error);
    for (uint32_t gap = 0; found >= 0 && gap <= widest_gap; gap = found > 0 ? 0 : gap + 1)
        found = extend_over_segment(store, control, ++segment, error);
    return found < 0 ? found : 0;
}

/*
 * The end is sought until this many segments in a row are missing. Some can be missing because all
 * their pages were still dirty in the cache, and a power cut may lose a few names more. Pages
 * beyond an even wider gap are overlooked, which is safe: they were never checkpointed, and their
 * old generation makes later recoveries ignore them.
 */
static uint32_t widest_gap_for(uint32_t buffers)
{
    return buffers / SLRU_SEGMENT_PAGES + 4;
}

static int find_by_listing(slru_store *store, const slru_control *control, slru_error *error)
{
    slru_listing listing;
    int result = slru_listing_take(&listing, &store->directory, &store->geometry, error);

    for (size_t i = listing.count;
         result >= 0 && i > 0 &&
         listing.segments[i - 1] >= atomic_load(&store->ledger->end_page) / SLRU_SEGMENT_PAGES;
         i--)
        result = extend_over_segment(store, control, listing.segments[i - 1], error);
    slru_listing_free(&listing);
    return result < 0 ? result : 0;
}

/* Raises the end over a segment's written pages. Returns 1 if the file exists, 0 or SLRU_EIO. */
static int extend_over_segment(slru_store *store, const slru_control *control, uint64_t segment,
                               slru_error *error)
{
    _Atomic uint64_t *end_page = &store->ledger->end_page;
    const uint64_t first_page = segment * SLRU_SEGMENT_PAGES;
    slru_error failure;
    slru_file file;
    int64_t got =
        slru_file_open(&file, &store->directory, SLRU_SEGMENT_NAME(&store->geometry, segment),
                       SLRU_IO_READ, &failure);

    if (got == SLRU_ENOTFOUND)
        return 0;
    if (got == 0 && first_page + SLRU_SEGMENT_PAGES > atomic_load(end_page))
        got = slru_file_length(&file, &failure);

    const uint64_t pages = got < 0 ? 0 : slru_divide_up((uint64_t)got, SLRU_IMAGE_BYTES);

    for (uint64_t end = first_page + slru_min(pages, SLRU_SEGMENT_PAGES);
         got >= 0 && end > slru_max(first_page, atomic_load(end_page)); end--) {
        uint8_t image[SLRU_IMAGE_BYTES];

        got = slru_file_salvage(&file, image, sizeof image,
                                slru_geometry_offset(&store->geometry, end - 1), NULL, &failure);
        if (got >= 0 && slru_image_lacks(&control->identity, end - 1, image, (size_t)got,
                                         control->first_generation) != SLRU_ALL_SECTORS)
            atomic_store(end_page, end);
    }
    (void)slru_file_finish(&file, 0, NULL);
    slru_raise(&store->ledger->files_end, segment + 1);
    return slru_pass_on(got < 0 ? (int)got : 1, &failure, error);
}

void slru_view_init(slru_view *view, const slru_directory *directory, const slru_identity *identity)
{
    *view = (slru_view){.store = {.directory = *directory,
                                  .geometry = slru_geometry_of(SLRU_FORMAT_NATIVE, identity->kind),
                                  .ledger = &view->ledger},
                        .ledger.identity = *identity};
}

/* ---- Starting: steps 4 to 7 --------------------------------------------------------------- */

int slru_native_start(slru_store *store, const slru_origin *origin, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    const bool has_crashed = ledger->first_new_page != UINT64_MAX;
    int result = provide_side_files(store, origin, error);

    /* The journal must outlast a power cut before the control file says that it matters. */
    if (result == 0 && ledger->txn_mode == SLRU_TXN_WITHOUT_WAL && !has_crashed)
        result = slru_journal_secure(store, error);
    if (result == 0 && ledger->txn_mode == SLRU_TXN_WITHOUT_WAL)
        result = slru_sync_directory(store, error);
    start_generations(ledger);
    start_checkpoint_numbers(ledger, has_crashed);

    const uint64_t first_generation = atomic_load(&ledger->generation);

    if (!has_crashed)
        ledger->first_generation = first_generation;
    if (result == 0)
        result = slru_storage_record(store, slru_storage_state(store), error);
    SLRU_PAUSE("open.marked");
    if (result == 0 && has_crashed)
        result = slru_journal_drain(store, SLRU_DRAIN_ALL, NULL, error);
    (void)slru_store_protect(store, atomic_load(&ledger->durable_end));
    if (result == 0)
        result = slru_storage_write_new_pages(store, origin->is_new, error);
    if (result < 0)
        return result;

    /* A later recovery is to ignore every older image that is in the journal or past the end. */
    ledger->first_generation = first_generation;

    const uint64_t end_page = atomic_load(&ledger->end_page);

    if (end_page <= atomic_load(&ledger->durable_end))
        return has_crashed ? slru_storage_record(store, slru_storage_state(store), error) : 0;
    (void)slru_store_protect(store, end_page);
    store->is_starting = true;
    result = store->storage->checkpoint(store, end_page, error);
    store->is_starting = false;
    return result;
}

/*
 * The journal comes after the receipts, and both before a control file of format 2 names the log.
 * So an upgrade that is cut short leaves a log of format 1, and the next opening starts over.
 */
static int provide_side_files(slru_store *store, const slru_origin *origin, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    slru_error failure;

    (void)slru_control_keep_spare(store);
    if (ledger->has_journal && ledger->journal.existed) {
        (void)slru_journal_provide(store, NULL);

        /* A full disk must not keep a log from being opened, and truncated. */
        const int result = slru_receipts_restore(store, false, &failure);

        return slru_is_disk_full(result, &failure) ? 0 : slru_pass_on(result, &failure, error);
    }

    /*
     * A log of format 1 has no journal, and neither has a copy that was made of only the control
     * file and the segments. Unless it is a cleanly closed log of format 1, its segments may never
     * have been synced, so that is done too.
     */
    int result = slru_directory_remove(&store->directory, SLRU_JOURNAL_NAME, error);

    ledger->journal.capacity = 0;
    ledger->journal.checkpoint = 0;
    if (result == 0)
        result = slru_receipts_restore(store, ledger->has_journal || !origin->was_clean, error);
    if (result == 0)
        result = slru_journal_provide(store, error);
    ledger->has_journal = result == 0;
    return result;
}

/*
 * Generations must keep growing, also past those of writes that we know nothing of: the last ones
 * before a crash, or all since a backup that has been restored. So counting starts well above the
 * highest that is known, and no lower than the time in nanoseconds, which no log's writes outpace.
 *
 * The control file notes the start before any page is written. Otherwise, after an opening that was
 * cut short, the next could start at the same number, and its pages would look older than the
 * receipts that the first one left.
 */
static void start_generations(slru_ledger *ledger)
{
    const uint64_t known = atomic_load(&ledger->generation);

    atomic_store(&ledger->generation,
                 slru_max(known + (UINT64_C(1) << 32),
                          slru_min(slru_unix_ns(), SLRU_GENERATION_MAX / 4 * 3)));
}

/*
 * A crash may have lost a number that a copy of the directory has, and a restored backup knows
 * nothing of the numbers that its log went on to use. So these too start from the generation, at a
 * scale that keeps them exact in JSON.
 *
 * To slru_config, 0 is no number, so the first checkpoint takes one even if it has nothing to
 * write.
 */
static void start_checkpoint_numbers(slru_ledger *ledger, bool has_crashed)
{
    const uint64_t last = atomic_load(&ledger->checkpoint);

    ledger->drawn_checkpoint =
        slru_max(last, has_crashed ? atomic_load(&ledger->generation) >> 16 : 0);
    ledger->journal.unnumbered = last == 0;
}
