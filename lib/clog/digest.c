/* Turning a page into its digest, and back. digest.h describes the encodings. */
#include "clog/digest.h"

#include <string.h>

enum {
    BUCKET_XIDS = SLRU_CLOG_XIDS_PER_PAGE / SLRU_BUCKETS,
    SMALL_BUCKET_MAX = 15
};

/* A set of the xids of one page. */
typedef struct xid_set {
    uint64_t bits[SLRU_BITMAP_WORDS];
} xid_set;

/* What decides the size of each encoding of a set. */
typedef struct set_census {
    uint32_t members;
    uint32_t runs;
    uint32_t fullest_bucket;
    uint16_t buckets[SLRU_BUCKETS];
} set_census;

/* Packs bits 0, 2, 4 and so on into the low half of the word. The odd bits must be clear. */
static uint64_t pack_even_bits(uint64_t bits)
{
    bits = (bits | bits >> 1) & UINT64_C(0x3333333333333333);
    bits = (bits | bits >> 2) & UINT64_C(0x0F0F0F0F0F0F0F0F);
    bits = (bits | bits >> 4) & UINT64_C(0x00FF00FF00FF00FF);
    bits = (bits | bits >> 8) & UINT64_C(0x0000FFFF0000FFFF);
    return (bits | bits >> 16) & UINT32_MAX;
}

static uint64_t spread_to_even_bits(uint32_t half)
{
    uint64_t bits = half;

    bits = (bits | bits << 16) & UINT64_C(0x0000FFFF0000FFFF);
    bits = (bits | bits << 8) & UINT64_C(0x00FF00FF00FF00FF);
    bits = (bits | bits << 4) & UINT64_C(0x0F0F0F0F0F0F0F0F);
    bits = (bits | bits << 2) & UINT64_C(0x3333333333333333);
    return (bits | bits << 1) & SLRU_WORD_ALL_COMMITTED;
}

/* Returns whether any xid is unfinished. Such a status, 0 or 3, has two equal bits. */
static bool sort_statuses(const uint64_t *page_words, xid_set *uncommitted, xid_set *unfinished)
{
    bool any = false;

    *uncommitted = *unfinished = (xid_set){{0}};
    for (uint32_t i = 0; i < 2 * SLRU_BITMAP_WORDS; i++) {
        const uint64_t word = le64toh(page_words[i]);

        if (word == SLRU_WORD_ALL_COMMITTED)
            continue;

        const uint64_t not_final = ~(word ^ word >> 1) & SLRU_WORD_ALL_COMMITTED;

        uncommitted->bits[i / 2] |= pack_even_bits((~word | word >> 1) & SLRU_WORD_ALL_COMMITTED)
                                    << i % 2 * 32;
        if (not_final != 0) {
            unfinished->bits[i / 2] |= pack_even_bits(not_final) << i % 2 * 32;
            any = true;
        }
    }
    return any;
}

static set_census take_census(const xid_set *set)
{
    set_census census = {0};

    for (uint32_t i = 0; i < SLRU_BITMAP_WORDS; i++) {
        const uint64_t bits = set->bits[i];

        if (bits == 0)
            continue;

        const uint64_t continued = bits << 1 | (i > 0 ? set->bits[i - 1] >> 63 : 0);
        const uint32_t members = (uint32_t)__builtin_popcountll(bits);
        uint16_t *bucket = &census.buckets[i * 64 / BUCKET_XIDS];

        *bucket = (uint16_t)(*bucket + members);
        census.members += members;
        census.runs += (uint32_t)__builtin_popcountll(bits & ~continued);
        census.fullest_bucket = (uint32_t)slru_max(census.fullest_bucket, *bucket);
    }
    return census;
}

/* The words before the positions of a set in buckets. */
static uint32_t bucket_index_words(uint32_t count_bits)
{
    const uint32_t count_words = SLRU_BUCKETS * count_bits / 64;

    return count_words / 4 + count_words;
}

/* Chooses the smallest encoding, but prefers a list, which is quickest, unless it is far larger. */
static slru_encoding choose_encoding(const set_census *census)
{
    const bool small = census->fullest_bucket <= SMALL_BUCKET_MAX;
    const uint32_t run_bytes = 4 * census->runs;
    const uint32_t bucket_bytes = census->fullest_bucket <= SLRU_BUCKET_MAX
                                      ? 8 * bucket_index_words(small ? 4 : 8) + census->members
                                      : UINT32_MAX;

    if (census->members <= SLRU_LIST_MAX && census->members <= 2 * run_bytes)
        return SLRU_AS_LIST;
    if (slru_min(run_bytes, bucket_bytes) >= sizeof(xid_set))
        return SLRU_AS_BITMAP;
    if (run_bytes < bucket_bytes)
        return SLRU_AS_RUNS;
    return small ? SLRU_AS_SMALL_BUCKETS : SLRU_AS_LARGE_BUCKETS;
}

/* The first position from `from` on that is in the set (or is not), or else the page's end. */
static uint32_t next_position(const xid_set *set, uint32_t from, bool member)
{
    const uint64_t flip = member ? 0 : UINT64_MAX;
    uint64_t wanted = UINT64_MAX << from % 64;

    for (uint32_t i = from / 64; i < SLRU_BITMAP_WORDS; i++, wanted = UINT64_MAX) {
        const uint64_t bits = (set->bits[i] ^ flip) & wanted;

        if (bits != 0)
            return i * 64 + (uint32_t)__builtin_ctzll(bits);
    }
    return SLRU_CLOG_XIDS_PER_PAGE;
}

/* Items of `bits` bits each are packed into words from the low bits up. The words start zeroed. */
static void put_item(uint64_t *words, uint32_t bits, uint32_t index, uint64_t item)
{
    words[index * bits / 64] |= htole64(item << index * bits % 64);
}

static uint32_t get_item(const uint64_t *words, uint32_t bits, uint32_t index)
{
    return (uint32_t)(le64toh(words[index * bits / 64]) >> index * bits % 64 &
                      ((UINT64_C(1) << bits) - 1));
}

/* Repeats the last of `count` items up to the end of its word. Returns the words that they take. */
static uint32_t fill_last_word(uint64_t *words, uint32_t bits, uint32_t count)
{
    for (; count * bits % 64 != 0; count++)
        put_item(words, bits, count, get_item(words, bits, count - 1));
    return count * bits / 64;
}

/* Each of these writes a set at `out`, and returns how many words it took. */

static uint32_t write_list(const xid_set *set, uint64_t *out)
{
    uint32_t count = 0;

    for (uint32_t at = 0; (at = next_position(set, at, true)) < SLRU_CLOG_XIDS_PER_PAGE; at++)
        put_item(out, 16, count++, at);
    return fill_last_word(out, 16, count);
}

/* If the set has more than `most` runs, the last one that is written covers all the rest. */
static uint32_t write_runs(const xid_set *set, uint32_t most, uint64_t *out)
{
    uint32_t count = 0;

    for (uint32_t first = next_position(set, 0, true); first < SLRU_CLOG_XIDS_PER_PAGE;) {
        uint32_t end;
        uint32_t next = first;

        do {
            end = next_position(set, next, false);
            next = next_position(set, end, true);
        } while (count == most - 1 && next < SLRU_CLOG_XIDS_PER_PAGE);
        put_item(out, 32, count++, first | (end - 1) << 16);
        first = next;
    }
    return fill_last_word(out, 32, count);
}

static uint32_t write_buckets(const xid_set *set, const set_census *census, uint32_t count_bits,
                              uint64_t *out)
{
    uint64_t *counts = out + SLRU_BUCKETS * count_bits / 64 / 4;
    uint8_t *positions = (uint8_t *)(out + bucket_index_words(count_bits));
    uint32_t total = 0;

    for (uint32_t bucket = 0; bucket < SLRU_BUCKETS; bucket++) {
        if (bucket * count_bits % 64 == 0)
            put_item(out, 16, bucket * count_bits / 64, total);
        put_item(counts, count_bits, bucket, census->buckets[bucket]);
        total += census->buckets[bucket];
    }
    for (uint32_t i = 0; i < SLRU_BITMAP_WORDS; i++) {
        for (uint64_t bits = set->bits[i]; bits != 0; bits &= bits - 1)
            *positions++ = (uint8_t)(i * 64 + (uint32_t)__builtin_ctzll(bits));
    }
    return bucket_index_words(count_bits) + (uint32_t)slru_divide_up(total, 8);
}

static uint32_t write_set(const xid_set *set, const set_census *census, slru_encoding encoding,
                          uint64_t *out)
{
    if (encoding == SLRU_AS_LIST)
        return write_list(set, out);
    if (encoding == SLRU_AS_RUNS)
        return write_runs(set, UINT32_MAX, out);
    if (encoding != SLRU_AS_BITMAP)
        return write_buckets(set, census, encoding == SLRU_AS_SMALL_BUCKETS ? 4 : 8, out);
    for (uint32_t i = 0; i < SLRU_BITMAP_WORDS; i++)
        out[i] = htole64(set->bits[i]);
    return SLRU_BITMAP_WORDS;
}

void slru_digest_encode(slru_digest *digest, uint64_t page, const uint64_t *page_words)
{
    xid_set uncommitted;
    xid_set unfinished;
    const bool partial = sort_statuses(page_words, &uncommitted, &unfinished);
    const set_census census = take_census(&uncommitted);
    const slru_encoding encoding = choose_encoding(&census);

    *digest = (slru_digest){.size = 1};
    digest->size += write_set(&uncommitted, &census, encoding, digest->words + 1);
    if (partial) {
        const uint32_t run_words =
            write_runs(&unfinished, SLRU_UNFINISHED_RUNS_MAX, digest->words + digest->size);

        digest->size += run_words;
        digest->words[digest->size++] = htole64(run_words);
    }
    SLRU_ASSERT(digest->size <= SLRU_DIGEST_WORDS_MAX);
    digest->words[0] =
        htole64(page * SLRU_CLOG_XIDS_PER_PAGE | (uint64_t)digest->size << SLRU_DIGEST_SIZE_SHIFT |
                (partial ? SLRU_DIGEST_PARTIAL : 0) | (uint64_t)encoding);
}

static void mark_run(uint64_t *page_words, uint32_t first, uint32_t last, slru_status status)
{
    const uint64_t all_so = SLRU_WORD_ALL_COMMITTED * (uint64_t)status;

    for (uint32_t i = first / SLRU_STATUSES_PER_WORD; i <= last / SLRU_STATUSES_PER_WORD; i++) {
        uint64_t fields = UINT64_MAX;

        if (i == first / SLRU_STATUSES_PER_WORD)
            fields <<= slru_status_shift(first);
        if (i == last / SLRU_STATUSES_PER_WORD)
            fields &= UINT64_MAX >> (64 - SLRU_STATUS_BITS - slru_status_shift(last));
        page_words[i] = htole64((le64toh(page_words[i]) & ~fields) | (all_so & fields));
    }
}

/* The xid must be committed so far. */
static void mark_aborted(uint64_t *page_words, uint32_t position)
{
    page_words[position / SLRU_STATUSES_PER_WORD] ^=
        htole64(SLRU_STATUS_MASK << slru_status_shift(position));
}

static void decode_list(const uint64_t *list, uint32_t words, uint64_t *page_words)
{
    for (uint32_t i = 0; i < 4 * words; i++) {
        if (i == 0 || get_item(list, 16, i) != get_item(list, 16, i - 1))
            mark_aborted(page_words, get_item(list, 16, i));
    }
}

static void decode_runs(const uint64_t *runs, uint32_t words, slru_status status,
                        uint64_t *page_words)
{
    for (uint32_t i = 0; i < 4 * words; i += 2)
        mark_run(page_words, get_item(runs, 16, i), get_item(runs, 16, i + 1), status);
}

static void decode_buckets(const uint64_t *set, uint32_t count_bits, uint64_t *page_words)
{
    const uint64_t *counts = set + SLRU_BUCKETS * count_bits / 64 / 4;
    const uint8_t *positions = (const uint8_t *)(set + bucket_index_words(count_bits));

    for (uint32_t bucket = 0; bucket < SLRU_BUCKETS; bucket++) {
        for (uint32_t left = get_item(counts, count_bits, bucket); left > 0; left--)
            mark_aborted(page_words, bucket * BUCKET_XIDS + *positions++);
    }
}

/* Flipping both bits of a committed status makes it an aborted one. */
static void decode_bitmap(const uint64_t *set, uint64_t *page_words)
{
    for (uint32_t i = 0; i < 2 * SLRU_BITMAP_WORDS; i++)
        page_words[i] ^= htole64(spread_to_even_bits(get_item(set, 32, i)) * SLRU_STATUS_MASK);
}

void slru_digest_decode(const slru_digest *digest, uint64_t *page_words)
{
    const uint64_t header = le64toh(digest->words[0]);
    const uint64_t encoding = header & SLRU_DIGEST_ENCODING;
    const uint64_t *set = digest->words + 1;
    const bool partial = (header & SLRU_DIGEST_PARTIAL) != 0;
    const uint32_t run_words = partial ? (uint32_t)le64toh(digest->words[digest->size - 1]) : 0;
    const uint32_t set_words = digest->size - 1 - (partial ? run_words + 1 : 0);

    memset(page_words, (uint8_t)SLRU_WORD_ALL_COMMITTED, SLRU_PAGE_BYTES);
    if (encoding == SLRU_AS_LIST)
        decode_list(set, set_words, page_words);
    else if (encoding == SLRU_AS_RUNS)
        decode_runs(set, set_words, SLRU_ABORTED, page_words);
    else if (encoding == SLRU_AS_BITMAP)
        decode_bitmap(set, page_words);
    else
        decode_buckets(set, encoding == SLRU_AS_SMALL_BUCKETS ? 4 : 8, page_words);
    decode_runs(set + set_words, run_words, SLRU_IN_PROGRESS, page_words);
}
