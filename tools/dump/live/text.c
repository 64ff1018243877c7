/* A snapshot for people to read. */
#include <inttypes.h>
#include <string.h>

#include "cli/text.h"
#include "dump/chart.h"
#include "dump/live/snapshot.h"
#include "source/kind.h"

#define BANKS_SHOWN_MAX 32u
#define SLOTS_A_LINE 8u
#define BAR_CELLS 40

static void print_heading(const char *title, const char *rest)
{
    printf("\n%s%s%s%s\n", paint(COLOUR_BOLD), title, paint(COLOUR_OFF), rest);
}

static void print_alarm(const char *text)
{
    printf("%s%s%s\n", paint(COLOUR_RED), text, paint(COLOUR_OFF));
}

static void print_writer(const snapshot *taken)
{
    const slru_stats *stats = &taken->stats;

    if ((stats->state & SLRU_STATE_WRITER) == 0) {
        printf("writer     %snot running%s, so clients write pages themselves\n",
               paint(COLOUR_YELLOW), paint(COLOUR_OFF));
        return;
    }
    printf("writer     pid %" PRIu32, stats->writer_pid);
    if (stats->writer_step_unix_ms != 0)
        printf(", last active %.1f s ago", writer_idle_seconds(taken));
    if (stats->writer_error == 0)
        printf(", %shealthy%s\n", paint(COLOUR_GREEN), paint(COLOUR_OFF));
    else
        printf(", %sfailing%s: %s\n", paint(COLOUR_RED), paint(COLOUR_OFF),
               stats->writer_errno != 0 ? strerror(stats->writer_errno)
                                        : slru_strerror(stats->writer_error));
}

static void print_overview(const snapshot *taken)
{
    const slru_stats *stats = &taken->stats;
    const slru_layout *layout = &stats->layout;
    const kind_facts *facts = kind_facts_of((log_kind)stats->kind);
    const uint64_t lookups = lookups_in(&taken->recent);

    printf("%s%s%s: %s, %ss from %" PRIu64 " up to %" PRIu64 "\n", paint(COLOUR_BOLD),
           text_safe(taken->path).text, paint(COLOUR_OFF), facts->description, facts->entry_noun,
           stats->oldest_xid, stats->end_xid);
    if ((stats->state & SLRU_STATE_RECOVERING) != 0)
        print_alarm("in recovery");
    if ((stats->state & SLRU_STATE_SYNC_FAILED) != 0)
        print_alarm("a sync has failed: every checkpoint fails until the log is recovered");
    if (stats->in_doubt > 0)
        print_alarm(text_format("%s in doubt: checkpoints fail until the engine settles that",
                                text_amount(stats->in_doubt, "commit").text)
                        .text);
    printf("cache      %" PRIu32 " of %" PRIu32 " buffers used, %" PRIu32 " dirty, %" PRIu32
           " pinned; summary %s; %s in all\n",
           stats->cached_pages, layout->buffers, stats->dirty_pages, layout->pinned_pages,
           text_bytes(layout->summary_bytes).text, text_bytes(layout->bytes).text);
    printf("lookups    %s a second over %.1f s",
           text_count((uint64_t)((double)lookups / taken->recent_seconds)).text,
           taken->recent_seconds);
    if (lookups > 0)
        printf("; hit ratio %.2f%%", hit_ratio(taken) * 100);
    putchar('\n');
    if (stats->counters.syncs > 0)
        printf("syncs      %.2f ms on average, %.2f ms at most\n",
               (double)stats->counters.sync_ns / (double)stats->counters.syncs / 1e6,
               (double)stats->longest_sync_ns / 1e6);
    print_writer(taken);
}

/* Those that are still zero are left out, to keep the report to a screen. */
static void print_counters(const snapshot *taken)
{
    print_heading("counter", text_format("%29s%20s", "per second", "total").text);
    for (const counter *which = counters; which->name != NULL; which++) {
        const uint64_t total = counter_value(&taken->stats.counters, which);
        const double rate = counter_rate(taken, which);

        if (total > 0)
            printf("%-20s%16s%20s\n", which->name,
                   (rate < 100 ? text_format("%.1f", rate) : text_count((uint64_t)rate)).text,
                   text_count(total).text);
    }
}

static void print_slot(const slru_slot_stats *slot, int page_width)
{
    char letters[sizeof "dwpr"] = "";
    size_t used = 0;

    if ((slot->state & SLRU_SLOT_USED) == 0) {
        printf(" %*s   ", page_width, "-");
        return;
    }
    for (const flag_name *flag = slot_flags; flag->name != NULL; flag++) {
        if ((slot->state & flag->flag) != 0)
            letters[used++] = flag->name[0];
    }
    printf(" %s%*" PRIu64 "%-3s%s",
           paint((slot->state & SLRU_SLOT_DIRTY) != 0 ? COLOUR_YELLOW : COLOUR_OFF), page_width,
           slot->page, letters, paint(COLOUR_OFF));
}

static void print_banks(const snapshot *taken)
{
    const slru_layout *layout = &taken->stats.layout;
    int page_width = 1;

    for (uint32_t i = 0; i < layout->buffers; i++) {
        const int width = snprintf(NULL, 0, "%" PRIu64, taken->slots[i].page);

        if ((taken->slots[i].state & SLRU_SLOT_USED) != 0 && width > page_width)
            page_width = width;
    }
    print_heading("bank", "   waits  pages (d dirty, w writing, p pinned, r referenced)");
    for (uint32_t i = 0; i < slru_min(layout->banks, BANKS_SHOWN_MAX); i++) {
        const slru_bank_stats *bank = &taken->banks[i];

        printf("%4" PRIu32 "%8" PRIu64 " ", i, bank->lock_waits);
        for (uint32_t slot = 0; slot < bank->slots; slot++) {
            if (slot > 0 && slot % SLOTS_A_LINE == 0)
                printf("\n%13s", "");
            print_slot(&taken->slots[bank->first_slot + slot], page_width);
        }
        putchar('\n');
    }
    if (layout->banks > BANKS_SHOWN_MAX)
        printf("and %" PRIu32 " more, which --json shows\n", layout->banks - BANKS_SHOWN_MAX);
}

static void print_clients(const snapshot *taken)
{
    print_heading("client", text_format("%9s%21s%20s", "pid", "lookups", "changes").text);
    for (uint32_t i = 0; i < taken->stats.layout.max_clients; i++) {
        const slru_client_stats *client = &taken->clients[i];

        if (client->pid == 0)
            continue;
        printf("%6" PRIu32 "%9" PRIu32 "%21s%20s%s", i, client->pid,
               text_count(client->lookups).text, text_count(client->changes).text,
               client->read_only != 0 ? "  read-only" : "");
        if (client->begun_xid != 0)
            printf("  committing %" PRIu64, client->begun_xid);
        putchar('\n');
    }
}

static short_text spell_ages(size_t bucket)
{
    if (bucket <= 1)
        return text_format("%zu", bucket);
    if (bucket + 1 == SLRU_AGE_BUCKETS)
        return text_format("%" PRIu64 "+", bucket_age_max(bucket - 1) + 1);
    return text_format("%" PRIu64 "-%" PRIu64, bucket_age_max(bucket - 1) + 1,
                       bucket_age_max(bucket));
}

static void print_ages(const uint64_t lookups[SLRU_AGE_BUCKETS])
{
    uint64_t total = 0;
    uint64_t most = 0;
    size_t end = 0;

    for (size_t bucket = 0; bucket < SLRU_AGE_BUCKETS; bucket++) {
        total += lookups[bucket];
        most = slru_max(most, lookups[bucket]);
        end = lookups[bucket] > 0 ? bucket + 1 : end;
    }
    print_heading("lookups by age",
                  total > 0 ? ", in pages behind the newest" : ": no samples yet");
    for (size_t bucket = 0; bucket < end; bucket++) {
        printf("%15s ", spell_ages(bucket).text);
        chart_bar((double)lookups[bucket] / (double)most, BAR_CELLS, COLOUR_BLUE);
        printf(" %5.1f%%\n", 100 * (double)lookups[bucket] / (double)total);
    }
}

void snapshot_print(const snapshot *taken)
{
    print_overview(taken);
    print_counters(taken);
    print_banks(taken);
    print_clients(taken);
    print_ages(taken->stats.lookups_by_age);
}
