/*
 * The kinds of change that the library makes, behind one interface. Each divides a page into
 * cells, and a cell is either unset or has the one value that its position gives it.
 */
#ifndef TESTS_DEATH_SUBJECT_H
#define TESTS_DEATH_SUBJECT_H

#include "support/all.h"

enum {
    CELLS_MAX = 256
};

typedef struct cell {
    uint64_t page;
    uint32_t index;
} cell;

typedef enum subject_id {
    COMMITS, /* a status; even cells begin their commit, and cells 3, 7, ... 63 abort */
    TREES,   /* the same for a tree of four xids on three pages */
    PARENTS, /* a subtransaction's parent */
    RANGES,  /* an unaligned range of a plain page */
    WORDS,   /* a word of a plain page, set by compare-and-swap */
    SUBJECTS
} subject_id;

typedef struct subject {
    const char *name;
    slru_kind kind;
    uint64_t page_entries;
    uint32_t reach; /* how many pages after its own a cell touches */
    int (*set)(slru_client *client, cell at, uint64_t lsn);

    /*
     * Returns 1 if the cell is set, 0 if not, or an error; anything else fails the test. A tree is
     * followed through `parents`, or if that is NULL counts only once every member is final.
     */
    int (*get)(slru_client *client, slru_client *parents, cell at);

    int (*extend)(slru_client *client, uint64_t entry);
    int (*truncate)(slru_client *client, uint64_t entry);
    int (*end_recovery)(slru_client *client, uint64_t next_entry);
} subject;

extern const subject subjects[SUBJECTS];

/* The xid of a cell of the commit log (a tree's top), and the reverse. */
uint64_t xid_of(cell at);
cell cell_of_xid(uint64_t xid);

/* Makes a subtransaction log that knows the first `cells` trees of pages [first, end). */
slru_log *open_tree_parents(uint64_t first, uint64_t end, uint32_t cells);

#endif
