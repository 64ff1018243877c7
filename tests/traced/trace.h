/*
 * Observing every memory access that the library makes.
 *
 * Its sources are compiled as for ThreadSanitizer, so that the compiler calls a function for each
 * load, store and atomic operation. They are then linked with trace.c instead of the sanitizer, and
 * that passes the calls to an observer. Such a build has no vector paths, and only one real thread
 * may use it.
 */
#ifndef TESTS_TRACED_TRACE_H
#define TESTS_TRACED_TRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum trace_action {
    TRACE_READ, /* these two are not atomic, and happen after the observer returns */
    TRACE_WRITE,
    TRACE_LOAD,
    TRACE_STORE,
    TRACE_EXCHANGE,
    TRACE_COMPARE_SWAP,
    TRACE_ADD,
    TRACE_SUBTRACT,
    TRACE_AND,
    TRACE_OR,
    TRACE_XOR,
    TRACE_FENCE,
    TRACE_LOCK,
    TRACE_TRY_LOCK,
    TRACE_UNLOCK,
    TRACE_YIELD
} trace_action;

typedef struct trace_event {
    trace_action action;
    const void *site; /* the instruction after the library's call */
    void *address;
    size_t bytes;
    int order; /* __ATOMIC_RELAXED and so on */
    int failure_order;
    uint64_t operand;
    uint64_t expected;
} trace_event;

/* Carries out the event. Returns what an atomic operation read, or what locking returned. */
typedef uint64_t trace_observer(const trace_event *event);

/* The observer that only carries out events, and is in force at first. */
uint64_t trace_perform(const trace_event *event);

void trace_observe(trace_observer *observer);

/* What an atomic operation leaves in memory, if it finds `old` there. */
uint64_t trace_new_value(const trace_event *event, uint64_t old);

/* The value at the event's address. */
uint64_t trace_peek(const trace_event *event);
void trace_poke(const trace_event *event, uint64_t value);

/* Memory for slru_config.memory. */
void *trace_new_region(size_t bytes);
bool trace_is_in_region(const void *address);

/* Whether traced code has allocated it. Nothing that it frees is used again. */
bool trace_is_in_heap(const void *address);

/* Saves the regions and the heap, and puts them back as they were then. */
void trace_save(void);
void trace_restore(void);

#endif
