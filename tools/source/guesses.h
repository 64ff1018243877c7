/*
 * The xids of a commit log whose status is only somebody's word: it was lost, nothing decided it,
 * and slru-repair was told what to write. They are listed in a text file in the log's directory,
 * which so goes wherever the log is copied, with a line such as "733-1732 aborted" for each run.
 * Engines ignore the file. To delete it is to accept the guesses.
 */
#ifndef TOOLS_SOURCE_GUESSES_H
#define TOOLS_SOURCE_GUESSES_H

#include "source/source.h"

#define GUESSES_NAME "slru-repair.guesses"

typedef struct guessed_run {
    uint64_t first;
    uint64_t end;
    slru_status status;
} guessed_run;

typedef struct guess_set {
    guessed_run *runs; /* ascending, live and in the log's numbering; the owner frees it */
    size_t count;
} guess_set;

/* A log without the file has none. Reports a failure, after which there is nothing to free. */
bool guesses_load(guess_set *guesses, const source *log);

/* The first run that ends after `xid`, or NULL. */
const guessed_run *guesses_from(const guess_set *guesses, uint64_t xid);

bool guesses_have(const guess_set *guesses, uint64_t xid);

/* How many xids there are in all. */
uint64_t guesses_total(const guess_set *guesses);

/* Adds an xid that is later than all the others. */
void guesses_add(guess_set *guesses, uint64_t xid, slru_status status);

/*
 * Writes the file's text and returns its length. If there are more runs than fit, near neighbours
 * are joined: the xids between them then count as guessed too, which errs on the safe side.
 */
size_t guesses_format(guess_set *guesses, const source *log, char *text, size_t capacity);

#endif
