/* An I/O table that counts the calls on their way to the default one, and can intercept them. */
#ifndef TESTS_SPY_H
#define TESTS_SPY_H

#include <slru/slru.h>

#include <stdatomic.h>

typedef enum spy_operation {
    SPY_OPEN,
    SPY_CLOSE,
    SPY_READ,
    SPY_WRITE,
    SPY_LENGTH,
    SPY_RESIZE,
    SPY_SYNC,
    SPY_RENAME,
    SPY_REMOVE,
    SPY_LIST,
    SPY_SYNC_DIRECTORY,
    SPY_OPERATIONS
} spy_operation;

typedef struct spy_call {
    spy_operation operation;
    const char *name;   /* the file as it was opened, the target of a rename, or "" */
    const void *buffer; /* of a write */
    uint64_t bytes;     /* of a read, a write or a resize */
    uint64_t offset;    /* of a read or a write */
} spy_call;

/* In shared_memory, one spy counts for all the processes that are forked afterwards. */
typedef struct io_spy {
    slru_io io; /* for slru_config.io */
    _Atomic uint64_t calls[SPY_OPERATIONS];
    _Atomic uint64_t page_reads; /* the reads that were not of receipts */
    _Atomic uint64_t bytes_read;

    /* If set, runs before each call. Returns 0 to let it through, or a negative errno for it. */
    int (*intercept)(void *context, const spy_call *call);
    void *context;
} io_spy;

void spy_init(io_spy *spy);

/* The calls of every kind. */
uint64_t spy_total(const io_spy *spy);

#endif
