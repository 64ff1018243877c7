/* Files behind the library's back. */
#include "support/files.h"

#include "support/expect.h"
#include "support/random.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

uint64_t file_length(const char *path)
{
    struct stat status;
    expect_system(stat(path, &status));
    return (uint64_t)status.st_size;
}

void file_read(const char *path, void *buffer, size_t bytes, uint64_t offset)
{
    int file = expect_system(open(path, O_RDONLY));
    expect_equal(pread(file, buffer, bytes, (off_t)offset), bytes);
    expect_system(close(file));
}

uint8_t file_byte(const char *path, uint64_t offset)
{
    uint8_t value;
    file_read(path, &value, 1, offset);
    return value;
}

void file_write(const char *path, const void *buffer, size_t bytes, uint64_t offset)
{
    int file = expect_system(open(path, O_WRONLY | O_CREAT, 0600));
    expect_equal(pwrite(file, buffer, bytes, (off_t)offset), bytes);
    expect_system(close(file));
}

void file_fill(const char *path, uint8_t value, size_t bytes, uint64_t offset)
{
    void *buffer = malloc(bytes);
    expect(buffer != NULL);
    file_write(path, memset(buffer, value, bytes), bytes, offset);
    free(buffer);
}

typedef uint64_t entry_measure(int directory, const char *name);

static uint64_t sum_over_entries(const char *path, entry_measure *measure)
{
    DIR *listing = opendir(path);
    expect(listing != NULL);
    uint64_t sum = 0;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            sum += measure(dirfd(listing), entry->d_name);
    }
    expect_system(closedir(listing));
    return sum;
}

static uint64_t count_one(int directory, const char *name)
{
    (void)directory;
    (void)name;
    return 1;
}

unsigned directory_entries(const char *path)
{
    return (unsigned)sum_over_entries(path, count_one);
}

static uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hash = random_next(&(random_source){hash ^ (uint8_t)bytes[i]});
    return hash;
}

static uint64_t hash_file(int directory, const char *name)
{
    uint64_t hash = hash_bytes(0, name, strlen(name) + 1);
    int file = expect_system(openat(directory, name, O_RDONLY));
    char buffer[4096];
    for (int bytes; (bytes = expect_system(read(file, buffer, sizeof buffer))) > 0;)
        hash = hash_bytes(hash, buffer, (size_t)bytes);
    expect_system(close(file));
    return hash;
}

uint64_t directory_digest(const char *path)
{
    return sum_over_entries(path, hash_file);
}

unsigned open_descriptors(void)
{
    /* Listing them takes one. */
    return directory_entries("/proc/self/fd") - 1;
}

unsigned lowest_free_descriptor(void)
{
    const int descriptor = expect_system(dup(STDOUT_FILENO));
    expect_system(close(descriptor));
    return (unsigned)descriptor;
}

void limit_descriptors(unsigned count)
{
    struct rlimit limit;
    expect_system(getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = count < limit.rlim_max ? count : limit.rlim_max;
    expect_system(setrlimit(RLIMIT_NOFILE, &limit));
}

void unlimit_descriptors(void)
{
    limit_descriptors(UINT_MAX);
}
