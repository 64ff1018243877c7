/* Reading and checking pg_control. */
#include "source/cluster.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/report.h"
#include "cli/text.h"

/* Byte positions, the same in every layout known here. Only the checksum has moved. */
enum {
    AT_SYSTEM_IDENTIFIER = 0,
    AT_VERSION = 8,
    AT_STATE = 16,
    AT_NEXT_XID = 64,
    AT_NEXT_MULTIXACT = 76,
    AT_NEXT_MEMBER = 80,
    AT_OLDEST_XID = 84,
    AT_OLDEST_MULTIXACT = 92,
    AT_OLDEST_COMMIT_TS_XID = 112,
    AT_PAGE_BYTES = 216,
    USED_BYTES = 296
};

enum {
    STATE_SHUT_DOWN = 1,
    READ_ATTEMPTS = 3, /* a running server rewrites the file in place, which can tear a read */
    VERSION_PLAUSIBLE_MAX = 9999
};

static uint32_t word_at(const uint8_t *stored, size_t offset)
{
    uint32_t word;

    memcpy(&word, stored + offset, sizeof word);
    return word;
}

static size_t checksum_offset(uint32_t version)
{
    switch (version) {
    case 1300: /* up to PostgreSQL 16 */
    case 1700:
        return 288;
    case CLUSTER_VERSION_NEWEST:
        return 292;
    default:
        return 0;
    }
}

static uint32_t crc32c(const uint8_t *data, size_t bytes)
{
    uint32_t remainder = UINT32_MAX;

    for (size_t i = 0; i < bytes; i++) {
        remainder ^= data[i];
        for (int bit = 0; bit < 8; bit++)
            remainder = remainder >> 1 ^ ((remainder & 1) != 0 ? UINT32_C(0x82F63B78) : 0);
    }
    return ~remainder;
}

/* Returns NULL, or why the file is of no use. */
static const char *read_and_decode(int file, cluster_control *control)
{
    uint8_t stored[USED_BYTES];
    const ssize_t bytes = pread(file, stored, sizeof stored, 0);

    if (bytes != (ssize_t)sizeof stored)
        return bytes < 0 ? strerror(errno) : "it is too short";

    const uint32_t version = word_at(stored, AT_VERSION);
    const size_t checked_bytes = checksum_offset(version);

    control->version = version <= VERSION_PLAUSIBLE_MAX ? version : 0;
    if (checked_bytes == 0)
        return "it is not from PostgreSQL 15 to 18 on a machine of this byte order";
    if (crc32c(stored, checked_bytes) != word_at(stored, checked_bytes))
        return "its checksum is wrong";
    memcpy(&control->system_identifier, stored + AT_SYSTEM_IDENTIFIER,
           sizeof control->system_identifier);
    control->page_bytes = word_at(stored, AT_PAGE_BYTES);
    control->shut_down = word_at(stored, AT_STATE) == STATE_SHUT_DOWN;
    memcpy(&control->next_xid, stored + AT_NEXT_XID, sizeof control->next_xid);
    control->oldest_xid = word_at(stored, AT_OLDEST_XID);
    control->oldest_commit_ts_xid = word_at(stored, AT_OLDEST_COMMIT_TS_XID);
    control->next_multixact = word_at(stored, AT_NEXT_MULTIXACT);
    control->oldest_multixact = word_at(stored, AT_OLDEST_MULTIXACT);
    control->next_member = word_at(stored, AT_NEXT_MEMBER);
    return NULL;
}

bool cluster_control_load(const char *data_directory, cluster_control *control)
{
    char path[TEXT_BYTES];
    const char *problem = NULL;

    *control = (cluster_control){0};
    snprintf(path, sizeof path, "%s/global/pg_control", data_directory);

    const int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 && (errno == ENOENT || errno == ENOTDIR))
        return false;
    if (file < 0) {
        problem = strerror(errno);
    } else {
        for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
            problem = read_and_decode(file, control);
            if (problem == NULL)
                break;
        }
        close(file);
    }
    if (problem != NULL)
        report_note("going on without %s: %s", path, problem);
    return problem == NULL;
}
