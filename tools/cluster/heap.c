/*
 * The layout of a table's page, and the meaning of the hint bits. All is in the host's byte order.
 */
#include "cluster/heap.h"

#include <string.h>

#include "cluster/words.h"
#include "format/status.h"

/* The middle of a page's header. */
typedef struct page_header {
    uint16_t flags;
    uint16_t pointers_end;
    uint16_t rows_start;
    uint16_t rows_end; /* only indexes and sequences keep anything after it */
    uint16_t size_and_version;
} page_header;

typedef struct line_pointer {
    unsigned offset : 15;
    unsigned state : 2;
    unsigned length : 15;
} line_pointer;

enum {
    LSN_AT = 0,
    CHECKSUM_AT = 8,
    HEADER_AT = 10,
    POINTERS_AT = 24,

    PAGE_VERSION = 4,
    PAGE_FLAGS_KNOWN = 7,
    POINTER_TO_ROW = 1,

    ROW_XMIN_AT = 0,
    ROW_XMAX_AT = 4,
    ROW_COMMAND_AT = 8,
    ROW_MASK_AT = 20,
    ROW_DATA_OFFSET_AT = 22,
    ROW_HEADER_BYTES = 24
};

/* Bits of a row's t_infomask. */
enum {
    XMAX_KEY_SHARE_LOCK = 0x10,
    COMBINED_COMMANDS = 0x20,
    XMAX_EXCLUSIVE_LOCK = 0x40,
    XMAX_LOCK_ONLY = 0x80,
    XMIN_COMMITTED = 0x100,
    XMIN_INVALID = 0x200,
    XMAX_COMMITTED = 0x400,
    XMAX_INVALID = 0x800,
    XMAX_IS_MULTIXACT = 0x1000,
    MOVED = 0xC000
};

static inline heap_claim_kind xmin_claim(uint16_t mask)
{
    /* Both bits mean frozen. Such a row keeps its xmin, which may be from an earlier lap. */
    static const uint8_t claims[] = {CLAIM_NEEDED, CLAIM_COMMITTED, CLAIM_ABORTED, CLAIM_NONE};

    return (heap_claim_kind)claims[(mask & (XMIN_COMMITTED | XMIN_INVALID)) / XMIN_COMMITTED];
}

static inline heap_claim_kind xmax_claim(uint16_t mask)
{
    /*
     * A transaction that only locked the row is marked invalid when it ends, even by committing.
     * Before PostgreSQL 9.3, a lock had no bit but that of its strength.
     */
    if ((mask & XMAX_LOCK_ONLY) != 0 || (mask & (XMAX_IS_MULTIXACT | XMAX_KEY_SHARE_LOCK |
                                                 XMAX_EXCLUSIVE_LOCK)) == XMAX_EXCLUSIVE_LOCK)
        return CLAIM_NONE;
    switch (mask & (XMAX_IS_MULTIXACT | XMAX_COMMITTED | XMAX_INVALID)) {
    case XMAX_COMMITTED:
        return CLAIM_COMMITTED;
    case XMAX_INVALID:
        return CLAIM_ABORTED;
    case 0:
        return CLAIM_NEEDED;
    case XMAX_IS_MULTIXACT:
        return CLAIM_NEEDED_MULTIXACT;
    default:
        return CLAIM_NONE;
    }
}

static inline heap_claim inserter_of(const uint8_t *row, uint16_t mask)
{
    /* The hints of a row that VACUUM FULL moved, before PostgreSQL 9.0, are about the vacuum. */
    return (heap_claim){word_at(row, ROW_XMIN_AT),
                        SLRU_LIKELY((mask & MOVED) == 0) ? xmin_claim(mask) : CLAIM_NONE};
}

static inline heap_claim deleter_of(const uint8_t *row, uint16_t mask)
{
    const uint32_t xmax = word_at(row, ROW_XMAX_AT);
    const heap_claim_kind kind = SLRU_LIKELY(xmax == 0) ? CLAIM_NONE : xmax_claim(mask);

    /* Nobody asks who deleted a row that was never there. */
    return (heap_claim){xmax, kind >= CLAIM_NEEDED && xmin_claim(mask) == CLAIM_ABORTED ? CLAIM_NONE
                                                                                        : kind};
}

static inline line_pointer pointer_at(const uint8_t *page, size_t at)
{
    line_pointer pointer;

    memcpy(&pointer, page + at, sizeof pointer);
    return pointer;
}

static inline bool row_fits(const uint8_t *page, size_t page_bytes, line_pointer pointer)
{
    const size_t offset = pointer.offset;
    const size_t length = pointer.length;

    if (offset % 4 != 0 || offset + length > page_bytes || length < ROW_HEADER_BYTES)
        return false;

    const size_t data_offset = page[offset + ROW_DATA_OFFSET_AT];
    return data_offset >= ROW_HEADER_BYTES && data_offset % 4 == 0 && data_offset <= length;
}

bool heap_has_item(const uint8_t *page, size_t page_bytes, uint32_t item)
{
    return POINTERS_AT + item * sizeof(line_pointer) <=
           slru_min(half_word_at(page, HEADER_AT + offsetof(page_header, pointers_end)),
                    page_bytes);
}

bool heap_has_row(const uint8_t *page, size_t page_bytes, uint32_t item)
{
    if (!heap_has_item(page, page_bytes, item))
        return false;

    const line_pointer pointer = pointer_at(page, POINTERS_AT + (item - 1) * sizeof pointer);
    return pointer.state == POINTER_TO_ROW;
}

bool heap_row_at(const uint8_t *page, size_t page_bytes, uint32_t item, heap_row *row)
{
    const line_pointer pointer = pointer_at(page, POINTERS_AT + (item - 1) * sizeof pointer);

    if (pointer.state != POINTER_TO_ROW || !row_fits(page, page_bytes, pointer))
        return false;

    const uint8_t *stored = page + pointer.offset;
    const uint16_t mask = half_word_at(stored, ROW_MASK_AT);
    const size_t data_offset = stored[ROW_DATA_OFFSET_AT];

    *row = (heap_row){.inserter = inserter_of(stored, mask),
                      .deleter = deleter_of(stored, mask),
                      .from_first_command =
                          word_at(stored, ROW_COMMAND_AT) == 0 && (mask & COMBINED_COMMANDS) == 0,
                      .columns = stored + data_offset,
                      .column_bytes = pointer.length - data_offset};
    return true;
}

uint64_t heap_page_lsn(const uint8_t *page)
{
    return (uint64_t)word_at(page, LSN_AT) << 32 | word_at(page, LSN_AT + 4);
}

/* ---- A whole page at once ----------------------------------------------------------------- */

/*
 * This is what reading a cluster costs. Neighbouring rows may have xids from anywhere, so nothing
 * branches on a status or a hint, and all of a page's statuses are ordered from memory before the
 * first is looked at. Over 50 million xids, that takes a third of the time.
 */

/* For each kind of claim, four bits that say which statuses leave it open. */
#define OPEN_UNLESS(statuses) (0xFu & ~(unsigned)(statuses))
static const uint8_t open_statuses[] = {[CLAIM_NONE] = 0,
                                        [CLAIM_COMMITTED] = OPEN_UNLESS(1 << SLRU_COMMITTED),
                                        [CLAIM_ABORTED] = OPEN_UNLESS(1 << SLRU_ABORTED),
                                        [CLAIM_NEEDED] =
                                            OPEN_UNLESS(1 << SLRU_COMMITTED | 1 << SLRU_ABORTED),
                                        [CLAIM_NEEDED_MULTIXACT] = OPEN_UNLESS(0)};

/* The same by the bits of a mask from XMAX_KEY_SHARE_LOCK up, which are all that claims go by. */
#define HINT_PATTERNS (2u * XMAX_IS_MULTIXACT / XMAX_KEY_SHARE_LOCK)
static struct {
    uint8_t xmin;
    uint8_t xmax;
} open_by_hints[HINT_PATTERNS];

static void tabulate_hints(void)
{
    for (unsigned pattern = 0; pattern < HINT_PATTERNS; pattern++) {
        const uint16_t mask = (uint16_t)(pattern * XMAX_KEY_SHARE_LOCK);

        open_by_hints[pattern].xmin = open_statuses[xmin_claim(mask)];
        open_by_hints[pattern].xmax = open_statuses[xmax_claim(mask)];
    }
}

/* A status to be looked at, and which values of it leave a row open. */
typedef struct status_test {
    uint32_t index;
    uint32_t open;
} status_test;

static inline uint32_t index_of(heap_statuses statuses, uint32_t xid)
{
    return (uint32_t)slru_min(xid - statuses.oldest, statuses.count) + statuses.index;
}

static inline unsigned pattern_of(const uint8_t *row)
{
    return half_word_at(row, ROW_MASK_AT) / XMAX_KEY_SHARE_LOCK % HINT_PATTERNS;
}

static inline status_test order_status(heap_statuses statuses, uint32_t xid, uint32_t open)
{
    const uint32_t index = index_of(statuses, xid);

    __builtin_prefetch(statuses.packed + index / 4);
    return (status_test){index, open};
}

static heap_verdict check_rows(const uint8_t *page, const page_header *header,
                               heap_statuses statuses)
{
    const uint8_t *end = page + header->pointers_end;
    const size_t rows_start = header->rows_start;
    status_test tests[2 * HEAP_ROWS_MAX];
    status_test *test = tests;
    unsigned open = 0;

    if (open_by_hints[0].xmin == 0)
        tabulate_hints();
    for (const uint8_t *at = page + POINTERS_AT; at < end; at += sizeof(line_pointer)) {
        const line_pointer pointer = pointer_at(at, 0);

        if (SLRU_UNLIKELY(pointer.state != POINTER_TO_ROW))
            continue;
        if (pointer.offset < rows_start || !row_fits(page, HEAP_PAGE_BYTES, pointer))
            return HEAP_BAD_ROW;

        const uint8_t *row = page + pointer.offset;
        const unsigned pattern = pattern_of(row);
        const uint32_t xmax = word_at(row, ROW_XMAX_AT);

        *test++ = order_status(statuses, word_at(row, ROW_XMIN_AT), open_by_hints[pattern].xmin);
        if (xmax != 0)
            *test++ = order_status(statuses, xmax, open_by_hints[pattern].xmax);
    }
    for (const status_test *next = tests; next < test; next++)
        open |= next->open >> slru_status_in_page(statuses.packed, next->index);
    return (open & 1) != 0 ? HEAP_ROWS : HEAP_SETTLED;
}

heap_verdict heap_page_check(const uint8_t page[HEAP_PAGE_BYTES], const heap_statuses *statuses)
{
    page_header header;

    memcpy(&header, page + HEADER_AT, sizeof header);
    if (page[0] == 0 && header.rows_start == 0 && memcmp(page, page + 1, HEAP_PAGE_BYTES - 1) == 0)
        return HEAP_NEW;
    if (header.size_and_version != (HEAP_PAGE_BYTES | PAGE_VERSION) ||
        header.pointers_end < POINTERS_AT || header.pointers_end > header.rows_start ||
        header.rows_start > header.rows_end || header.rows_end > HEAP_PAGE_BYTES ||
        header.rows_end % 4 != 0 || header.flags > PAGE_FLAGS_KNOWN)
        return HEAP_BAD_HEADER;
    if (header.rows_end < HEAP_PAGE_BYTES)
        return HEAP_FOREIGN;
    if (header.pointers_end % sizeof(line_pointer) != 0 ||
        header.pointers_end > POINTERS_AT + HEAP_ROWS_MAX * sizeof(line_pointer))
        return HEAP_BAD_HEADER;
    return check_rows(page, &header, *statuses);
}

static inline bool is_open(heap_statuses statuses, uint32_t xid, unsigned open)
{
    return (open >> slru_status_in_page(statuses.packed, index_of(statuses, xid)) & 1) != 0;
}

uint32_t heap_next_open(const uint8_t page[HEAP_PAGE_BYTES], const heap_statuses *statuses,
                        uint32_t item)
{
    while (heap_has_item(page, HEAP_PAGE_BYTES, ++item)) {
        const line_pointer pointer = pointer_at(page, POINTERS_AT + (item - 1) * sizeof pointer);

        if (pointer.state != POINTER_TO_ROW)
            continue;

        const uint8_t *row = page + pointer.offset;
        const uint32_t xmax = word_at(row, ROW_XMAX_AT);
        if (is_open(*statuses, word_at(row, ROW_XMIN_AT), open_by_hints[pattern_of(row)].xmin) ||
            (xmax != 0 && is_open(*statuses, xmax, open_by_hints[pattern_of(row)].xmax)))
            return item;
    }
    return 0;
}

/* ---- Data checksums ----------------------------------------------------------------------- */

/* The page is hashed as rows of 32 words, each column by itself from a seed of its own. */
#define COLUMNS 32u

static const uint32_t seeds[COLUMNS] = {
    0x5B1F36E9, 0xB8525960, 0x02AB50AA, 0x1DE66D2A, 0x79FF467A, 0x9BB9F8A3, 0x217E7CD2, 0x83E13D2C,
    0xF8D4474F, 0xE39EB970, 0x42C6AE16, 0x993216FA, 0x7B093B5D, 0x98DAFF3C, 0xF718902A, 0x0B1C9CDB,
    0xE58F764B, 0x187636BC, 0x5D7B3BB1, 0xE73DE7DE, 0x92BEC979, 0xCCA6C0B2, 0x304A0979, 0x85AA43D4,
    0x783125BB, 0x6CA8EAA2, 0xE407EAC6, 0x4B5CFC3E, 0x9FBF8C76, 0x15CA20BE, 0xF2CA9FD3, 0x959BD756};

typedef uint32_t word_vector __attribute__((vector_size(32)));

#define ROW_VECTORS 4u

SLRU_FAST_PATH void absorb(word_vector state[ROW_VECTORS], const uint8_t *row)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < ROW_VECTORS; i++) {
        word_vector words;

        memcpy(&words, row + i * sizeof words, sizeof words);
        words ^= state[i];
        state[i] = words * UINT32_C(16777619) ^ words >> 17;
    }
}

/* The stored checksum counts as zero, and two rows of zeroes follow the page. */
SLRU_FAST_PATH uint32_t hash_page(const uint8_t *page)
{
    static const uint8_t zeroes[sizeof seeds];
    word_vector state[ROW_VECTORS];
    uint8_t first[sizeof seeds];
    uint32_t hash = 0;

    memcpy(state, seeds, sizeof state);
    memcpy(first, page, sizeof first);
    memset(first + CHECKSUM_AT, 0, sizeof(uint16_t));
    absorb(state, first);
    for (size_t at = sizeof first; at < HEAP_PAGE_BYTES; at += sizeof first)
        absorb(state, page + at);
    absorb(state, zeroes);
    absorb(state, zeroes);

    const word_vector folded = state[0] ^ state[1] ^ state[2] ^ state[3];
    for (size_t i = 0; i < COLUMNS / ROW_VECTORS; i++)
        hash ^= folded[i];
    return hash;
}

#ifdef __x86_64__
/* The baseline instructions cannot multiply vectors of words, and take longer than the read. */
__attribute__((target("avx2"))) static uint32_t hash_page_avx2(const uint8_t *page)
{
    return hash_page(page);
}
#endif

static uint32_t hash_page_fastest(const uint8_t *page)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return hash_page_avx2(page);
#endif
    return hash_page(page);
}

bool heap_page_checksum_holds(const uint8_t page[HEAP_PAGE_BYTES], uint32_t block)
{
    uint16_t stored;

    memcpy(&stored, page + CHECKSUM_AT, sizeof stored);
    return stored == (hash_page_fastest(page) ^ block) % UINT16_MAX + 1;
}
