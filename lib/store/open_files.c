/* A bounded set of segments kept open for reading. */
#include "store/open_files.h"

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

slru_open_file *slru_open_files_borrow(slru_open_files *files, uint64_t segment, uint64_t epoch)
{
    slru_open_file *place = &files->places[segment % files->count];

    if (!try_borrow(place))
        return NULL;
    if (place->segment != segment || place->epoch != epoch)
        (void)slru_file_finish(&place->file, 0, NULL);
    place->segment = segment;
    place->epoch = epoch;
    return place;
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

/* Such a file may be half opened or half closed, so it is forgotten rather than closed. */
void slru_open_files_after_fork(slru_open_files *files)
{
    for (uint32_t i = 0; i < files->count; i++) {
        if (atomic_exchange(&files->places[i].borrowed, false))
            files->places[i].file.handle = -1;
    }
}
