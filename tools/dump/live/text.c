/* A snapshot for people to read: the library's own report, and then rates and charts. */
#include <inttypes.h>

#include "cli/text.h"
#include "dump/chart.h"
#include "dump/live/snapshot.h"
#include "os/base.h"

#define BANKS_SHOWN_MAX 32u
#define SLOTS_A_LINE 8u
#define BAR_CELLS 40

static void print_heading(const char *title, const char *rest)
{
    printf("\n%s%s%s%s\n", paint(COLOUR_BOLD), title, paint(COLOUR_OFF), rest);
}

static void print_lookups(const snapshot *taken)
{
    const uint64_t lookups = lookups_in(&taken->recent);

    printf("\nlookups    %s a second over %.1f s",
           text_count((uint64_t)((double)lookups / taken->recent_seconds)).text,
           taken->recent_seconds);
    if (lookups > 0)
        printf("; hit ratio %.2f%%", hit_ratio(taken) * 100);
    putchar('\n');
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
    fputs(taken->report, stdout);
    print_lookups(taken);
    print_counters(taken);
    print_banks(taken);
    print_ages(taken->stats.lookups_by_age);
}
