/* Plain pages, as a kind of log. */
#ifndef SLRU_PAGES_PAGES_H
#define SLRU_PAGES_PAGES_H

#include "cache/kind.h"

extern const slru_log_kind slru_pages_kind;

#endif
