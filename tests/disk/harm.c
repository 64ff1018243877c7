/* Ways to damage a log. */
#include "disk/harm.h"

#include "support/all.h"

#include <string.h>

enum {
    SECTOR_XIDS = 4 * SLRU_SECTOR_PAYLOAD_BYTES,
    SEGMENT_BYTES = SLRU_SEGMENT_PAGES * SLRU_IMAGE_BYTES,
    BLOCK_BYTES = 4096,
    SECOND_SEGMENT = SLRU_SEGMENT_PAGES, /* its first page, like the next */
    THIRD_SEGMENT = 2 * SLRU_SEGMENT_PAGES
};

uint64_t sector_xid(uint64_t page, uint32_t sector)
{
    return page * PAGE_XIDS + (uint64_t)sector * SECTOR_XIDS;
}

specimen specimen_create(void)
{
    specimen self = {.config = small_config(SLRU_FORMAT_NATIVE),
                     .geometry = slru_geometry_of(SLRU_FORMAT_NATIVE, SLRU_KIND_CLOG),
                     .random = random_stream(0)};
    sim_disk *disk = disk_create();
    self.config.io = &disk->io;
    self.config.oldest_xid = self.config.next_xid = sector_xid(FIRST_PAGE, 0);
    const test_log opened = test_log_open(&self.config);
    for (uint64_t page = FIRST_PAGE; page < END_PAGE; page++) {
        for (uint32_t sector = 0; sector < SLRU_PAGE_SECTORS; sector++) {
            const uint64_t aborted = sector_xid(page, sector) + COMMITTED_RUN;
            finish_xids(opened.client, aborted - COMMITTED_RUN, aborted + 1, aborted);
        }
    }
    test_log_close(opened);
    self.config.flags = 0;
    self.pristine = disk;
    specimen_restore(&self);
    return self;
}

void specimen_restore(specimen *self)
{
    self->damaged = disk_cut(self->pristine, &fate_keep_all, &self->random);
    self->config.io = &self->damaged->io;
}

sim_file *specimen_file(const specimen *self, uint64_t page)
{
    return disk_segment(self->damaged, &self->geometry, page);
}

uint32_t specimen_damage(const specimen *self, uint64_t page)
{
    const uint64_t offset = slru_geometry_offset(&self->geometry, page);
    const sim_file *file = specimen_file(self, page);
    uint8_t before[SLRU_IMAGE_BYTES];
    uint8_t after[SLRU_IMAGE_BYTES];
    sim_file_read(disk_segment(self->pristine, &self->geometry, page), before, sizeof before,
                  offset);
    const size_t bytes = file ? sim_file_read(file, after, sizeof after, offset) : 0;

    slru_identity identity;
    uint64_t labelled_page;
    expect(slru_image_identify(before, &identity, &labelled_page));

    uint32_t mask = 0;
    for (size_t sector = 0; sector < SLRU_PAGE_SECTORS; sector++) {
        const size_t at = sector * SLRU_SECTOR_BYTES;

        /* A page that the library has written again differs in its generation and checksums. */
        if (at + SLRU_SECTOR_BYTES > bytes ||
            memcmp(before + at, after + at, slru_sector_payload_bytes(sector)) != 0 ||
            !slru_sector_valid(&identity, page, (uint32_t)sector, after + at))
            mask |= UINT32_C(1) << sector;
    }
    return mask;
}

void flip_bit(sim_file *file, uint64_t bit)
{
    uint8_t byte;
    expect_equal(sim_file_read(file, &byte, 1, bit / 8), 1);
    byte ^= (uint8_t)(1 << bit % 8);
    sim_file_write(file, &byte, 1, bit / 8);
}

static uint64_t roll(specimen *self, uint64_t bound)
{
    return random_below(&self->random, bound);
}

static void flip_bit_of_page(specimen *self, uint64_t page)
{
    flip_bit(specimen_file(self, page),
             8 * slru_geometry_offset(&self->geometry, page) + roll(self, 8 * SLRU_IMAGE_BYTES));
}

static void flip_bits(specimen *self)
{
    flip_bit_of_page(self, FIRST_PAGE);
    flip_bit_of_page(self, SECOND_SEGMENT + roll(self, 2 * SLRU_SEGMENT_PAGES));
    flip_bit_of_page(self, END_PAGE - 1);
}

static void zero_aligned(specimen *self, size_t bytes)
{
    static const uint8_t zeroes[SEGMENT_BYTES];
    sim_file_write(specimen_file(self, SECOND_SEGMENT), zeroes, bytes,
                   roll(self, SEGMENT_BYTES / bytes) * bytes);
}

static void zero_sector(specimen *self)
{
    zero_aligned(self, SLRU_SECTOR_BYTES);
}

static void zero_block(specimen *self)
{
    zero_aligned(self, BLOCK_BYTES);
}

static void zero_page(specimen *self)
{
    zero_aligned(self, SLRU_IMAGE_BYTES);
}

static void zero_segment(specimen *self)
{
    zero_aligned(self, SEGMENT_BYTES);
}

static void cut_anywhere(specimen *self)
{
    sim_file_resize(specimen_file(self, THIRD_SEGMENT), roll(self, SEGMENT_BYTES));
}

static void cut_off_newest_page(specimen *self)
{
    sim_file_resize(specimen_file(self, END_PAGE - 1),
                    slru_geometry_offset(&self->geometry, END_PAGE - 1));
}

static void empty_segment(specimen *self)
{
    sim_file_resize(specimen_file(self, SECOND_SEGMENT), 0);
}

static void remove_middle_segment(specimen *self)
{
    disk_set_segment(self->damaged, &self->geometry, THIRD_SEGMENT, NULL);
}

static void remove_outer_segments(specimen *self)
{
    disk_set_segment(self->damaged, &self->geometry, FIRST_PAGE, NULL);
    disk_set_segment(self->damaged, &self->geometry, END_PAGE - 1, NULL);
}

static void swap_segments(specimen *self)
{
    sim_file *second = specimen_file(self, SECOND_SEGMENT);
    sim_file *third = specimen_file(self, THIRD_SEGMENT);
    disk_set_segment(self->damaged, &self->geometry, SECOND_SEGMENT, third);
    disk_set_segment(self->damaged, &self->geometry, THIRD_SEGMENT, second);
}

static void swap_neighbours(specimen *self, size_t bytes)
{
    sim_file *file = specimen_file(self, SECOND_SEGMENT);
    const uint64_t offset = roll(self, SEGMENT_BYTES / bytes - 1) * bytes;
    uint8_t pair[2 * SLRU_IMAGE_BYTES];
    expect_equal(sim_file_read(file, pair, 2 * bytes, offset), 2 * bytes);
    sim_file_write(file, pair + bytes, bytes, offset);
    sim_file_write(file, pair, bytes, offset + bytes);
}

static void swap_pages(specimen *self)
{
    swap_neighbours(self, SLRU_IMAGE_BYTES);
}

static void swap_sectors(specimen *self)
{
    swap_neighbours(self, SLRU_SECTOR_BYTES);
}

/* From a log with the very same statuses, in the very same place. */
static void plant_foreign_segment(specimen *self)
{
    const specimen twin = specimen_create();
    disk_set_segment(self->damaged, &self->geometry, SECOND_SEGMENT,
                     specimen_file(&twin, SECOND_SEGMENT));
}

const harm harms[HARMS] = {
    {"flipped bits", flip_bits},
    {"a zeroed sector", zero_sector},
    {"a zeroed block", zero_block},
    {"a zeroed page", zero_page},
    {"a zeroed segment", zero_segment},
    {"a cut segment", cut_anywhere},
    {"the newest page cut off", cut_off_newest_page},
    {"an empty segment", empty_segment},
    {"a missing segment", remove_middle_segment},
    {"the oldest and newest segments missing", remove_outer_segments},
    {"swapped segments", swap_segments},
    {"swapped pages", swap_pages},
    {"swapped sectors", swap_sectors},
    {"a foreign segment", plant_foreign_segment},
};
