/* Every encoding against the page that it came from, in plain C and with vectors. */
#include "lookup/tests.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cache/region.h"
#include "clog/digest.h"

enum {
    ROOM_WORDS = SLRU_DIGEST_WORDS_MAX + SLRU_DIGEST_OVERREAD_WORDS
};

static const struct page_shape {
    uint32_t bursts; /* of aborts, at random places */
    uint32_t longest;
    slru_encoding encoding;
    uint32_t most_bytes;
} shapes[] = {{0, 1, SLRU_AS_LIST, 8},
              {1, 1, SLRU_AS_LIST, 16},
              {33, 1, SLRU_AS_LIST, 80},
              {48, 1, SLRU_AS_LIST, 104},
              {60, 1, SLRU_AS_SMALL_BUCKETS, 152},
              {328, 1, SLRU_AS_SMALL_BUCKETS, 416},
              {1700, 1, SLRU_AS_LARGE_BUCKETS, 1872},
              {5000, 1, SLRU_AS_BITMAP, 4104},
              {7, 400, SLRU_AS_RUNS, 40},
              {400, 60, SLRU_AS_RUNS, 1608},
              {40, 32768, SLRU_AS_RUNS, 96}};

static void set_status(uint64_t *words, uint64_t at, slru_status status)
{
    uint8_t *byte = (uint8_t *)words + at / 4;
    *byte = (uint8_t)((*byte & ~(3U << at % 4 * 2)) | (unsigned)status << at % 4 * 2);
}

/* The first two bursts are at the ends of the page. */
static void make_page(uint64_t *words, const struct page_shape *shape, random_source *random)
{
    memset(words, 0x55, SLRU_PAGE_BYTES);
    for (uint32_t i = 0; i < shape->bursts; i++) {
        const uint64_t first = i < 2 ? i * (PAGE_XIDS - 1) : random_below(random, PAGE_XIDS);
        const uint64_t end = slru_min(first + 1 + random_below(random, shape->longest), PAGE_XIDS);
        for (uint64_t at = first; at < end; at++)
            set_status(words, at, SLRU_ABORTED);
    }
}

/* Room for a digest, filled with garbage, and followed by a page that cannot be read. */
static uint64_t *guarded_room(random_source *random)
{
    const size_t guard = (size_t)sysconf(_SC_PAGESIZE);
    const size_t bytes = (size_t)slru_divide_up(ROOM_WORDS * sizeof(uint64_t), guard) * guard;
    char *memory = shared_memory(bytes + guard);
    expect_system(mprotect(memory + bytes, guard, PROT_NONE));
    uint64_t *room = (uint64_t *)(void *)(memory + bytes) - ROOM_WORDS;
    for (size_t i = 0; i < ROOM_WORDS; i++)
        room[i] = random_below(random, UINT64_MAX);
    return room;
}

SLRU_VECTOR_CODE static slru_status status_by_vectors(const void *digest, uint64_t header,
                                                      uint32_t position)
{
    return slru_digest_status(digest, header, position, SLRU_VECTOR_SEARCH);
}

static slru_status status_both_ways(const uint64_t *digest, uint32_t position)
{
    const uint64_t header = le64toh(digest[0]);
    const slru_status plain =
        slru_digest_status((const void *)digest, header, position, SLRU_PLAIN_SEARCH);
    if (slru_vectors_work())
        expect_equal(status_by_vectors(digest, header, position), plain);
    return plain;
}

START_TEST(a_digest_is_small_and_exact)
{
    random_source random = random_stream((uint64_t)_i);
    uint64_t *room = guarded_room(&random);
    uint64_t words[SLRU_PAGE_WORDS];
    uint64_t decoded[SLRU_PAGE_WORDS];
    slru_digest digest;
    make_page(words, &shapes[_i], &random);
    slru_digest_encode(&digest, SLRU_XID_MAX / PAGE_XIDS, words);
    expect_equal(slru_header_page(le64toh(digest.words[0])), SLRU_XID_MAX / PAGE_XIDS);
    expect_equal(le64toh(digest.words[0]) & SLRU_DIGEST_ENCODING, shapes[_i].encoding);
    expect_at_most(digest.size * 8, shapes[_i].most_bytes);
    slru_digest_decode(&digest, decoded);
    expect(memcmp(words, decoded, sizeof words) == 0);

    memcpy(room, digest.words, digest.size * sizeof *room);
    for (uint32_t at = 0; at < PAGE_XIDS; at++)
        expect_equal(status_both_ways(room, at), slru_status_in_page((const uint8_t *)words, at));
}
END_TEST

/* With more runs of unfinished xids than a digest lists, it may disown aborts between them. */
START_TEST(a_digest_answers_for_all_but_the_unfinished)
{
    static const uint32_t counts[] = {1, 2, SLRU_UNFINISHED_RUNS_MAX, 3000};
    random_source random = random_stream((uint64_t)_i);
    uint64_t *room = guarded_room(&random);
    for (size_t round = 0; round < COUNT_OF(counts); round++) {
        uint64_t words[SLRU_PAGE_WORDS];
        uint64_t decoded[SLRU_PAGE_WORDS];
        slru_digest digest;
        make_page(words, &shapes[_i], &random);
        for (uint32_t i = 0; i < counts[round]; i++)
            set_status(words, random_below(&random, PAGE_XIDS),
                       i % 2 ? SLRU_SUB_COMMITTED : SLRU_IN_PROGRESS);
        slru_digest_encode(&digest, 7, words);
        slru_digest_decode(&digest, decoded);
        memcpy(room, digest.words, digest.size * sizeof *room);
        for (uint32_t at = 0; at < PAGE_XIDS; at++) {
            const slru_status real = slru_status_in_page((const uint8_t *)words, at);
            const slru_status found = status_both_ways(room, at);
            const bool disowned = counts[round] > SLRU_UNFINISHED_RUNS_MAX &&
                                  real == SLRU_ABORTED && found == SLRU_IN_PROGRESS;
            if (!disowned)
                expect_equal(found, slru_status_is_final(real) ? real : SLRU_IN_PROGRESS);

            const slru_status unpacked = slru_status_in_page((const uint8_t *)decoded, at);
            if (counts[round] <= SLRU_UNFINISHED_RUNS_MAX || unpacked != SLRU_IN_PROGRESS)
                expect_equal(unpacked, found);
        }
    }
}
END_TEST

/* A read past the room would be a segmentation fault. */
START_TEST(garbage_never_leads_a_search_outside_the_padding)
{
    random_source random = random_stream(0);
    uint64_t *room = guarded_room(&random);
    for (int round = 0; round < 100000; round++) {
        const uint64_t size = random_below(&random, SLRU_DIGEST_WORDS_MAX + 1);
        const uint64_t large = round % 2 ? UINT64_MAX : random_below(&random, UINT64_MAX);
        room[random_below(&random, 24)] = large;
        room[size > 0 ? size - 1 : 0] = large >> random_below(&random, 64);
        room[0] = htole64(size << SLRU_DIGEST_SIZE_SHIFT | random_below(&random, 32));
        expect_at_most(status_both_ways(room, (uint32_t)random_below(&random, PAGE_XIDS)),
                       SLRU_ABORTED);
    }
}
END_TEST

void add_digest_tests(Suite *suite)
{
    add_loop_test(suite, a_digest_is_small_and_exact, COUNT_OF(shapes));
    add_loop_test(suite, a_digest_answers_for_all_but_the_unfinished, COUNT_OF(shapes));
    add_test(suite, garbage_never_leads_a_search_outside_the_padding);
}
