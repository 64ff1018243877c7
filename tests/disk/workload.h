/* Random work for a running engine, drawn from its random stream. */
#ifndef TESTS_DISK_WORKLOAD_H
#define TESTS_DISK_WORKLOAD_H

#include "disk/engine.h"

/* With `with_faults`, some steps make a later sync or write fail. */
void workload_run(sim_engine *engine, uint32_t steps, bool with_faults);

/* Only changes to entries, and whatever extension they need. */
void workload_change(sim_engine *engine, uint32_t steps);

/* Straight after recovery: commits xids whose assignment and abort were lost in the crash. */
void workload_reuse_xids(sim_engine *engine);

/* Closes the log, recovering first if need be, and checks what is left. */
void workload_finish(sim_engine *engine);

#endif
