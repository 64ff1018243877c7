/*
 * pg_waldump's output: any text is survived, and no name of a prepared transaction can pass for a
 * record or hide the one after it.
 */
#include "cluster/wal_line.h"
#include "fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>

#define ZONE "QZJXKVWQZJXKVWQ"
#define TIME "2026-01-31 09:30:00.000000 " ZONE
#define HEAD                                                                                       \
    "rmgr: Transaction len (rec/tot):     34/    34, tx:        700, lsn: 1/00000028, prev "       \
    "1/00000000, desc: "
#define XLOG_HEAD                                                                                  \
    "rmgr: XLOG        len (rec/tot): 1/1, tx: 0, lsn: 0/28, prev 0/0, desc: CHECKPOINT_ONLINE"

/* Returns the sum of all the xids that commit. */
static uint64_t read_text(const char *before, const uint8_t *data, size_t bytes, const char *after)
{
    wal_parser parser = {.zone = ZONE};
    char *text = NULL;
    uint64_t sum = 0;

    require(asprintf(&text, "%s%.*s%s", before, (int)bytes, (const char *)data, after) >= 0);
    for (const char *at = text; *at != '\0';) {
        char *line = strndup(at, strcspn(at, "\n") + 1);
        require(line != NULL);

        wal_record record = wal_parse_line(&parser, line);
        sum += record.kind == WAL_COMMIT ? record.xid : 0;
        for (uint32_t child; record.kind == WAL_COMMIT && wal_next_child(&record, &child);)
            sum += child;
        at += strlen(line);
        free(line);
    }
    free(text);
    return sum;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static const char *const starts[] = {"", HEAD, HEAD "COMMIT " TIME "; subxacts:", XLOG_HEAD};

    if (bytes == 0)
        return 0;
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        read_text(starts[i], data, bytes, "");
    if (memmem(data, bytes, ZONE, strlen(ZONE)) == NULL)
        require(read_text(HEAD "ABORT " TIME "\n" HEAD "PREPARE gid ", data, bytes,
                          "\n" HEAD "COMMIT_PREPARED 9: " TIME "\n" HEAD "COMMIT " TIME
                          "; subxacts: 1 2; sync\n") == 703);
    return 0;
}
