/* A native log's control file, as a plan shows it and as a file. */
#include "repair/describe.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "cli/text.h"

void control_describe(repair_plan *plan, const slru_control *control, const slru_geometry *geometry)
{
    const uint64_t end = slru_max(control->durable_end * geometry->page_entries, control->horizon);

    plan_detail(plan, "kind", geometry->kind_noun);
    plan_detail(plan, "uuid", text_uuid(control->identity.uuid).text);
    plan_detail(plan, "oldest", text_format("%" PRIu64, control->horizon).text);
    plan_detail(plan, "end", text_format("%" PRIu64, end).text);
    plan_detail(plan, "state", control->clean ? "clean" : "needs recovery");
}

void control_to_file(const slru_control *control, file_image *file)
{
    file->exists = true;
    file->length = SLRU_CONTROL_BYTES;
    slru_control_encode(control, file->bytes);
}

bool uuid_argument(const char *text, uint8_t uuid[SLRU_UUID_BYTES])
{
    const char *at = text;
    size_t digits = 0;

    memset(uuid, 0, SLRU_UUID_BYTES);
    for (; *at == '-' || (isxdigit((unsigned char)*at) && digits < 2 * SLRU_UUID_BYTES); at++) {
        const int digit = tolower((unsigned char)*at);

        if (digit == '-')
            continue;
        uuid[digits / 2] =
            (uint8_t)(uuid[digits / 2] << 4 | (isdigit(digit) ? digit - '0' : digit - 'a' + 10));
        digits++;
    }
    return (*at == '\0' && digits == 2 * SLRU_UUID_BYTES) ||
           report_failure("--uuid: '%s' is not 32 hex digits", text);
}
