/* The subtransaction log as a kind of log. */
#ifndef SLRU_SUBTRANS_SUBTRANS_H
#define SLRU_SUBTRANS_SUBTRANS_H

#include "cache/kind.h"

extern const slru_log_kind slru_subtrans_kind;

#endif
