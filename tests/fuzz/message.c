/* A pasted error message: whatever is found in it is really there. */
#include "dump/message.h"
#include "fuzz/fuzz.h"

#include <inttypes.h>
#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    char *text = strndup((const char *)data, bytes);
    server_message message;
    char digits[16];

    require(text != NULL);
    if (message_parse(text, &message)) {
        require(message.has_id || message.directory[0] != '\0');
        require(strstr(text, message.directory) != NULL);
        snprintf(digits, sizeof digits, "%" PRIu32, message.id);
        require(!message.has_id || strstr(text, digits) != NULL);
        snprintf(digits, sizeof digits, "%04" PRIX32, message.segment);
        require(!message.has_segment || strstr(text, digits) != NULL);
    }
    free(text);
    return 0;
}
