/* Keeping every process out of a log, for a tool that changes its files. */
#include "handle/exclude.h"

#include "handle/retire.h"
#include "store/postgres.h"

enum {
    EXCLUDE_TIMEOUT_MS = 2000
};

int slru_exclude(slru_presence *presence, const slru_directory *directory, slru_error *error)
{
    int result = slru_presence_open(presence, directory, error);

    if (result == 0)
        result = slru_presence_enter_gate(presence, EXCLUDE_TIMEOUT_MS, error);
    for (int role = SLRU_ROLE_WRITABLE; result == 0 && role <= SLRU_ROLE_READ_ONLY; role++)
        result =
            slru_check_absent(presence, (slru_role)role, "is in use; stop what has it open", error);
    if (result == 0)
        result = slru_postgres_check_stopped(directory, error);
    if (result == 0)
        result = slru_retire_leftover(presence, error);
    if (result == 0)
        result = slru_check_all_retired(presence, 0, error);
    if (result < 0)
        slru_presence_close(presence);
    return result;
}
