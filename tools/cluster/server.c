/* What the tools make of a PostgreSQL server that may not be gone. */
#include "cluster/server.h"

#include <fcntl.h>

#include "cli/report.h"
#include "store/server.h"

bool server_is_running(const char *data_directory)
{
    return slru_server_find(AT_FDCWD, data_directory, "", NULL) == SLRU_SERVER_RUNNING;
}

bool server_check_gone(const char *data_directory, bool will_write)
{
    slru_error finding;
    const slru_server_state state =
        slru_server_find(AT_FDCWD, data_directory, data_directory, &finding);

    if (state == SLRU_SERVER_GONE)
        return true;
    if (state != SLRU_SERVER_UNSEEN || will_write)
        return report_failure("%s", finding.message);
    report_warning("%s. Until then --apply will refuse", finding.message);
    return true;
}
