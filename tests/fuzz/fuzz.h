/* What the libFuzzer targets share. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

/* libFuzzer then shows the stack, and saves the input. */
#define require(condition) ((condition) ? (void)0 : __builtin_trap())

typedef struct fuzz_input {
    const uint8_t *data;
    size_t bytes;
} fuzz_input;

/* Moves bytes from the front of the input, with zeroes for those that it lacks. */
static inline void take_bytes(fuzz_input *input, void *buffer, size_t bytes)
{
    const size_t present = bytes < input->bytes ? bytes : input->bytes;
    memset(buffer, 0, bytes);
    memcpy(buffer, input->data, present);
    input->data += present;
    input->bytes -= present;
}

/* From 0 to bound - 1. */
static inline uint16_t take_below(fuzz_input *input, uint32_t bound)
{
    uint16_t number;
    take_bytes(input, &number, sizeof number);
    return (uint16_t)(number % bound);
}

#endif
