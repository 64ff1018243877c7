/*
 * Gives a stopped cluster a long history without running it: fills pg_xact with random outcomes,
 * and makes each row of a table the unhinted work of a random one of those xids. Prints how many
 * rows are then visible. The cluster must have no data checksums, and the table one file.
 */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <slru/clog.h>

/* Where things are in a heap page, and in a row. */
enum {
    POINTERS_END_AT = 12,
    POINTERS_AT = 24,
    ROW_OFFSET_MASK = 0x7FFF,
    INFOMASK_AT = 20,
    XMIN_HINTS = 0x300
};

typedef struct history {
    uint64_t first;
    uint64_t end;
    uint64_t aborts_per_million;
} history;

static _Noreturn void fail(const char *what, const char *why)
{
    (void)fprintf(stderr, "scatter: %s: %s\n", what, why);
    exit(EXIT_FAILURE);
}

/* The finaliser of SplitMix64. */
static uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    value = (value ^ value >> 27) * UINT64_C(0x94D049BB133111EB);
    return value ^ value >> 31;
}

static bool aborts(const history *made, uint64_t xid)
{
    return mix(xid) % 1000000 < made->aborts_per_million;
}

static void write_outcomes(const char *directory, const history *made)
{
    slru_config config = SLRU_CONFIG_INIT;
    slru_error error;
    slru_log *log;
    slru_client *client;
    int result = 0;

    config.directory = directory;
    config.format = SLRU_FORMAT_POSTGRES;
    if (slru_clog_open(&config, &log, &error) < 0 ||
        slru_client_open_with_error(log, &client, &error) < 0)
        fail(directory, error.message);
    for (uint64_t xid = made->first; result == 0 && xid < made->end; xid++) {
        result = slru_clog_extend(client, xid);
        if (result == 0)
            result =
                aborts(made, xid) ? slru_clog_abort(client, xid) : slru_clog_commit(client, xid, 0);
    }
    if (result < 0 || slru_checkpoint(client) < 0)
        fail(directory, slru_client_error(client)->message);
    slru_client_close(client);
    (void)slru_close(log);
}

static uint64_t scatter_page(uint8_t *page, uint64_t number, const history *made)
{
    uint64_t visible = 0;
    uint16_t pointers_end;

    memcpy(&pointers_end, page + POINTERS_END_AT, sizeof pointers_end);
    for (size_t at = POINTERS_AT; at < pointers_end; at += sizeof(uint32_t)) {
        const uint32_t xmin =
            (uint32_t)(made->first + mix(~(number << 16 | at)) % (made->end - made->first));
        uint32_t pointer;
        uint16_t infomask;

        memcpy(&pointer, page + at, sizeof pointer);

        uint8_t *row = page + (pointer & ROW_OFFSET_MASK);

        memcpy(row, &xmin, sizeof xmin);
        memcpy(&infomask, row + INFOMASK_AT, sizeof infomask);
        infomask &= (uint16_t)~XMIN_HINTS;
        memcpy(row + INFOMASK_AT, &infomask, sizeof infomask);
        visible += !aborts(made, xmin);
    }
    return visible;
}

static uint64_t scatter_rows(const char *path, const history *made)
{
    FILE *table = fopen(path, "r+be");
    uint8_t page[SLRU_PAGE_BYTES];
    uint64_t visible = 0;

    if (table == NULL)
        fail(path, "cannot open it");
    for (uint64_t number = 0; fread(page, sizeof page, 1, table) == 1; number++) {
        visible += scatter_page(page, number, made);
        if (fseek(table, -(long)sizeof page, SEEK_CUR) != 0 ||
            fwrite(page, sizeof page, 1, table) != 1 || fflush(table) != 0)
            fail(path, "cannot write it");
    }
    if (fclose(table) != 0)
        fail(path, "cannot write it");
    return visible;
}

int main(int argc, char **argv)
{
    if (argc != 6)
        fail("usage", "scatter PG_XACT TABLE-FILE FIRST-XID END-XID ABORT-PERCENT");

    const history made = {.first = strtoull(argv[3], NULL, 10),
                          .end = strtoull(argv[4], NULL, 10),
                          .aborts_per_million = (uint64_t)(strtod(argv[5], NULL) * 10000)};

    if (made.first >= made.end || made.end > INT32_MAX)
        fail(argv[4], "the xids must be a range below 2^31");
    write_outcomes(argv[1], &made);
    printf("%" PRIu64 "\n", scatter_rows(argv[2], &made));
    return 0;
}
