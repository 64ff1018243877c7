/*
 * Results, as tables that become Markdown, JSON and tab-separated values. A table is filled cell by
 * cell, and its first row defines the columns: `key` names one in JSON and TSV, `heading` in
 * Markdown. Names, titles, keys and headings must outlive the table.
 */
#ifndef BENCH_TABLE_H
#define BENCH_TABLE_H

#include <stdbool.h>
#include <stdint.h>

struct table;

/* A table without a title is data for a chart, and is not printed. */
struct table *table_open(const char *name, const char *title);

void table_text(struct table *table, const char *key, const char *heading, const char *text);
void table_count(struct table *table, const char *key, const char *heading, uint64_t count);

/* NAN stands for what was not measured. */
void table_number(struct table *table, const char *key, const char *heading, double number);

/* Whether a target is met: it is if `margin` is not negative, and unknown if that is NAN. */
void table_verdict(struct table *table, double margin);

void table_end_row(struct table *table);

/* Prints and saves the table as the options say, and frees it. */
void table_close(struct table *table);

/* These two come before the first table and after the last. The second adds up the verdicts. */
void results_open(void);
void results_close(void);

#endif
