/* Files reached through the I/O table, and the locks that tell who has a directory open. */
#include "unit/tests.h"

#include "handle/stale.h"

#include <errno.h>
#include <string.h>

static slru_error error;

#define expect_done(call) expect_result(call, SLRU_OK, &error)

static void open_directory(slru_directory *directory, const slru_io *io)
{
    expect_done(slru_directory_open(directory, scratch_path("log"), io, SLRU_CREATE, &error));
}

/* Every other call is interrupted, and the rest move at most three bytes. */
static int64_t read_grudgingly(void *context, int file, void *buffer, size_t bytes, uint64_t offset)
{
    if (++*(unsigned *)context % 2)
        return -EINTR;
    return slru_io_default()->read(NULL, file, buffer, bytes < 3 ? bytes : 3, offset);
}

static int64_t write_grudgingly(void *context, int file, const void *buffer, size_t bytes,
                                uint64_t offset)
{
    if (++*(unsigned *)context % 2)
        return -EINTR;
    return slru_io_default()->write(NULL, file, buffer, bytes < 3 ? bytes : 3, offset);
}

START_TEST(short_and_interrupted_transfers_are_continued)
{
    unsigned calls = 0;
    const slru_io io = {
        .size = sizeof io, .context = &calls, .read = read_grudgingly, .write = write_grudgingly};
    const uint64_t offset = UINT64_C(5) << 30;
    slru_directory directory;
    slru_file file;
    char text[20] = "";
    open_directory(&directory, &io);
    expect_done(slru_file_open(&file, &directory, "a", SLRU_IO_CREATE, &error));
    expect_done(slru_file_write(&file, "0123456789", 10, offset, &error));
    expect_equal(slru_file_length(&file, &error), offset + 10);
    expect_done(slru_file_resize(&file, offset + 8, &error));
    expect_equal(slru_file_read(&file, text, sizeof text, offset + 1, &error), 7);
    ck_assert_str_eq(text, "1234567");
    expect_done(slru_file_finish(&file, 0, &error));
    slru_directory_close(&directory);
}
END_TEST

/*
 * A program built with a shorter slru_io copies that much of the default, with the default's size.
 */
START_TEST(nothing_is_read_past_an_older_copy_of_the_default_table)
{
    slru_directory directory;
    slru_io io;
    memset(&io, 0xA5, sizeof io);
    memcpy(&io, slru_io_default(), offsetof(slru_io, sync_file_system));
    open_directory(&directory, &io);
    expect(directory.io.sync_file_system == slru_io_default()->sync_file_system);
    slru_directory_close(&directory);
}
END_TEST

static void append_name(void *names, const char *name)
{
    const size_t used = strlen(names);
    memcpy((char *)names + used, name, strlen(name) + 1);
}

START_TEST(names_can_be_listed_replaced_and_removed)
{
    slru_directory directory;
    slru_file file;
    open_directory(&directory, NULL);
    expect_result(slru_file_open(&file, &directory, "a", SLRU_IO_WRITE, &error), SLRU_ENOTFOUND,
                  &error);
    file_fill(scratch_path("log/a"), 'a', 1, 0);
    file_fill(scratch_path("log/b"), 'b', 1, 0);
    expect_done(slru_directory_rename(&directory, "a", "b", &error));
    expect_equal(file_byte(scratch_path("log/b"), 0), 'a');
    expect_result(slru_directory_rename(&directory, "a", "b", &error), SLRU_EIO, &error);

    char names[16] = "";
    expect_done(slru_directory_list(&directory, append_name, names, &error));
    expect_done(slru_directory_list(&directory, append_name, names, &error));
    ck_assert_str_eq(names, "bb");
    expect_done(slru_directory_remove(&directory, "b", &error));
    expect_done(slru_directory_remove(&directory, "b", &error));
    expect_equal(directory_entries(directory.path), 0);
    slru_directory_close(&directory);
}
END_TEST

START_TEST(a_failed_transfer_names_its_file_offset_and_errno)
{
    slru_directory directory;
    slru_file file;
    open_directory(&directory, NULL);
    file_fill(scratch_path("log/a"), 0, 1, 0);
    expect_done(slru_file_open(&file, &directory, "a", SLRU_IO_READ, &error));
    const int result = slru_file_write(&file, "x", 1, 4096, &error);
    expect_result(slru_file_finish(&file, result, &error), SLRU_EIO, &error);
    ck_assert_str_eq(error.file, "a");
    expect_equal(error.offset, 4096);
    expect_equal(error.system_errno, EBADF);
    expect_equal(file.number, -1);
    slru_directory_close(&directory);
}
END_TEST

static uint64_t find(const slru_presence *presence, slru_role role, uint64_t region_id)
{
    uint64_t found = 1;
    expect_done(slru_presence_find(presence, role, region_id, &found, &error));
    return found;
}

START_TEST(handles_see_each_other_and_take_the_gate_in_turn)
{
    const uint64_t id = _i ? 1 : (UINT64_C(1) << SLRU_REGION_ID_BITS) - 1;
    const slru_role role = (slru_role)_i;
    slru_directory directory;
    slru_presence first;
    slru_presence second;
    open_directory(&directory, NULL);
    expect_done(slru_presence_open(&first, &directory, &error));
    expect_done(slru_presence_open(&second, &directory, &error));

    expect_done(slru_presence_enter_gate(&first, 1, &error));
    expect_result(slru_presence_enter_gate(&second, 5, &error), SLRU_EBUSY, &error);
    expect_done(slru_presence_announce(&first, role, id, &error));
    slru_presence_leave_gate(&first);
    expect_done(slru_presence_enter_gate(&second, 1, &error));

    expect_equal(find(&second, role, 0), id);
    expect_equal(find(&second, role, id), id);
    expect_equal(find(&second, role, 2), 0);
    expect_equal(find(&second, (slru_role)!role, 0), 0);
    expect_equal(find(&first, role, 0), 0);
    slru_presence_close(&first);
    expect_equal(find(&second, role, 0), 0);
    slru_presence_close(&second);
    expect_equal(directory_entries(directory.path), 0);
    slru_directory_close(&directory);
}
END_TEST

START_TEST(a_tool_and_an_engine_exclude_each_other)
{
    slru_config config = log_config();
    slru_directory directory;
    slru_presence presence;
    slru_log *log = open_log(&config);
    open_directory(&directory, NULL);
    expect_result(slru_exclude(&presence, &directory, &error), SLRU_EBUSY, &error);
    close_log(log);

    crash_after(&config, NULL);
    expect_done(slru_exclude(&presence, &directory, &error));
    expect(!file_exists(scratch_region_path(config.directory)));
    config.timeout_ms = 10;
    config.flags = SLRU_RECOVER;
    expect_open_failure(&config, SLRU_EBUSY, config.directory);
    slru_presence_close(&presence);
    close_log(open_log(&config));
    slru_directory_close(&directory);
}
END_TEST

void add_directory_tests(Suite *suite)
{
    add_test(suite, short_and_interrupted_transfers_are_continued);
    add_test(suite, nothing_is_read_past_an_older_copy_of_the_default_table);
    add_test(suite, names_can_be_listed_replaced_and_removed);
    add_test(suite, a_failed_transfer_names_its_file_offset_and_errno);
    add_loop_test(suite, handles_see_each_other_and_take_the_gate_in_turn, 2);
    add_test(suite, a_tool_and_an_engine_exclude_each_other);
}
