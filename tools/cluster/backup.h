/*
 * What backup_label says about a base backup.
 *
 * A backup copies pg_control last. If a checkpoint ran meanwhile, its counters are newer than the
 * logs that were copied before, whose newest pages would look lost. The logs need only hold what
 * they held at the checkpoint that began the backup, since the WAL has the rest.
 */
#ifndef TOOLS_CLUSTER_BACKUP_H
#define TOOLS_CLUSTER_BACKUP_H

#include "cluster/control.h"

/*
 * If there is a backup_label, sets is_backup, and takes the counters from the backup's first
 * checkpoint. Sets ahead_of_logs instead if that is only in WAL that is not at hand.
 */
void backup_adjust(const char *data_directory, cluster_control *control);

/* Takes the counters from the checkpoint record at `offset` of a WAL segment, if it is sound. */
bool backup_take_checkpoint(const uint8_t *segment, size_t bytes, size_t offset,
                            cluster_control *control);

#endif
