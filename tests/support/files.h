/* Looking at and changing files behind the library's back. Any failure fails the test. */
#ifndef TESTS_FILES_H
#define TESTS_FILES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool file_exists(const char *path);
uint64_t file_length(const char *path);
void file_read(const char *path, void *buffer, size_t bytes, uint64_t offset);
uint8_t file_byte(const char *path, uint64_t offset);

/* These two create the file if it is absent. */
void file_write(const char *path, const void *buffer, size_t bytes, uint64_t offset);
void file_fill(const char *path, uint8_t value, size_t bytes, uint64_t offset);

/* Without "." and "..". */
unsigned directory_entries(const char *path);

/* A hash of the names and contents of the files in it, to show that nothing changed. */
uint64_t directory_digest(const char *path);

/* How many this process has open. */
unsigned open_descriptors(void);

unsigned lowest_free_descriptor(void);

/* Lets this process open only descriptors below `count`, until unlimit_descriptors. */
void limit_descriptors(unsigned count);
void unlimit_descriptors(void);

#endif
