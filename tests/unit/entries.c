/* How statuses and parents are laid out on a page. */
#include "unit/tests.h"

#include "format/parent.h"
#include "format/status.h"

START_TEST(the_lowest_xid_has_the_lowest_bits)
{
    static const uint8_t page[190] = {[0] = 0xE4, [189] = 0x69};
    static const slru_status from_756[] = {SLRU_COMMITTED, SLRU_ABORTED, SLRU_ABORTED,
                                           SLRU_COMMITTED};
    for (uint64_t i = 0; i < 4; i++) {
        expect_equal(slru_status_in_page(page, i), i);
        expect_equal(slru_status_in_page(page, 756 + i), from_756[i]);
    }
    expect_equal(slru_status_in_word(UINT64_C(1) << 63, LAP_XIDS + 31), SLRU_ABORTED);
}
END_TEST

START_TEST(a_native_log_stores_the_same_bytes_on_every_machine)
{
    slru_config config = log_config();
    test_log test = test_log_open(&config);
    must_extend(test.client, 1985);
    must_commit(test.client, 756);
    must_abort(test.client, 757);
    must_abort(test.client, 1985);
    test_log_close(test);
    expect_equal(file_byte(segment_path(&config, 0), 189), 0x09);
    expect_equal(file_byte(segment_path(&config, 0), 512), 0x08);

    config.kind = SLRU_KIND_SUBTRANS;
    config.directory = scratch_path("parents");
    test = test_log_open(&config);
    expect_ok(test.client, slru_subtrans_extend(test.client, 2050));
    expect_ok(test.client, slru_subtrans_set_parent(test.client, 2050, 2050 - 0x0102));
    test_log_close(test);
    uint8_t stored[4];
    file_read(segment_path(&config, 0), stored, sizeof stored, 17 * 512 + 2 * sizeof stored);
    ck_assert_mem_eq(stored, "\2\1\0\0", sizeof stored);
}
END_TEST

START_TEST(only_an_older_xid_decodes_as_a_parent)
{
    const slru_format format = (slru_format)_i;
    const uint64_t xid = 3 * LAP_XIDS + 10;
    const uint64_t parents[] = {xid - 1, xid - 20, xid - slru_parent_distance_max(format)};
    uint64_t parent;
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        expect(
            slru_parent_decode(format, xid, slru_parent_encode(format, xid, parents[i]), &parent));
        expect_equal(parent, parents[i]);
    }
    expect(slru_parent_decode(format, xid, 0, &parent) && parent == 0);
    expect(!slru_parent_decode(format, 10, slru_parent_encode(format, xid, xid - 20), &parent));
    expect(!slru_parent_decode(SLRU_FORMAT_POSTGRES, xid, 10, &parent));
    expect(!slru_parent_decode(SLRU_FORMAT_POSTGRES, xid, 11, &parent));
}
END_TEST

void add_entry_tests(Suite *suite)
{
    add_test(suite, the_lowest_xid_has_the_lowest_bits);
    add_test(suite, a_native_log_stores_the_same_bytes_on_every_machine);
    add_loop_test(suite, only_an_older_xid_decodes_as_a_parent, FORMATS);
}
