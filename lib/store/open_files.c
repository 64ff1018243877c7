/* A bounded set of files kept open for reading. */
#include "store/open_files.h"

#define RECEIPTS_FLAG (UINT64_C(1) << 63) /* in the number of a file; no segment has it */

bool slru_open_files_init(slru_open_files *files, uint32_t count)
{
    files->places = calloc(count, sizeof *files->places);
    files->count = files->places != NULL ? count : 0;
    for (uint32_t i = 0; i < files->count; i++)
        files->places[i].file.handle = -1;
    return files->places != NULL;
}

void slru_open_files_free(slru_open_files *files)
{
    (void)slru_open_files_shed(files);
    free(files->places);
    *files = (slru_open_files){0};
}

/* The acquire pairs with the release in slru_open_files_return. */
static bool try_borrow(slru_open_file *place)
{
    return !atomic_exchange_explicit(&place->borrowed, true, memory_order_acquire);
}

void slru_open_files_return(slru_open_file *place)
{
    atomic_store_explicit(&place->borrowed, false, memory_order_release);
}

static slru_open_file *borrow_for(slru_open_file *place, uint64_t number, uint64_t epoch)
{
    if (!try_borrow(place))
        return NULL;
    if (place->number != number || place->epoch != epoch)
        (void)slru_file_finish(&place->file, 0, NULL);
    if (place->file.handle < 0)
        place->length = 0;
    place->number = number;
    place->epoch = epoch;
    return place;
}

slru_open_file *slru_open_files_borrow(slru_open_files *files, uint64_t segment, uint64_t epoch)
{
    return borrow_for(&files->places[segment % files->count], segment, epoch);
}

slru_open_file *slru_open_files_borrow_receipts(slru_open_files *files, uint64_t number)
{
    return borrow_for(&files->places[files->count - 1 - number % files->count],
                      number | RECEIPTS_FLAG, 0);
}

bool slru_open_files_shed(slru_open_files *files)
{
    bool shed = false;

    for (uint32_t i = 0; i < files->count; i++) {
        slru_open_file *place = &files->places[i];

        if (try_borrow(place)) {
            shed = shed || place->file.handle >= 0;
            (void)slru_file_finish(&place->file, 0, NULL);
            slru_open_files_return(place);
        }
    }
    return shed;
}

/*
 * A thread of the parent may have been in the middle of opening or closing the file that it had
 * borrowed. Its handle may then be another file's by now, so it is forgotten rather than closed.
 */
void slru_open_files_after_fork(slru_open_files *files)
{
    for (uint32_t i = 0; i < files->count; i++) {
        if (atomic_exchange(&files->places[i].borrowed, false))
            files->places[i].file.handle = -1;
    }
}
