/*
 * slru-repair, the only tool that changes a log: its options and commands.
 *
 * A command works out whole new files and prints what they change (plan.h). With --apply they go,
 * with the old ones, into an undo record; the repair is that record played forwards, and `undo`
 * plays it backwards (undo_record.h). Either way a file is replaced atomically (files.h), so
 * wherever the tool is killed, each file is the old one or the new one.
 */
#ifndef TOOLS_REPAIR_REPAIR_H
#define TOOLS_REPAIR_REPAIR_H

#include "cli/command.h"

typedef enum repair_option {
    OPTION_APPLY,
    OPTION_FROM,
    OPTION_TRUST_COPY,
    OPTION_WAL,
    OPTION_FILL,
    OPTION_FORCE,
    OPTION_KIND,
    OPTION_OLDEST_XID,
    OPTION_NEXT_XID,
    OPTION_CLEAN,
    OPTION_TXN,
    OPTION_TO,
    OPTION_UUID,
    OPTION_UNDO_DIR,
    OPTION_JSON,
    OPTION_COUNT
} repair_option;

tool_status command_restore(const invocation *call);
tool_status command_merge(const invocation *call);
tool_status command_fill(const invocation *call);
tool_status command_set(const invocation *call);
tool_status command_rebuild_control(const invocation *call);
tool_status command_undo(const invocation *call);
tool_status command_convert(const invocation *call);
tool_status command_orphans(const invocation *call);

#endif
