/* The bytes of a file or a pipe, unpacked if they are gzip, zstd or lz4. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct capture_file;

/* `path` may be "-". NULL sets errno. */
struct capture_file *capture_file_open(const char *path);
void capture_file_close(struct capture_file *file);

/* Waits for no more than `length` bytes. Fewer come only at the end, or with a problem. */
size_t capture_file_read(struct capture_file *file, uint8_t *to, size_t length);

/* Why reading or unpacking failed, or NULL. */
const char *capture_file_problem(const struct capture_file *file);
