/* The bytes of the native format. A change that breaks a known answer needs a new version. */
#include "unit/tests.h"

#include "format/bytes.h"
#include "store/native.h"

enum {
    CHECKSUM_AT = 504
};

#define PAGE UINT64_C(0x0102030405060708)

static const slru_identity identity = {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
                                       SLRU_KIND_PAGES};
static uint8_t data[SLRU_PAGE_BYTES];
static uint8_t image[SLRU_IMAGE_BYTES];

static void encode_page(void)
{
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)(i % 251 + 1);
    memset(image, 0xA5, sizeof image);
    slru_image_encode(&identity, PAGE, 0, data, image);
}

static uint32_t invalid_sectors(const slru_identity *log, uint64_t page, size_t bytes)
{
    uint8_t decoded[SLRU_PAGE_BYTES];
    const uint32_t invalid = slru_image_decode(log, page, image, bytes, decoded);
    for (size_t i = 0; i < sizeof decoded; i += 31)
        expect_equal(decoded[i], invalid >> i / SLRU_SECTOR_PAYLOAD_BYTES & 1 ? 0 : data[i]);
    return invalid;
}

START_TEST(a_page_has_its_known_bytes)
{
    static const uint8_t label[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
                                    8, 7, 6, 5, 4, 3, 2, 1, 2, 0, 0,  0,  1,  0,  0,  0};
    expect_equal(slru_checksum("", 0), UINT64_C(0x2D06800538D394C2));
    encode_page();
    for (size_t i = 0; i < sizeof data; i++)
        expect_equal(image[i / 496 * 512 + i % 496], data[i]);
    ck_assert_mem_eq(image + 16 * 512 + 256, label, sizeof label);

    uint8_t place[28] = {0};
    memcpy(place, label, 24);
    for (uint8_t sector = 0; sector < 17; sector++) {
        const uint8_t *stored = image + sector * 512;
        place[24] = sector;
        expect_equal(slru_get64(stored + 496), 0);
        expect_equal(slru_get64(stored + CHECKSUM_AT),
                     slru_checksum(stored, CHECKSUM_AT) ^ slru_checksum(place, sizeof place));
    }
    expect_equal(slru_checksum(image, sizeof image), UINT64_C(0xCBEC134BC9A76B03));
}
END_TEST

START_TEST(format_2_has_its_known_bytes)
{
    static const uint8_t number[] = {0x11, 0x22, 0x33, 0, 0, 0, 0, 0};
    uint8_t covered[32] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 9};
    uint8_t stored[SLRU_CONTROL_BYTES];

    slru_image_encode(&identity, PAGE, 0x332211, data, image);
    for (size_t sector = 0; sector < SLRU_PAGE_SECTORS; sector++)
        ck_assert_mem_eq(image + sector * 512 + 496, number, sizeof number);
    expect_equal(slru_get32(image + 16 * 512 + 284), 2);

    slru_number_encode(&identity, 9, 0x332211, stored);
    memcpy(covered + 24, number, sizeof number);
    ck_assert_mem_eq(stored, number, sizeof number);
    expect_equal(slru_get64(stored + 8), slru_checksum(covered, sizeof covered));
    expect_equal(slru_number_decode(&identity, 9, stored), 0x332211);
    expect_equal(slru_number_decode(&identity, 10, stored), 0);

    slru_control_encode(
        &(slru_control){.version = 2, .widest_gap = 5, .first_generation = 6, .checkpoint = 7},
        stored);
    expect_equal(slru_get32(stored + 8), 2);
    expect_equal(slru_get32(stored + 52), 5);
    expect_equal(slru_get64(stored + 56), 6);
    expect_equal(slru_get64(stored + 64), 7);
}
END_TEST

START_TEST(a_changed_byte_spoils_its_sector_and_no_other)
{
    encode_page();
    expect_equal(invalid_sectors(&identity, PAGE, sizeof image), 0);
    for (size_t i = 0; i < sizeof image; i++) {
        image[i] ^= (uint8_t)(1 << i % 8);
        expect_equal(invalid_sectors(&identity, PAGE, sizeof image), 1 << i / SLRU_SECTOR_BYTES);
        image[i] ^= (uint8_t)(1 << i % 8);
    }
}
END_TEST

START_TEST(a_sector_is_valid_only_whole_and_in_its_place)
{
    encode_page();
    slru_identity stranger = identity;
    stranger.uuid[15] ^= 1;
    expect_equal(invalid_sectors(&stranger, PAGE, sizeof image), SLRU_ALL_SECTORS);
    expect_equal(invalid_sectors(&identity, PAGE + LAP_XIDS, sizeof image), SLRU_ALL_SECTORS);
    expect_equal(invalid_sectors(&identity, PAGE, 0), SLRU_ALL_SECTORS);
    expect_equal(invalid_sectors(&identity, PAGE, 1023), SLRU_ALL_SECTORS - 1);
    memcpy(image, image + SLRU_SECTOR_BYTES, SLRU_SECTOR_BYTES);
    expect_equal(invalid_sectors(&identity, PAGE, sizeof image), 1);
    memset(image, 0, sizeof image);
    expect_equal(invalid_sectors(&identity, PAGE, sizeof image), SLRU_ALL_SECTORS);
}
END_TEST

START_TEST(a_page_identifies_its_log)
{
    slru_identity found;
    uint64_t page;
    encode_page();
    expect(slru_image_identify(image, &found, &page));
    ck_assert_mem_eq(found.uuid, identity.uuid, SLRU_UUID_BYTES);
    expect_equal(found.kind, identity.kind);
    expect_equal(page, PAGE);
    image[sizeof image - 100] ^= 1;
    expect(!slru_image_identify(image, &found, &page));
    memset(image, 0, sizeof image);
    expect(!slru_image_identify(image, &found, &page));
}
END_TEST

START_TEST(a_control_file_has_its_known_bytes)
{
    static const uint8_t wanted[CHECKSUM_AT] = "libslru\0"
                                               "\1\0\0\0"
                                               "\2\0\0\0"
                                               "\0\1\2\3\4\5\6\7\10\11\12\13\14\15\16\17"
                                               "\2\1\0\0\0\0\0\0"
                                               "\10\7\6\5\4\3\2\1"
                                               "\1";
    const slru_control control = {
        .identity = identity, .version = 1, .horizon = 0x0102, .durable_end = PAGE, .clean = true};
    uint8_t stored[SLRU_CONTROL_BYTES + 1] = {0};
    slru_control_encode(&control, stored);
    ck_assert_mem_eq(stored, wanted, sizeof wanted);
    expect_equal(slru_get64(stored + CHECKSUM_AT), UINT64_C(0xF599E6D6C2BBEFE4));

    slru_control decoded;
    expect_result(slru_control_decode(stored, SLRU_CONTROL_BYTES, &decoded, NULL), SLRU_OK, NULL);
    expect(decoded.horizon == 0x0102 && decoded.durable_end == PAGE);
    expect(decoded.clean && !decoded.temporary && decoded.identity.kind == identity.kind);
    for (size_t i = 0; i < SLRU_CONTROL_BYTES; i++) {
        expect_result(slru_control_decode(stored, i, &decoded, NULL), SLRU_ECORRUPT, NULL);
        stored[i] ^= 0x10;
        expect_result(slru_control_decode(stored, SLRU_CONTROL_BYTES, &decoded, NULL),
                      SLRU_ECORRUPT, NULL);
        stored[i] ^= 0x10;
    }
    expect_result(slru_control_decode(stored, sizeof stored, &decoded, NULL), SLRU_ECORRUPT, NULL);
}
END_TEST

/* Each changes one byte of a real control file, and mends the checksum. */
static const struct {
    size_t offset;
    uint8_t value;
    slru_code code;
    const char *words;
} forgeries[] = {{8, 3, SLRU_EFORMAT, "version 3"},
                 {12, 3, SLRU_EFORMAT, "newer"},
                 {48, 0x81, SLRU_EFORMAT, "newer"},
                 {36, 1, SLRU_ECORRUPT, "range"},
                 {47, 0x7F, SLRU_ECORRUPT, "range"}};

START_TEST(a_newer_or_impossible_control_file_is_refused_and_kept)
{
    slru_config config = log_config();
    close_log(open_log(&config));
    uint8_t stored[SLRU_CONTROL_BYTES];
    file_read(scratch_path("log/control"), stored, sizeof stored, 0);
    stored[forgeries[_i].offset] = forgeries[_i].value;
    slru_put64(stored + CHECKSUM_AT, slru_checksum(stored, CHECKSUM_AT));
    file_write(scratch_path("log/control"), stored, sizeof stored, 0);

    const uint64_t digest = directory_digest(config.directory);
    config.flags |= SLRU_RECOVER;
    const slru_error error = expect_open_failure(&config, forgeries[_i].code, forgeries[_i].words);
    ck_assert_str_eq(error.file, "control");
    expect_equal(directory_digest(config.directory), digest);
}
END_TEST

void add_native_tests(Suite *suite)
{
    add_test(suite, a_page_has_its_known_bytes);
    add_test(suite, format_2_has_its_known_bytes);
    add_test(suite, a_changed_byte_spoils_its_sector_and_no_other);
    add_test(suite, a_sector_is_valid_only_whole_and_in_its_place);
    add_test(suite, a_page_identifies_its_log);
    add_test(suite, a_control_file_has_its_known_bytes);
    add_loop_test(suite, a_newer_or_impossible_control_file_is_refused_and_kept,
                  COUNT_OF(forgeries));
}
