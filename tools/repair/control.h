/* A native log's control file, as a plan shows it and as a file. */
#ifndef TOOLS_REPAIR_CONTROL_H
#define TOOLS_REPAIR_CONTROL_H

#include "repair/files.h"
#include "repair/plan.h"

/* Adds its UUID, range and state to the plan. `geometry` is the log's. */
void control_describe(repair_plan *plan, const slru_control *control,
                      const slru_geometry *geometry);

void control_to_file(const slru_control *control, file_image *file);

#endif
