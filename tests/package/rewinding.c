/* The ChangeLog's upgrade step for a program that erases commits on purpose, to be preloaded. */
#include <slru/clog.h>

#include <dlfcn.h>

int slru_clog_end_recovery(slru_client *client, uint64_t oldest_running, uint64_t next_xid,
                           const uint64_t *prepared, size_t count)
{
    __typeof__(slru_clog_end_recovery) *end_recovery;

    *(void **)&end_recovery = dlsym(RTLD_NEXT, "slru_clog_end_recovery");

    const int result = end_recovery(client, oldest_running, next_xid, prepared, count);

    return result == SLRU_ECONFLICT
               ? slru_clog_rewind(client, oldest_running, next_xid, prepared, count)
               : result;
}
