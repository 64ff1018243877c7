/* Reading and writing the files of receipts. */
#ifndef SLRU_STORE_RECEIPTS_H
#define SLRU_STORE_RECEIPTS_H

#include "format/receipt.h"
#include "os/directory.h"

/*
 * Reads the receipts of `count` pages of one segment, through `file`, which it opens if it is
 * closed and leaves open. Fails with SLRU_EIO.
 */
int slru_receipts_read_through(slru_file *file, const slru_directory *directory,
                               const slru_identity *identity, uint64_t page, uint32_t count,
                               uint64_t *receipts, slru_error *error);

/* These two open and close the file. Writing creates it if need be, and does not sync. */
int slru_receipts_read(const slru_directory *directory, const slru_identity *identity,
                       uint64_t page, uint32_t count, uint64_t *receipts, slru_error *error);
int slru_receipts_write(const slru_directory *directory, const slru_identity *identity,
                        uint64_t page, uint32_t count, const uint64_t *receipts, slru_error *error);

#endif
