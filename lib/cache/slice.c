/*
 * Copying a slice out of a slot and into one.
 *
 * A slice takes many stores to write, and the process that writes it may be stopped or killed
 * between any two. So it first saves the old words in its bank's undo area, and then makes the
 * slot's sequence odd until it has finished. A reader that finds the sequence odd takes the saved
 * words, so it neither waits nor sees half a write. If the process dies, the next holder of the
 * bank lock puts the saved words back. The words are relaxed atomics, ordered by the fences around
 * them.
 */
#include "cache/slice.h"

#include <string.h>

#include "cache/record.h"

enum {
    WORD_BYTES = 8
};

static uint64_t get(const _Atomic uint64_t *word)
{
    return atomic_load_explicit(word, memory_order_relaxed);
}

static void put(_Atomic uint64_t *word, uint64_t value)
{
    atomic_store_explicit(word, value, memory_order_relaxed);
}

/* How many bytes of the slice, from byte `at` on, lie in the same word as that byte. */
static uint32_t piece_bytes(const slru_slice *slice, uint32_t at)
{
    return (uint32_t)slru_min(WORD_BYTES - at % WORD_BYTES, slice->offset + slice->bytes - at);
}

/* Lets the compiler copy a whole word without a call. */
static void copy_piece(void *to, const void *from, uint32_t bytes)
{
    if (bytes == WORD_BYTES)
        memcpy(to, from, WORD_BYTES);
    else
        memcpy(to, from, bytes);
}

bool slru_slice_read(const slru_bank *bank, const slru_slot *slot, const slru_slice *slice,
                     void *buffer, uint64_t *lsn)
{
    const uint64_t sequence = atomic_load(&slot->sequence);
    const bool mid_write = sequence % 2 != 0;
    const uint32_t first_saved = mid_write ? atomic_load(&bank->undo->first_word) : 0;
    const uint32_t end_saved = mid_write ? atomic_load(&bank->undo->end_word) : 0;

    if (atomic_load(&slot->page) != slice->page)
        return false;
    SLRU_PAUSE("read.found");
    for (uint32_t done = 0, bytes; done < slice->bytes; done += bytes) {
        const uint32_t at = slice->offset + done;
        const uint32_t index = at / WORD_BYTES;
        const bool saved = index >= first_saved && index < end_saved;
        const uint64_t word = get(saved ? &bank->undo->words[index] : &slot->words[index]);

        bytes = piece_bytes(slice, at);
        copy_piece((char *)buffer + done, (const char *)&word + at % WORD_BYTES, bytes);
    }

    /*
     * This pairs with the release fences of a slice write. It also makes us read the LSN after the
     * bytes, so that it is at least that of any change that we have seen (I7).
     */
    atomic_thread_fence(memory_order_acquire);
    *lsn = atomic_load(&slot->lsns[slice->offset / SLRU_LSN_GROUP_BYTES]);
    return atomic_load(&slot->sequence) == sequence;
}

/* The first look keeps a stream of swappers from holding the slot whenever a write looks. */
bool slru_swap_try_hold(const slru_client *client, slru_slot *slot, uint64_t page)
{
    if (atomic_load(&slot->swaps) == SLRU_SWAPS_BARRED || !slru_slot_try_hold(client, slot, page))
        return false;

    uint8_t state = atomic_load(&slot->swaps);

    if (state == SLRU_SWAPS_NONE)
        (void)atomic_compare_exchange_strong(&slot->swaps, &state, SLRU_SWAPS_OPEN);
    if (state == SLRU_SWAPS_BARRED)
        slru_slot_let_go(client);
    return state != SLRU_SWAPS_BARRED;
}

bool slru_swaps_bar(const slru_parts *parts, slru_slot *slot)
{
    return atomic_exchange(&slot->swaps, SLRU_SWAPS_BARRED) == SLRU_SWAPS_NONE ||
           !slru_slot_is_held(parts, slot);
}

/* Only the holder of the bank lock writes the sequence. The release pairs with a reader's load. */
static void advance(slru_slot *slot)
{
    atomic_store_explicit(&slot->sequence, get(&slot->sequence) + 1, memory_order_release);
    atomic_thread_fence(memory_order_release);
}

void slru_slice_write(const slru_bank *bank, slru_slot *slot, const slru_slice *slice,
                      const void *buffer)
{
    const uint32_t first = slice->offset / WORD_BYTES;
    const uint32_t end = (uint32_t)slru_divide_up(slice->offset + slice->bytes, WORD_BYTES);

    SLRU_ASSERT(SLRU_BANK_IS_MINE(*bank));
    SLRU_ASSERT(get(&slot->sequence) % 2 == 0); /* (I5) */

    /*
     * A slow reader may still be using the words that the previous write saved. With this fence,
     * one that sees any of our stores to the undo area also sees that the sequence has moved, and
     * retries.
     */
    atomic_thread_fence(memory_order_release);
    atomic_store_explicit(&bank->undo->first_word, first, memory_order_relaxed);
    atomic_store_explicit(&bank->undo->end_word, end, memory_order_relaxed);
    for (uint32_t i = first; i < end; i++)
        put(&bank->undo->words[i], get(&slot->words[i]));
    SLRU_PAUSE("range.saved");
    advance(slot);
    for (uint32_t done = 0, bytes; done < slice->bytes; done += bytes) {
        const uint32_t at = slice->offset + done;
        uint64_t word = get(&slot->words[at / WORD_BYTES]);

        bytes = piece_bytes(slice, at);
        copy_piece((char *)&word + at % WORD_BYTES, (const char *)buffer + done, bytes);
        put(&slot->words[at / WORD_BYTES], word);
        SLRU_PAUSE("range.word-written");
    }
    advance(slot);

    /* The release pairs with a swapper's load, so that it finds the new words. */
    atomic_store_explicit(&slot->swaps, SLRU_SWAPS_NONE, memory_order_release);
}

void slru_slice_roll_back(const slru_bank *bank, slru_slot *slot)
{
    SLRU_ASSERT(SLRU_BANK_IS_MINE(*bank));
    if (get(&slot->sequence) % 2 == 0)
        return;

    const uint32_t end = atomic_load(&bank->undo->end_word);

    for (uint32_t i = atomic_load(&bank->undo->first_word); i < end; i++) {
        put(&slot->words[i], get(&bank->undo->words[i]));
        SLRU_PAUSE("repair.word-restored");
    }
    advance(slot);
}
