/* Turning a page into its digest, searching that, and unpacking it. digest.h has the encodings. */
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

/* ---- Encoding ---- */

/* Packs bits 0, 2, 4 and so on into the low half of the word. The odd bits must be clear. */
static uint64_t pack_even_bits(uint64_t bits)
{
    bits = (bits | bits >> 1) & UINT64_C(0x3333333333333333);
    bits = (bits | bits >> 2) & UINT64_C(0x0F0F0F0F0F0F0F0F);
    bits = (bits | bits >> 4) & UINT64_C(0x00FF00FF00FF00FF);
    bits = (bits | bits >> 8) & UINT64_C(0x0000FFFF0000FFFF);
    return (bits | bits >> 16) & UINT32_MAX;
}

static void collect_status(const uint64_t *page_words, slru_status status, xid_set *set)
{
    const uint64_t all_so = SLRU_WORD_ALL_COMMITTED * (uint64_t)status;

    *set = (xid_set){{0}};
    for (uint32_t i = 0; i < 2 * SLRU_BITMAP_WORDS; i++) {
        const uint64_t difference = le64toh(page_words[i]) ^ all_so;
        const uint64_t equal = ~(difference | difference >> 1) & SLRU_WORD_ALL_COMMITTED;

        if (equal != 0)
            set->bits[i / 2] |= pack_even_bits(equal) << i % 2 * 32;
    }
}

static bool has_unfinished(const uint64_t *page_words)
{
    uint64_t unfinished = 0;

    for (uint32_t i = 0; i < 2 * SLRU_BITMAP_WORDS; i++)
        unfinished |= slru_unfinished_in_word(page_words[i]);
    return unfinished != 0;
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

/* Chooses the smallest encoding, but prefers a list, which is quickest, unless it is far larger. */
static slru_encoding choose_encoding(const set_census *census)
{
    const bool small = census->fullest_bucket <= SMALL_BUCKET_MAX;
    const uint32_t run_bytes = 4 * census->runs;
    const uint32_t bucket_bytes = census->fullest_bucket <= SLRU_BUCKET_MAX
                                      ? 8 * 5 * slru_total_words(small ? 4 : 8) + census->members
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

/* Each of these writes a set at `out`, and returns how many words it took. */

/* A list has items of 16 bits, and runs have 32. The last item is repeated to fill its word. */
static uint32_t write_items(const xid_set *set, uint32_t bits, uint64_t *out)
{
    uint32_t count = 0;
    uint32_t item = 0;

    for (uint32_t at = 0; (at = next_position(set, at, true)) < SLRU_CLOG_XIDS_PER_PAGE;) {
        const uint32_t end = bits == 16 ? at + 1 : next_position(set, at, false);

        item = bits == 16 ? at : at | (end - 1) << 16;
        put_item(out, bits, count++, item);
        at = end;
    }
    while (count * bits % 64 != 0)
        put_item(out, bits, count++, item);
    return count * bits / 64;
}

static uint32_t write_buckets(const xid_set *set, const set_census *census, uint32_t count_bits,
                              uint64_t *out)
{
    uint64_t *counts = out + slru_total_words(count_bits);
    uint8_t *positions = (uint8_t *)(out + (size_t)5 * slru_total_words(count_bits));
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
    return 5 * slru_total_words(count_bits) + (uint32_t)slru_divide_up(total, 8);
}

static uint32_t write_set(const xid_set *set, const set_census *census, slru_encoding encoding,
                          uint64_t *out)
{
    if (encoding == SLRU_AS_LIST || encoding == SLRU_AS_RUNS)
        return write_items(set, encoding == SLRU_AS_LIST ? 16 : 32, out);
    if (encoding != SLRU_AS_BITMAP)
        return write_buckets(set, census, encoding == SLRU_AS_SMALL_BUCKETS ? 4 : 8, out);
    for (uint32_t i = 0; i < SLRU_BITMAP_WORDS; i++)
        out[i] = htole64(set->bits[i]);
    return SLRU_BITMAP_WORDS;
}

/*
 * Adds the set of the page's xids that have the status. Returns its 16 bits for the word that
 * describes three sets, or 0 if the digest has no room for it.
 */
static uint64_t append_set(const uint64_t *page_words, slru_status status, slru_digest *digest)
{
    uint64_t written[SLRU_BITMAP_WORDS] = {0};
    xid_set set;

    collect_status(page_words, status, &set);

    const set_census census = take_census(&set);
    const slru_encoding encoding = choose_encoding(&census);
    const uint32_t words = write_set(&set, &census, encoding, written);

    if (digest->size + words > SLRU_DIGEST_WORDS_MAX)
        return 0;
    memcpy(digest->words + digest->size, written, words * sizeof *written);
    digest->size += words;
    return words << SLRU_SET_SIZE_SHIFT | encoding;
}

static uint32_t append_three_sets(const uint64_t *page_words, slru_digest *digest)
{
    uint64_t *sets = &digest->words[digest->size++];

    *sets = 0;
    for (uint32_t set = 0; set < SLRU_SETS; set++) {
        const uint64_t description = append_set(page_words, slru_status_of_set(set), digest);

        if (description == 0)
            return SLRU_INCOMPRESSIBLE;
        put_item(sets, 16, set, description);
    }
    return SLRU_AS_THREE_SETS;
}

void slru_statuses_encode(slru_format format, uint64_t page, const uint64_t *page_words,
                          slru_digest *digest)
{
    (void)format;
    digest->size = 1;

    const uint64_t form = has_unfinished(page_words)
                              ? append_three_sets(page_words, digest)
                              : append_set(page_words, SLRU_ABORTED, digest) & SLRU_SET_ENCODING;

    slru_digest_set_header(digest, page, (uint32_t)form);
}

/* ---- Searching, for the lookups that have not inlined it ---- */

/* It goes round again only if someone else has moved the tail, and so waits for nobody. */
SLRU_FAST_PATH int search_summary(const slru_summary *summary, uint64_t xid, slru_search search)
{
    for (;;) {
        const slru_probe probe = slru_ring_probe(summary, xid / SLRU_CLOG_XIDS_PER_PAGE);
        const int status = slru_probed_status(summary, &probe, xid, search);

        if (status != SLRU_NO_ANSWER || slru_probe_is_valid(summary, &probe))
            return status;
    }
}

SLRU_SLOW_PATH int search_plainly(const slru_summary *summary, uint64_t xid)
{
    return search_summary(summary, xid, SLRU_PLAIN_SEARCH);
}

SLRU_VECTOR_CODE SLRU_SLOW_PATH int search_with_vectors(const slru_summary *summary, uint64_t xid)
{
    return search_summary(summary, xid, SLRU_VECTOR_SEARCH);
}

int slru_summary_status(const slru_summary *summary, uint64_t xid)
{
    return slru_vectors_work() ? search_with_vectors(summary, xid) : search_plainly(summary, xid);
}

/* ---- Unpacking. A page starts as all committed, and `flip` changes each member of a set ---- */

static uint64_t spread_to_even_bits(uint32_t half)
{
    uint64_t bits = half;

    bits = (bits | bits << 16) & UINT64_C(0x0000FFFF0000FFFF);
    bits = (bits | bits << 8) & UINT64_C(0x00FF00FF00FF00FF);
    bits = (bits | bits << 4) & UINT64_C(0x0F0F0F0F0F0F0F0F);
    bits = (bits | bits << 2) & UINT64_C(0x3333333333333333);
    return (bits | bits << 1) & SLRU_WORD_ALL_COMMITTED;
}

static void flip_position(uint64_t *page_words, uint32_t position, uint64_t flip)
{
    page_words[position / SLRU_STATUSES_PER_WORD] ^= htole64(flip << slru_status_shift(position));
}

static void flip_run(uint64_t *page_words, uint32_t first, uint32_t last, uint64_t flip)
{
    for (uint32_t i = first / SLRU_STATUSES_PER_WORD; i <= last / SLRU_STATUSES_PER_WORD; i++) {
        uint64_t fields = SLRU_WORD_ALL_COMMITTED * flip;

        if (i == first / SLRU_STATUSES_PER_WORD)
            fields &= UINT64_MAX << slru_status_shift(first);
        if (i == last / SLRU_STATUSES_PER_WORD)
            fields &= UINT64_MAX >> (64 - SLRU_STATUS_BITS - slru_status_shift(last));
        page_words[i] ^= htole64(fields);
    }
}

/* An item that repeats the one before it only fills the last word. */
static void decode_items(const uint64_t *items, uint32_t words, uint32_t bits, uint64_t flip,
                         uint64_t *page_words)
{
    for (uint32_t i = 0, previous = UINT32_MAX; i < words * 64 / bits; i++) {
        const uint32_t item = get_item(items, bits, i);

        if (item != previous && bits == 16)
            flip_position(page_words, item, flip);
        else if (item != previous)
            flip_run(page_words, (uint16_t)item, item >> 16, flip);
        previous = item;
    }
}

static void decode_buckets(const uint64_t *set, uint32_t count_bits, uint64_t flip,
                           uint64_t *page_words)
{
    const uint64_t *counts = set + slru_total_words(count_bits);
    const uint8_t *positions = (const uint8_t *)(set + (size_t)5 * slru_total_words(count_bits));

    for (uint32_t bucket = 0; bucket < SLRU_BUCKETS; bucket++) {
        for (uint32_t left = get_item(counts, count_bits, bucket); left > 0; left--)
            flip_position(page_words, bucket * BUCKET_XIDS + *positions++, flip);
    }
}

static void decode_set(const uint64_t *set, uint32_t words, uint64_t encoding, slru_status status,
                       uint64_t *page_words)
{
    const uint64_t flip = (uint64_t)status ^ SLRU_COMMITTED;

    if (encoding == SLRU_AS_LIST || encoding == SLRU_AS_RUNS) {
        decode_items(set, words, encoding == SLRU_AS_LIST ? 16 : 32, flip, page_words);
    } else if (encoding == SLRU_AS_BITMAP) {
        for (uint32_t i = 0; i < 2 * SLRU_BITMAP_WORDS; i++)
            page_words[i] ^= htole64(spread_to_even_bits(get_item(set, 32, i)) * flip);
    } else {
        decode_buckets(set, encoding == SLRU_AS_SMALL_BUCKETS ? 4 : 8, flip, page_words);
    }
}

bool slru_statuses_unpack(const slru_summary *summary, uint64_t page, uint64_t *page_words)
{
    slru_digest digest;

    if (!slru_ring_copy(summary, page, &digest))
        return false;

    const uint64_t form = le64toh(digest.words[0]) & SLRU_DIGEST_FORM;

    memset(page_words, (uint8_t)SLRU_WORD_ALL_COMMITTED, SLRU_PAGE_BYTES);
    if (form != SLRU_AS_THREE_SETS) {
        decode_set(digest.words + 1, digest.size - 1, form, SLRU_ABORTED, page_words);
        return true;
    }
    for (uint32_t set = 0, at = 2; set < SLRU_SETS; set++) {
        const uint32_t description = get_item(digest.words + 1, 16, set);
        const uint32_t words = description >> SLRU_SET_SIZE_SHIFT;

        decode_set(digest.words + at, words, description & SLRU_SET_ENCODING,
                   slru_status_of_set(set), page_words);
        at += words;
    }
    return true;
}
