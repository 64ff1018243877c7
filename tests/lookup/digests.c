/* Every encoding against the page that it came from, in plain C and with vectors. */
#include "lookup/tests.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cache/region.h"
#include "clog/digest.h"
#include "format/parent.h"
#include "subtrans/digest.h"

enum {
    ROOM_WORDS = SLRU_RING_PADDING_WORDS,
    PARENT_XIDS = SLRU_SUBTRANS_XIDS_PER_PAGE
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

SLRU_VECTOR_CODE static int status_by_vectors(const void *digest, uint64_t header,
                                              uint32_t position)
{
    return slru_digest_status(digest, header, position, SLRU_VECTOR_SEARCH);
}

static int status_both_ways(const uint64_t *digest, uint32_t position)
{
    const uint64_t header = le64toh(digest[0]);
    const int plain = slru_digest_status((const void *)digest, header, position, SLRU_PLAIN_SEARCH);
    if (slru_vectors_work())
        expect_equal(status_by_vectors(digest, header, position), plain);
    return plain;
}

/* Encodes the page, and checks every answer and the unpacked page. Returns the header. */
static uint64_t expect_exact_statuses(const uint64_t *words, uint64_t *room)
{
    const uint64_t page = SLRU_XID_MAX / PAGE_XIDS;
    const slru_summary summary =
        slru_summary_locate(shared_memory((size_t)slru_summary_room_bytes(8192)), 8192);
    uint64_t unpacked[SLRU_PAGE_WORDS];
    slru_digest digest;
    slru_statuses_encode(SLRU_FORMAT_NATIVE, page, words, &digest);
    const uint64_t header = le64toh(digest.words[0]);
    expect_equal(slru_header_page(header), page);
    expect_equal(slru_header_size(header), digest.size);
    expect_equal(slru_lock_init(&summary.ring->lock), 0);
    expect(slru_lock_try(&summary.ring->lock) != SLRU_REFUSED);
    slru_ring_add(&summary, &digest);
    slru_lock_release(&summary.ring->lock);
    if (!slru_statuses_unpack(&summary, page, unpacked)) {
        expect_equal(header & SLRU_DIGEST_FORM, SLRU_INCOMPRESSIBLE);
        return header;
    }
    expect(memcmp(words, unpacked, sizeof unpacked) == 0);
    memcpy(room, digest.words, digest.size * sizeof *room);
    for (uint32_t at = 0; at < PAGE_XIDS; at++)
        expect_equal(status_both_ways(room, at), slru_status_in_page((const uint8_t *)words, at));
    return header;
}

START_TEST(a_digest_is_small_and_exact)
{
    random_source random = random_stream((uint64_t)_i);
    uint64_t words[SLRU_PAGE_WORDS];
    make_page(words, &shapes[_i], &random);
    const uint64_t header = expect_exact_statuses(words, guarded_room(&random));
    expect_equal(header & SLRU_DIGEST_FORM, shapes[_i].encoding);
    expect_at_most(slru_header_size(header) * 8, shapes[_i].most_bytes);
}
END_TEST

/* The last round spreads so many that only some of the pages can be compressed. */
START_TEST(a_digest_is_exact_for_unfinished_xids_too)
{
    static const uint32_t counts[] = {1, 2, 64, 600, 3000};
    random_source random = random_stream((uint64_t)_i);
    uint64_t *room = guarded_room(&random);
    for (size_t round = 0; round < COUNT_OF(counts); round++) {
        uint64_t words[SLRU_PAGE_WORDS];
        make_page(words, &shapes[_i], &random);
        for (uint32_t i = 0; i < counts[round]; i++)
            set_status(words, random_below(&random, PAGE_XIDS),
                       i % 2 ? SLRU_SUB_COMMITTED : SLRU_IN_PROGRESS);
        const uint64_t form = expect_exact_statuses(words, room) & SLRU_DIGEST_FORM;
        if (counts[round] < 3000)
            expect_equal(form, SLRU_AS_THREE_SETS);
        else if (shapes[_i].encoding == SLRU_AS_BITMAP)
            expect_equal(form, SLRU_INCOMPRESSIBLE);
    }
}
END_TEST

START_TEST(any_status_can_fill_a_page_or_much_of_it)
{
    const slru_status status = (slru_status)_i;
    random_source random = random_stream((uint64_t)_i);
    uint64_t *room = guarded_room(&random);
    uint64_t words[SLRU_PAGE_WORDS];
    memset(words, 0x55 * _i, sizeof words);
    expect_at_most(slru_header_size(expect_exact_statuses(words, room)), 3);
    for (uint64_t at = 0; at < PAGE_XIDS; at++)
        set_status(words, at, random_below(&random, 2) ? status : SLRU_COMMITTED);
    expect((expect_exact_statuses(words, room) & SLRU_DIGEST_FORM) != SLRU_INCOMPRESSIBLE);
}
END_TEST

/* ---- Parents ---- */

enum {
    LISTED = SLRU_CHILDREN_LISTED,
    MAPPED = SLRU_CHILDREN_MAPPED,
    WIDE = SLRU_WIDE_CODES
};

static const struct family {
    uint32_t children;
    uint32_t farthest;    /* of those whose parent is near */
    uint32_t old_parents; /* which every other child has one of */
    uint32_t form;
    uint32_t most_bytes;
} families[] = {{0, 1, 0, LISTED, 16},
                {20, 100, 0, LISTED, 72},
                {47, 191, 0, LISTED, 152},
                {47, 65471, 3, LISTED | WIDE, 224},
                {48, 100, 0, MAPPED, 376},
                {205, 100, 0, MAPPED, 536},
                {1536, 100, 0, MAPPED, 1864},
                {2048, 192, 0, MAPPED, 2600},
                {2048, 100, 64, MAPPED, 2888},
                {2048, 5000, 64, MAPPED | WIDE, 4936},
                {2048, 100, 65, SLRU_INCOMPRESSIBLE, 8}};

SLRU_VECTOR_CODE static uint64_t parent_by_vectors(const void *digest, uint64_t header,
                                                   uint64_t xid)
{
    return slru_digest_parent(digest, header, xid, SLRU_VECTOR_SEARCH);
}

static uint64_t parent_both_ways(const uint64_t *digest, uint64_t xid)
{
    const uint64_t header = le64toh(digest[0]);
    const uint64_t plain = slru_digest_parent((const void *)digest, header, xid, SLRU_PLAIN_SEARCH);
    if (slru_vectors_work())
        expect_equal(parent_by_vectors(digest, header, xid), plain);
    return plain;
}

/* The first two children are at the ends of the page. */
static void make_family(uint64_t *parents, uint64_t first, const struct family *family,
                        random_source *random)
{
    for (uint32_t made = 0; made < family->children;) {
        const uint64_t at = made < 2 ? made * (PARENT_XIDS - 1) : random_below(random, PARENT_XIDS);
        if (parents[at] != 0)
            continue;
        parents[at] = family->old_parents != 0 && made % 2 != 0
                          ? first - 2000000000 + made / 2 % family->old_parents
                          : first + at - 1 - random_below(random, family->farthest);
        made++;
    }
}

START_TEST(a_digest_of_parents_is_small_and_exact)
{
    const struct family *family = &families[_i / FORMATS];
    const slru_format format = (slru_format)(_i % FORMATS);
    const uint64_t first = (UINT64_C(5) << 32) + (1 << 17); /* old parents are in the lap before */
    random_source random = random_stream((uint64_t)_i);
    uint64_t *room = guarded_room(&random);
    uint64_t parents[PARENT_XIDS] = {0};
    uint64_t words[SLRU_PAGE_WORDS];
    slru_digest digest;
    make_family(parents, first, family, &random);
    for (uint32_t at = 0; at < PARENT_XIDS; at++) {
        const uint64_t xid = first + at;
        const uint32_t stored = parents[at] ? slru_parent_encode(format, xid, parents[at]) : 0;
        memcpy((char *)words + sizeof stored * at, &stored, sizeof stored);
    }
    slru_parents_encode(format, first / PARENT_XIDS, words, &digest);
    expect_equal(le64toh(digest.words[0]) & SLRU_DIGEST_FORM, family->form);
    expect_at_most(digest.size * 8, family->most_bytes);
    memcpy(room, digest.words, digest.size * sizeof *room);
    for (uint32_t at = 0; family->form != SLRU_INCOMPRESSIBLE && at < PARENT_XIDS; at++)
        expect_equal(parent_both_ways(room, first + at), parents[at]);
}
END_TEST

START_TEST(a_parent_that_is_not_older_keeps_its_page_out_of_the_summary)
{
    uint64_t words[SLRU_PAGE_WORDS] = {0};
    const uint32_t own = PARENT_XIDS;
    slru_digest digest;
    memcpy(words, &own, sizeof own);
    slru_parents_encode(SLRU_FORMAT_POSTGRES, 1, words, &digest);
    expect_equal(le64toh(digest.words[0]) & SLRU_DIGEST_FORM, SLRU_INCOMPRESSIBLE);
}
END_TEST

/* A read past the room would be a segmentation fault. */
START_TEST(garbage_never_leads_a_search_outside_the_padding)
{
    random_source random = random_stream(0);
    uint64_t *room = guarded_room(&random);
    for (int round = 0; round < 200000; round++) {
        const uint64_t size = random_below(&random, SLRU_DIGEST_WORDS_MAX + 1);
        const uint64_t large = round % 2 ? UINT64_MAX : random_below(&random, UINT64_MAX);
        room[random_below(&random, round % 3 ? 48 : ROOM_WORDS)] = large;
        room[1] = random_below(&random, UINT64_MAX) & (round % 5 ? UINT64_MAX : 0x1FFF0FFF0FFF);
        room[0] = htole64(size << SLRU_DIGEST_SIZE_SHIFT | random_below(&random, 32));
        (void)status_both_ways(room, (uint32_t)random_below(&random, PAGE_XIDS));
        (void)parent_both_ways(room, random_below(&random, UINT64_MAX));
    }
}
END_TEST

void add_digest_tests(Suite *suite)
{
    add_loop_test(suite, a_digest_is_small_and_exact, COUNT_OF(shapes));
    add_loop_test(suite, a_digest_is_exact_for_unfinished_xids_too, COUNT_OF(shapes));
    add_loop_test(suite, any_status_can_fill_a_page_or_much_of_it, 4);
    add_loop_test(suite, a_digest_of_parents_is_small_and_exact, FORMATS * COUNT_OF(families));
    add_test(suite, a_parent_that_is_not_older_keeps_its_page_out_of_the_summary);
    add_test(suite, garbage_never_leads_a_search_outside_the_padding);
}
