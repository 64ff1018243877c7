/* Xids as people type them: what the tools accept is what the C library makes of the same text. */
#include "cli/xid.h"
#include "fuzz/fuzz.h"

#include <errno.h>
#include <stdlib.h>

static bool is_number(const char *text, uint64_t *number)
{
    const bool hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
    const char *digits = hex ? text + 2 : text;
    errno = 0;
    *number = strtoull(digits, NULL, hex ? 16 : 10);
    return errno == 0 && digits[0] != '\0' &&
           digits[strspn(digits, hex ? "0123456789abcdefABCDEF" : "0123456789")] == '\0';
}

static bool is_xid(char *text, uint64_t *xid)
{
    char *colon = strchr(text, ':');
    if (!colon)
        return is_number(text, xid);
    *colon = '\0';
    uint64_t epoch;
    if (!is_number(text, &epoch) || !is_number(colon + 1, xid) || (epoch | *xid) >= XID_LAP)
        return false;
    *xid += epoch * XID_LAP;
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    typed_xid xid;
    const bool accepted = xid_parse((const char *)data, bytes, &xid) == NULL;

    char *text = strndup((const char *)data, bytes);
    require(text != NULL);
    uint64_t wanted = 0;
    require(accepted == (strlen(text) == bytes && is_xid(text, &wanted)));
    require(!accepted || xid.value == wanted);
    free(text);
    return 0;
}
