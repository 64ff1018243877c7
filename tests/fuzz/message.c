/* A server's log in any form: whatever is found in it is whole, and on one of its lines. */
#include "dump/message.h"
#include "fuzz/fuzz.h"

static void check_message(void *bytes, const server_message *message)
{
    require(message->has_id || message->directory[0] != '\0');
    require(!message->has_segment || strncmp(message->directory, "pg_", 3) == 0);
    require(message->line > 0 && message->line <= *(size_t *)bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    char *text = malloc(bytes + 1);
    uint64_t other_errors = 0;

    require(text != NULL);
    memcpy(text, data, bytes);
    text[bytes++] = '\n';

    FILE *stream = fmemopen(text, bytes, "r");
    require(stream != NULL && messages_find(stream, check_message, &bytes, &other_errors) == 0);
    require(other_errors <= bytes && fclose(stream) == 0);
    free(text);
    return 0;
}
