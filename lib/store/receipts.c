/* Reading and writing the files of receipts. */
#include "store/receipts.h"

#include "store/failure.h"

int slru_receipts_read_through(slru_file *file, const slru_directory *directory,
                               const slru_identity *identity, uint64_t page, uint32_t count,
                               uint64_t *receipts, slru_error *error)
{
    uint8_t stored[SLRU_SEGMENT_PAGES * SLRU_NUMBER_BYTES];
    slru_error failure;
    int64_t got = 0;

    SLRU_ASSERT(page % SLRU_SEGMENT_PAGES + count <= SLRU_SEGMENT_PAGES);
    if (file->handle < 0) {
        char name[SLRU_NAME_BYTES];

        slru_receipts_name(page, name);
        got = slru_file_open(file, directory, name, SLRU_IO_READ, &failure);
    }
    if (got == 0)
        got = slru_file_read(file, stored, (size_t)count * SLRU_NUMBER_BYTES,
                             slru_receipt_offset(page), &failure);
    if (got < 0 && got != SLRU_ENOTFOUND)
        return slru_pass_on((int)got, &failure, error);
    for (uint32_t i = 0; i < count; i++) {
        receipts[i] = got >= (i + 1) * SLRU_NUMBER_BYTES
                          ? slru_number_decode(identity, page + i, stored + i * SLRU_NUMBER_BYTES)
                          : SLRU_NO_RECEIPT;
    }
    return 0;
}

int slru_receipts_read(const slru_directory *directory, const slru_identity *identity,
                       uint64_t page, uint32_t count, uint64_t *receipts, slru_error *error)
{
    slru_file file = {.handle = -1};
    const int result =
        slru_receipts_read_through(&file, directory, identity, page, count, receipts, error);

    (void)slru_file_finish(&file, 0, NULL);
    return result;
}

int slru_receipts_write(const slru_directory *directory, const slru_identity *identity,
                        uint64_t page, uint32_t count, const uint64_t *receipts, slru_error *error)
{
    uint8_t stored[SLRU_SEGMENT_PAGES * SLRU_NUMBER_BYTES];
    char name[SLRU_NAME_BYTES];
    slru_file file;

    SLRU_ASSERT(page % SLRU_SEGMENT_PAGES + count <= SLRU_SEGMENT_PAGES);
    for (uint32_t i = 0; i < count; i++)
        slru_number_encode(identity, page + i, receipts[i], stored + i * SLRU_NUMBER_BYTES);
    slru_receipts_name(page, name);

    int result = slru_file_open(&file, directory, name, SLRU_IO_CREATE, error);

    if (result == 0)
        result = slru_file_write(&file, stored, (size_t)count * SLRU_NUMBER_BYTES,
                                 slru_receipt_offset(page), error);
    return slru_file_finish(&file, result, error);
}
