/* The options and commands of slru-dump. */
#ifndef TOOLS_DUMP_DUMP_H
#define TOOLS_DUMP_DUMP_H

#include "cli/command.h"

typedef enum dump_option {
    OPTION_JSON,
    OPTION_KIND,
    OPTION_PAGE_SIZE,
    OPTION_OLDEST_XID,
    OPTION_NEXT_XID,
    OPTION_EXPLAIN,
    OPTION_SKIP_TABLES,
    OPTION_FROM,
    OPTION_TO,
    OPTION_STATE,
    OPTION_XID,
    OPTION_SVG,
    OPTION_INTERVAL,
    OPTION_REPORTS,
    OPTION_PROMETHEUS,
    OPTION_COUNT
} dump_option;

tool_status run_info(const invocation *call);
tool_status run_status(const invocation *call);
tool_status run_list(const invocation *call);
tool_status run_page(const invocation *call);
tool_status run_verify(const invocation *call);
tool_status run_rows(const invocation *call);
tool_status run_diagnose(const invocation *call);
tool_status run_diff(const invocation *call);
tool_status run_map(const invocation *call);
tool_status run_live(const invocation *call);
tool_status run_advise(const invocation *call);

#endif
