/* A list of xids: after a first xid, no line that is a bare word is ever dropped in silence. */
#include "cli/xid.h"
#include "fuzz/fuzz.h"

#include <stdlib.h>

/* Returns the number of xids, or -1 if the list is refused. */
static long count_xids(const uint8_t *data, size_t bytes, const char *ending)
{
    FILE *stream = fmemopen(NULL, bytes + strlen(ending) + 1, "w+");
    xid_list list = {0};

    require(stream != NULL && fwrite(data, 1, bytes, stream) == bytes);
    require(fputs(ending, stream) >= 0 && fseek(stream, 0, SEEK_SET) == 0);

    const bool accepted = xid_list_read(&list, stream);
    require(fclose(stream) == 0);
    free(list.xids);
    return accepted ? (long)list.count : -1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    require(count_xids(data, bytes, "") <= (long)(bytes + 1) / 2);
    if (bytes == 0 || data[0] < 0xFE) /* the ending is not UTF-16 */
        require(count_xids(data, bytes, "\n7\nNaN\n900\n") == -1);
    return 0;
}
