/*
 * The batch call's way through the newest pages on x86-64: eight xids at a time, and no check
 * for each xid but that of its range.
 *
 * A window is a client's note that one of those pages was in a certain slot at a certain sequence.
 * Statuses are read through it on trust. Only after a run of xids does the client check that each
 * window which it used still shows the same page and sequence (I3), and if not, it discards the
 * run.
 *
 * NEON cannot gather, so other processors have no windows and take one xid at a time.
 */
#include <string.h>

#include "cache/search.h"
#include "clog/clog.h"

#ifdef SLRU_SEARCH_AVX2

/* One run of xids through the windows. */
typedef struct window_pass {
    /* The ordinary xids of the newest SLRU_WINDOWS pages. They are all in one lap of 2^32. */
    uint64_t first;
    uint64_t last;
    uint32_t used;     /* a bit for each window */
    bool lacks_window; /* the eight xids that stopped it were in range */
} window_pass;

_Static_assert(SLRU_WINDOWS == 32, "the windows fill four AVX2 registers");

/* For each lane, `a` if bit number `bit` of `index` is clear, and otherwise `b`. */
#define PICK_BY_BIT(a, b, index, bit)                                                              \
    _mm256_castps_si256(                                                                           \
        _mm256_blendv_ps(_mm256_castsi256_ps(a), _mm256_castsi256_ps(b),                           \
                         _mm256_castsi256_ps(_mm256_slli_epi32(index, 31 - (bit)))))

/* The slot offsets in the windows of eight pages. Four permutations are quicker than one gather. */
SLRU_VECTOR_CODE static inline __m256i slots_of_pages(const slru_windows *windows, __m256i pages)
{
    const __m256i_u *table = (const void *)windows->slots;
    const __m256i low =
        PICK_BY_BIT(_mm256_permutevar8x32_epi32(_mm256_loadu_si256(table), pages),
                    _mm256_permutevar8x32_epi32(_mm256_loadu_si256(table + 1), pages), pages, 3);
    const __m256i high =
        PICK_BY_BIT(_mm256_permutevar8x32_epi32(_mm256_loadu_si256(table + 2), pages),
                    _mm256_permutevar8x32_epi32(_mm256_loadu_si256(table + 3), pages), pages, 3);

    return PICK_BY_BIT(low, high, pages, 4);
}

/*
 * Stores the statuses of eight xids, given their low halves and their slots. The lanes have xids 0,
 * 1, 4, 5, 2, 3, 6 and 7, which is the order in which they are cheapest to split into halves.
 */
SLRU_VECTOR_CODE static inline void gather_statuses(const slru_region *region, __m256i slots,
                                                    __m256i xids, int8_t *statuses)
{
    const void *words = (const char *)region + offsetof(slru_slot, words);
    const __m256i offsets =
        _mm256_and_si256(_mm256_srli_epi32(xids, 2), _mm256_set1_epi32(SLRU_PAGE_BYTES - 4));
    const __m256i shifts = _mm256_and_si256(_mm256_add_epi32(xids, xids), _mm256_set1_epi32(30));
    const __m256i gathered = _mm256_i32gather_epi32(words, _mm256_add_epi32(slots, offsets), 1);
    const __m256i lanes =
        _mm256_and_si256(_mm256_srlv_epi32(gathered, shifts), _mm256_set1_epi32(SLRU_STATUS_MASK));
    const __m128i bytes =
        _mm_packus_epi32(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));

    _mm_storel_epi64((void *)statuses,
                     _mm_shuffle_epi8(bytes, _mm_set1_epi64x(INT64_C(0x0E0C06040A080200))));
}

SLRU_VECTOR_CODE static inline uint32_t join_lanes(__m256i bits)
{
    __m128i joined = _mm_or_si128(_mm256_castsi256_si128(bits), _mm256_extracti128_si256(bits, 1));

    joined = _mm_or_si128(joined, _mm_srli_si128(joined, 8));
    return (uint32_t)_mm_cvtsi128_si32(_mm_or_si128(joined, _mm_srli_si128(joined, 4)));
}

/*
 * Stores the statuses of xids from the first on, and returns how many that was. It stops at eight
 * xids of which one is out of range or has no open window.
 */
SLRU_VECTOR_CODE static size_t gather_by_eight(const slru_client *client, window_pass *pass,
                                               const uint64_t *xids, int8_t *statuses, size_t count)
{
    const slru_region *region = client->parts.region;
    const __m256i lap = _mm256_set1_epi32((int)(pass->last >> 32));
    const __m256i first = _mm256_set1_epi32((int)pass->first);
    const __m256i last = _mm256_set1_epi32((int)pass->last);
    __m256i used = _mm256_setzero_si256();
    size_t at = 0;

    pass->lacks_window = false;
    for (; count - at >= SLRU_WINDOW_XIDS; at += SLRU_WINDOW_XIDS) {
        const __m256 a = _mm256_castsi256_ps(_mm256_loadu_si256((const void *)(xids + at)));
        const __m256 b = _mm256_castsi256_ps(_mm256_loadu_si256((const void *)(xids + at + 4)));
        const __m256i low = _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0x88));
        const __m256i high = _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0xDD));
        const __m256i clamped = _mm256_min_epu32(_mm256_max_epu32(low, first), last);
        const __m256i outside =
            _mm256_or_si256(_mm256_xor_si256(high, lap), _mm256_xor_si256(low, clamped));
        const __m256i pages =
            _mm256_and_si256(_mm256_srli_epi32(low, 15), _mm256_set1_epi32(SLRU_WINDOWS - 1));
        const __m256i slots = slots_of_pages(&client->reader.windows, pages);
        const __m256i unfit =
            _mm256_or_si256(outside, _mm256_cmpeq_epi32(slots, _mm256_setzero_si256()));

        if (SLRU_UNLIKELY(!_mm256_testz_si256(unfit, unfit))) {
            pass->lacks_window = _mm256_testz_si256(outside, outside);
            break;
        }
        used = _mm256_or_si256(used, _mm256_sllv_epi32(_mm256_set1_epi32(1), pages));
        gather_statuses(region, slots, low, statuses + at);
    }
    pass->used |= join_lanes(used);
    return at;
}

static window_pass begin_pass(const slru_parts *parts)
{
    const slru_ledger *ledger = &parts->region->ledger;
    const uint64_t end_page = slru_max(atomic_load(&ledger->end_page), 1);
    const uint64_t last = end_page * SLRU_CLOG_XIDS_PER_PAGE - 1;
    const uint64_t first_page = end_page - slru_min(end_page, SLRU_WINDOWS);
    const uint64_t first_of_lap = (last & ~(uint64_t)UINT32_MAX) + 3;

    return (window_pass){.first =
                             slru_max(slru_max(first_page * SLRU_CLOG_XIDS_PER_PAGE, first_of_lap),
                                      atomic_load(&ledger->horizon)),
                         .last = last};
}

/* The fence pairs with the one in slru_bank_install. */
static bool windows_held(slru_client *client, const window_pass *pass)
{
    slru_windows *windows = &client->reader.windows;
    const uint64_t newest = slru_clog_page(pass->last);

    atomic_thread_fence(memory_order_acquire);
    for (uint32_t used = pass->used; used != 0; used &= used - 1) {
        const uint32_t at = (uint32_t)__builtin_ctz(used);
        slru_slot *slot = slru_slot_at(&client->parts, windows->slots[at]);

        if (atomic_load(&slot->page) != newest - (newest - at) % SLRU_WINDOWS ||
            atomic_load(&slot->sequence) != windows->sequences[at]) {
            memset(windows->slots, 0, sizeof windows->slots);
            return false;
        }
        slru_slot_touch(slot);
    }
    return true;
}

/* Opens the missing windows of eight xids. Returns false if a page is not in its hinted slot. */
SLRU_SLOW_PATH bool open_windows(slru_client *client, const uint64_t *xids)
{
    slru_windows *windows = &client->reader.windows;

    for (size_t i = 0; i < SLRU_WINDOW_XIDS; i++) {
        const uint64_t page = slru_clog_page(xids[i]);
        const slru_slot *slot = slru_slot_hinted(&client->parts, page);

        if (windows->slots[page % SLRU_WINDOWS] != 0)
            continue;
        windows->sequences[page % SLRU_WINDOWS] = atomic_load(&slot->sequence);
        if (atomic_load(&slot->page) != page)
            return false;
        windows->slots[page % SLRU_WINDOWS] = slru_slot_offset(&client->parts, slot);
    }
    return true;
}

size_t slru_windows_answer(slru_client *client, const uint64_t *xids, int8_t *statuses,
                           size_t count)
{
    window_pass pass = begin_pass(&client->parts);
    size_t at = 0;

    if (count < SLRU_WINDOW_XIDS || xids[0] < pass.first || xids[0] > pass.last)
        return 0;
    do {
        at += gather_by_eight(client, &pass, xids + at, statuses + at, count - at);
    } while (pass.lacks_window && open_windows(client, xids + at));
    if (!windows_held(client, &pass))
        return 0;
    SLRU_COUNT(client, hits, at);
    return at;
}

#else

size_t slru_windows_answer(slru_client *client, const uint64_t *xids, int8_t *statuses,
                           size_t count)
{
    (void)client;
    (void)xids;
    (void)statuses;
    (void)count;
    return 0;
}

#endif
