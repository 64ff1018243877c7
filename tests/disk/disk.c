/* The names on a simulated disk, and what a power cut leaves of it. */
#include "disk/disk.h"

#include "disk/arena.h"
#include "support/expect.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const cut_fate fate_lose_all = {0};
const cut_fate fate_keep_all = {.sector_percent = 100, .length_percent = 100, .name_percent = 100};

/* DISK_NAMES_MAX if it is absent. */
static size_t index_of(const disk_listing *listing, const char *name)
{
    size_t i = 0;
    while (i < DISK_NAMES_MAX &&
           !(listing->entries[i].file && strcmp(listing->entries[i].name, name) == 0))
        i++;
    return i;
}

static disk_entry *entry_for(disk_listing *listing, const char *name)
{
    size_t i = index_of(listing, name);
    if (i < DISK_NAMES_MAX)
        return &listing->entries[i];
    for (i = 0; i < DISK_NAMES_MAX; i++)
        if (!listing->entries[i].file)
            return &listing->entries[i];
    fail_test("the simulated directory has no room for %s", name);
}

static void apply_change(disk_listing *listing, const name_change *change)
{
    const size_t from = index_of(listing, change->from);
    if (from < DISK_NAMES_MAX && listing->entries[from].file == change->file)
        listing->entries[from].file = NULL;
    if (change->to[0]) {
        disk_entry *entry = entry_for(listing, change->to);
        memcpy(entry->name, change->to, sizeof entry->name);
        entry->file = change->file;
    }
}

sim_disk *disk_create(void)
{
    sim_disk *disk = arena_take(sizeof *disk);
    *disk = (sim_disk){.io = disk_table(disk)};
    return disk;
}

sim_disk *disk_cut(const sim_disk *disk, const cut_fate *fate, random_source *random)
{
    sim_disk *survivor = disk_create();
    survivor->cached = disk->synced;
    for (const name_change *change = disk->first_change; change; change = change->next)
        if (random_below(random, 100) < fate->name_percent)
            apply_change(&survivor->cached, change);
    for (size_t i = 0; i < DISK_NAMES_MAX; i++) {
        disk_entry *entry = &survivor->cached.entries[i];
        if (entry->file)
            entry->file = sim_file_cut(entry->file, fate, random);
    }
    disk_sync_names(survivor);
    return survivor;
}

sim_file *disk_find(const sim_disk *disk, const char *name)
{
    const size_t i = index_of(&disk->cached, name);
    return i < DISK_NAMES_MAX ? disk->cached.entries[i].file : NULL;
}

sim_file *disk_segment(const sim_disk *disk, const slru_geometry *geometry, uint64_t page)
{
    char name[SLRU_NAME_BYTES];
    slru_geometry_name(geometry, page / SLRU_SEGMENT_PAGES, name);
    return disk_find(disk, name);
}

void disk_read_payload(const sim_disk *disk, const slru_geometry *geometry, uint64_t page,
                       uint8_t data[SLRU_PAGE_BYTES])
{
    memset(data, 0, SLRU_PAGE_BYTES);
    const sim_file *file = disk_segment(disk, geometry, page);
    const size_t step =
        geometry->format == SLRU_FORMAT_NATIVE ? SLRU_SECTOR_PAYLOAD_BYTES : SLRU_SECTOR_BYTES;
    for (size_t sector = 0; file && sector * step < SLRU_PAGE_BYTES; sector++)
        sim_file_read(file, data + sector * step,
                      (size_t)slru_min(step, SLRU_PAGE_BYTES - sector * step),
                      slru_geometry_offset(geometry, page) + sector * SLRU_SECTOR_BYTES);
}

void disk_set_segment(sim_disk *disk, const slru_geometry *geometry, uint64_t page, sim_file *file)
{
    char name[SLRU_NAME_BYTES];
    slru_geometry_name(geometry, page / SLRU_SEGMENT_PAGES, name);
    disk_change_name(disk, file, "", name);
}

void disk_change_name(sim_disk *disk, sim_file *file, const char *from, const char *to)
{
    name_change *change = arena_take(sizeof *change);
    *change = (name_change){.file = file};
    expect((size_t)snprintf(change->from, sizeof change->from, "%s", from) < sizeof change->from);
    expect((size_t)snprintf(change->to, sizeof change->to, "%s", to) < sizeof change->to);
    apply_change(&disk->cached, change);
    *(disk->last_change ? &disk->last_change->next : &disk->first_change) = change;
    disk->last_change = change;
}

void disk_sync_names(sim_disk *disk)
{
    disk->synced = disk->cached;
    disk->first_change = disk->last_change = NULL;
}

static uint64_t hash_files(const sim_disk *disk, const char *name_part)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < DISK_NAMES_MAX; i++) {
        const disk_entry *entry = &disk->cached.entries[i];
        if (entry->file && strstr(entry->name, name_part)) {
            const uint64_t pair[] = {slru_checksum(entry->name, strlen(entry->name)),
                                     sim_file_hash(entry->file)};
            sum += slru_checksum(pair, sizeof pair);
        }
    }
    return sum;
}

uint64_t disk_hash(const sim_disk *disk)
{
    return hash_files(disk, "");
}

uint64_t disk_hash_segments(const sim_disk *disk)
{
    return hash_files(disk, ".slru");
}

void disk_materialise(const sim_disk *disk, const char *path)
{
    static uint8_t contents[FILE_SECTORS_MAX * SLRU_SECTOR_BYTES];
    expect_system(mkdir(path, 0700));
    const int directory = expect_system(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    for (size_t i = 0; i < DISK_NAMES_MAX; i++) {
        const disk_entry *entry = &disk->cached.entries[i];
        if (!entry->file)
            continue;
        const size_t bytes = sim_file_read(entry->file, contents, sizeof contents, 0);
        const int real =
            expect_system(openat(directory, entry->name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
        expect_equal(write(real, contents, bytes), bytes);
        expect_system(close(real));
    }
    expect_system(close(directory));
}
