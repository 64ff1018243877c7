/* The control file: any bytes are refused with a reason, or decode to a log that could exist. */
#include "format/control.h"
#include "format/bytes.h"
#include "format/geometry.h"
#include "fuzz/fuzz.h"

enum {
    CHECKSUM_AT = SLRU_CONTROL_BYTES - sizeof(uint64_t),
    FIELD_BYTES = 72 /* the rest is reserved */
};

static bool decodes(const uint8_t *stored, size_t bytes)
{
    slru_control control;
    slru_error error;
    const int result = slru_control_decode(stored, bytes, &control, &error);
    if (result != SLRU_OK) {
        require(result == SLRU_ECORRUPT || result == SLRU_EFORMAT);
        require(error.code == result && error.message[0] != '\0');
        return false;
    }
    require(bytes == SLRU_CONTROL_BYTES && control.identity.kind <= SLRU_KIND_PAGES);
    const slru_geometry geometry = slru_geometry_of(SLRU_FORMAT_NATIVE, control.identity.kind);
    require(control.horizon / geometry.page_entries <= control.durable_end);
    require(control.durable_end <= geometry.last_entry / geometry.page_entries + 1);

    uint8_t again[SLRU_CONTROL_BYTES];
    slru_control_encode(&control, again);
    require(memcmp(again, stored, FIELD_BYTES) == 0);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    decodes(data, bytes);

    /* As damage to a valid file, which must show unless the checksum is put right. */
    uint8_t stored[SLRU_CONTROL_BYTES];
    slru_control_encode(&(slru_control){.version = SLRU_FORMAT_VERSION, .horizon = 1}, stored);
    bool damaged = false;
    for (size_t i = 0; i < bytes && i < sizeof stored; i++) {
        stored[i] ^= data[i];
        damaged |= data[i] != 0;
    }
    const uint64_t checksum = slru_checksum(stored, CHECKSUM_AT);
    if (slru_get64(stored + CHECKSUM_AT) != checksum || !damaged)
        require(decodes(stored, sizeof stored) == !damaged);
    slru_put64(stored + CHECKSUM_AT, checksum);
    decodes(stored, sizeof stored);
    return 0;
}
