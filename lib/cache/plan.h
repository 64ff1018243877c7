/* Checking a configuration, and the sizes that it comes to. */
#ifndef SLRU_CACHE_PLAN_H
#define SLRU_CACHE_PLAN_H

#include "cache/kind.h"

/*
 * Copies a caller's struct, of any release, with defaults for what it lacks. Fails with
 * SLRU_EINVAL.
 */
int slru_config_copy(slru_config *copy, const slru_config *given, slru_error *error);

/* Checks a copied configuration, except for its directory, and sizes it. Fails with SLRU_EINVAL. */
int slru_config_plan(const slru_config *config, const slru_log_kind *kind, slru_layout *layout,
                     slru_error *error);

/* Fails with SLRU_EINVAL if the engine supplies memory, and too little. */
int slru_config_check_memory(const slru_config *config, const slru_layout *layout,
                             slru_error *error);

uint32_t slru_default_banks(uint32_t buffers);

#endif
