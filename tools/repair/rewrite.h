/*
 * Going through a commit log, letting a command choose new statuses, and making new files of them.
 *
 * Damage is never hidden. A native sector, or a page in PostgreSQL's format, is written only if all
 * its live xids have a status, and a PostgreSQL file never grows past a page that is still missing,
 * since the hole would read as transactions that did not commit.
 */
#ifndef TOOLS_REPAIR_REWRITE_H
#define TOOLS_REPAIR_REWRITE_H

#include "repair/statuses.h"
#include "repair/target.h"

typedef struct page_edit {
    uint64_t number;
    uint64_t first; /* the xid at index 0 */
    uint8_t before[PAGE_XIDS];
    uint8_t after[PAGE_XIDS];  /* starts as `before` */
    uint8_t action[PAGE_XIDS]; /* a plan_action; starts as ACTION_NONE */
} page_edit;

typedef struct page_editor {
    slru_range range; /* only the segments that hold these xids are looked at */
    zero_page_rule zero_pages;
    void *state;

    /* Whether `edit` could do anything with this page; a quick way past most of a log. */
    bool (*wants)(void *state, const source_page *page, bool sound);

    /*
     * Sets `after` and `action`; ACTION_LEAVE_LOST marks a lost xid that it was meant to repair. It
     * may also give lost xids before the live range their old bits. Reports a failure.
     */
    bool (*edit)(void *state, page_edit *page);
} page_editor;

/* Fills in the target's plan and summarises it. Reports a failure. */
bool rewrite_log(repair_target *target, const page_editor *editor);

#endif
