/* Counting entries by state; for a commit log, about as fast as its pages can be read. */
#include "dump/entry.h"

#include <string.h>

#include "format/status.h"

typedef uint64_t lanes __attribute__((vector_size(32)));

/*
 * Counting with popcnt instead makes `info` about 15% slower on a log in PostgreSQL's format.
 *
 * Set bits are summed in place, in fields that widen before they can overflow: a field of two bits
 * holds the sum of 3 vectors, and a byte then holds the sum of 21 such rounds (21 x 12 < 256).
 */
#define ROUND_VECTORS 3u
#define ROUND_BYTES (ROUND_VECTORS * sizeof(lanes))
#define ROUNDS_MAX 21u

typedef struct bit_counts {
    uint64_t low; /* statuses with the low bit set */
    uint64_t high;
    uint64_t both;
} bit_counts;

SLRU_FAST_PATH void widen_into(lanes *bytes, const lanes *pairs)
{
    const uint64_t low_pairs = UINT64_C(0x3333333333333333);
    const lanes nibbles = (*pairs & low_pairs) + (*pairs >> 2 & low_pairs);

    *bytes += (nibbles + (nibbles >> 4)) & UINT64_C(0x0F0F0F0F0F0F0F0F);
}

SLRU_FAST_PATH uint64_t sum_bytes(const lanes *bytes)
{
    const uint64_t low_bytes = UINT64_C(0x00FF00FF00FF00FF);
    const lanes halves = (*bytes & low_bytes) + (*bytes >> 8 & low_bytes);

    return (halves[0] + halves[1] + halves[2] + halves[3]) * UINT64_C(0x0001000100010001) >> 48;
}

SLRU_FAST_PATH bit_counts count_rounds(const uint8_t *data, size_t rounds)
{
    lanes low_bytes = {0};
    lanes high_bytes = {0};
    lanes both_bytes = {0};

    for (size_t round = 0; round < rounds; round++) {
        lanes low = {0};
        lanes high = {0};
        lanes both = {0};

#pragma GCC unroll 3
        for (unsigned i = 0; i < ROUND_VECTORS; i++, data += sizeof(lanes)) {
            lanes words;

            memcpy(&words, data, sizeof words);
            low += words & SLRU_WORD_ALL_COMMITTED;
            high += words >> 1 & SLRU_WORD_ALL_COMMITTED;
            both += words & words >> 1 & SLRU_WORD_ALL_COMMITTED;
        }
        widen_into(&low_bytes, &low);
        widen_into(&high_bytes, &high);
        widen_into(&both_bytes, &both);
    }
    return (bit_counts){sum_bytes(&low_bytes), sum_bytes(&high_bytes), sum_bytes(&both_bytes)};
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static bit_counts count_with_avx2(const uint8_t *data,
                                                                  size_t rounds)
{
    return count_rounds(data, rounds);
}
#endif

static bit_counts count_bits(const uint8_t *data, size_t rounds)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return count_with_avx2(data, rounds);
#endif
    return count_rounds(data, rounds);
}

/* Counts the statuses in whole bytes. A last, partial round is padded with zeroes. */
static void add_bytes(tally *counts, const uint8_t *data, size_t bytes)
{
    while (bytes > 0) {
        const size_t rounds = (size_t)slru_min(bytes / ROUND_BYTES, ROUNDS_MAX);
        const size_t taken = rounds > 0 ? rounds * ROUND_BYTES : bytes;
        bit_counts bits;

        if (rounds > 0) {
            bits = count_bits(data, rounds);
        } else {
            uint8_t padded[ROUND_BYTES] = {0};

            memcpy(padded, data, bytes);
            bits = count_bits(padded, 1);
        }
        counts->of[ENTRY_COMMITTED] += bits.low - bits.both;
        counts->of[ENTRY_ABORTED] += bits.high - bits.both;
        counts->of[ENTRY_SUB_COMMITTED] += bits.both;
        counts->of[ENTRY_IN_PROGRESS] += taken * 4 - (bits.low + bits.high - bits.both);
        data += taken;
        bytes -= taken;
    }
}

static void add_statuses(tally *counts, const uint8_t *data, size_t index, size_t end)
{
    for (; index < end && index % 4 != 0; index++)
        counts->of[slru_status_in_page(data, index)]++;
    for (; index < end && end % 4 != 0; end--)
        counts->of[slru_status_in_page(data, end - 1)]++;
    add_bytes(counts, data + index / 4, (end - index) / 4);
}

void tally_add(tally *counts, reader *input, const source_piece *piece, slru_range part)
{
    const source_page *page = piece->page;

    if (piece->fault != FAULT_NONE) {
        counts->of[entry_read(input, piece, part.oldest).state] += part.next - part.oldest;
    } else if (input->log.kind == KIND_XACT) {
        add_statuses(counts, page->data, (size_t)(part.oldest - page->first),
                     (size_t)(part.next - page->first));
    } else {
        for (uint64_t number = part.oldest; number < part.next; number++)
            counts->of[entry_read(input, piece, number).state]++;
    }
}

uint64_t tally_total(const tally *counts)
{
    uint64_t total = 0;

    for (size_t state = 0; state < ENTRY_STATES; state++)
        total += counts->of[state];
    return total;
}

json_t *tally_json(const tally *counts, log_kind kind)
{
    json_t *object = json_object();

    for (entry_state state = 0; state < ENTRY_STATES; state++) {
        if ((entry_states_of(kind) & STATE_BIT(state)) != 0)
            json_object_set_new(object, entry_word(state), emit_number(counts->of[state]));
    }
    return object;
}
