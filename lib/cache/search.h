/*
 * The searches that a lookup makes in a digest, in plain C, in AVX2 and in NEON.
 *
 * Each reads a fixed number of bytes, however few the digest has, so that it needs no loop whose
 * end the processor would mispredict. The summary ends in enough padding for that. The bytes may be
 * changing meanwhile; the caller finds that out afterwards, and discards the answer. Digests are
 * little-endian, so that a byte has the same address for plain C and for vectors.
 */
#ifndef SLRU_CACHE_SEARCH_H
#define SLRU_CACHE_SEARCH_H

#include "cache/ring.h"

#define SLRU_LIST_MAX 48u   /* positions in a list */
#define SLRU_BUCKET_MAX 31u /* positions in a bucket */

/* ThreadSanitizer would report vector loads as races, since they cannot be declared atomic. */
#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define SLRU_NO_VECTORS 1
#endif
#endif

#if defined(SLRU_NO_VECTORS) || defined(__SANITIZE_THREAD__)
#elif defined(__x86_64__)
#define SLRU_SEARCH_AVX2 1
#include <immintrin.h>
#elif defined(__aarch64__) && defined(__ARM_NEON) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define SLRU_SEARCH_NEON 1
#include <arm_neon.h>
#endif

typedef struct slru_search {
    /* Whether any of the SLRU_LIST_MAX 16-bit numbers at `words` equals `position`. */
    bool (*list_has)(const _Atomic uint64_t *words, uint16_t position);

    /* The place of the first that does, or else at least SLRU_LIST_MAX. */
    uint32_t (*list_find)(const _Atomic uint64_t *words, uint16_t position);

    /* Whether any of the `count` bytes from byte `first` of `words` on equals `value`. */
    bool (*bucket_has)(const _Atomic uint64_t *words, uint32_t first, uint32_t count,
                       uint8_t value);
} slru_search;

/* Subtracting 1 from each 16-bit lane sets a top bit that was clear only if some lane is zero. */
static inline bool slru_plain_list_has(const _Atomic uint64_t *words, uint16_t position)
{
    const uint64_t ones = UINT64_C(0x0001000100010001);
    uint64_t zero_lanes = 0;

    for (size_t i = 0; i < SLRU_LIST_MAX / 4; i++) {
        const uint64_t difference = slru_digest_word(words, i) ^ position * ones;

        zero_lanes |= (difference - ones) & ~difference;
    }
    return (zero_lanes & ones << 15) != 0;
}

static inline uint32_t slru_plain_list_find(const _Atomic uint64_t *words, uint16_t position)
{
    uint32_t at = 0;

    while (at < SLRU_LIST_MAX &&
           (uint16_t)(slru_digest_word(words, at / 4) >> at % 4 * 16) != position)
        at++;
    return at;
}

static inline bool slru_plain_bucket_has(const _Atomic uint64_t *words, uint32_t first,
                                         uint32_t count, uint8_t value)
{
    bool found = false;

    for (uint32_t at = first; at < first + count; at++)
        found |= (uint8_t)(slru_digest_word(words, at / 8) >> at % 8 * 8) == value;
    return found;
}

#define SLRU_PLAIN_SEARCH                                                                          \
    ((slru_search){slru_plain_list_has, slru_plain_list_find, slru_plain_bucket_has})

#if defined(SLRU_SEARCH_AVX2)

/* Marks a function that may be called only if slru_vectors_work(). */
#define SLRU_VECTOR_CODE __attribute__((target("avx2,bmi2")))

SLRU_FAST_PATH bool slru_vectors_work(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
}

SLRU_VECTOR_CODE static inline bool slru_vector_list_has(const _Atomic uint64_t *words,
                                                         uint16_t position)
{
    const __m256i_u *lanes = (const void *)words;
    const __m256i key = _mm256_set1_epi16((short)position);
    const __m256i equal =
        _mm256_or_si256(_mm256_or_si256(_mm256_cmpeq_epi16(key, _mm256_loadu_si256(lanes)),
                                        _mm256_cmpeq_epi16(key, _mm256_loadu_si256(lanes + 1))),
                        _mm256_cmpeq_epi16(key, _mm256_loadu_si256(lanes + 2)));

    return _mm256_movemask_epi8(equal) != 0;
}

/* A bit for each 16-bit lane of the two. Packing takes their halves by turns, which is undone. */
SLRU_VECTOR_CODE static inline uint64_t slru_lane_bits(__m256i low, __m256i high)
{
    return (uint32_t)_mm256_movemask_epi8(
        _mm256_permute4x64_epi64(_mm256_packs_epi16(low, high), 0xD8));
}

SLRU_VECTOR_CODE static inline uint32_t slru_vector_list_find(const _Atomic uint64_t *words,
                                                              uint16_t position)
{
    const __m256i_u *lanes = (const void *)words;
    const __m256i key = _mm256_set1_epi16((short)position);
    const uint64_t early = slru_lane_bits(_mm256_cmpeq_epi16(key, _mm256_loadu_si256(lanes)),
                                          _mm256_cmpeq_epi16(key, _mm256_loadu_si256(lanes + 1)));
    const uint64_t late = slru_lane_bits(_mm256_cmpeq_epi16(key, _mm256_loadu_si256(lanes + 2)),
                                         _mm256_set1_epi16(-1));

    return (uint32_t)__builtin_ctzll(early | late << 32);
}

SLRU_VECTOR_CODE static inline bool
slru_vector_bucket_has(const _Atomic uint64_t *words, uint32_t first, uint32_t count, uint8_t value)
{
    const __m256i bytes = _mm256_loadu_si256((const void *)((const char *)words + first));
    const __m256i equal = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8((char)value));

    return _bzhi_u32((uint32_t)_mm256_movemask_epi8(equal), count) != 0;
}

#define SLRU_VECTOR_SEARCH                                                                         \
    ((slru_search){slru_vector_list_has, slru_vector_list_find, slru_vector_bucket_has})

#elif defined(SLRU_SEARCH_NEON)

#define SLRU_VECTOR_CODE

SLRU_FAST_PATH bool slru_vectors_work(void)
{
    return true;
}

static inline bool slru_vector_list_has(const _Atomic uint64_t *words, uint16_t position)
{
    const uint16_t *lanes = (const void *)words;
    const uint16x8_t key = vdupq_n_u16(position);
    uint16x8_t equal = vceqq_u16(key, vld1q_u16(lanes));

#pragma GCC unroll 8
    for (size_t i = 8; i < SLRU_LIST_MAX; i += 8)
        equal = vorrq_u16(equal, vceqq_u16(key, vld1q_u16(lanes + i)));
    return vmaxvq_u16(equal) != 0;
}

static inline bool slru_vector_bucket_has(const _Atomic uint64_t *words, uint32_t first,
                                          uint32_t count, uint8_t value)
{
    static const uint8_t numbers[32] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                        11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                        22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
    const uint8_t *bytes = (const uint8_t *)words + first;
    const uint8x16_t key = vdupq_n_u8(value);
    const uint8x16_t limit = vdupq_n_u8((uint8_t)count);
    const uint8x16_t low =
        vandq_u8(vceqq_u8(key, vld1q_u8(bytes)), vcltq_u8(vld1q_u8(numbers), limit));
    const uint8x16_t high =
        vandq_u8(vceqq_u8(key, vld1q_u8(bytes + 16)), vcltq_u8(vld1q_u8(numbers + 16), limit));

    return vmaxvq_u8(vorrq_u8(low, high)) != 0;
}

#define SLRU_VECTOR_SEARCH                                                                         \
    ((slru_search){slru_vector_list_has, slru_plain_list_find, slru_vector_bucket_has})

#else

#define SLRU_VECTOR_CODE
#define SLRU_VECTOR_SEARCH SLRU_PLAIN_SEARCH

SLRU_FAST_PATH bool slru_vectors_work(void)
{
    return false;
}

#endif

/* The place of `position` in a list of `count`, or else at least `count`. */
SLRU_FAST_PATH uint32_t slru_list_find(const _Atomic uint64_t *words, uint32_t count,
                                       uint32_t position, slru_search search)
{
    return SLRU_LIKELY(!search.list_has(words, (uint16_t)position))
               ? count
               : search.list_find(words, (uint16_t)position);
}

#endif
