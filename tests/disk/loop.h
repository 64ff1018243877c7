/* Real ext4 file systems in image files, through loop devices. All of it needs root. */
#ifndef TESTS_DISK_LOOP_H
#define TESTS_DISK_LOOP_H

#include <stdbool.h>
#include <stdint.h>

/* Gives this process mounts of its own, which end with it. Returns false if it may not mount. */
bool loop_enter_namespace(void);

/* Makes an image file that holds an empty file system. */
void loop_make_image(const char *image, uint32_t mebibytes);

/* Copies an image as it is now, which is what a power cut would leave of the device. */
void loop_copy_image(const char *image, const char *copy);

/* The loop device is given up again when the file system is unmounted. */
void loop_mount(const char *image, const char *mount_point);

#endif
