/* Reading statuses through open windows, with AVX2 and with AVX-512: see gather.h. */
#include "clog/gather.h"

#ifdef SLRU_SEARCH_AVX2

_Static_assert(SLRU_WINDOWS == 32, "the windows fill four AVX2 or two AVX-512 registers");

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

SLRU_VECTOR_CODE size_t slru_gather_by_eight(const slru_client *client, slru_window_pass *pass,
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

/* The same steps. The permutation and the rotations take their counts modulo 32 by themselves. */
__attribute__((target("avx512f"))) size_t slru_gather_by_sixteen(const slru_client *client,
                                                                 slru_window_pass *pass,
                                                                 const uint64_t *xids,
                                                                 int8_t *statuses, size_t count)
{
    const void *words = (const char *)client->parts.region + offsetof(slru_slot, words);
    const __m512i one = _mm512_set1_epi32(1);
    const __m512i even =
        _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    const __m512i early_windows = _mm512_loadu_si512(client->reader.windows.slots);
    const __m512i late_windows = _mm512_loadu_si512(client->reader.windows.slots + 16);
    const __m512i lap = _mm512_set1_epi32((int)(pass->last >> 32));
    const __m512i first = _mm512_set1_epi32((int)pass->first);
    const __m512i span = _mm512_set1_epi32((int)(pass->last - pass->first));
    __m512i used = _mm512_setzero_si512();
    size_t at = 0;

    for (; count - at >= 16; at += 16) {
        const __m512i a = _mm512_loadu_si512(xids + at);
        const __m512i b = _mm512_loadu_si512(xids + at + 8);
        const __m512i low = _mm512_permutex2var_epi32(a, even, b);
        const __m512i high = _mm512_permutex2var_epi32(a, _mm512_add_epi32(even, one), b);
        const __m512i pages = _mm512_srli_epi32(low, 15);
        const __m512i slots = _mm512_permutex2var_epi32(early_windows, pages, late_windows);
        const __mmask16 in_range = _mm512_mask_cmple_epu32_mask(_mm512_cmpeq_epi32_mask(high, lap),
                                                                _mm512_sub_epi32(low, first), span);

        if (SLRU_UNLIKELY(_mm512_mask_test_epi32_mask(in_range, slots, slots) != UINT16_MAX))
            break;

        const __m512i offsets =
            _mm512_and_si512(_mm512_srli_epi32(low, 2), _mm512_set1_epi32(SLRU_PAGE_BYTES - 4));
        const __m512i gathered = _mm512_i32gather_epi32(_mm512_add_epi32(slots, offsets), words, 1);
        const __m512i lanes =
            _mm512_and_si512(_mm512_rorv_epi32(gathered, _mm512_add_epi32(low, low)),
                             _mm512_set1_epi32(SLRU_STATUS_MASK));

        used = _mm512_or_si512(used, _mm512_rolv_epi32(one, pages));
        _mm_storeu_si128((void *)(statuses + at), _mm512_cvtepi32_epi8(lanes));
    }
    pass->used |= (uint32_t)_mm512_reduce_or_epi32(used);
    return at;
}

#endif
